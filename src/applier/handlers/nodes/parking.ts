import type { Group } from '../../../model/group.js';
import { Mark } from '../../../model/marks.js';
import { type NodeStep, runsToItsEnd } from '../../../plan/step-traits.js';
import type { Wait } from '../../handler.js';
import { mark } from '../../pacing/marks.js';
import { isAboutToMark, motionOf, provenMachineSet, shortfallOf, wantedBy } from '../../pacing/motion.js';
import { topUp } from '../../pacing/parking.js';
import { roundOf } from '../../pacing/round.js';
import { drainTime, hostTime, timeToCarryOn } from '../../pacing/timing.js';
import type { PacedRun } from '../../run.js';
import { canaryPassed, candidatesOf, hasLostNone, letGo, nextToDelete } from './letting-go.js';

const PARKED: Wait = { for: 'window', message: 'parked' };

/** Letting the next host go would make the controller start on another. */
function hasMoreToMark(step: NodeStep, group: Group): boolean {
  const isRolling = step.kind === 'nodes.rollout' && step.strategy === 'RollingUpdate';
  return isRolling && group.machines.some((machine) => !machine.upToDate && !machine.deleting);
}

function timeToLetGo(step: NodeStep, group: Group, run: PacedRun): number {
  const isReplaced = group.machines.filter((machine) => machine.healthy).length >= group.replicas;
  return isReplaced ? drainTime(step, run) : hostTime(step, run);
}

/** What the step's next move commits the run to, if it has one to make now. */
function timeOfNextMove(step: NodeStep, group: Group, run: PacedRun): number {
  if (nextToDelete(step, group)) return hostTime(step, run);
  if (candidatesOf(step, group, run).length === 0) return 0;
  return hasMoreToMark(step, group) ? timeToCarryOn(step, run) : timeToLetGo(step, group, run);
}

/** Once a move has not fitted the window, the step parks for the rest of the run, whatever later estimates say. */
export function isParking(step: NodeStep, group: Group, run: PacedRun): boolean {
  if (runsToItsEnd(step)) return false;
  const outOfTime = run.once('steps out of time', () => new Set<string>());
  if (!run.fits(timeOfNextMove(step, group, run))) outOfTime.add(step.id);
  return run.stopping || outOfTime.has(step.id);
}

/** Stops a group between hosts, at full size. */
export async function parkGroup(step: NodeStep, group: Group, run: PacedRun): Promise<Wait | undefined> {
  const proven = canaryPassed(step, group, run);
  if (hasMoreToMark(step, group) && !group.held) {
    if (isMidSwap(step, group, run)) return undefined;
    // A MachineSet that has made no healthy machine is never topped up, so its controller must ask for the first.
    if (provenMachineSet(group) || shortfallOf(group) <= 0 || hasLostNone(group)) {
      await mark(run.api, group.object, [Mark.hold], roundOf(step, run).owner);
    }
    return undefined;
  }
  if (group.held) await topUp(group, run);

  // A marked machine cannot be unmarked. It goes if it may, and else it keeps its brake and goes on serving.
  const mayGo = step.kind === 'nodes.rollout' && proven && run.fits(timeToLetGo(step, group, run));
  if (mayGo && candidatesOf(step, group, run).length > 0) {
    const obstacle = await letGo(step, group, run);
    const givesUp = obstacle && !obstacle.undecided && run.stopping;
    if (!givesUp) return obstacle;
  }
  return run.readings.stableFor(`at rest ${step.id}`, isAtRest(group, run)) ? PARKED : undefined;
}

/**
 * A replacement is being built, and no host is marked for it yet. Held now, the group would keep both, and a spare
 * with them. While no brake is lifted its controller can start on no other, so the hold can wait.
 */
function isMidSwap(step: NodeStep, group: Group, run: PacedRun): boolean {
  const { braked, draining, building } = motionOf(group);
  // Under v1beta1 the controller marks no second machine while one waits at its brake.
  if (building.length === 0 && braked.length > 0) return false;
  const isOnItsWay = !building.some(({ object }) => isStuckSince(object.metadata.creationTimestamp, run));
  return (
    wantedBy(group) > group.replicas && draining.length === 0 && isOnItsWay && run.fits(drainTime(step, run))
  );
}

/** A machine that has been stuck for longer than the host timeout is not waited for again. */
function isStuckSince(time: string | undefined, run: PacedRun): boolean {
  return run.clock.now() - Date.parse(time ?? '') > run.hostTimeout;
}

function isAtRest(group: Group, run: PacedRun): boolean {
  const isStuck = (time: string | undefined) => isStuckSince(time, run);
  const isArriving = group.machines.some(
    ({ object, upToDate, healthy, deleting }) =>
      upToDate && !healthy && !deleting && !isStuck(object.metadata.creationTimestamp),
  );
  const isLeaving = motionOf(group).draining.some(
    ({ object }) => !isStuck(object.metadata.deletionTimestamp),
  );
  return !isArriving && !isLeaving && !isDueMachines(group) && !isAboutToMark(group);
}

/** It is short of machines, and its controller or a top-up is going to make them. */
function isDueMachines(group: Group): boolean {
  if (group.machines.length >= group.replicas || group.object.metadata.deletionTimestamp) return false;
  return !group.held || provenMachineSet(group) !== undefined;
}
