import { type Finding, warning } from '../../plan/finding.js';
import { diffFields, type FieldChange } from '../../support/fields.js';
import { isObject, type Json } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { isFilledInByCli } from './defaults.js';
import { type Config, nameOf, placeOf } from './specs.js';

/** The stored values that stay although the file, whose own spec is `written`, leaves them out. */
export function checkKeptFields<Spec extends Json>(config: Config<Spec>, written: Spec): Finding[] {
  const paths = diffFields(written, config.spec, 'spec')
    .filter(({ before }) => before === undefined)
    .flatMap(leavesOf)
    .filter((leaf) => !isFilledInByCli(leaf))
    .map(({ path }) => path);
  if (paths.length === 0) return [];
  const message =
    `${nameOf(config)} keeps its ${listOf(paths)}, which the files leave out. ` +
    'Write the value that you want in the file, or remove the field with kubectl.';
  return [warning('field-kept', message, placeOf(config, 'spec'))];
}

/** Go stores an unset field as "", false, 0, [] or {}, so those are left out. */
function leavesOf({ path, after }: FieldChange): FieldChange[] {
  if (isObject(after)) return diffFields({}, after, path).flatMap(leavesOf);
  return !after || (Array.isArray(after) && after.length === 0) ? [] : [{ path, after }];
}
