import { causeOf } from './causes.js';
import { isMoving, isRollout, type LiveGroup, mustGo, outdatedIn, paceOf } from './groups.js';
import type { Machine, Task } from './state.js';
import type { Turn } from './turn.js';
import { runsToItsEnd, timeToCarryOn } from './window.js';

/** The new machine template has made a machine, and that machine has stayed healthy for several readings. */
export function isCanaryHealthy(group: LiveGroup, turn: Turn): boolean {
  const hasOne = group.machines.some(({ upToDate, healthy }) => upToDate && healthy);
  return turn.stableFor(group, 'canary', hasOne);
}

/** The next Machine that only refit will delete: an outdated one under OnDelete, a named one, or one on a retiring host. */
export function nextToDelete(group: LiveGroup, task: Task): Machine | undefined {
  if (group.isUnbrakable) return undefined;
  if (!isRollout(task) || isMoving(group) || group.machines.length < group.replicas) return undefined;
  // Until the new MachineSet exists, the old one would build the replacement.
  if (group.role === 'worker' && !group.sets.some(({ isCurrent }) => isCurrent)) return undefined;
  const left = group.machines.filter(mustGo);
  if (task.kind !== 'OnDelete' && left.some(({ upToDate }) => !upToDate)) return undefined;
  // An etcd member can be unhealthy on a sound Node, and quorum then lets no other go first.
  return left.find(({ failed }) => failed) ?? left.find(({ healthy }) => !healthy) ?? left[0];
}

/** Letting the next host go would make the controller start on another. */
export function hasMoreToMark(group: LiveGroup, task: Task): boolean {
  return task.kind === 'RollingUpdate' && outdatedIn(group).length > 0;
}

export function timeToLetGo({ machines, replicas }: LiveGroup, task: Task): number {
  const isReplaced = machines.filter(({ healthy }) => healthy).length >= replicas;
  return isReplaced ? task.drainTime : task.hostTime;
}

/** What the task's next move commits the run to, if it has one to make now. */
function timeOfNextMove(group: LiveGroup, task: Task): number {
  if (nextToDelete(group, task)) return task.hostTime;
  if (!group.braked.some((machine) => causeOf(machine, group)?.task === task)) return 0;
  return hasMoreToMark(group, task) ? timeToCarryOn(paceOf(group, task)) : timeToLetGo(group, task);
}

/** Once a move has not fitted the window, the group parks for the rest of the run, whatever later estimates say. */
export function isParking(group: LiveGroup, task: Task, turn: Turn): boolean {
  if (task.kind === 'discard') return turn.isStopping;
  if (runsToItsEnd(paceOf(group, task))) return false;
  const notes = turn.notes(group);
  if (!turn.fits(timeOfNextMove(group, task))) notes.isOutOfTime = true;
  return turn.isStopping || notes.isOutOfTime === true;
}
