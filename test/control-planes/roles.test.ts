import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { PROFILES } from '../../src/control-planes/registry.js';

const { rules } = parseAllDocuments(readFileSync('deploy/rbac.yaml', 'utf8'))
  .map((document) => document.toJS())
  .find(({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === 'refit-apply');

const verbsOn = ({ group, kind }) =>
  rules
    .filter(
      ({ apiGroups, resources }) => apiGroups.includes(group) && resources.includes(`${kind.toLowerCase()}s`),
    )
    .flatMap(({ verbs }) => verbs);

test.each(PROFILES)('the role that applies can write what $title needs', ({ name, kind, bootstrapKind }) => {
  expect(verbsOn(kind)).toEqual(['create', 'patch']);
  // Talos has no template for a class.
  const ofClass = name === 'talos' ? undefined : { ...kind, kind: `${kind.kind}Template` };
  for (const template of [ofClass, bootstrapKind].filter(Boolean))
    expect(verbsOn(template)).toEqual(['create', 'patch', 'delete']);
});
