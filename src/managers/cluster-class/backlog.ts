import { profileOf } from '../../control-planes/registry.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import type { Objects } from '../../model/objects.js';
import { causeOf, isBlankChange } from '../../planner/manifests/triggers.js';
import { certaintyOf, type Reveal } from '../../planner/manifests/unknowns.js';
import type { Cause } from '../../planner/rollout-rules.js';
import { type FieldChange, isWithin } from '../../support/fields.js';
import { valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { changesBetween, type Generated, generated, outerChanges, type Part, slotIdOf } from './rendering.js';
import type { Sides } from './template-causes.js';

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
function differences(built: KubeObject, next: Generated, part: Part, reveal: Reveal): FieldChange[] {
  const settings = profileOf(built)?.settingsPath;
  const changes =
    part === 'controlPlane'
      ? changesBetween({ spec: built.spec }, next).filter(
          (change) => settings && isWithin(change.path, settings) && causeOf(built.kind, change),
        )
      : [
          ...changesBetween({ spec: valueAt(built, 'spec.template.spec') }, next),
          ...outerChanges(built, next.template),
        ];
  return changes.filter((change) => certaintyOf(change, reveal));
}

/**
 * The class's template, if it was edited under its name and the group does not show that yet. The controller does
 * not watch a class's templates, so it finds out with the Cluster's next write or its next periodic pass.
 */
export function unrenderedTemplate(
  objects: Objects,
  { before: today, live, reveal }: Pick<Sides, 'before' | 'live' | 'reveal'>,
  part: Part,
): KubeObject | undefined {
  const built = builtObject(objects, live, part);
  const wasEdited = (today.blueprint?.templates.get(slotIdOf(today, part))?.metadata.generation ?? 1) > 1;
  const made = built && wasEdited ? generated(today, part) : undefined;
  if (!built || !made || made.external || made.isConverted) return undefined;
  const differs = differences(built, made, part, reveal).some(
    (change) => !isBlankChange(change) && certaintyOf(change, reveal) === 'certain',
  );
  return differs ? made.template : undefined;
}

/** Why a part may change once the controller catches up. Nothing, not even an empty list, if it is not behind. */
export function backlogCauses(sides: Sides, part: Part): Cause[] | undefined {
  const { backlog, live, after, reveal } = sides;
  if (!backlog || !(backlog.isStalled || unrenderedTemplate(backlog.objects, sides, part))) return undefined;
  const since = backlog.isStalled
    ? 'its topology has been stalled'
    : "its class's template was edited in the cluster";
  const [built, next] = [builtObject(backlog.objects, live, part), generated(after, part)];
  if (!built || !next || next.external)
    return [{ certainty: 'possible', message: `${since}, and other changes may have waited with that` }];
  const paths = differences(built, next, part, reveal).map(({ path }) => path.replace(/^spec\./, ''));
  const message = `${since}, and its ${built.kind} may change in ${listOf(paths, 3)}`;
  return paths.length > 0 ? [{ certainty: 'possible', message }] : [];
}
