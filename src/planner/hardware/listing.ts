import { INVENTORIES } from '../../hosts/registry.js';
import type { Labels } from '../../kube/label-selector.js';
import { type Cluster, clusterKey, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { type Host, hostId, hostObjectName } from '../../model/host.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import { groupBy, isDefined } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import { documentsOf } from '../scope.js';

/** The cluster and group that run on a host. */
export interface HostConsumer {
  cluster: Cluster;
  group: Group;
}

export interface HardwareContext extends PlanContext {
  changes: ClusterChange[];
  /** By host. */
  consumers: ReadonlyMap<string, HostConsumer>;
  /** Absent when the files list no hosts. */
  listing?: HostListing;
}

export function hardwareContext(context: PlanContext, changes: ClusterChange[]): HardwareContext {
  const consumers = new Map<string, HostConsumer>();
  for (const cluster of context.fleet.clusters.values()) {
    for (const group of groupsOf(cluster)) {
      for (const { host } of group.machines) if (host) consumers.set(host, { cluster, group });
    }
  }
  const hosts = [...listedHosts(context).keys()];
  const listing = {
    hosts: new Set(hosts),
    namespaces: listedNamespaces(context),
    onlyAdds: !hosts.some((host) => context.fleet.hosts.get(host)?.owner),
  };
  return {
    ...context,
    changes,
    consumers,
    listing: context.desired.hosts || hosts.length > 0 ? listing : undefined,
  };
}

/** The hosts that the files list, as CSV rows or as Hardware documents. */
export interface HostListing {
  hosts: ReadonlySet<string>;
  /** The namespaces whose hosts it is taken to list. */
  namespaces: ReadonlySet<string | undefined>;
  /** It lists none of the hosts in use. Like `eksctl anywhere`, refit then treats it as hosts to add. */
  onlyAdds: boolean;
}

/** Where each namespace has hosts of its own, the documents of one say nothing of another's. */
function listedNamespaces(context: PlanContext): Set<string | undefined> {
  const { hardwareNamespace } = context.fleet;
  const ofDocuments = INVENTORIES.flatMap(({ hostKind, claimsWithinNamespace }) =>
    documentsOf(context, hostKind).map(({ object }) =>
      claimsWithinNamespace ? object.metadata.namespace : hardwareNamespace,
    ),
  );
  return new Set([...ofDocuments, ...(context.desired.hosts ? [hardwareNamespace] : [])]);
}

/** The labels of each host in the files. A CSV row takes precedence over a document. */
export function listedHosts(context: PlanContext): Map<string, Labels> {
  const { desired, fleet } = context;
  const documented = documentsOf(context, ...INVENTORIES.map(({ hostKind }) => hostKind)).map(
    ({ object: { metadata } }) => [hostId(metadata, fleet.hardwareNamespace), metadata.labels ?? {}] as const,
  );
  return new Map([...documented, ...(desired.hosts ?? []).map((row) => [row.hostname, row.labels] as const)]);
}

/** Names the live Hardware that the files lack and the plan does not remove. */
export function checkUnlisted(
  { fleet, changes, consumers, listing }: HardwareContext,
  retiring: ReadonlySet<string>,
): Finding[] {
  if (!listing) return [];
  const unlisted = [...fleet.hosts.values()].filter(({ id }) => !listing.hosts.has(id) && !retiring.has(id));
  // Each cluster may have a CSV of its own, so only the clusters that the files mention must have all their hosts listed.
  const running = [...listing.hosts].map((host) => consumers.get(host)?.cluster);
  const covered = new Set([...changes.map(({ live }) => live), ...running].filter(isDefined).map(clusterKey));
  const isMissed = ({ id, object }: Host) => {
    const cluster = consumers.get(id)?.cluster;
    if (listing.onlyAdds) return false;
    return cluster ? covered.has(clusterKey(cluster)) : listing.namespaces.has(object.metadata.namespace);
  };
  const why = listing.onlyAdds
    ? 'They list no host that is in use, so they only add hosts, and any spare can still be claimed'
    : 'That belongs to other clusters or namespaces';
  return [...groupBy(unlisted, isMissed)].map(([missed, hosts]) => {
    const lack = `The files do not list the ${hosts[0]?.object.kind} ${listOf(hosts.map(({ id }) => id))}.`;
    return missed
      ? warning('host-not-listed', `${lack} Add what is missing, or remove it with --prune-hardware.`, {
          object: hosts[0] && hostObjectName(hosts[0]),
        })
      : note('host-not-listed', `${lack} ${why}.`);
  });
}
