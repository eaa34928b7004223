import { hardwareGateOf } from '../../managers/planners.js';
import { type Cluster, clusterKey, groupsOf } from '../../model/cluster.js';
import { type HostSelector, withoutReserved } from '../../model/selector.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { groupBy, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { Pool } from '../hardware/pools.js';
import type { ClusterWork, Scheduled } from './work.js';

/** A cluster's groups, and the hosts of a pool that its controller may find free. */
interface ClusterPools {
  cluster: Pick<Cluster, 'name' | 'manager'>;
  groups: { selector?: HostSelector }[];
  freeIn(pool: Pool): string[];
}

/** A controller with a hardware gate refuses a cluster while a spare matches two of its selectors, even one that it has no use for. */
export function ambiguousHosts(scheduled: Scheduled): Finding[] {
  const { fleet, works, hardware } = scheduled;
  const busy = new Set(works.map(({ change }) => clusterKey(change)));
  // For a cluster that the plan leaves alone, only the hosts that the plan adds or edits are checked.
  const written = new Set(hardware.steps.flatMap((step) => step.hosts));
  const freeIn = (pool: Pool) => pool.spares.filter((host) => written.has(host));
  const idle = [...fleet.clusters.values()]
    .filter((cluster) => written.size > 0 && !busy.has(clusterKey(cluster)))
    .map((cluster) => ({ cluster, groups: groupsOf(cluster), freeIn }));
  return [...works.map(poolsOf), ...idle].flatMap((each) => overlapsIn(each, scheduled));
}

function poolsOf({ change, moves, rounds }: ClusterWork): ClusterPools {
  // The controller looks again after the control plane has rolled, and in every later round.
  const early = moves.filter(({ step }) => step.role === 'control-plane' || step.round < rounds.length);
  const released = early.flatMap((move) => move.released);
  return {
    cluster: change,
    groups: change.rounds.at(-1)?.groups.filter(({ target }) => target.edited !== 'removed') ?? [],
    freeIn: (pool) => unique([...pool.spares, ...released.filter((host) => pool.hosts.has(host))]),
  };
}

function overlapsIn({ cluster, groups, freeIn }: ClusterPools, { hardware, desired }: Scheduled): Finding[] {
  const { pools, objectOf } = hardware;
  const gate = hardwareGateOf(cluster);
  const selectors = groups.flatMap(({ selector }) => (selector ? [withoutReserved(selector)] : []));
  const distinct = unique((gate?.selectorsAsRead(selectors) ?? selectors).map((each) => pools.of(each)));
  const matches = distinct.flatMap((pool) => freeIn(pool).map((host) => ({ host, pool: pool.name })));
  const ambiguous = [...groupBy(matches, ({ host }) => host)]
    .filter(([, ofHost]) => ofHost.length > 1)
    .map(([host, ofHost]) => ({ host, overlap: listOf(ofHost.map(({ pool }) => pool).sort()) }));

  return [...groupBy(ambiguous, ({ overlap }) => overlap)].map(([overlap, alike]) => {
    const hosts = alike.map(({ host }) => host);
    const subject = `${listOf(hosts)} ${hosts.length === 1 ? 'matches' : 'match'} more than one selector of ${cluster.name}`;
    const once = hosts.every((host) => pools.stock.get(host)?.spare) ? '' : ', once released';
    const harm = gate
      ? `${cluster.manager.title}'s controller refuses that of any spare`
      : 'Either group can claim such a host';
    const location = desired.hosts?.find((row) => row.hostname === hosts[0])?.location;
    return (gate ? blocker : warning)(
      'host-matches-two-selectors',
      `${subject}${once}: ${overlap}. ${harm}. Change the labels or the selectors so that one matches.`,
      { cluster: cluster.name, object: objectOf(hosts[0]), location },
    );
  });
}
