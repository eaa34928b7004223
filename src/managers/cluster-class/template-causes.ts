import { rulesFor } from '../../control-planes/planners.js';
import { instanceKind, type KubeObject, objectName } from '../../kube/objects.js';
import { classOf, slotIn } from '../../model/cluster-class.js';
import type { Group } from '../../model/group.js';
import type { Certainty } from '../../plan/steps/base.js';
import { causeOf, isBlankChange } from '../../planner/manifests/triggers.js';
import { certaintyOf, type Reveal } from '../../planner/manifests/unknowns.js';
import type { Cause } from '../../planner/rollout-rules.js';
import type { FieldChange } from '../../support/fields.js';
import { type Json, sameJson, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Backlog } from './backlog.js';
import {
  changesBetween,
  type Generated,
  type GroupSource,
  generated,
  outerChanges,
  ownVariables,
  type Part,
  slotIdOf,
} from './rendering.js';

/** A group before a round, and after it. */
export interface Sides {
  before: GroupSource;
  after: GroupSource;
  /** The group as it is today. */
  live?: Group;
  backlog?: Backlog;
  reveal: Reveal;
}

const possibly = (message: string): Cause => ({ certainty: 'possible', message });

/** Why one of a group's generated objects may change in a way that replaces machines. */
export function* templateCauses(sides: Sides, part: Part): Generator<Cause> {
  const { before, after } = sides;
  const [old, next] = [generated(before, part), generated(after, part)];
  if (!old || !next) {
    if (sameJson(inputsOf(before, part), inputsOf(after, part))) return;
    const unseen = after.blueprint ? `a template of ${objectName(after.blueprint.object)}` : 'its class';
    yield possibly(`refit has not seen ${unseen}, so cannot tell what the change does`);
    return;
  }

  yield* fieldCauses(sides, part, old, next);
  if (old.external !== next.external)
    yield possibly('an external patch is given other input, and refit cannot run it');
}

/** What one changed field does. Any change makes the controller replace a group's template, and so its machines. */
function effectOf(change: FieldChange, part: Part, template: KubeObject): Certainty | undefined {
  if (part === 'controlPlane') return causeOf(instanceKind(template), change)?.certainty;
  return isBlankChange(change) ? 'possible' : 'certain';
}

/** One cause for the fields that are sure to replace machines, and one for those that may. */
function fieldCauses({ live, reveal }: Sides, part: Part, old: Generated, next: Generated): Cause[] {
  const { template, external } = next;
  const changes = [
    ...changesBetween(old, next),
    ...(part === 'controlPlane' ? [] : outerChanges(old.template, template)),
  ];
  const effects = changes.flatMap((change): Cause[] => {
    const [difference, effect] = [certaintyOf(change, reveal), effectOf(change, part, template)];
    if (!difference || !effect) return [];
    const certainty = difference === 'certain' && !external ? effect : 'possible';
    return [{ certainty, message: '', field: change.path }];
  });
  const judged =
    (part === 'controlPlane' && live && rulesFor(template).refineCauses?.(effects, live)) || effects;
  return (['certain', 'possible'] as const).flatMap((certainty) => {
    const fields = judged
      .filter((cause) => cause.certainty === certainty)
      .map(({ field = '' }) => field.replace(/^spec\./, ''));
    const message = `its ${template.kind} ${certainty === 'certain' ? 'changes' : 'may change'} in ${listOf(fields, 3)}`;
    return fields.length > 0 ? [{ certainty, message }] : [];
  });
}

/** Without the class or one of its templates, any change to what it is given may change what it makes. */
function inputsOf(source: GroupSource, part: Part): Json {
  const { blueprint, cluster, entry } = source;
  const slot = slotIn(blueprint?.object, slotIdOf(source, part));
  if (blueprint && !slot) return null;
  return {
    template: slot?.template?.name ?? `${classOf(cluster)?.name}/${entry?.class}`,
    patches: valueAt(blueprint?.object, 'spec.patches'),
    variables: ownVariables(source, part),
  };
}
