// Clusters that stand still, and that the plan leaves so.

import { objectName } from '../kube/objects.js';
import { clusterKey, groupsOf, pausableIn } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import type { Group } from '../model/group.js';
import { isBraked, type Machine } from '../model/machine.js';
import { isBrakedForControllers } from '../model/mark-owner.js';
import { isHeldByRefit } from '../model/marks.js';
import { isPausedByOthers } from '../plan/checks.js';
import type { PlannedCluster } from '../plan/cluster.js';
import { type Finding, warning } from '../plan/finding.js';
import { listOf } from '../support/words.js';
import type { ClusterChange } from './change.js';

/** Warns of an earlier run's holds and brakes that this plan does not take over. */
export function marksLeft(
  fleet: Fleet,
  planned: readonly PlannedCluster[],
  finishesUpgrade: boolean,
): Finding[] {
  const takenOver = new Set(planned.map(clusterKey));
  const staysBraked = (machine: Machine) =>
    isBraked(machine) && !(finishesUpgrade && isBrakedForControllers(machine));
  const isMarked = (group: Group) =>
    isHeldByRefit(group.object) || group.steeredSize !== undefined || group.machines.some(staysBraked);
  const marked = [...fleet.clusters.values()]
    .filter((cluster) => !takenOver.has(clusterKey(cluster)) && groupsOf(cluster).some(isMarked))
    .map(({ name }) => name);
  if (marked.length === 0) return [];
  const message = `Another run has holds or brakes on ${listOf(marked)}, which this plan leaves in place. "refit status" says how to finish it.`;
  return [warning('marks-left', message)];
}

/** A paused cluster's specs can match the files while its machines follow neither. If it has rounds, its pause blocks instead. */
export function warnPaused(changes: readonly ClusterChange[]): Finding[] {
  return changes.flatMap(({ live, rounds, name }) => {
    if (!live || rounds.length > 0) return [];
    // A manager may pass its own pause on to the objects that it renders.
    const paused = pausableIn(live).find(isPausedByOthers);
    if (!paused) return [];
    const object = objectName(paused);
    const message = `${object} is paused, and not by refit, so its machines may not follow its spec. Find out why, and unpause it.`;
    return [warning('cluster-paused', message, { cluster: name, object })];
  });
}
