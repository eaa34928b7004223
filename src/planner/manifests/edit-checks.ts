import { STRATEGY } from '../../api/cluster-api.js';
import { droppedFields } from '../../api/conversion.js';
import type { ClusterApiVersion } from '../../api/versions.js';
import { parseFields, section, text, view } from '../../api/view.js';
import { rulesFor } from '../../control-planes/planners.js';
import { formatSelector, matchesLabels } from '../../kube/label-selector.js';
import { Label } from '../../kube/names.js';
import { objectName } from '../../kube/objects.js';
import { MOST_NODES } from '../../model/cluster.js';
import { labelSelectorSchema } from '../../model/selector.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { type FieldChange, isWithin } from '../../support/fields.js';
import { isObject, type Json, objectAt, sameJson, textMap, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { placeIn } from '../scope.js';
import { changesOf, type Edit, versionsUncompared } from './edits.js';
import { lastFileOf, recordedFields } from './field-record.js';
import { isBlankChange, leavesOf } from './triggers.js';

export const membershipView = view({
  selector: section('spec.selector'),
  clusterName: text('spec.template.spec.clusterName'),
  labels: section('spec.template.metadata.labels'),
});

const ENDPOINT = 'spec.controlPlaneEndpoint';
export const endpointView = view({ host: text(`${ENDPOINT}.host`) });

/** See `ValidateUpdate` in Cluster API's webhooks. A Cluster's references are refit's own rule. */
const IMMUTABLE: Record<string, string[]> = {
  MachineDeployment: ['spec.clusterName'],
  MachinePool: ['spec.clusterName'],
  Cluster: ['controlPlaneRef', 'infrastructureRef'].flatMap((ref) => [
    `spec.${ref}.kind`,
    `spec.${ref}.name`,
  ]),
};

/** Those of the changed fields that are immutable. */
export function immutableFields(kind: string, changes: FieldChange[]): string[] {
  const leaves = changes.flatMap(leavesOf).filter((leaf) => !isBlankChange(leaf));
  const fixed = leaves
    .map(({ path }) => path)
    .filter((path) => IMMUTABLE[kind]?.some((field) => isWithin(path, field)));
  return [...fixed, ...(rulesFor({ kind }).immutableFields?.(leaves) ?? [])];
}

/** The checks that apply to an edit of any kind of object. */
export function checkEdit(edit: Edit): Finding[] {
  const changed = changesOf(edit).map(({ path }) => path);
  const first = changed.find((path) => FOR_NEW_MACHINES.test(path));
  return [
    ...checkImmutable(edit),
    ...checkUnwritten(edit),
    ...checkEmptied(edit),
    ...warnNewMachinesOnly(changed, objectName(edit.next), placeIn(edit.document, first)),
  ];
}

export function checkImmutable(edit: Edit): Finding[] {
  return immutableFields(edit.next.kind, changesOf(edit)).map((path) => {
    const message = `${path} of ${objectName(edit.next)} cannot change once the cluster exists. Put it back as it was.`;
    return blocker('immutable-field', message, placeIn(edit.document, path));
  });
}

/** What a worker group's webhook demands of the fields that tie its Machines to it. */
export function* checkMembership(edit: Edit, cluster: string): Generator<Finding> {
  const { next, document } = edit;
  if (edit.live && changesOf(edit).length === 0) return;
  const refuse = (field: 'clusterName' | 'labels', problem: string) => {
    const path = membershipView.pathOf(next, field);
    return blocker('group-invalid', `${path} of ${objectName(next)} ${problem}.`, placeIn(document, path));
  };
  const { clusterName = cluster, labels, selector: written } = membershipView.read(next);
  if (clusterName !== cluster) yield refuse('clusterName', `must be ${cluster}, as spec.clusterName is`);

  const selector = labelSelectorSchema.safeParse(written).data ?? {};
  const added = { [Label.cluster]: cluster, [Label.deployment]: next.metadata.name };
  if (!matchesLabels(selector, { ...added, ...textMap(labels) }))
    yield refuse('labels', `must match its selector, ${formatSelector(selector)}`);
}

/** Warns of what could not be compared, and of edits to the file that the plan does not write. */
export function* checkUnwritten(edit: Edit): Generator<Finding> {
  yield* versionsUncompared(edit);
  const { document, live, file, gitOps } = edit;
  if (!live) return;
  const unwritten = (path: string, why: string) =>
    warning('field-unwritten', `${path} of ${objectName(live)} ${why}.`, placeIn(document, path));

  const hasEndpoint = (object: Json | undefined) => valueAt(object, ENDPOINT) !== undefined;
  if (
    endpointView.read(live).host &&
    !hasEndpoint(file) &&
    hasEndpoint(recordedFields(live, Boolean(gitOps)))
  )
    yield unwritten(
      ENDPOINT,
      'is gone from the file, and stays, since every node depends on it. Put it back',
    );

  const lastFile = lastFileOf(live);
  if (file.apiVersion === document.object.apiVersion || lastFile?.apiVersion !== document.object.apiVersion)
    return;
  const why = "is edited, and the cluster's API version has no such field. Take it out of the file";
  for (const path of droppedFields(file.kind)) {
    const written = valueAt(document.object, path);
    if (written !== undefined && !sameJson(written, valueAt(lastFile, path))) yield unwritten(path, why);
  }
}

/** Server-side apply turns a section into null when it takes out the last member, and the CRD then refuses that. */
export function checkEmptied({ document, live, next, gitOps }: Edit): Finding[] {
  const file = document.object;
  if (gitOps !== 'Flux' || live?.apiVersion !== file.apiVersion) return [];
  const owned = recordedFields(live, true);
  const hasMembers = (root: Json | undefined, path: string) =>
    Object.keys(objectAt(root, path) ?? {}).length > 0;
  const emptiedUnder = (path: string): string[] => {
    const section = valueAt(file, path);
    if (!isObject(section) || !hasMembers(owned, path)) return [];
    if (!hasMembers(file, path)) return hasMembers(next, path) ? [] : [path];
    return Object.keys(section).flatMap((key) => emptiedUnder(`${path}.${key}`));
  };
  return emptiedUnder('spec').map((path) => {
    const message = `${path} of ${objectName(file)} is now empty, which the API server refuses when Flux applies it. Take it out of the file.`;
    return blocker('spec-invalid', message, placeIn(document, path));
  });
}

/** Of the settings of a Cluster or its infrastructure, those known to be read only when a machine is built. */
const FOR_NEW_MACHINES = /\.(clusterNetwork|controlPlaneEndpoint|imageLookup\w+|templateOverride)\b/;

export function warnNewMachinesOnly(changed: string[], subject: string, place: FindingPlace): Finding[] {
  const paths = changed.filter((path) => FOR_NEW_MACHINES.test(path));
  if (paths.length === 0) return [];
  const message = `Changing ${listOf(paths, 3)} of ${subject} replaces no machine, so only those built afterwards will follow it.`;
  return [warning('new-machines-only', message, place)];
}

function isCount(value: Json): boolean {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= MOST_NODES;
}

export function* checkReplicas(replicas: Json | undefined, place: FindingPlace): Generator<Finding> {
  if (replicas === undefined || isCount(replicas)) return;
  const message = `replicas must be a whole number from 0 to ${MOST_NODES}, without quotes.`;
  yield blocker('replicas-invalid', message, place);
}

/** A worker group's strategy, wherever it is written. `placeOf` takes a path under the strategy. */
export function* checkStrategy(
  strategy: Json | undefined,
  generation: ClusterApiVersion,
  placeOf: (path: string) => FindingPlace,
): Generator<Finding> {
  const { type = 'RollingUpdate', maxSurge = 1, maxUnavailable = 0 } = parseFields(STRATEGY, strategy);
  if (type === 'OnDelete') return;
  if (type !== 'RollingUpdate') {
    const message = `refit cannot pace the strategy ${type}. Use RollingUpdate or OnDelete.`;
    yield blocker('strategy-unsupported', message, placeOf('type'));
    return;
  }
  for (const [field, value] of Object.entries({ maxSurge, maxUnavailable })) {
    if (isCount(value) || (typeof value === 'string' && /^\d+%$/.test(value))) continue;
    const message = `${field} must be a whole number without quotes, or a percentage such as 25%.`;
    yield blocker('strategy-invalid', message, placeOf(`rollingUpdate.${field}`));
  }
  // Under v1beta1 the webhook lets that through, and the controller treats maxUnavailable as 1.
  if (maxSurge === 0 && maxUnavailable === 0 && generation === 'v1beta2') {
    const message =
      'maxSurge and maxUnavailable cannot both be 0. To roll without a spare, set maxUnavailable to 1.';
    yield blocker('strategy-invalid', message, placeOf('rollingUpdate.maxSurge'));
  }
}
