import { objectName } from '../kube/objects.js';
import { type Cluster, type ClusterId, clusterKey, describedBy, isUnrendered } from '../model/cluster.js';
import { blocker, type Finding, warning } from '../plan/finding.js';
import type { Plan } from '../plan/plan.js';
import { awaitedPools, couldServe, stepsReleasing } from '../plan/stalled.js';
import type { Step } from '../plan/step.js';
import { listOf } from '../support/words.js';
import type { PlanContext } from './context.js';
import { listedHosts } from './hardware/listing.js';

/** Whether the files add or relabel a spare that an edit waits for, which its manager has yet to render. */
export function isReleasedByInventory(cluster: Cluster, context: PlanContext): boolean {
  const { fleet } = context;
  const pools = isUnrendered(cluster) ? awaitedPools(cluster) : [];
  if (pools.length === 0) return false;
  return [...listedHosts(context)].some(([id, labels]) => {
    const live = fleet.hosts.get(id);
    return !live?.owner && couldServe(pools, live, { labels });
  });
}

/** Blocks a plan whose steps could start a stalled edit in a cluster outside the plan, where nothing would pace it. */
export function checkStalledEdits(
  { fleet }: PlanContext,
  planned: readonly ClusterId[],
  steps: readonly Step[],
): Finding[] {
  if (steps.length === 0) return [];
  const keys = new Set(planned.map(clusterKey));
  return [...fleet.clusters.values()].flatMap((cluster) => {
    if (keys.has(clusterKey(cluster))) return [];
    const { name, source } = cluster;
    const place = { cluster: name, object: objectName(describedBy(cluster)) };
    const releasing = stepsReleasing(cluster, fleet, steps).map(({ id }) => id);
    if (releasing.length > 0) {
      const message =
        `An earlier edit to ${name} waits for hardware, and ${listOf(releasing, 3)} could start it with no brake. ` +
        "Add that cluster's file to the plan, so that its rollout is paced, or first undo the edit.";
      return [blocker('edit-stalled', message, place)];
    }
    const failure = source?.hardwareFailure;
    const message = `An earlier edit to ${name} has stalled with ${failure}. This plan does not start it.`;
    return failure ? [warning('unreconciled-edit', message, place)] : [];
  });
}

/** The stalled edits that were planned and need no step. They are recorded so that apply does not stop for them. */
export function harmlessEdits(
  { fleet }: PlanContext,
  planned: readonly ClusterId[],
  paced: readonly ClusterId[],
): Plan['harmlessEdits'] {
  const pacedKeys = new Set(paced.map(clusterKey));
  const entries = planned.map(clusterKey).flatMap((key) => {
    const cluster = pacedKeys.has(key) ? undefined : fleet.clusters.get(key);
    if (!cluster?.source || awaitedPools(cluster).length === 0) return [];
    return [[key, cluster.source.generations] as const];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
