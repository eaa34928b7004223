import { sum } from '../support/collections.js';
import { perObject } from '../support/memoized.js';
import { type Cluster, groupsOf } from './cluster.js';
import type { Fleet } from './fleet.js';
import type { Group } from './group.js';
import { type Host, isClaimable, isSpare } from './host.js';
import { type HostSelector, selects } from './selector.js';

// Cached, because every step of a fleet-wide plan asks, and few hosts are spares.
const claimableIn = perObject(({ hosts }: Fleet) => [...hosts.values()].filter(isClaimable));

function claimable(fleet: Fleet, selector: HostSelector): Host[] {
  return claimableIn(fleet).filter((host) => selects(selector, host));
}

/** The ids of the hosts that a group with this selector could claim now. */
export function freeHosts(fleet: Fleet, selector: HostSelector): string[] {
  return claimable(fleet, selector)
    .filter(isSpare)
    .map((host) => host.id);
}

/** Those, and the hosts that could become free at any moment. */
export function claimableHosts(fleet: Fleet, selector: HostSelector): string[] {
  return claimable(fleet, selector).map((host) => host.id);
}

/** Hosts that a group has beyond its size. Negative while it is short of some. */
function surplusOf(group: Group): number {
  return group.machines.filter((machine) => machine.host !== undefined).length - group.replicas;
}

/** How many of these hosts are surge that a rolling group will give back. */
export function hostsOnLoan(fleet: Fleet, hosts: ReadonlySet<string>): number {
  const groups = [...fleet.clusters.values()].flatMap(groupsOf);
  const borrowers = groups.filter((group) => group.machines.some(({ host }) => host && hosts.has(host)));
  return sum(borrowers.map((group) => Math.max(0, surplusOf(group))));
}

/** The hosts that these clusters could claim, were they to roll. */
export function claimableBy(fleet: Fleet, clusters: readonly Cluster[]): string[] {
  const anyGroup = clusters.flatMap(groupsOf).flatMap(({ selector = [] }) => selector);
  return claimableHosts(fleet, anyGroup);
}
