import { sum } from '../support/collections.js';
import { groupsOf } from './cluster.js';
import type { Fleet } from './fleet.js';
import type { Group } from './group.js';
import type { Host } from './host.js';
import { type HostSelector, selects } from './selector.js';

// Cached, because every step of a fleet-wide plan asks, and few hosts are spares.
const sparesByFleet = new WeakMap<Fleet, Host[]>();

/** The ids of the hosts that a group with this selector could claim now. */
export function freeHosts(fleet: Fleet, selector: HostSelector): string[] {
  const spares = sparesByFleet.get(fleet) ?? [...fleet.hosts.values()].filter((host) => !host.owner);
  sparesByFleet.set(fleet, spares);
  return spares.filter((host) => selects(selector, host.labels)).map((host) => host.id);
}

/** Hosts that a group has beyond its size. Negative while it is short of some. */
export function surplusOf(group: Group): number {
  return group.machines.filter((machine) => machine.host !== undefined).length - group.replicas;
}

/** How many of these hosts are surge that a rolling group will give back. */
export function hostsOnLoan(fleet: Fleet, hosts: ReadonlySet<string>): number {
  const groups = [...fleet.clusters.values()].flatMap(groupsOf);
  const borrowers = groups.filter((group) => group.machines.some(({ host }) => host && hosts.has(host)));
  return sum(borrowers.map((group) => Math.max(0, surplusOf(group))));
}
