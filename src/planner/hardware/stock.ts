import { INVENTORY_PLANNERS } from '../../hosts/planners.js';
import { standingOf } from '../../hosts/registry.js';
import { groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import { type Host, isClaimable, isSpare } from '../../model/host.js';
import { sortedBy } from '../../support/collections.js';
import type { ClusterChange } from '../change.js';
import type { Foreseen } from './foreseen.js';
import type { HostChange } from './host-change.js';
import type { StockedHost } from './pools.js';
import type { Fence } from './retire.js';

/** By host in use, the group that it will be reserved for once it is released. */
export function reservationsOf(changes: ClusterChange[], foreseen: Foreseen): Map<string, string> {
  const reserved = new Map<string, string>();
  for (const { live, rounds } of changes) {
    for (const group of live ? groupsOf(live) : []) {
      const reservationOf = group.inventory && INVENTORY_PLANNERS[group.inventory.name].reservationOf;
      const last = rounds
        .flatMap(({ groups }) => groups)
        .findLast(({ target }) => target.group === group.name);
      for (const machine of reservationOf ? group.machines : []) {
        const name = reservationOf?.(machine, group, last, foreseen);
        if (name && machine.host) reserved.set(machine.host, name);
      }
    }
  }
  return reserved;
}

/** The hosts once the hardware steps are done, in the order in which the provider claims them. */
export function stockAfter(
  fleet: Fleet,
  {
    written,
    fences,
    reserved,
  }: { written: HostChange[]; fences: Fence[]; reserved: ReadonlyMap<string, string> },
): StockedHost[] {
  const stock = new Map<string, StockedHost>();
  const add = (host: Omit<Host, 'object' | 'inventory'>) => {
    const { id, labels, namespace, reservedFor = reserved.get(id), availability } = host;
    const spare = isSpare(host);
    if (availability === 'withheld') stock.delete(id);
    else
      stock.set(id, {
        id,
        labels,
        namespace,
        reservedFor,
        spare,
        mayBecomeSpare: !spare && isClaimable(host),
      });
  };
  for (const host of fleet.hosts.values()) add(host);
  for (const { id, live, object } of written) add({ id, owner: live?.owner, ...standingOf(object) });
  for (const { host } of fences) stock.delete(host.id);
  return sortedBy(stock.values(), ({ id }) => (id.includes('/') ? id : `${fleet.hardwareNamespace}/${id}`));
}
