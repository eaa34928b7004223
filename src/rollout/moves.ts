import { isDefined } from '../support/collections.js';
import { owe } from './after-host.js';
import { causeOf, HOST_CHECKS, isDiscarded, LIMITS, plannedCause } from './causes.js';
import { checkDrain, type DrainCheck, firstWait, RELEASE_CHECKS } from './checks.js';
import {
  hasLostNone,
  hasNoBrakes,
  isAboutToMark,
  isHeld,
  isStepwise,
  type LiveGroup,
  mustGo,
  namesOf,
  outdatedIn,
  paceOf,
  provenSet,
  stayingIn,
  wantedBy,
} from './groups.js';
import { brakeAll } from './holds.js';
import { rememberRack } from './limits.js';
import { hasMoreToMark, isCanaryHealthy, isParking, nextToDelete } from './next-move.js';
import type { Machine, Task, Wait } from './state.js';
import { mayUnsteer, stepOn, takeOver } from './stepwise.js';
import { NEXT_RUN, type Turn, until } from './turn.js';
import { runsToItsEnd } from './window.js';

/**
 * The only place where a drain starts. Lifts the brakes that have a cause under this task, or without a task a routine
 * cause, and whose checks pass. Gives the first reason why another was not lifted.
 */
export function letGo(group: LiveGroup, task: Task | undefined, turn: Turn): Wait | undefined {
  let firstObstacle: Wait | undefined;
  for (const machine of group.braked) {
    const reason = causeOf(machine, group);
    if (!reason || reason.task !== task) continue;
    const { checks, phrase } = reason.cause;
    const obstacle = checkDrain(checks, { turn, group, task, machine });
    // The gate is asked about the next host only when it has answered for this one.
    if (obstacle?.undecided) return obstacle;
    firstObstacle ??= obstacle;
    if (obstacle) continue;
    rememberRack(machine, group, turn);
    if (task) owe(machine, group, task, turn);
    turn.letGo(machine, group, task);
    const message = `${machine.name} in ${group.label} ${phrase}, so its brake was lifted.`;
    if (phrase) turn.act({ do: 'notice', severity: 'info', message });
  }
  return firstObstacle;
}

/** Hands the group to its controller, which may then go as far as the brakes. Or gives the reason why not. */
export function release(group: LiveGroup, task: Task, turn: Turn): Wait | undefined {
  const blocked = firstWait(RELEASE_CHECKS, (name) => turn.checks[name]({ turn, group, task }));
  if (blocked) delete turn.notes(group).cleared;
  const wait = blocked ?? clearAhead(group, task, turn);
  if (wait) return wait;
  turn.act({ do: 'begin', step: task.step });
  group.isUnderWay = true;
  const unlisted = turn.checks.unlistedSpares({ turn, group });
  if (unlisted !== 'pass') turn.act({ do: 'halt', message: unlisted.message, isStale: true });
  chooseLeavers(group, task, turn);
  if (hasNoBrakes(task) || group.isUnbrakable)
    for (const machine of checkedAhead(group, task)) owe(machine, group, task, turn);
  turn.act({ do: 'seal', group: group.id, step: task.step });
  if (isStepwise(group)) return takeOver(group, task, turn);
  if (mayUnsteer(group)) turn.act({ do: 'unsteer', group: group.id });
  if (isHeld(group)) turn.act({ do: 'release', group: group.id });
  return undefined;
}

/**
 * Without brakes, this is the only chance to check each host. A control plane has brakes, but it heals nothing while
 * one of its Machines waits at one, so the host that it will take first is checked before it is released.
 */
function clearAhead(group: LiveGroup, task: Task, turn: Turn): Wait | undefined {
  const notes = turn.notes(group);
  const cleared = new Set(notes.cleared);
  const outgoing = checkedAhead(group, task);
  const checkHost = (machine: Machine) => {
    const checks = HOST_CHECKS.filter((name) =>
      machine.failed ? name === 'data' : name !== 'gate' || !cleared.has(machine.id),
    );
    const obstacle = checkDrain(checks, { turn, group, task, machine });
    if (!obstacle) cleared.add(machine.id);
    return obstacle;
  };
  // The gate takes the hosts one by one, over many turns. The other checks are made again in the turn of the release.
  const uncleared = outgoing.filter(({ id }) => !cleared.has(id));
  const wait = firstWait(uncleared, checkHost) ?? outgoing.map(checkHost).find(isDefined);
  if (wait && cleared.size > 0) notes.cleared = [...cleared];
  else delete notes.cleared;
  return wait && turn.isStopping && !wait.undecided ? { ...wait, for: 'window' } : wait;
}

