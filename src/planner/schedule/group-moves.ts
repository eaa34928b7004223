import { groupLabel } from '../../model/group.js';
import { hasNeverServed, isBraked } from '../../model/machine.js';
import type { StepOf } from '../../plan/step.js';
import type { RolloutStep } from '../../plan/step-traits.js';
import { blankStep } from '../../plan/steps/base.js';
import { ROLLOUT_STRATEGIES } from '../../plan/steps/nodes.js';
import { isDefined, sortedBy } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { GroupChange } from '../change.js';
import { movesHosts } from '../rounds.js';
import type { HostAllocator, PlannedMachine } from './allocator.js';
import type { ClusterWork, Move } from './work.js';

/** The fields that every step of one group has. */
export function groupStep(work: ClusterWork, { target: { role, group } }: GroupChange, action: string) {
  const path = role === 'worker' ? `workers/${group}` : 'control-plane';
  return { ...blankStep(), ...work.place(`${path}/${action}`), role, group };
}

function namesOf(machines: PlannedMachine[]): string[] {
  return machines
    .map((planned) => planned.host ?? (planned.machine?.hasJoined ? planned.machine.name : undefined))
    .filter(isDefined)
    .sort();
}

/** It has a host but never became ready, and is not about to release that host. */
function isStuck({ machine }: PlannedMachine): boolean {
  if (!machine?.host || !hasNeverServed(machine)) return false;
  return !machine.deleting || (isBraked(machine) && machine.node !== undefined);
}

/** The group's machines after the steps made so far. */
function machinesOf(work: ClusterWork, allocator: HostAllocator, { target, live }: GroupChange) {
  return work.moves.findLast(({ step }) => step.group === target.group)?.after ?? allocator.machinesOf(live);
}

/** Frees the hosts of Machines that never became ready, since the rollout that repairs the group may need them. */
export function discardStuck(work: ClusterWork, allocator: HostAllocator, group: GroupChange) {
  if (!group.roll || group.roll.pending) return undefined;
  const machines = machinesOf(work, allocator, group);
  const stuck = machines.filter(isStuck);
  if (stuck.length === 0) return undefined;
  const hosts = namesOf(stuck);
  const step: StepOf<'nodes.discard'> = {
    ...groupStep(work, group, 'discard'),
    kind: 'nodes.discard',
    summary: `Free ${count(hosts.length, 'host')} that never became ready in ${groupLabel(group.target)}`,
    reasons: [
      { message: `${listOf(hosts)} never became a ready Node, and the new rollout needs the spares` },
    ],
    hosts,
  };
  return work.addMove({ ...allocator.exchange(machines, stuck), step, group, needed: 0, wipes: false });
}

/** Scales before it rolls, so that no host is rebuilt only to be let go. Returns the id of the last step, if any. */
export function changeGroup(
  work: ClusterWork,
  allocator: HostAllocator,
  group: GroupChange,
  needs = work.needs,
) {
  if (!movesHosts(group)) return undefined;
  if (group.replace) {
    const replacing = replace({
      work,
      allocator,
      group,
      machines: machinesOf(work, allocator, group),
      needs,
    });
    return replacing && work.addMove(replacing);
  }
  const retired = new Set<string | undefined>(group.roll?.retired);
  const isReplaced = ({ host }: PlannedMachine) => (group.roll && !group.roll.pending) || retired.has(host);
  const machines = machinesOf(work, allocator, group).map((planned) =>
    isReplaced(planned) ? { ...planned, outdated: true } : planned,
  );
  const scaling = scale({ work, allocator, group, machines, needs });
  const scaled = scaling && work.addMove(scaling);
  const rolling = roll({
    work,
    allocator,
    group,
    machines: scaling?.after ?? machines,
    needs: scaled ? [scaled] : needs,
  });
  return rolling ? work.addMove(rolling) : scaled;
}

/** Where a group's next step starts from. */
interface Start {
  work: ClusterWork;
  allocator: HostAllocator;
  group: GroupChange;
  machines: PlannedMachine[];
  needs: string[];
}

