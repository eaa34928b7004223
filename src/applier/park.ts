import { type Cluster, clusterKey } from '../model/cluster.js';
import { type MarkOwner, ownerOfMark } from '../model/mark-owner.js';
import { Mark } from '../model/marks.js';
import { groupBy, isDefined } from '../support/collections.js';
import { listOf } from '../support/words.js';
import { type ApplyResult, runPlan } from './apply.js';
import { joinClusterPlans } from './journal/by-cluster.js';
import { isFinished } from './journal/journal.js';
import { readJournals } from './journal/stored.js';
import { withLock } from './lock.js';
import type { ApplyOptions } from './options.js';
import { markedObjects } from './rollout/marks.js';
import { paceUnplanned } from './rollout/pace.js';
import { readUnplanned } from './rollout/read.js';
import { readChosenClusters } from './scope.js';

/**
 * Parks whatever a run left moving. It runs apply's loop over the steps that the journals keep, starting
 * nothing. Gives a result for each plan that had marks on a cluster.
 */
export async function parkRuns(options: ApplyOptions, only?: readonly string[]): Promise<ApplyResult[]> {
  const journals = await readJournals(options.api);
  const fleet = await readChosenClusters(options.api, journals, only);
  const marked = new Set(
    [...fleet.clusters.values()].filter((cluster) => markedObjects(cluster).length > 0).map(clusterKey),
  );
  const parts = journals.filter(
    ({ cluster, record }) => cluster && marked.has(clusterKey(cluster)) && !isFinished(record),
  );
  const unparked = new Set(marked);
  for (const { cluster } of parts) if (cluster) unparked.delete(clusterKey(cluster));

  const results: ApplyResult[] = [];
  for (const ofOnePlan of groupBy(parts, ({ record }) => record.digest).values()) {
    const [first, ...others] = ofOnePlan.map(({ plan }) => plan);
    if (!first) continue;
    const plan = joinClusterPlans(first, others);
    const result = await runPlan(plan, { ...options, onlyParks: true });
    results.push(result);
    if (result.outcome === 'stale') await holdWorkers(new Set(plan.clusters.map(clusterKey)), options);
  }
  if (unparked.size === 0) return results;

  await holdWorkers(unparked, options);
  const clusters = [...unparked].map((key) => fleet.clusters.get(key)).filter(isDefined);
  const message =
    `No journal has steps to park ${listOf(clusters.map(({ name }) => name))} by. Any worker group that was rolling is now held, and the brakes stay on. ` +
    'Apply the same plan, make a new one, or run "refit abandon".';
  const digest = `sha256:${clusters.map(ownerOfMarks)[0]?.plan}`;
  const record = { formatVersion: 1 as const, digest, simulated: false, runs: [], steps: [] };
  return [...results, { outcome: 'halted', message, record }];
}

/** Whose brakes or holds a cluster bears. */
export function ownerOfMarks(cluster: Cluster): MarkOwner | undefined {
  const objects = markedObjects(cluster);
  const owners = [Mark.brake, Mark.hold].flatMap((mark) =>
    objects.map((object) => ownerOfMark(object, mark)),
  );
  const owner = owners.find(isDefined);
  return owner && { plan: owner.plan, round: owner.round };
}

/** What can be done with no plan that holds: it closes the claims, and drains nothing. */
function holdWorkers(keys: ReadonlySet<string>, options: ApplyOptions): Promise<void> {
  return withLock(options, async (api) => {
    const { clusters } = await readChosenClusters(api, await readJournals(api));
    const readings = [...clusters.values()].flatMap((cluster) => {
      const owner = keys.has(clusterKey(cluster)) && ownerOfMarks(cluster);
      return owner ? readUnplanned(cluster, owner) : [];
    });
    await paceUnplanned(readings, 'leave', api);
  });
}