function checkedAhead(group: LiveGroup, task: Task): Machine[] {
  if (task.mayBeInPlace) return group.machines.filter((each) => each.hasNode && plannedCause(each, task));
  // One release starts all the tasks of a control plane that cannot be braked, but for one that refit steers.
  const started = group.isUnbrakable ? group.tasks.filter(({ kind }) => kind !== 'Stepwise') : [task];
  const planned = runsToItsEnd(paceOf(group, task))
    ? group.machines.filter(
        (machine) => machine.hasNode && started.some((each) => plannedCause(machine, each)),
      )
    : [];
  const unbraked =
    hasNoBrakes(task) || group.isUnbrakable ? planned : planned.filter(({ failed }) => !failed).slice(0, 1);
  const bare = task.kind === 'grow' ? [] : (group.bareNodes ?? []).map(standInFor);
  return [...unbraked, ...bare];
}

function standInFor(node: string): Machine {
  const state = { hasHost: false, hasNode: true, upToDate: false, deleting: false, healthy: true };
  return { id: node, name: node, marks: [], ...state };
}

function markAsLeaving(machines: readonly Machine[], turn: Turn): void {
  for (const machine of machines) if (!machine.isChosen) turn.mark(machine, ['leaving']);
}

/**
 * Tells the controller which Machines to delete first: those that a scale-down names, and in a rollout those with an
 * unreachable Node. A MachineSet takes these for healthy, so it would mark one that the group cannot lose.
 */
function chooseLeavers(group: LiveGroup, task: Task, turn: Turn): void {
  const silent = outdatedIn(group).filter(({ unreachable }) => unreachable);
  if (task.kind === 'RollingUpdate' && group.role === 'worker') markAsLeaving(silent, turn);
  if (task.kind !== 'shrink') return;
  const named = group.machines.filter((machine) => plannedCause(machine, task));
  const rivals = stayingIn(group).filter(
    (machine) => (machine.isChosen || machine.marks.includes('leaving')) && !plannedCause(machine, task),
  );
  const message = `${task.step}: expected ${namesOf(named)} to leave, found ${namesOf(rivals)} annotated to leave first.`;
  if (rivals.length > 0 && named.some(({ deleting }) => !deleting))
    turn.act({ do: 'halt', message, isStale: true });
  markAsLeaving(named, turn);
}

/** The next move of a task that is under way. */
export function move(group: LiveGroup, task: Task, turn: Turn): Wait | undefined {
  const unverified = turn.checks.asPlanned({ turn, group, task });
  if (unverified !== 'pass') return unverified;
  if (group.presence === 'absent') return undefined;
  // Its controller was never held back: the group is new, or was rolling already.
  if (!task.isBegun || group.seal !== 'begun') turn.act({ do: 'seal', group: group.id, step: task.step });
  // The canary's time counts while no Machine waits for it.
  isCanaryHealthy(group, turn);
  chooseLeavers(group, task, turn);
  // A control plane waits for ever on a Machine without a Node, even an outdated one. It is no member of etcd yet.
  for (const { id, hasNode, marks } of group.role === 'control-plane' ? outdatedIn(group) : [])
    if (!hasNode && marks.includes('original')) turn.act({ do: 'delete', machine: id, step: task.step });
  if (task.kind === 'Stepwise') return stepOn(group, task, turn);
  if (isParking(group, task, turn)) return park(group, task, turn);
  const next = nextToDelete(group, task);
  return next ? deleteMachine(next, group, task, turn) : letGo(group, task, turn);
}

/** A deletion cannot be taken back, so it passes the checks first. Its brake has them run again before the drain. */
function deleteMachine(machine: Machine, group: LiveGroup, task: Task, turn: Turn): Wait | undefined {
  const isSteady = group.machines.every((other) => other.healthy || mustGo(other));
  if (!turn.stableFor(group, 'steady', isSteady))
    return until('waiting for the last new machine to prove healthy');
  const checks: DrainCheck[] = [
    'afterHost',
    'quorum',
    'minAvailable',
    ...LIMITS,
    ...(machine.failed ? [] : HOST_CHECKS),
  ];
  const obstacle = checkDrain(checks, { turn, group, task, machine });
  if (!obstacle) turn.act({ do: 'delete', machine: machine.id, step: task.step });
  return obstacle;
}