function scale({ work, allocator, group, machines, needs }: Start): Omit<Move, 'work'> | undefined {
  const { from, to } = group.replicas;
  if (from === to) return undefined;
  const pool = allocator.poolFor(group);
  const claims = Math.max(0, to - from);
  // An earlier scale-down may have left Machines at their brakes. They come first, and `from` no longer counts them.
  const unfinished = machines.filter(({ machine }) => machine?.deleting && machine.upToDate).length;
  const surplus = to < from ? from - to + Math.min(unfinished, Math.max(0, machines.length - from)) : 0;
  const leaving = to === 0 ? machines : machines.slice(0, surplus);
  const step: StepOf<'nodes.scale'> = {
    ...groupStep(work, group, 'scale'),
    needs,
    kind: 'nodes.scale',
    summary: `${to > from ? 'Grow' : 'Shrink'} ${groupLabel(group.target)} from ${from} to ${to}`,
    reasons: [{ message: scaleReason(group) }],
    from,
    to,
    hosts: namesOf(leaving),
    mayWipe: [],
  };
  // Lifting the hold starts the group's rollout too, if it has one.
  const wipes = claims > 0 || (group.roll !== undefined && group.strategy.maxSurge > 0);
  return {
    ...allocator.exchange(machines, leaving, { pool, claims }),
    step,
    group,
    pool,
    needed: claims,
    wipes,
  };
}

function roll(start: Start): Omit<Move, 'work'> | undefined {
  const { work, allocator, group, machines, needs } = start;
  const outdated = sortedBy(
    machines.filter((planned) => planned.outdated),
    (planned) => planned.host ?? '',
  );
  if (!group.roll || outdated.length === 0) return undefined;
  const { type, maxSurge, maxUnavailable } = group.strategy;
  const isInPlace = type === 'InPlace';
  const hosts = namesOf(outdated);
  const retires = isInPlace ? [] : hosts.filter((host) => allocator.hardware.retiring.has(host));
  const step: StepOf<'nodes.rollout'> = {
    ...groupStep(work, group, 'rollout'),
    needs,
    kind: 'nodes.rollout',
    summary: `${isInPlace ? 'Upgrade in place' : 'Replace'} ${count(outdated.length, 'node')} of ${group.target.group ?? 'the control plane'}${group.mayBeInPlace ? ', or update them in place' : ''}`,
    reasons: group.roll.reasons,
    effects: group.effects ?? [],
    strategy: ROLLOUT_STRATEGIES.find((known) => known === type) ?? 'RollingUpdate',
    maxSurge,
    maxUnavailable,
    certainty: group.roll.certainty,
    mayBeInPlace: group.mayBeInPlace,
    nodes: outdated.length,
    hosts,
    mayWipe: [],
    retires: retires.length > 0 ? retires : undefined,
  };
  if (!isInPlace) return rebuild(step, outdated, start);
  const after = machines.map((planned) => ({ ...planned, outdated: false }));
  const move = { step, rollout: step, group, pool: allocator.poolFor(group) };
  return { ...move, ...allocator.exchange(machines, []), after, needed: 0, wipes: false };
}

/** A named Machine that an earlier step takes away is left out. */
function replace(start: Start): Omit<Move, 'work'> | undefined {
  const { work, group, machines, needs } = start;
  const { machines: names = [], reasons = [] } = group.replace ?? {};
  const named = sortedBy(
    machines.filter(({ machine }) => machine && names.includes(machine.name)),
    (planned) => planned.host ?? '',
  );
  if (named.length === 0) return undefined;
  const step: StepOf<'nodes.replace'> = {
    ...groupStep(work, group, 'replace'),
    needs,
    kind: 'nodes.replace',
    summary: `Rebuild ${count(named.length, 'node')} of ${group.target.group ?? 'the control plane'}`,
    reasons,
    strategy: 'OnDelete',
    maxSurge: 0,
    maxUnavailable: 1,
    certainty: 'certain',
    nodes: named.length,
    hosts: namesOf(named),
    machines: named.flatMap(({ machine }) => machine?.name ?? []),
    mayWipe: [],
  };
  return rebuild(step, named, start);
}

/** Exchanges these machines for new ones, and counts the spares that this takes. */
function rebuild(
  step: RolloutStep,
  outdated: PlannedMachine[],
  { allocator, group, machines }: Start,
): Omit<Move, 'work'> {
  const { maxSurge } = step;
  const pool = allocator.poolFor(group);
  const claims = Math.max(0, group.replicas.to - (machines.length - outdated.length));
  const comesBack = ({ host, claimedFrom }: PlannedMachine) =>
    claimedFrom ? claimedFrom === pool : host !== undefined && pool?.hosts.has(host);
  // At worst, the hosts that the group cannot use again are the first to be let go.
  const kept = claims - outdated.filter(comesBack).length;
  const needed = Math.min(claims, kept + maxSurge);
  const ahead = claims - outdated.length + maxSurge;
  const exchange = allocator.exchange(machines, outdated, { pool, claims, ahead });
  return { step, rollout: step, group, pool, ...exchange, needed, borrowed: needed - kept, wipes: true };
}

function scaleReason({ target, replicas }: GroupChange): string {
  if (target.edited === 'created') return 'the group is new';
  if (target.edited === 'removed') return 'the group is removed';
  return `its size changes from ${replicas.from} to ${replicas.to}`;
}
