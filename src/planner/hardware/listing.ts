import { INVENTORIES } from '../../hosts/registry.js';
import type { Labels } from '../../kube/label-selector.js';
import { isType, keyOf } from '../../kube/objects.js';
import { type Host, hostId, hostObjectName } from '../../model/host.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import { groupBy } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import type { HostConsumer } from './leavers.js';

/** The hosts that the files list, as CSV rows or as Hardware documents. */
export interface HostListing {
  hosts: ReadonlySet<string>;
  /** It lists none of the hosts in use. Like upstream's CLI, refit then takes it for additions alone. */
  onlyAdds: boolean;
}

/** The labels of each host in the files. A row outranks a document. */
export function listedHosts({ desired, fleet }: PlanContext): Map<string, Labels> {
  const documented = desired.documents
    .filter(({ object }) => INVENTORIES.some(({ hostKind }) => isType(object, hostKind)))
    .map(
      ({ object: { metadata } }) =>
        [hostId(metadata, fleet.hardwareNamespace), metadata.labels ?? {}] as const,
    );
  return new Map([...documented, ...(desired.hosts ?? []).map((row) => [row.hostname, row.labels] as const)]);
}

export function listingOf(context: PlanContext): HostListing | undefined {
  const hosts = [...listedHosts(context).keys()];
  if (!context.desired.hosts && hosts.length === 0) return undefined;
  return { hosts: new Set(hosts), onlyAdds: !hosts.some((host) => context.fleet.hosts.get(host)?.owner) };
}

/** Names the live Hardware that the files lack and the plan does not remove. */
export function checkUnlisted(
  { fleet }: PlanContext,
  listing: HostListing | undefined,
  around: {
    changes: ClusterChange[];
    consumers: ReadonlyMap<string, HostConsumer>;
    retiring: ReadonlySet<string>;
  },
): Finding[] {
  if (!listing) return [];
  const { changes, consumers, retiring } = around;
  const unlisted = [...fleet.hosts.values()].filter(({ id }) => !listing.hosts.has(id) && !retiring.has(id));
  // Each cluster may have a CSV of its own, so the hosts of a cluster that the files say nothing of are not missed.
  const covered = new Set(
    [
      ...changes.map(({ live }) => live),
      ...[...listing.hosts].map((host) => consumers.get(host)?.cluster),
    ].flatMap((cluster) => (cluster ? keyOf(cluster.object) : [])),
  );
  const isMissed = ({ id, object }: Host) => {
    const cluster = consumers.get(id)?.cluster;
    if (listing.onlyAdds) return false;
    return cluster
      ? covered.has(keyOf(cluster.object))
      : object.metadata.namespace === fleet.hardwareNamespace;
  };
  const why = listing.onlyAdds
    ? 'They list no host that is in use, so they only add hosts, and any spare can still be claimed'
    : 'That belongs to other clusters or namespaces';
  return [...groupBy(unlisted, isMissed)].map(([missed, hosts]) => {
    const lack = `The files do not list the Hardware ${listOf(hosts.map(({ id }) => id))}.`;
    return missed
      ? warning('host-not-listed', `${lack} Add what is missing, or remove it with --prune-hardware.`, {
          object: hosts[0] && hostObjectName(hosts[0]),
        })
      : note('host-not-listed', `${lack} ${why}.`);
  });
}
