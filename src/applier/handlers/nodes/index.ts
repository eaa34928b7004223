import type { Group } from '../../../model/group.js';
import { type Machine, nameInPlan } from '../../../model/machine.js';
import { Mark } from '../../../model/marks.js';
import { type NodeStep, runsToItsEnd } from '../../../plan/step-traits.js';
import { listOf } from '../../../support/words.js';
import type { Handler, StepState, Wait } from '../../handler.js';
import { SILENCE, whyUnverified } from '../../pacing/comparison.js';
import { isMarkedBy, markedObjects, ownerOfMark } from '../../pacing/marks.js';
import { fingerprintOf, motionOf } from '../../pacing/motion.js';
import { outdatedAgain } from '../../pacing/planned.js';
import { liveCluster, liveGroup, roundOf, stepsLeftFor, targetOf } from '../../pacing/round.js';
import { explainStall } from '../../pacing/stall.js';
import type { PacedRun } from '../../run.js';
import { isComplete, progressOf } from './completion.js';
import { deleteMachine, letGo, nextToDelete } from './letting-go.js';
import { isParking, parkGroup } from './parking.js';
import { admit, putUnreachableFirst, release, waitForTime } from './starting.js';
import { trackHosts } from './tracking.js';

/** Rollouts and scalings alike: the controller moves the machines, and refit lets it, one host at a time. */
export const nodesHandler: Handler<NodeStep, PacedRun> = {
  async inspect(step, run): Promise<StepState> {
    const round = roundOf(step, run);
    const group = liveGroup(step, run);
    const edited = targetOf(round, step)?.edited;
    if (run.running.has(step.id) || (edited === 'created' && isAwaited(step, run)))
      trackHosts(step, group, run);
    if (!group) {
      return edited === 'removed'
        ? { state: 'done' }
        : { state: 'running', message: 'waiting for the group to be created' };
    }
    if (edited !== 'removed' && (await isDone(step, group, run))) return { state: 'done' };
    const outdated = outdatedSinceLastRun(step, group, run).map(nameInPlan);
    if (outdated.length > 0) {
      return {
        state: 'stale',
        message: `expected its new machines up to date, found ${listOf(outdated)} outdated again`,
      };
    }
    if (!isUnderWay(step, group, run) && edited !== 'created') return { state: 'pending' };
    const message = run.waits.get(step.id)?.message ?? describe(group);
    return { state: 'running', message, ...progressOf(step, group), progress: fingerprintOf(group) };
  },

  async admit(step, run) {
    const group = liveGroup(step, run);
    return waitForTime(step, run) ?? waitForController(step, run) ?? (group && admit(step, group, run));
  },

  async advance(step, run) {
    const group = liveGroup(step, run);
    const wait = waitForController(step, run) ?? (group && (await move(step, group, run)));
    if (wait) run.waits.set(step.id, wait);
    else run.waits.delete(step.id);
  },

  async explain(step, run) {
    const group = liveGroup(step, run);
    return group ? explainStall(step, group, run) : '';
  },

  /** At an unchanged version, an in-place upgrade shows no progress until its last node is done. */
  patience(step, run) {
    const group = liveGroup(step, run);
    if (step.kind !== 'nodes.rollout' || step.strategy !== 'InPlace' || !group || group.held)
      return run.hostTimeout;
    return (
      run.hostTimeout * (group.machines.every(({ version }) => version === group.version) ? step.nodes : 1)
    );
  },
};

/** The plan replaces each machine once. While the step runs, `guard` checks that instead. */
function outdatedSinceLastRun(step: NodeStep, group: Group, run: PacedRun): Machine[] {
  if (step.kind !== 'nodes.rollout' || run.running.has(step.id)) return [];
  const isFinished = run.journal.step(step.id)?.finishedAt !== undefined;
  return isFinished ? group.machines.filter((machine) => !machine.upToDate) : outdatedAgain(step, group, run);
}

/** The step has yet to finish, in a round that is open. */
function isAwaited(step: NodeStep, run: PacedRun): boolean {
  const round = roundOf(step, run);
  const cluster = liveCluster(round, run);
  const isOpen = cluster !== undefined && markedObjects(cluster, round.owner).length > 0;
  return isOpen && !run.journal.step(step.id)?.finishedAt;
}

/** Nothing is released or let go unless the group's object is what the plan said it would be. */
function waitForController(step: NodeStep, run: PacedRun): Wait | undefined {
  const message = whyUnverified(step, roundOf(step, run), run);
  return message === undefined ? undefined : { for: 'cluster', message };
}

async function isDone(step: NodeStep, group: Group, run: PacedRun): Promise<boolean> {
  const round = roundOf(step, run);
  const hold = ownerOfMark(group.object, Mark.hold);
  const isInLaterRound = hold?.plan === round.owner.plan && hold.round > step.round;
  if (isInLaterRound) return true;
  const isHeld = isMarkedBy(group.object, Mark.hold, round.owner);
  // A group that grows while it rolls gets its new machines from the rollout.
  const rollsNext = step.kind === 'nodes.scale' && stepsLeftFor(round, step, run).length > 1;
  if (rollsNext && step.to > step.from) return true;
  // The controller of a held group has not yet reported which machines are outdated.
  if ((isHeld && step.kind === 'nodes.rollout') || waitForController(step, run)) return false;
  const complete = await isComplete(step, group, run);

  // An earlier run has seen it complete over several readings, so one is enough now.
  if (!isAwaited(step, run)) return complete;
  // A control plane that has moved no host may only have yet to notice a change of its kubeadm settings.
  const { hosts = [], wiped = [] } = run.journal.step(step.id) ?? {};
  const mayYetStart =
    step.role === 'control-plane' && step.kind === 'nodes.rollout' && hosts.length + wiped.length === 0;
  return run.readings.stableFor(`complete ${step.id}`, complete, mayYetStart ? SILENCE : 0);
}

function isUnderWay(step: NodeStep, group: Group, run: PacedRun): boolean {
  const begun = run.journal.step(step.id)?.startedAt !== undefined;
  if (!group.held) return begun || motionOf(group).isMoving;
  return (
    begun && isMarkedBy(group.object, Mark.hold, roundOf(step, run).owner) && isParking(step, group, run)
  );
}

async function move(step: NodeStep, group: Group, run: PacedRun): Promise<Wait | undefined> {
  await putUnreachableFirst(step, group, run);
  if (run.starting.has(step.id)) {
    trackHosts(step, group, run);
    await release(step, group, run);
    return undefined;
  }
  if (run.stopping && runsToItsEnd(step)) {
    run.notice('warning', `${step.id} cannot be parked halfway, so it runs to its end first.`, step.id);
  }
  if (isParking(step, group, run)) return parkGroup(step, group, run);
  const next = nextToDelete(step, group);
  return next && step.kind === 'nodes.rollout'
    ? deleteMachine(next, step, group, run)
    : letGo(step, group, run);
}

function describe(group: Group): string {
  const { draining, building } = motionOf(group);
  const claimed = building.filter((machine) => machine.host !== undefined || !group.selector);
  const parts = [
    draining.length > 0 && `draining ${listOf(draining.map(nameInPlan), 3)}`,
    claimed.length > 0 && `building ${listOf(claimed.map(nameInPlan), 3)}`,
    building.length > claimed.length && 'claiming a host',
  ].filter((part) => typeof part === 'string');
  return parts.join(', ') || 'watching the machines';
}
