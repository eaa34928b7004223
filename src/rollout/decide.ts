import { groupBy } from '../support/collections.js';
import { MINUTE } from '../support/duration.js';
import { collect } from './after-host.js';
import { plannedCause } from './causes.js';
import { CHECKS, type Checks, DEVIATION_CHECKS, firstWait, WRITE_CHECKS } from './checks.js';
import {
  describeMotion,
  hasOutdated,
  idsOf,
  isAboutToMark,
  isHeld,
  isMoving,
  isRollout,
  type LiveGroup,
  paceOf,
  titleOf,
  wantedBy,
} from './groups.js';
import { brakeAll, holdAll, leaveAtRest } from './holds.js';
import { discard, letGo, move, release } from './moves.js';
import { isParking } from './next-move.js';
import type { Decision, RolloutState, Round, Task } from './state.js';
import { mayUnsteer } from './stepwise.js';
import { NEXT_RUN, Turn } from './turn.js';
import { runsToItsEnd } from './window.js';

/** Long enough for a controller to have retried, and to have seen an edit that mends its failure. */
const LASTING_FAILURE = 2 * MINUTE;

/**
 * Decides every hold, release and drain, from one reading. It covers all the clusters under way, because they share
 * spares and `maxHostsDown`. See docs/pacing.md.
 */
export function decide(state: RolloutState, checks: Checks = CHECKS): Decision {
  const turn = new Turn(state, checks);
  const { request, rounds } = state;
  if (request === 'run' || request === 'park' || request === 'stop') pace(turn);
  else for (const round of rounds) ONCE[request](round, turn);
  return turn.decision;
}

const ONCE = { secure, brake: brakeAll, rest: leaveAtRest, leave: leaveAtRest, abandon: clear };

function secure(round: Round, turn: Turn): void {
  brakeAll(round, turn);
  holdAll(round, turn);
}

function clear(round: Round, turn: Turn): void {
  for (const { machine } of turn.groupsOf(round).flatMap(({ debts }) => debts))
    turn.act({ do: 'settle', round: round.id, machine });
  turn.act({
    do: 'clear',
    round: round.id,
    groups: idsOf(round.groups.filter(({ presence }) => presence !== 'absent')),
  });
}

function pace(turn: Turn): void {
  const { rounds } = turn.state;
  for (const group of turn.groups) assess(group, turn);
  for (const group of turn.groups.filter(({ task, round }) => !task && round.isMarked))
    group.afterHost = collect(group, group.round.stage === 'over', turn);
  for (const round of rounds) {
    if (round.stage === 'over' && !round.isMarked) continue;
    if (round.stage === 'over' && mayClose(round, turn)) clear(round, turn);
    else guard(round, turn);
  }
  for (const group of turn.groups) {
    if (group.task) advance(group, group.task, turn);
    seal(group, turn);
    if (turn.isStopping) announceStop(group, turn);
  }
  const writing = rounds.filter(({ stage }) => stage === 'due' || stage === 'writing');
  for (const [step, ofStep] of groupBy(writing, ({ writer }) => writer)) if (step) write(step, ofStep, turn);
}

const isWritten = ({ stage }: Round) => stage === 'written' || stage === 'over';

/** Finds out whether the group is what the plan predicted, and whether it is under way. */
function assess(group: LiveGroup, turn: Turn): void {
  const { round, verdict, task, hold } = group;
  turn.notes(group).isVerified =
    isWritten(round) &&
    verdict.is === 'as-planned' &&
    (verdict.after === undefined ||
      turn.stableFor(group, 'verdict', true, verdict.after, verdict.generation));
  if (!task) return;
  if (task.kind === 'discard') group.isUnderWay = task.isBegun;
  else if (hold === 'none') group.isUnderWay = task.isBegun || isMoving(group);
  else group.isUnderWay = task.isBegun && hold === 'own' && isParking(group, task, turn);
}

