import { groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import type { Machine } from '../../model/machine.js';
import { describeSelector } from '../../model/selector.js';
import { freeHosts } from '../../model/spares.js';
import type * as State from '../../rollout/state.js';
import { groupBy, unique, uniqueBy } from '../../support/collections.js';
import { perObject } from '../../support/memoized.js';
import { listOf } from '../../support/words.js';
import type { PacedRun } from '../run.js';
import { type ClusterRound, liveCluster, nodeStepsOf, selectorsOf } from './rounds.js';

/** Says so if a host that the round is building has been given to two Machines. */
export function doubleClaimIn(round: ClusterRound, run: PacedRun): string | undefined {
  const cluster = liveCluster(round, run);
  const groups = cluster ? groupsOf(cluster) : [];
  for (const { machines, inventory } of groups) {
    const building = machines.filter(({ host, healthy, deleting }) => host && !healthy && !deleting);
    const rivals = building
      .map(({ host }) => claimsIn(run.fleet).get(host) ?? [])
      .find((all) => all.length > 1);
    if (!rivals) continue;
    const flag = inventory?.serialClaimsFlag;
    return (
      `Machines ${listOf(rivals.map(({ name }) => name))} have all claimed ${rivals[0]?.host}. Delete the ones that its ` +
      `${inventory?.hostKind.kind}'s owner label does not name${flag ? `, and run the provider with ${flag}` : ''}.`
    );
  }
  return undefined;
}

/** For each host that is being built, the Machines that have it. */
const claimsIn = perObject((fleet: Fleet) => {
  const groups = [...fleet.clusters.values()].flatMap(groupsOf);
  const where = (holds: (machine: Machine) => unknown) =>
    groups.flatMap(({ machines }) => machines.filter(holds));
  const hosts = new Set(where(({ healthy }) => !healthy).map(({ host }) => host));
  return groupBy(
    where(({ host, deleting }) => !deleting && hosts.has(host)),
    ({ host }) => host,
  );
});

/** With no spare free, only `mayWipe` shows that two pools overlap. */
export function readPools(rounds: readonly ClusterRound[], run: PacedRun): State.RolloutState['pools'] {
  const selectors = uniqueBy(rounds.flatMap(selectorsOf), describeSelector);
  const free = selectors.map(
    (selector) => [describeSelector(selector), freeHosts(run.fleet, selector)] as const,
  );
  const planned = run.once('overlapping pools', () =>
    overlapsOf(
      nodeStepsOf(run).flatMap(({ pool, mayWipe }) =>
        pool ? [[describeSelector(pool.selector), mayWipe] as const] : [],
      ),
    ),
  );
  const found = overlapsOf(free);
  const entries = free.map(([id, { length }]) => [
    id,
    { free: length, overlaps: unique([id, ...(planned.get(id) ?? []), ...(found.get(id) ?? [])]) },
  ]);
  return Object.fromEntries(entries);
}

function overlapsOf(pools: readonly (readonly [string, readonly string[]])[]): Map<string, Set<string>> {
  const poolsOfHost = new Map<string, Set<string>>();
  for (const [id, hosts] of pools)
    for (const host of hosts) poolsOfHost.set(host, (poolsOfHost.get(host) ?? new Set()).add(id));
  const overlaps = new Map<string, Set<string>>();
  for (const sharing of poolsOfHost.values())
    for (const id of sharing) overlaps.set(id, new Set([...(overlaps.get(id) ?? []), ...sharing]));
  return overlaps;
}
