import * as z from 'zod';
import { failedWith, type KubeApi } from '../../kube/api.js';
import { Annotation } from '../../kube/names.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { holdAnnotationOf, SOURCE_APIS } from '../../managers/registry.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import { annotationOf, isHeldByRefit, Mark } from '../../model/marks.js';
import { isDefined } from '../../support/collections.js';

/** The value of a hold or a brake: whose it is. It outlives a run, so this is a stored format. */
const ownerSchema = z.object({
  /** The plan's short digest. */
  plan: z.string(),
  round: z.number(),
  /** On a hold whose object has yet to be verified: its generation before the round's write. */
  generation: z.number().optional(),
  /** On a hold that was set ahead of an edit to the cluster's class. */
  classEdit: z.boolean().optional(),
});
export type MarkOwner = z.infer<typeof ownerSchema>;

const UNKNOWN_OWNER: MarkOwner = { plan: 'unknown', round: 0 };

export function ownerOfMark(object: KubeObject | undefined, mark: string): MarkOwner | undefined {
  const value = annotationOf(object, mark);
  if (value === undefined) return undefined;
  try {
    return ownerSchema.parse(JSON.parse(value));
  } catch {
    return UNKNOWN_OWNER;
  }
}

export function isMarkedBy(object: KubeObject | undefined, mark: string, owner: MarkOwner): boolean {
  const found = ownerOfMark(object, mark);
  return found?.plan === owner.plan && found.round === owner.round;
}

/** Whether its spec has been written since it was held, and before anyone verified it. */
export function isEditedUnderHold(object: KubeObject): boolean {
  const { generation } = object.metadata;
  return (ownerOfMark(object, Mark.hold)?.generation ?? generation) !== generation;
}

/** Nothing on the cluster shows that such an edit is on its way, until its controller has rendered it. */
export function isHeldForClassEdit(object: KubeObject): boolean {
  return ownerOfMark(object, Mark.hold)?.classEdit === true;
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

/** Holds a group and notes its generation, so that its controller's next edit shows. */
export function holdUnverified(api: KubeApi, object: KubeObject, owner: MarkOwner): Promise<void> {
  return mark(api, object, [Mark.hold], { ...owner, generation: object.metadata.generation });
}

export async function annotate(api: KubeApi, object: KubeObject, annotations: Record<string, string | null>) {
  const changes = Object.entries(annotations).filter(
    ([name, value]) => (annotationOf(object, name) ?? null) !== value,
  );
  if (changes.length === 0) return;
  const patch = { metadata: { uid: object.metadata.uid, annotations: Object.fromEntries(changes) } };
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

const TRANSIENT_MARKS = [Mark.hold, Mark.brake, Mark.shield, Mark.leaving, Mark.wake];

export function unmark(
  api: KubeApi,
  object: KubeObject,
  marks: readonly string[] = TRANSIENT_MARKS,
): Promise<void> {
  const present = marks.filter((each) => annotationOf(object, each) !== undefined);
  const names = present.flatMap((each) => [each, companionOf(object, each)]).filter(isDefined);
  return annotate(api, object, Object.fromEntries(names.map((name) => [name, null])));
}

/** The objects of a cluster that bear a mark of refit's, in the order in which it is safe to clear them. */
export function markedObjects(cluster: Cluster, owner?: MarkOwner): KubeObject[] {
  const groups = groupsOf(cluster);
  const objects = [
    cluster.source?.object,
    ...groups.map((group) => group.object),
    // A MachineDeployment copies its annotations to its MachineSets whenever it runs with them on.
    ...groups.flatMap((group) => group.machineSets.map(({ object }) => object).filter(isHeldByRefit)),
    ...groups.flatMap((group) => group.machines.map((machine) => machine.object)),
  ];
  const bears = (object: KubeObject, each: string) =>
    owner ? isMarkedBy(object, each, owner) : annotationOf(object, each) !== undefined;
  return objects.filter(isDefined).filter((object) => TRANSIENT_MARKS.some((each) => bears(object, each)));
}