/** What must be done for a cluster on every turn, whichever of its steps are running. */
function guard(round: Round, turn: Turn): void {
  const groups = turn.groupsOf(round);
  // A held control plane never lets go of a deleted Machine. One that never had a Node has no etcd member to remove.
  for (const { id, deleting, hasNode, awaitsCleanup } of groups
    .filter(isHeld)
    .flatMap(({ machines }) => machines))
    if (deleting && awaitsCleanup && !hasNode) turn.act({ do: 'skip-cleanup', machine: id });
  if (!isWritten(round) && !round.isMarked) return;

  brakeAll(round, turn);
  for (const group of groups) {
    const { message, undecided } = letGo(group, undefined, turn) ?? { undecided: true };
    if (!undecided)
      turn.act({
        do: 'notice',
        severity: 'warning',
        message: `A failed or surplus machine keeps its brake: ${message}.`,
      });
  }
  if (!isWritten(round)) return;

  haltOnDeviation(round, turn);
  // Before the control plane is released: until then, its manager cannot go further.
  const pauses =
    round.wouldChain &&
    groups.some((group) => group.role === 'control-plane' && turn.notes(group).isVerified);
  if (pauses) turn.act({ do: 'pause', round: round.id });
  for (const group of groups) {
    if (mayUnsteer(group) && group.steeredSize === group.replicas)
      turn.act({ do: 'unsteer', group: group.id });
    // A held group cannot scale, and a held control plane cannot heal, so each is released as soon as it may be.
    const isUntouched = group.tasks.length === 0 && turn.notes(group).isVerified && !hasOutdated(group);
    if (isHeld(group) && isUntouched && group.seal !== 'broken') turn.act({ do: 'release', group: group.id });
    else if (group.hold === 'inherited') turn.act({ do: 'adopt', group: group.id });
  }
  if (round.isPaused && !pauses) turn.act({ do: 'unpause', round: round.id });
  // After a failure a manager backs off for up to 17 minutes, and a spare coming back does not wake it.
  if (round.failure && !round.failure.isFinal) turn.act({ do: 'wake', round: round.id });
}

function haltOnDeviation(round: Round, turn: Turn): void {
  const { failure, doubleClaim, cluster } = round;
  if (turn.stableFor(round, 'failure', failure?.isFinal === true, LASTING_FAILURE)) {
    const message = `The topology of ${cluster} is stalled. Its controller reports ${failure?.message}. Correct that in your files, and make a new plan.`;
    turn.act({ do: 'halt', message });
  }
  if (doubleClaim && turn.stableFor(round, 'deviation', true, 0, doubleClaim))
    turn.act({ do: 'halt', message: doubleClaim });
  for (const group of turn.groupsOf(round)) {
    for (const name of DEVIATION_CHECKS) {
      const found = turn.checks[name]({ turn, group });
      if (found === 'pass') continue;
      const { mustHold, ...reason } = found;
      if (mustHold && group.hold === 'none') turn.act({ do: 'hold', group: group.id });
      turn.act({ do: 'halt', ...reason });
    }
  }
}

/** The marks are also how a later run knows that a round was left open, so they go last. */
function mayClose(round: Round, turn: Turn): boolean {
  const groups = turn.groupsOf(round);
  const held = groups.find(isHeld);
  const [waiting] = groups.flatMap(({ braked }) => braked);
  const [debt] = turn.state.hasAfterHost ? groups.flatMap(({ debts }) => debts) : [];
  const awaited =
    (held && `${held.label}: ${held.verdict.message ?? 'lifting its hold'}`) ??
    round.unrendered ??
    groups.find(({ afterHost }) => afterHost)?.afterHost?.message ??
    (debt && `waiting to run the after-host command for ${debt.name}`) ??
    (waiting && `${waiting.name} is marked for deletion`);
  turn.notes(round).awaited = awaited;
  // A controller that has just been released needs a moment to show a replacement that nobody planned.
  const isQuiet = !awaited && !groups.some((group) => hasOutdated(group) || isAboutToMark(group));
  return turn.stableFor(round, 'quiet', isQuiet, round.quietFor);
}

