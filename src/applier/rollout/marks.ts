import { profileOf } from '../../control-planes/registry.js';
import { failedWith, type KubeApi } from '../../kube/api.js';
import { Annotation } from '../../kube/names.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { holdAnnotationOf, SOURCE_APIS } from '../../managers/registry.js';
import { type Cluster, describedBy, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { type MarkOwner, ownerOfMark } from '../../model/mark-owner.js';
import { annotationOf, isHeldByRefit, Mark } from '../../model/marks.js';
import { REPLICAS, steeredFieldsOf, withoutSteering } from '../../model/steering.js';
import { isDefined } from '../../support/collections.js';
import { type Json, type JsonObject, valueAt, withValue } from '../../support/json.js';

export function isMarkedBy(object: KubeObject | undefined, mark: string, owner: MarkOwner): boolean {
  const found = ownerOfMark(object, mark);
  return found?.plan === owner.plan && found.round === owner.round;
}

/** The object through which refit has paused the cluster's manager, unless this round did so to keep the next hop back. */
export function pausedManagerOf(cluster: Cluster | undefined, owner: MarkOwner): KubeObject | undefined {
  if (!cluster || isMarkedBy(cluster.object, Mark.hold, owner)) return undefined;
  return [describedBy(cluster)].find(isHeldByRefit);
}

/** The upstream annotation that is set and removed together with a mark. The mark shows that refit set it. */
function companionOf(object: KubeObject, mark: string): string | undefined {
  if (mark === Mark.shield) return Annotation.skipRemediation;
  if (mark === Mark.leaving) return Annotation.deleteMachine;
  if (mark !== Mark.hold) return undefined;
  return holdAnnotationOf(object) ?? Annotation.paused;
}

/** The annotations that set these marks. One whose companion somebody else has set is left out: it is not refit's. */
export function annotationsFor(
  object: KubeObject,
  marks: readonly string[],
  owner: MarkOwner,
): Record<string, string> {
  const annotations: Record<string, string> = {};
  for (const mark of marks) {
    const companion = companionOf(object, mark);
    if (companion && isSet(object, companion) && annotationOf(object, mark) === undefined) continue;
    annotations[mark] = JSON.stringify(owner);
    if (companion) annotations[companion] = 'true';
  }
  return annotations;
}

/** A manager's own pause counts only when it says `true`. Cluster API's annotations count by being there. */
function isSet(object: KubeObject, name: string): boolean {
  const value = annotationOf(object, name);
  return SOURCE_APIS.some(({ pauseAnnotation }) => pauseAnnotation === name)
    ? value === 'true'
    : value !== undefined;
}

/** `fields` are set by path, in the same request. */
export async function annotate(
  api: KubeApi,
  object: KubeObject,
  annotations: Record<string, string | null>,
  fields: Record<string, Json> = {},
) {
  const changes = Object.entries(annotations).filter(
    ([name, value]) => (annotationOf(object, name) ?? null) !== value,
  );
  if (changes.length === 0 && Object.keys(fields).length === 0) return;
  const metadata = { uid: object.metadata.uid, annotations: Object.fromEntries(changes) };
  const patch = Object.entries(fields).reduce<JsonObject>(
    (all, [path, value]) => withValue(all, path, value),
    { metadata },
  );
  await api.write({ verb: 'patch', ref: refTo(object), patch }).catch((error) => {
    if (!failedWith(error, 'not-found')) throw error;
  });
}

export function mark(
  api: KubeApi,
  object: KubeObject,
  marks: readonly string[],
  owner: MarkOwner,
): Promise<void> {
  return annotate(api, object, annotationsFor(object, marks, owner));
}

/**
 * Sets a control plane's size, with the strategy under which it replaces nothing, and lifts its hold. It is one request,
 * so the controller never runs with part of that.
 */
export function steer(
  api: KubeApi,
  { object, steeredSize = 0 }: Group,
  size: number,
  owner: MarkOwner,
): Promise<void> {
  const steering = profileOf(object)?.steering;
  if (!steering) throw new Error(`${object.kind} cannot be steered`);
  const values = { [steering.path]: steering.value, [REPLICAS]: size };
  const fields = Object.fromEntries(
    Object.entries(values).map(([path, set]) => [path, { set, was: valueAt(object, path) }]),
  );
  const annotations = {
    ...removalOf(object, [Mark.hold]),
    [Mark.steered]: JSON.stringify({ ...owner, fields }),
  };
  // Had the chosen Machine gone since the reading, another would be taken. The status would show that.
  const { resourceVersion = null } = object.metadata;
  const unchanged = size < steeredSize && { 'metadata.resourceVersion': resourceVersion };
  return annotate(api, object, annotations, { ...values, ...unchanged });
}

const TRANSIENT_MARKS = [
  Mark.steered,
  Mark.hold,
  Mark.brake,
  Mark.shield,
  Mark.leaving,
  Mark.wake,
  Mark.seal,
  Mark.original,
  Mark.replacement,
];

/** Removes every mark. The seals go last: without them, a later run would take new Machines for original ones. */
export async function clear(api: KubeApi, objects: readonly KubeObject[]): Promise<void> {
  const others = TRANSIENT_MARKS.filter((each) => each !== Mark.seal);
  for (const marks of [others, [Mark.seal]]) for (const object of objects) await unmark(api, object, marks);
}

export function unmark(
  api: KubeApi,
  object: KubeObject,
  marks: readonly string[] = TRANSIENT_MARKS,
): Promise<void> {
  const steered = marks.includes(Mark.steered) ? Object.keys(steeredFieldsOf(object)) : [];
  const restored = steered.map((path) => [path, valueAt(withoutSteering(object), path) ?? null]);
  return annotate(api, object, removalOf(object, marks), Object.fromEntries(restored));
}

function removalOf(object: KubeObject, marks: readonly string[]): Record<string, null> {
  const present = marks.filter((each) => annotationOf(object, each) !== undefined);
  const names = present.flatMap((each) => [each, companionOf(object, each)]).filter(isDefined);
  return Object.fromEntries(names.map((name) => [name, null]));
}

/** The objects of a cluster that bear a mark of refit's, in the order in which it is safe to clear them. */
export function markedObjects(cluster: Cluster, owner?: MarkOwner, groups = groupsOf(cluster)): KubeObject[] {
  return [...markable(cluster, groups)].filter((object) => bearsMark(object, owner));
}

/** Whether `markedObjects` would find any. It stops at the first, since every step asks on every turn. */
export function isMarked(cluster: Cluster, owner: MarkOwner): boolean {
  for (const object of markable(cluster, groupsOf(cluster))) if (bearsMark(object, owner)) return true;
  return false;
}

function* markable({ source }: Cluster, groups: readonly Group[]): Generator<KubeObject> {
  if (source) yield source.object;
  for (const { object } of groups) yield object;
  // A MachineDeployment copies its annotations to its MachineSets whenever it runs with them on.
  for (const group of groups) for (const { object } of group.machineSets) yield object;
  for (const group of groups) for (const { object } of group.machines) yield object;
}

function bearsMark(object: KubeObject, owner?: MarkOwner): boolean {
  return TRANSIENT_MARKS.some((each) =>
    owner ? isMarkedBy(object, each, owner) : annotationOf(object, each) !== undefined,
  );
}
