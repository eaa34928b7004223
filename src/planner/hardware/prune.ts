import { keyOf } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import type { Host } from '../../model/host.js';
import type { HostSelector } from '../../model/selector.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { isDefined, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import { documentFor } from '../scope.js';
import type { HostConsumer } from './leavers.js';
import type { HostListing } from './listing.js';
import { Pools } from './pools.js';
import { fencedBmc } from './retire.js';

/** Those that the cluster has today and those that the plan gives it. */
export function selectorsOf({ live, rounds }: ClusterChange): HostSelector[] {
  const groups = [...(live ? groupsOf(live) : []), ...rounds.flatMap((round) => round.groups)];
  return groups.map((group) => group.selector).filter(isDefined);
}

/** The hosts that `--prune-hardware` removes: those that the inventory lacks, of the clusters that the files describe. */
export function unlistedHosts(
  context: PlanContext,
  changes: ClusterChange[],
  consumers: ReadonlyMap<string, HostConsumer>,
  listing: HostListing | undefined,
): { hosts: Host[]; findings: Finding[] } {
  const { fleet, pruneHardware } = context;
  if (!pruneHardware) return { hosts: [], findings: [] };
  if (!listing) {
    const message =
      '--prune-hardware needs a hardware CSV or Hardware documents to say which hosts stay. Give a CSV with -z.';
    return { hosts: [], findings: [blocker('prune-without-csv', message)] };
  }
  const described = changes.filter(({ object }) => documentFor(context, object));
  if (described.length === 0) {
    const message =
      '--prune-hardware removes only hosts of the clusters in the files, and there is none. Give their files with -f.';
    return { hosts: [], findings: [warning('prune-without-cluster', message)] };
  }

  const unlisted = [...fleet.hosts.values()].filter(
    ({ id, object }) => !listing.hosts.has(id) && object.metadata.namespace === fleet.hardwareNamespace,
  );
  const pools = new Pools(unlisted.map(({ id, labels }) => ({ id, labels, spare: true })));
  const ourPools = unique(described.flatMap(selectorsOf).map((selector) => pools.of(selector)));
  const matching = new Set(ourPools.flatMap((pool) => pool.spares));
  const ours = new Set(described.flatMap(({ live }) => (live ? [keyOf(live.object)] : [])));
  const isOurs = (host: Host) => {
    if (!host.owner) return matching.has(host.id) || fencedBmc(host) !== undefined;
    const cluster = consumers.get(host.id)?.cluster;
    return cluster !== undefined && ours.has(keyOf(cluster.object));
  };
  const foreign = unlisted.filter((host) => matching.has(host.id) && !isOurs(host)).map(({ id }) => id);
  const message = `Not pruned, because no cluster in the files owns them: ${listOf(foreign)}.`;
  return {
    hosts: unlisted.filter(isOurs),
    findings: foreign.length > 0 ? [note('prune-skipped', message)] : [],
  };
}
