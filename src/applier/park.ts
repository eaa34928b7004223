import { clusterKey } from '../model/cluster.js';
import { groupBy } from '../support/collections.js';
import { type ApplyResult, runPlan } from './apply.js';
import { joinShares } from './journal/shares.js';
import type { ApplyOptions } from './options.js';
import { markedObjects } from './pacing/marks.js';
import { readRuns } from './status.js';

/**
 * Brings to rest whatever a run left moving. It is the same loop as apply's, over the steps that the journals
 * keep, told from the start to park. Gives a result for each plan that had marks on a cluster.
 */
export async function parkRuns(options: ApplyOptions, only?: readonly string[]): Promise<ApplyResult[]> {
  const { journals, fleet } = await readRuns(options.api);
  const marked = journals.filter(({ cluster: id }) => {
    const cluster = id && fleet.clusters.get(clusterKey(id));
    return cluster && markedObjects(cluster).length > 0 && (only?.includes(cluster.name) ?? true);
  });
  const results: ApplyResult[] = [];
  for (const shares of groupBy(marked, ({ record }) => record.digest).values()) {
    const [first, ...others] = shares.map(({ plan }) => plan);
    if (first)
      results.push(await runPlan(joinShares(first, others), { ...options, park: AbortSignal.abort() }));
  }
  return results;
}
