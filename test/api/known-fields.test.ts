import { expect, test } from 'vitest';
import { clusterApiSpecs, tinkerbellSpecs } from '../../src/api/specs/cluster-api.js';
import { EksaKind } from '../../src/kube/kinds.js';
import { typeKey } from '../../src/kube/objects.js';
import { schemasIn } from '../../src/observe/schemas.js';
import { knownSpec } from '../../src/planner/input/known-fields.js';
import { testCrds } from '../crds/definitions.js';

/** Where refit names a mapping's members and upstream names others. */
function* disagreements(ours, theirs, path) {
  if (ours.items && theirs.items) yield* disagreements(ours.items, theirs.items, path);
  if (!ours.properties || !theirs.properties) return;
  for (const name of Object.keys({ ...ours.properties, ...theirs.properties })) {
    const [mine, real] = [ours.properties[name], theirs.properties[name]];
    if (mine && real) yield* disagreements(mine, real, `${path}.${name}`);
    else yield `${path}.${name} is only ${mine ? 'ours' : "upstream's"}`;
  }
}

const TYPES = [
  ...[...clusterApiSpecs('v1beta1'), ...clusterApiSpecs('v1beta2'), ...tinkerbellSpecs()].map(
    ([type]) => type,
  ),
  ...[EksaKind.cluster, EksaKind.datacenterConfig, EksaKind.machineConfig, EksaKind.templateConfig].map(
    (type) => ({
      ...type,
      version: 'v1alpha1',
    }),
  ),
];

test.skipIf(!process.env.REFIT_UPSTREAM)("the fields that refit knows are those of upstream's CRDs", () => {
  const schemas = { v1beta1: schemasIn(testCrds('v1beta1')), v1beta2: schemasIn(testCrds('v1beta2')) };
  const found = TYPES.flatMap((type) => {
    const theirs = (schemas[type.version] ?? schemas.v1beta2)[typeKey(type)][type.version];
    return [...disagreements(knownSpec(type), theirs, `${type.kind} ${type.version} spec`)];
  });
  // Those CRDs are the last to store v1beta1, and later releases serve it with more fields.
  const isExpected = (line) => / v1beta1 .* ours$|rollingUpdate.maxUnavailable is only ours$/.test(line);
  expect(found.filter((line) => !isExpected(line))).toEqual([]);
});
