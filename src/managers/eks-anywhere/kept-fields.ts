import type { GitOpsTool } from '../../model/gitops.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { diffFields, type FieldChange } from '../../support/fields.js';
import { isObject, type Json } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { isFilledInByCli } from './defaults.js';
import { configsOf, nameOf, placeOf, type Specs } from './specs.js';

/** The fields of `spec` that come from the stored object, though no tool would have filled them in. */
export function keptFields(written: Json, spec: Json): string[] {
  return diffFields(written, spec, 'spec')
    .filter(({ path, before }) => before === undefined || path.endsWith('.sshAuthorizedKeys'))
    .flatMap(leavesOf)
    .filter((leaf) => !isFilledInByCli(leaf))
    .map(({ path }) => path);
}

export function* checkKeptFields(specs: Specs, tool: GitOpsTool | undefined): Generator<Finding> {
  for (const config of configsOf(specs)) {
    const { kept = [] } = config;
    if (kept.length === 0) continue;
    const omission = `The files leave out ${listOf(kept)} of ${nameOf(config)}`;
    const fix = 'Write the value that you want in the file';
    const place = placeOf(config, 'spec');
    yield tool && kept.some((path) => !path.includes('machineHealthCheck'))
      ? blocker(
          'field-kept',
          `${omission}. If ${tool} removes that, nodes may be replaced with no brake. ${fix}.`,
          place,
        )
      : warning(
          'field-kept',
          `${omission}, so the stored value stays. ${fix}, or remove it with kubectl.`,
          place,
        );
  }
}

/** Go stores an unset field as "", false, 0, [] or {}, so those are left out. */
function leavesOf({ path, after }: FieldChange): FieldChange[] {
  if (isObject(after)) return diffFields({}, after, path).flatMap(leavesOf);
  return !after || (Array.isArray(after) && after.length === 0) ? [] : [{ path, after }];
}
