import { clusterView } from '../../api/cluster-api.js';
import { defaultsFor, togglesDefault } from '../../control-planes/planners.js';
import { objectName, refTo } from '../../kube/objects.js';
import { defaulted, variableSchemas, variableValues } from '../../model/class-variables.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import { liveSpec } from '../../planner/input/known-fields.js';
import { type Edit, editOf } from '../../planner/manifests/edits.js';
import { recordedFields } from '../../planner/manifests/field-record.js';
import type { ResolvedTemplate } from '../../planner/manifests/templates.js';
import { isBlankChange, leavesOf } from '../../planner/manifests/triggers.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { diffFields, type FieldChange, uncovered } from '../../support/fields.js';
import { type Json, withValue } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Blueprint } from './classes.js';
import { VARIABLES, variablesOf } from './views.js';

/** What the server fills into a class or a topology: a reference's namespace, a rule's reason, a variable's defaults. */
const FILLED_IN =
  /([rR]ef|remediationTemplate)\.namespace$|-validations\[\d+\]\.reason$|\.variables\.overrides\[.*\]\.value\b/;

const isFilledIn = ({ path }: FieldChange) => FILLED_IN.test(path);

/** The paths at which the merged object has something and its file has nothing. */
function keptPaths(
  written: Json | undefined,
  merged: Json | undefined,
  root: string,
  isDefault = isFilledIn,
): string[] {
  const isKept = (leaf: FieldChange) => !isBlankChange(leaf) && !isDefault(leaf);
  return diffFields(written, merged, root)
    .filter((change) => change.before === undefined && leavesOf(change).some(isKept))
    .map(({ path }) => path);
}

/** refit removes only what an earlier file is known to have had. */
function warnKept({ document }: Edit, paths: string[]): Finding[] {
  if (paths.length === 0) return [];
  const message = `${objectName(document.object)} keeps its ${listOf(paths, 4)}, which its file lacks and is not known to have had. Add that to the file, or remove it with kubectl.`;
  return [warning('field-kept', message, placeIn(document, 'spec'))];
}

export function checkKeptInClass(edit: Edit): Finding[] {
  return warnKept(edit, keptPaths(edit.file.spec, edit.next.spec, 'spec'));
}

/** If a provider's template has a record of its file, its other fields are assumed to be the provider's defaults. */
export function checkKeptInTemplate(scope: Scope, { wanted, object }: ResolvedTemplate): Finding[] {
  const [document, live] = [scope.documentFor(wanted), object && scope.fleet.objects.get(refTo(object))];
  if (!document || !live || (!defaultsFor(live) && recordedFields(live, false))) return [];
  const edit = editOf(scope, document, live);
  if (edit.uncompared) return [];
  const schema = liveSpec(scope.snapshot.schemas, { ...wanted, version: refTo(live).version });
  return warnKept(edit, keptPaths(defaulted(edit.file.spec, schema), edit.next.spec, 'spec', togglesDefault));
}

export function* checkKeptInTopology(edit: Edit, { object: clusterClass }: Blueprint): Generator<Finding> {
  const { document, file, next } = edit;
  const { name: cluster } = next.metadata;
  const given = variablesOf(file).map(({ name }) => name);
  const [schemas, defaults] = [variableSchemas(clusterClass), variableValues([], clusterClass)];
  // An external patch may bring variables and defaults of its own.
  const stored = variablesOf(next)
    .map(({ name, value }) => ({ name: String(name), value }))
    .filter(({ name }) => !given.includes(name) && schemas.has(name));
  const [written, merged] = [file, next].map(
    (each) => clusterView.read(withValue(each, VARIABLES, undefined)).topology,
  );
  const variables = stored
    .filter(({ name }) => !(name in defaults))
    .map(({ name }) => `${VARIABLES}[${name}]`);
  yield* warnKept(edit, [...keptPaths(written, merged, 'spec.topology'), ...variables]);

  const outdated = stored.filter(({ name, value }) => uncovered(value, defaults[name]).length > 0);
  if (outdated.length === 0) return;
  const message = `Cluster ${cluster} keeps its stored value for ${listOf(outdated.map(({ name }) => name))}, and not the class's default. A client-side "kubectl apply" of its file may reset that and replace machines, so write the value that you want in the file.`;
  yield note('default-not-followed', message, placeIn(document, VARIABLES));
}
