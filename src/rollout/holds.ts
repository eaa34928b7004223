import {
  hasNoBrakes,
  hasOutdated,
  idsOf,
  isAboutToMark,
  isHeld,
  type LiveGroup,
  stayingIn,
  wantedBy,
} from './groups.js';
import type { MachineMark, Round } from './state.js';
import type { Turn } from './turn.js';

/**
 * Brakes every Machine, and shields new ones until they are healthy. With a bad image, health checks would otherwise
 * replace them again and again, wiping one spare after another.
 */
export function brakeAll(round: Round, turn: Turn): void {
  for (const group of turn.groupsOf(round)) {
    const isUnreleased = group.tasks.length > 0 && (group.seal === 'none' || group.seal === 'verified');
    for (const machine of group.machines) {
      const { marks, deleting, hasNode, healthy } = machine;
      // One that is deleting without a brake has been let go.
      if (deleting && !marks.includes('brake')) continue;
      const wanted: MachineMark[] = group.isUnbrakable ? [] : ['brake'];
      if (!hasNode) wanted.push('shield');
      if (isUnreleased) wanted.push('original');
      turn.mark(machine, wanted);
      if (healthy) turn.unmark(machine, ['shield']);
    }
  }
}

/** Holds every group, so that a write to the cluster's specs moves nothing. */
export function holdAll(round: Round, turn: Turn): void {
  for (const { id, role, presence, hold, draining, isUnbrakable, steeredSize } of turn.groupsOf(round)) {
    // A held control plane would not remove the draining Machine's etcd member. The brakes stop its rollout anyway.
    if (presence === 'absent' || (role === 'control-plane' && draining.length > 0 && !isUnbrakable)) continue;
    const isSteeredUnderHold = hold === 'own' && steeredSize !== undefined;
    if (hold === 'none' || hold === 'inherited' || isSteeredUnderHold)
      turn.act({ do: 'hold-for-edit', group: id });
  }
}

/** Left unheld, it would go on building machines, and so could claim a spare that nobody has approved. */
function wouldClaim(group: LiveGroup): boolean {
  const { role, presence, hold, sets, replicas, task } = group;
  if (role !== 'worker' || presence !== 'present' || hold !== 'none') return false;
  // No hold stops these once they have begun.
  if (hasNoBrakes(task) && task?.isBegun) return false;
  const hasOldSet = sets.some((set) => !set.isCurrent && set.replicas > 0);
  return hasOutdated(group) || hasOldSet || (sets.length > 0 && wantedBy(group) < replicas);
}

/** Leaves a round so that nothing moves until the next run. */
export function leaveAtRest(round: Round, turn: Turn): void {
  const groups = turn.groupsOf(round);
  const isWritten = round.stage === 'written';
  if (!isWritten && !round.isMarked) return;
  for (const { id } of groups.filter(wouldClaim)) turn.act({ do: 'hold', group: id });
  if (round.stage === 'ahead' || round.stage === 'due') removeUnusedMarks(round, turn);
  else if (turn.state.request === 'leave') brakeAll(round, turn);
  else if (isWritten) for (const group of groups) liftIdleBrakes(group, turn);
}

/** For a round that wrote nothing. Marks stay where an earlier plan's rollout needs them, or a merge may yet land. */
function removeUnusedMarks(round: Round, turn: Turn): void {
  const groups = turn.groupsOf(round);
  if (round.isMerged || round.unrendered || groups.some(({ mayBeEdited }) => mayBeEdited)) return;
  turn.act({ do: 'clear', round: round.id, groups: idsOf(groups.filter(isSettled)) });
}

/** Left to itself, its controller would neither add a machine nor take one away. */
function isSettled({ presence, isUnobserved, machines, replicas, bareNodes = [] }: LiveGroup): boolean {
  const isAtSize = machines.length + bareNodes.length === replicas;
  return (
    presence === 'present' &&
    !isUnobserved &&
    isAtSize &&
    machines.every(({ upToDate, deleting }) => upToDate && !deleting)
  );
}

/** Where nothing can roll, brakes would only keep failed machines from being replaced. */
function liftIdleBrakes(group: LiveGroup, turn: Turn): void {
  if (needsBrakes(group)) return;
  for (const machine of stayingIn(group))
    turn.unmark(machine, machine.healthy ? ['brake', 'shield'] : ['brake']);
}

/** Whether a machine of the group could be marked for deletion before the next run. */
function needsBrakes(group: LiveGroup): boolean {
  if (isAboutToMark(group)) return true;
  // Somebody else's pause does not count: it may be lifted at any moment.
  if (group.role === 'worker' && isHeld(group)) return false;
  // A group with no seal was released because its controller did not edit it, but that may still happen.
  return (
    hasOutdated(group) ||
    group.tasks.length > 0 ||
    (group.seal === 'none' && group.round.unrendered !== undefined)
  );
}
