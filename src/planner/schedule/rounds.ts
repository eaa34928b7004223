import { objectKey } from '../../kube/objects.js';
import { groupLabel } from '../../model/group.js';
import { ONE_AT_A_TIME } from '../../model/strategy.js';
import { minutesPerHostIn, type Policy } from '../../plan/policy.js';
import type { Precondition } from '../../plan/precondition.js';
import { blankStep } from '../../plan/steps/base.js';
import { uniqueBy } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import {
  type ClusterChange,
  type GroupChange,
  type Round,
  roundAfter,
  type TemplateChange,
  unchangedRound,
} from '../change.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { HostAllocator } from './allocator.js';
import { changeGroup, discardStuck, groupStep } from './group-moves.js';
import { inBestOrder } from './order.js';
import type { ClusterWork } from './work.js';

/** Turns a cluster's rounds into steps. */
export function addRounds(work: ClusterWork, allocator: HostAllocator, policy: Policy): void {
  for (const round of withRetirement(work.change, allocator.hardware))
    addRound(work, allocator, round, policy);
}

/**
 * Adds a round for the pruned hosts that no scale-down or rollout takes away. It runs before any spec changes, unless a
 * change is under way that cannot wait for it: an upgrade in place, or an edit that comes with no write of the plan's.
 */
function withRetirement(change: ClusterChange, hardware: HardwarePlan): Round[] {
  const { live, rounds } = change;
  if (!live) return rounds;
  const before = unchangedRound(live, 'Retire hosts');
  const [first] = rounds;
  const goesLast =
    before.groups.some(({ roll, strategy }) => roll && strategy.type === 'InPlace') ||
    (first?.writes.length === 0 && first.groups.some(({ target }) => target.edited !== 'no'));
  const round = goesLast ? roundAfter(change, live, before.title) : before;
  const groups = round.groups.map((group): GroupChange => {
    const retired = group.live && hardware.strandedIn(group.live);
    if (!retired) return group;
    const reasons = [{ message: `the inventory no longer lists ${listOf(retired)}` }];
    const strategy = group.roll || group.live?.isUnbrakable ? group.strategy : ONE_AT_A_TIME;
    return { ...group, strategy, roll: { certainty: 'certain', reasons, pending: true, retired } };
  });
  if (!groups.some(({ roll }) => roll?.retired)) return rounds;
  return goesLast ? [...rounds, { ...round, groups }] : [{ ...round, groups }, ...rounds];
}

/** Discards, new templates, specs, the control plane, the workers, old templates. Each stage waits for the one before. */
function addRound(work: ClusterWork, allocator: HostAllocator, round: Round, policy: Policy): void {
  const { hardware } = allocator;
  const { title, writes, groups, followUp } = round;
  const controlPlane = groups.filter(({ target }) => target.role === 'control-plane');
  const workers = groups.filter(({ target }) => target.role === 'worker');
  work.round++;

  work.waitFor(groups.map((group) => discardStuck(work, allocator, group)));
  const first = work.steps.length;
  const preconditions = round.preconditions.map((each) =>
    awaiting(each, first > 0 ? work.needs : [], hardware),
  );
  addTemplates(work, groups, ({ create }) => create !== undefined);
  const gate = hardware.isCounted(groups[0]?.inventory) && round.gate ? round.gate(allocator.spares()) : [];
  work.rounds.push({ groups: groups.map(({ target }) => target), gate, chained: round.chained });
  if (writes.length > 0) {
    const summary = `${title}: write ${count(writes.length, 'object')}`;
    work.waitFor([work.add({ ...blankStep(), ...work.place('spec'), kind: 'spec.update', summary, writes })]);
  }
  // Without a spec to write, the round's first step takes its preconditions and its gate.
  const opening = writes.length > 0 ? work.steps.length - 1 : first;
  addGroups(work, allocator, controlPlane);
  if (followUp) work.waitFor([work.add({ ...followUp, ...work.place(followUp.id) })]);
  const minutesOf = ({ target }: GroupChange) => minutesPerHostIn(policy, { ...work.place(''), ...target });
  if (round.oneGroupAtATime) for (const group of workers) addGroups(work, allocator, [group]);
  else addGroups(work, allocator, inBestOrder(workers, policy.groupOrder, allocator, minutesOf));
  removeTemplates(work, groups);

  const step = work.steps[opening];
  if (!step) return;
  step.preconditions.push(...preconditions);
  const rollout = work.moves.find((move) => move.step === step)?.rollout;
  for (const { selector, needed } of gate)
    work.gates.push({ work, step, rollout, pool: hardware.poolOf(selector), needed });
}

/** A precondition that earlier steps bring about is not checked until they are done. */
function awaiting(precondition: Precondition, earlier: string[], { bmcRepairs }: HardwarePlan): Precondition {
  const awaits = [
    ...(precondition.awaits ?? []),
    ...earlier,
    ...(precondition.check === 'bmcs' ? bmcRepairs : []),
  ];
  return awaits.length > 0 ? { ...precondition, awaits } : precondition;
}

function addTemplates(
  work: ClusterWork,
  groups: GroupChange[],
  isWanted: (template: TemplateChange) => boolean,
) {
  const add = (group: GroupChange, { templateKind, from, to, certainty, reasons, create }: TemplateChange) =>
    work.add({
      ...groupStep(work, group, templateKind),
      kind: 'template.regenerate',
      summary: `${create ? 'Create' : 'Expect'} a new ${templateKind} for ${groupLabel(group.target)}${to ? `: ${to}` : ''}`,
      templateKind,
      from,
      to,
      certainty,
      reasons,
      writes: create ? [create] : [],
    });
  work.waitFor(groups.flatMap((group) => group.templates.filter(isWanted).map((each) => add(group, each))));
}

/** These groups change side by side, except that one that shrinks goes before the others of its pool. */
function addGroups(work: ClusterWork, allocator: HostAllocator, groups: GroupChange[]): void {
  const isMadeByController = ({ create, remove, to }: TemplateChange) =>
    !create && !(remove && to === undefined);
  addTemplates(work, groups, isMadeByController);
  const isShrinking = ({ replicas }: GroupChange) => replicas.to < replicas.from;
  const shrinks = groups.filter(isShrinking).flatMap((group) => {
    const id = changeGroup(work, allocator, group);
    return id ? [{ id, pool: allocator.poolFor(group) }] : [];
  });
  const others = groups
    .filter((group) => !isShrinking(group))
    .map((group) => {
      const donors = shrinks.filter(({ pool }) => pool && pool === allocator.poolFor(group));
      return changeGroup(work, allocator, group, donors.length > 0 ? donors.map(({ id }) => id) : work.needs);
    });
  work.waitFor([...shrinks.map(({ id }) => id), ...others]);
}

function removeTemplates(work: ClusterWork, groups: GroupChange[]): void {
  const removals = groups.flatMap((group) => group.templates.flatMap(({ remove }) => remove ?? []));
  // Groups can share a template.
  const writes = uniqueBy(removals, (write) => objectKey(write.object));
  if (writes.length === 0) return;
  const summary = `Delete ${count(writes.length, 'superseded template')}`;
  const place = work.place('remove-templates');
  work.waitFor([work.add({ ...blankStep(), ...place, kind: 'template.remove', summary, writes })]);
}
