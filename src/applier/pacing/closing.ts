import { groupsOf, isUnrendered } from '../../model/cluster.js';
import { nameInPlan } from '../../model/machine.js';
import type { PacedRun } from '../run.js';
import { waitingFor } from './comparison.js';
import { unverifiedGroups } from './guard.js';
import { markedObjects, unmark } from './marks.js';
import { motionOf } from './motion.js';
import { type ClusterRound, labelOf, liveCluster } from './round.js';

/**
 * The last step of a round is not done until the round's marks are gone. Gives what it still waits for.
 * The marks are also how a later run knows that a round was left open.
 */
export function whyStillOpen(round: ClusterRound, run: PacedRun): string | undefined {
  const cluster = liveCluster(round, run);
  if (!cluster || round.inert || markedObjects(cluster, round.owner).length === 0) return undefined;
  const [held] = unverifiedGroups(cluster, round, run);
  if (held) return `${labelOf(held.group)}: ${held.message ?? 'lifting its hold'}`;
  if (isUnrendered(cluster)) return waitingFor(cluster);
  const [waiting] = groupsOf(cluster).flatMap((group) => motionOf(group).braked);
  if (waiting) return `${nameInPlan(waiting)} is marked for deletion`;
  const isUpToDate = groupsOf(cluster).every((group) => group.machines.every((machine) => machine.upToDate));
  // A controller that has just been released needs a moment to show a replacement that nobody planned.
  if (run.readings.stableFor(`quiet ${round.key}`, isUpToDate)) run.closing.add(round.key);
  return 'lifting the brakes';
}

export async function close(round: ClusterRound, run: PacedRun): Promise<void> {
  const cluster = liveCluster(round, run);
  if (!cluster || !run.closing.has(round.key)) return;
  for (const object of markedObjects(cluster)) await unmark(run.api, object);
}
