import { profileOf } from '../../control-planes/registry.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { causeOf, isBlankChange } from '../../planner/manifests/triggers.js';
import type { Cause } from '../../planner/rollout-rules.js';
import type { Scope } from '../../planner/scope.js';
import { type FieldChange, isWithin } from '../../support/fields.js';
import { valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Sides } from './causes.js';
import {
  certaintyOf,
  changesBetween,
  type Generated,
  generated,
  outerChanges,
  type Part,
  slotIdOf,
} from './rendering.js';

/**
 * A group's objects normally hold what its class and Cluster say today. Where the controller has fallen behind,
 * the next write makes it catch up, so the new rendering is compared with the objects themselves.
 */
export interface Backlog {
  /** The controller has been failing, so any edit to the class or the Cluster may be waiting. */
  isStalled: boolean;
}

/** Nothing where the object was only assumed from files. */
function builtObject(
  { fleet: { objects } }: Scope,
  group: Group | undefined,
  part: Part,
): KubeObject | undefined {
  const template = part === 'bootstrap' ? group?.bootstrapTemplate : group?.infrastructureTemplate;
  const object = part === 'controlPlane' ? group?.object : objects.get(template);
  return object?.metadata.uid === undefined ? undefined : object;
}

/** The differences that would replace machines, with paths as in the generated object. */
function differences(scope: Scope, built: KubeObject, next: Generated, part: Part): FieldChange[] {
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
  return changes.filter((change) => certaintyOf(scope, change));
}

/**
 * The class's template, if it was edited under its name and the group does not show that yet. The controller does
 * not watch a class's templates, so it finds out with the Cluster's next write or its next periodic pass.
 */
export function unrenderedTemplate(
  { scope, before: today, live }: Omit<Sides, 'after'>,
  part: Part,
): KubeObject | undefined {
  const built = builtObject(scope, live, part);
  const wasEdited = (today.blueprint?.templates.get(slotIdOf(today, part))?.metadata.generation ?? 1) > 1;
  const made = built && wasEdited ? generated(today, part) : undefined;
  if (!built || !made || made.external || made.isConverted) return undefined;
  const differs = differences(scope, built, made, part).some(
    (change) => !isBlankChange(change) && certaintyOf(scope, change) === 'certain',
  );
  return differs ? made.template : undefined;
}

/** Why a part may change once the controller catches up. Undefined if the controller is not behind. */
export function backlogCauses(sides: Sides, part: Part): Cause[] | undefined {
  const { scope, backlog, live, after } = sides;
  if (!backlog || !(backlog.isStalled || unrenderedTemplate(sides, part))) return undefined;
  const since = backlog.isStalled
    ? 'its topology has been stalled'
    : "its class's template was edited in the cluster";
  const [built, next] = [builtObject(scope, live, part), generated(after, part)];
  if (!built || !next || next.external)
    return [{ certainty: 'possible', message: `${since}, and other changes may have waited with that` }];
  const paths = differences(scope, built, next, part).map(({ path }) => path.replace(/^spec\./, ''));
  const message = `${since}, and its ${built.kind} may change in ${listOf(paths, 3)}`;
  return paths.length > 0 ? [{ certainty: 'possible', message }] : [];
}
