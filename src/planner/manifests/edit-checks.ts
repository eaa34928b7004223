import { droppedFields } from '../../api/conversion.js';
import { rulesFor } from '../../control-planes/planners.js';
import { formatSelector, matchesLabels } from '../../kube/label-selector.js';
import { Label } from '../../kube/names.js';
import { objectName } from '../../kube/objects.js';
import { labelSelectorSchema } from '../../model/selector.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { type FieldChange, isWithin } from '../../support/fields.js';
import { type Json, sameJson, textAt, textMap, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { placeIn, type Scope } from '../scope.js';
import { changesOf, type Edit, versionsUncompared } from './edits.js';
import { lastFileOf, recordedFields } from './field-record.js';
import { isBlankChange, leavesOf } from './triggers.js';

const ENDPOINT = 'spec.controlPlaneEndpoint';

/** See `ValidateUpdate` in Cluster API's webhooks. A Cluster's references are refit's own rule. */
const IMMUTABLE: Record<string, string[]> = {
  MachineDeployment: ['spec.clusterName'],
  MachinePool: ['spec.clusterName'],
  Cluster: ['controlPlaneRef', 'infrastructureRef'].flatMap((ref) => [
    `spec.${ref}.kind`,
    `spec.${ref}.name`,
  ]),
};

/** The fields among those changed that the object keeps for life. */
export function immutableFields(kind: string, changes: FieldChange[]): string[] {
  const leaves = changes.flatMap(leavesOf).filter((leaf) => !isBlankChange(leaf));
  const fixed = leaves
    .map(({ path }) => path)
    .filter((path) => IMMUTABLE[kind]?.some((field) => isWithin(path, field)));
  return [...fixed, ...(rulesFor({ kind }).immutableFields?.(leaves) ?? [])];
}

export function checkImmutable(edit: Edit, cluster: string): Finding[] {
  return immutableFields(edit.next.kind, changesOf(edit)).map((path) => {
    const message = `${path} of ${objectName(edit.next)} cannot change once the cluster exists. Put it back as it was.`;
    return blocker('immutable-field', message, placeIn(edit.document, path, cluster));
  });
}

/** What a worker group's webhook demands of the fields that tie its Machines to it. */
export function* checkMembership(edit: Edit, cluster: string): Generator<Finding> {
  const { next, document } = edit;
  if (edit.live && changesOf(edit).length === 0) return;
  const refuse = (path: string, problem: string) =>
    blocker('group-invalid', `${path} of ${objectName(next)} ${problem}.`, placeIn(document, path, cluster));
  const clusterName = 'spec.template.spec.clusterName';
  if ((textAt(next, clusterName) ?? cluster) !== cluster)
    yield refuse(clusterName, `must be ${cluster}, as spec.clusterName is`);

  const labels = 'spec.template.metadata.labels';
  const selector = labelSelectorSchema.safeParse(valueAt(next, 'spec.selector')).data ?? {};
  const added = { [Label.cluster]: cluster, [Label.deployment]: next.metadata.name };
  if (!matchesLabels(selector, { ...added, ...textMap(valueAt(next, labels)) }))
    yield refuse(labels, `must match its selector, ${formatSelector(selector)}`);
}

/** What could not be compared, and edits to the file that no write carries. */
export function* checkUnwritten(scope: Scope, edit: Edit, cluster: string): Generator<Finding> {
  yield* versionsUncompared(edit, cluster);
  const { document, live, file } = edit;
  if (!live) return;
  const unwritten = (path: string, why: string) =>
    warning('field-unwritten', `${path} of ${objectName(live)} ${why}.`, placeIn(document, path, cluster));

  const hasEndpoint = (object: Json | undefined) => valueAt(object, ENDPOINT) !== undefined;
  if (
    textAt(live, `${ENDPOINT}.host`) &&
    !hasEndpoint(file) &&
    hasEndpoint(recordedFields(live, Boolean(scope.gitOps)))
  )
    yield unwritten(
      ENDPOINT,
      'is gone from the file, and stays, since every node depends on it. Put it back',
    );

  const lastFile = lastFileOf(live);
  if (file.apiVersion === document.object.apiVersion || lastFile?.apiVersion !== document.object.apiVersion)
    return;
  for (const path of droppedFields(file.kind)) {
    const written = valueAt(document.object, path);
    if (written !== undefined && !sameJson(written, valueAt(lastFile, path)))
      yield unwritten(
        path,
        "is edited, and the cluster's API version has no such field. Take it out of the file",
      );
  }
}

/** Of the settings of a Cluster or its infrastructure, those known to be read only when a machine is built. */
const FOR_NEW_MACHINES = /\.(clusterNetwork|controlPlaneEndpoint|imageLookup\w+|templateOverride)\b/;

export function checkClusterWide(edit: Edit, cluster: string): Finding[] {
  const paths = changesOf(edit)
    .map(({ path }) => path)
    .filter((path) => FOR_NEW_MACHINES.test(path));
  return warnNewMachinesOnly(paths, objectName(edit.next), placeIn(edit.document, paths[0], cluster));
}

export function warnNewMachinesOnly(changed: string[], subject: string, place: FindingPlace): Finding[] {
  const paths = changed.filter((path) => FOR_NEW_MACHINES.test(path));
  if (paths.length === 0) return [];
  const message = `Changing ${listOf(paths, 3)} of ${subject} replaces no machine, so only those built afterwards will follow it.`;
  return [warning('new-machines-only', message, place)];
}