/** Stops a group between hosts, at full size. */
function park(group: LiveGroup, task: Task, turn: Turn): Wait | undefined {
  const set = provenSet(group);
  const shortfall =
    group.replicas - wantedBy(group) - group.braked.filter((each) => group.serving.has(each)).length;
  if (hasMoreToMark(group, task) && group.hold === 'none') {
    // A MachineSet that has made no healthy machine is never topped up, so its controller must ask for the first.
    const canHold = set || shortfall <= 0 || hasLostNone(group);
    if (canHold && !isMidSwap(group, task, turn)) turn.act({ do: 'hold', group: group.id });
    return undefined;
  }
  // A held group does not replace the machines that were let go.
  if (group.hold !== 'none' && set && shortfall > 0 && !isAboutToMark(group))
    turn.act({ do: 'scale', set: set.id, replicas: set.replicas + shortfall });

  const obstacle = letGo(group, task, turn);
  const givesUp = obstacle?.for === 'window' || (turn.isStopping && !obstacle?.undecided);
  if (obstacle && !givesUp) return obstacle;
  return turn.stableFor(group, 'rest', isAtRest(group)) ? { for: 'window', message: 'parked' } : undefined;
}

/**
 * A replacement is being built, and no host is marked for it yet. Held now, the group would keep both, and a spare
 * with them. While no brake is lifted its controller can start on no other, so the hold can wait.
 */
function isMidSwap(group: LiveGroup, task: Task, turn: Turn): boolean {
  const { braked, draining, building, replicas } = group;
  // Under v1beta1 the controller marks no second machine while one waits at its brake.
  if (turn.state.request === 'stop' || (building.length === 0 && braked.length > 0)) return false;
  const isOnItsWay = !building.some(({ isOverdue }) => isOverdue);
  return wantedBy(group) > replicas && draining.length === 0 && isOnItsWay && turn.fits(task.drainTime);
}

/** A machine that is overdue is not waited for again. */
function isAtRest(group: LiveGroup): boolean {
  const { machines, replicas, presence, hold, draining } = group;
  const arriving = stayingIn(group).filter(({ upToDate, healthy }) => upToDate && !healthy);
  const isDueMachines =
    machines.length < replicas && presence === 'present' && (hold === 'none' || provenSet(group));
  return (
    [...arriving, ...draining].every(({ isOverdue }) => isOverdue) && !isDueMachines && !isAboutToMark(group)
  );
}

/** Removes Machines that never served. It is done under a hold, or the controller would build them again. */
export function discard(group: LiveGroup, task: Task, turn: Turn): Wait | undefined {
  if (!group.isUnderWay) {
    if (turn.isStopping) return NEXT_RUN;
    turn.act({ do: 'begin', step: task.step });
    group.isUnderWay = true;
  }
  const paused = turn.checks.notPaused({ turn, group, task });
  if (paused !== 'pass') return paused;
  brakeAll(group.round, turn);
  const discarded = group.machines.filter(isDiscarded);
  // Only a running control plane can remove an etcd member. It builds nothing while it has a Machine to delete.
  const needsController = [...discarded, ...group.draining].some(
    ({ hasNode, awaitsCleanup }) => hasNode && awaitsCleanup,
  );
  if (!needsController && group.hold !== 'own') turn.act({ do: 'hold-for-edit', group: group.id });
  if (group.role === 'control-plane') {
    const doomed = discarded.filter(({ deleting }) => !deleting);
    if (doomed.length > 0 && turn.isStopping) return NEXT_RUN;
    for (const { id } of doomed) turn.act({ do: 'delete', machine: id, step: task.step });
    if (needsController && isHeld(group)) turn.act({ do: 'release', group: group.id });
  }
  for (const set of group.sets) {
    const members = discarded.filter((machine) => machine.set === set.id);
    const replicas = stayingIn(group).filter(
      (machine) => machine.set === set.id && !isDiscarded(machine),
    ).length;
    if (members.length === 0 || set.replicas <= replicas) continue;
    markAsLeaving(members, turn);
    turn.act({ do: 'scale', set: set.id, replicas });
  }
  return letGo(group, task, turn);
}
