import type { KubeObject } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import type { Objects } from '../../model/objects.js';
import { type FieldChange, isWithin } from '../../support/fields.js';
import { valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { type Cause, causeOf, isBlankChange } from '../cluster-api/triggers.js';
import {
  changesBetween,
  type Generated,
  type GroupSource,
  generated,
  outerChanges,
  type Part,
} from './rendering.js';
import { isKnown } from './unknowns.js';

/**
 * A group's objects normally hold what its class and Cluster say today. Where the controller has fallen behind,
 * the next write makes it catch up, so the new rendering is compared with the objects themselves.
 */
export interface Backlog {
  objects: Objects;
  /** The controller has been failing, so any edit to the class or the Cluster may be waiting. */
  isStalled: boolean;
}

/** Nothing where the object was only assumed from files. */
function builtObject(objects: Objects, group: Group | undefined, part: Part): KubeObject | undefined {
  const template = part === 'bootstrap' ? group?.bootstrapTemplate : group?.infrastructureTemplate;
  const object = part === 'controlPlane' ? group?.object : objects.get(template);
  return object?.metadata.uid === undefined ? undefined : object;
}

/** The differences that would replace machines, with paths as in the generated object. */
function differences(built: KubeObject, next: Generated, part: Part): FieldChange[] {
  const changes =
    part === 'controlPlane'
      ? changesBetween({ spec: built.spec }, next).filter(
          (change) => isWithin(change.path, 'spec.kubeadmConfigSpec') && causeOf(built.kind, change),
        )
      : [
          ...changesBetween({ spec: valueAt(built, 'spec.template.spec') }, next),
          ...outerChanges(built, next.template),
        ];
  return changes.filter((change) => !isBlankChange(change));
}

/**
 * The class's template, if it was edited under its name and the group does not show that yet. The controller does
 * not watch a class's templates, so it finds out with the Cluster's next write or its next periodic pass.
 */
export function unrenderedTemplate(
  objects: Objects,
  group: Group | undefined,
  today: GroupSource,
  part: Part,
) {
  const built = builtObject(objects, group, part);
  const made = built && generated(today, part);
  if (!built || !made || made.external || made.isConverted) return undefined;
  const wasEdited = (made.template.metadata.generation ?? 1) > 1;
  return wasEdited && differences(built, made, part).some(isKnown) ? made.template : undefined;
}

/** Why a part may change once the controller catches up. Nothing, not even an empty list, if it is not behind. */
export function backlogCauses(
  { objects, isStalled }: Backlog,
  group: Group | undefined,
  { before, after }: { before: GroupSource; after: GroupSource },
  part: Part,
): Cause[] | undefined {
  if (!isStalled && !unrenderedTemplate(objects, group, before, part)) return undefined;
  const since = isStalled
    ? 'its topology has been stalled'
    : "its class's template was edited in the cluster";
  const [built, next] = [builtObject(objects, group, part), generated(after, part)];
  if (!built || !next || next.external)
    return [{ certainty: 'possible', message: `${since}, and other changes may have waited with that` }];
  const paths = differences(built, next, part).map(({ path }) => path.replace(/^spec\./, ''));
  const message = `${since}, and its ${built.kind} may change in ${listOf(paths, 3)}`;
  return paths.length > 0 ? [{ certainty: 'possible', message }] : [];
}