function advance(group: LiveGroup, task: Task, turn: Turn): void {
  const { step } = task;
  const hasFinished = isFinished(group, task, turn);
  const owed = collect(group, hasFinished, turn);
  group.afterHost = owed;
  if (hasFinished && !owed) {
    turn.act({ do: 'finish', step });
    return;
  }
  const next = task.kind === 'discard' ? discard : group.isUnderWay ? move : release;
  const obstacle = hasFinished ? NEXT_RUN : next(group, task, turn);
  // A run that is stopping asks once more, and leaves a command that refuses to the next run.
  const wait = owed && (owed.undecided || !turn.isStopping) ? owed : obstacle;
  turn.act({ do: 'report', step, wait, isPending: !group.isUnderWay, motion: describeMotion(group) });
}

function isFinished(group: LiveGroup, task: Task, turn: Turn): boolean {
  const { step, kind, isComplete, completeAfter } = task;
  if (kind === 'discard') return isComplete;
  // The controller of a held group has not yet reported which machines are outdated.
  const isKnown = turn.notes(group).isVerified === true && !(isHeld(group) && isRollout(task));
  // A group can be down to its size by accident, before its controller has been told to shrink.
  const shrinks = (kind === 'shrink' || kind === 'remove') && group.presence === 'present';
  const isYetToShrink =
    shrinks && (isHeld(group) || (!hasOutdated(group) && wantedBy(group) > group.replicas));
  const isSteeredAway = (group.steeredSize ?? group.replicas) !== group.replicas;
  const isLeftOver =
    isYetToShrink || isSteeredAway || group.braked.some((machine) => plannedCause(machine, task));
  return turn.stableFor(group, 'complete', isComplete && isKnown && !isLeftOver, completeAfter, step);
}

/** Records the template of a group that has yet to start, so that an edit made while it waits is not taken for the plan's. */
function seal(group: LiveGroup, turn: Turn): void {
  const { verdict, tasks, presence, isUnderWay } = group;
  const isRendered = turn.notes(group).isVerified && verdict.is === 'as-planned' && verdict.isRendered;
  if (isRendered && group.seal === 'none' && tasks.length > 0 && presence === 'present' && !isUnderWay)
    turn.act({ do: 'seal', group: group.id });
}

function announceStop(group: LiveGroup, turn: Turn): void {
  const { role, round, task = group.tasks.at(-1), isUnderWay } = group;
  if (!task) return;
  const { step } = task;
  const isBound =
    isUnderWay || (role === 'control-plane' && round.stage !== 'due' && turn.notes(round).isCommitted);
  const motion = describeMotion(group);
  if (isBound && task.kind !== 'discard' && runsToItsEnd(paceOf(group, task))) {
    const message = `${step} cannot be parked halfway, so it runs to its end first.`;
    turn.act({ do: 'notice', severity: 'warning', message, step });
  } else if (turn.state.request === 'stop' && motion) {
    const message = `No further drain starts in ${titleOf(group)}. Still moving: ${motion}.`;
    turn.act({ do: 'notice', severity: 'info', message, step });
  }
}

/** Holds and brakes every cluster that the step reaches, and only then lets it write. */
function write(step: string, rounds: readonly Round[], turn: Turn): void {
  if (rounds.some(({ stage }) => stage === 'due')) {
    const wait = firstWait(rounds, (round) =>
      firstWait(WRITE_CHECKS, (name) => turn.checks[name]({ turn, round })),
    );
    if (wait) {
      turn.act({ do: 'report', step, wait, isPending: true });
      return;
    }
    turn.act({ do: 'begin', step });
    for (const round of rounds) {
      turn.opened.add(round);
      turn.notes(round).isCommitted = true;
    }
  }
  for (const round of rounds) secure(round, turn);
  turn.act({ do: 'write', step });
}
