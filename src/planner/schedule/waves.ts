import { type ClusterId, groupsOf } from '../../model/cluster.js';
import type { Role } from '../../model/group.js';
import { describeSelector } from '../../model/selector.js';
import { namesInPolicy } from '../../plan/data-loss.js';
import { type Finding, warning } from '../../plan/finding.js';
import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import { selectorsOf } from '../hardware/prune.js';
import { policyDocuments } from './policy.js';

/** Each default wave is this many times the one before, until it holds a quarter of the clusters. */
const GROWTH = 4;

/** The policy's waves first. Of the clusters that it leaves out, a canary goes first and wider waves follow. */
export function inWaves(context: PlanContext, changes: ClusterChange[]): ClusterChange[][] {
  const { waves: listed } = context.policy;
  const byIndex = groupBy(changes, (change) =>
    listed.findIndex((names) => names.some((name) => isCalled(change, name))),
  );
  const named = listed.map((_, index) => byIndex.get(index)).filter(isDefined);
  const rest = byIndex.get(-1) ?? [];
  const managers = managerNames(context);
  const manager = rest.filter((change) => managers.has(change.name));
  const others = rest.filter((change) => !managers.has(change.name));
  const waves = [...named, ...widening(others, named.at(-1)?.length)];
  // Unless it must take a new release first, the one that all depend on goes last.
  const ordered = manager.some((change) => change.changesRelease) ? [manager, ...waves] : [...waves, manager];
  return ordered.filter((wave) => wave.length > 0);
}

function isCalled(cluster: { name: string; namespace: string }, name: string): boolean {
  return name === cluster.name || name === `${cluster.namespace}/${cluster.name}`;
}

function hostsReplaced({ rounds }: ClusterChange): number {
  return sum(rounds.flatMap((round) => round.groups.map((group) => (group.roll ? group.replicas.to : 0))));
}

function widening(changes: ClusterChange[], previous: number | undefined): ClusterChange[][] {
  // The canary is the smallest cluster that puts the change to the test, so those that replace nothing go last.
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

/** Clusters on the same pools would only take turns within a wave, so one of each set comes before a second of any. */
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

/** The clusters that some other cluster names as its manager. */
function managerNames({ fleet }: PlanContext): Set<string> {
  const names = [...fleet.clusters.values()].flatMap(({ name, source }) => {
    const manager = source?.managementCluster;
    return manager && manager !== name ? [manager] : [];
  });
  return new Set(names);
}

/** A misspelt name would quietly have no effect. */
export function unknownPolicyNames(context: PlanContext, changes: ClusterChange[]): Finding[] {
  const { policy, fleet, desired } = context;
  const live = [...fleet.clusters.values()];
  const groupsIn = ({ name: cluster, namespace }: ClusterId, ids: { role: Role; group?: string }[]) =>
    ids.map(({ role, group }) => ({ namespace, cluster, role, group }));
  const groups = [
    ...live.flatMap((cluster) =>
      groupsIn(
        cluster,
        groupsOf(cluster).map(({ role, name }) => ({ role, group: name })),
      ),
    ),
    ...changes.flatMap((change) =>
      groupsIn(
        change,
        change.rounds.flatMap((round) => round.groups.map(({ target }) => target)),
      ),
    ),
  ];
  const workers = new Set(groups.map(({ group }) => group));
  const inAnyForm = new Set(groups.flatMap(namesInPolicy));
  const clusters = [...live, ...changes];
  const unknown = {
    acceptDataLoss: (policy.acceptDataLoss ?? []).filter((name) => !inAnyForm.has(name)),
    groupOrder: policy.groupOrder.filter((name) => !workers.has(name)),
    waves: policy.waves.flat().filter((name) => !clusters.some((cluster) => isCalled(cluster, name))),
  };
  return Object.entries(unknown)
    .filter(([, names]) => names.length > 0)
    .map(([field, names]) =>
      warning(
        'policy-unknown-name',
        `The policy's ${field} names ${listOf(names)}, which refit did not find. Check the spelling.`,
        { location: policyDocuments(desired)[0]?.locate(['spec', field]) },
      ),
    );
}
