import type { ClusterId } from '../../model/cluster.js';
import { describeSelector } from '../../model/selector.js';
import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import { type ClusterChange, selectorsOf } from '../change.js';
import type { PlanContext } from '../context.js';

/** Each default wave is this many times the one before, until it holds a quarter of the clusters. */
const GROWTH = 4;

/** The policy's waves first. Of the clusters that it leaves out, a canary goes first and wider waves follow. */
export function inWaves(context: PlanContext, changes: ClusterChange[]): ClusterChange[][] {
  const { waves: listed } = context.policy;
  const byIndex = groupBy(changes, (change) => listedWaveOf(change, context));
  const named = listed.map((_, index) => byIndex.get(index)).filter(isDefined);
  const rest = byIndex.get(-1) ?? [];
  const managers = new Set(
    [...context.fleet.clusters.values()].flatMap(({ name, source }) =>
      source?.managementCluster === name ? [] : source?.managementCluster,
    ),
  );
  const manager = rest.filter((change) => managers.has(change.name));
  const others = rest.filter((change) => !managers.has(change.name));
  const waves = [...named, ...widening(others, named.at(-1)?.length)];
  // The management cluster goes last, unless it moves to a new release, which it must take first.
  const ordered = manager.some((change) => change.changesRelease) ? [manager, ...waves] : [...waves, manager];
  return ordered.filter((wave) => wave.length > 0);
}

export function isCalled(cluster: ClusterId, name: string): boolean {
  return name === cluster.name || name === `${cluster.namespace}/${cluster.name}`;
}

/** The index of the policy's wave that names the cluster, or -1. */
export function listedWaveOf(cluster: ClusterId, { policy }: PlanContext): number {
  return policy.waves.findIndex((names) => names.some((name) => isCalled(cluster, name)));
}

function hostsReplaced({ rounds }: ClusterChange): number {
  return sum(rounds.flatMap((round) => round.groups.map((group) => (group.roll ? group.replicas.to : 0))));
}

function widening(changes: ClusterChange[], previous: number | undefined): ClusterChange[][] {
  // The canary is the cluster that replaces the fewest hosts. Those that replace none prove nothing, and go last.
  const risk = new Map(changes.map((change) => [change, hostsReplaced(change) || Number.MAX_SAFE_INTEGER]));
  const queue = spreadOverPools(changes.toSorted((a, b) => (risk.get(a) ?? 0) - (risk.get(b) ?? 0)));
  const widest = Math.max(GROWTH, Math.ceil(changes.length / GROWTH));
  const waves: ClusterChange[][] = [];
  for (let size = previous ? previous * GROWTH : 1; queue.length > 0; size *= GROWTH) {
    const wave = queue.splice(0, Math.min(size, widest));
    waves.push(wave.sort((a, b) => hostsReplaced(b) - hostsReplaced(a)));
  }
  return waves;
}

/** Clusters that share pools cannot roll side by side, so this spreads them over the waves. */
function spreadOverPools(changes: ClusterChange[]): ClusterChange[] {
  const poolsOf = (change: ClusterChange) =>
    unique(selectorsOf(change).map(describeSelector)).sort().join('\n');
  const turn = new Map(
    [...groupBy(changes, poolsOf).values()].flatMap((alike) =>
      alike.map((change, index) => [change, index] as const),
    ),
  );
  return changes.toSorted((a, b) => (turn.get(a) ?? 0) - (turn.get(b) ?? 0));
}
