import { unlessForbidden } from '../../kube/api.js';
import { Kind } from '../../kube/kinds.js';
import { hardwareFailureOf, UNRECONCILED_EDIT } from '../../model/eks-anywhere.js';
import type { Problem } from '../preconditions.js';
import type { PacedRun } from '../run.js';
import { readFleetFor } from '../scope.js';
import { secure } from './guard.js';
import { liveCluster, roundsOf } from './round.js';
import { isUnrendered } from './verdict.js';

// An edit that EKS Anywhere has not carried out starts by itself once the hardware allows it.

/** Holds and brakes each cluster with such an edit ahead of every step, as any of them may bring that hardware. */
export async function secureStalled(run: PacedRun): Promise<void> {
  const stalled = [...roundsOf(run).values()].filter((round) => {
    const cluster = liveCluster(round, run);
    const isUnbegun = round.steps.every(({ id }) => !run.done.has(id) && !run.journal.step(id)?.startedAt);
    return (
      round.stamp.round === 1 && !round.inert && isUnbegun && cluster && isUnrendered(cluster, run.fleet)
    );
  });
  if (stalled.length === 0 || run.stopping) return;
  const steps = stalled.flatMap((round) => round.steps);
  // The journal is how `status` and `park` find the marks, so it goes ahead of them.
  for (const { id } of steps) run.journal.reach(id);
  await run.journal.save(run.api);
  run.fleet = await readFleetFor(steps, run);
  for (const round of stalled) {
    const cluster = liveCluster(round, run);
    if (cluster) await secure(cluster, round.stamp, run);
  }
}

/** The clusters that have stalled since the plan was made, while it has yet to change the hardware. */
export async function stalledSincePlanning(run: PacedRun): Promise<Problem[]> {
  const { steps, clusters, findings } = run.plan;
  const step = steps.find(({ id, kind }) => kind.startsWith('hardware.') && !run.done.has(id));
  if (!step) return [];
  const known = new Set([
    ...clusters.map(({ name }) => name),
    ...findings.filter(({ code }) => code === UNRECONCILED_EDIT).map(({ cluster }) => cluster),
  ]);
  const live = await unlessForbidden(run.api.list(Kind.eksaCluster), () => []);
  return live
    .filter((cluster) => hardwareFailureOf(cluster) && !known.has(cluster.metadata.name))
    .map(({ metadata }) => ({
      step: step.id,
      message: `expected no edit to wait for hardware, found one to ${metadata.name}, which this step could start`,
    }));
}
