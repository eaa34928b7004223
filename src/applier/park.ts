import { clusterKey } from '../model/cluster.js';
import { groupBy } from '../support/collections.js';
import { type ApplyResult, runPlan } from './apply.js';
import { joinClusterPlans } from './journal/by-cluster.js';
import { readJournals } from './journal/stored.js';
import type { ApplyOptions } from './options.js';
import { markedObjects } from './rollout/marks.js';
import { readChosenClusters } from './scope.js';

/**
 * Parks whatever a run left moving. It runs apply's loop over the steps that the journals keep, with the park signal
 * already set. Gives a result for each plan that had marks on a cluster.
 */
export async function parkRuns(options: ApplyOptions, only?: readonly string[]): Promise<ApplyResult[]> {
  const journals = await readJournals(options.api);
  const fleet = await readChosenClusters(options.api, journals, only);
  const marked = new Set(
    [...fleet.clusters.values()].filter((cluster) => markedObjects(cluster).length > 0).map(clusterKey),
  );
  const parts = journals.filter(({ cluster }) => cluster && marked.has(clusterKey(cluster)));

  const results: ApplyResult[] = [];
  for (const ofOnePlan of groupBy(parts, ({ record }) => record.digest).values()) {
    const [first, ...others] = ofOnePlan.map(({ plan }) => plan);
    if (first)
      results.push(await runPlan(joinClusterPlans(first, others), { ...options, park: AbortSignal.abort() }));
  }
  return results;
}
