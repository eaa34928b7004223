import type { Server } from '../hosts/inventory.js';
import { inventoryOf } from '../hosts/registry.js';
import { type KubeObject, refTo } from '../kube/objects.js';
import type { Fleet } from '../model/fleet.js';
import { hostId } from '../model/host.js';
import { groupBy, unique } from '../support/collections.js';
import { rebase } from '../support/fields.js';
import { isObject, sameJson } from '../support/json.js';
import { listOf } from '../support/words.js';
import type { Plan } from './plan.js';
import type { Step } from './step.js';
import { drainedBy, hostsAtRisk } from './step-traits.js';
import { asObject } from './write.js';

type Servers = NonNullable<Plan['servers']>;

/** The hosts that these steps drain or may wipe. */
export function hostsTouchedBy(steps: readonly Step[]): string[] {
  return unique(steps.flatMap((step) => [...drainedBy(step), ...hostsAtRisk(step)]));
}

/** Returns a function that gives a host's object as it will be after these steps. */
export function hardwareAfter(
  fleet: Fleet,
  steps: readonly Step[],
): (host: string) => KubeObject | undefined {
  const writes = groupBy(
    steps
      .flatMap((step) => step.writes)
      .filter(({ object, after }) => after && inventoryOf(object)?.hostKind.kind === object.kind),
    ({ object }) => hostId(object, fleet.hardwareNamespace),
  );
  return (host) =>
    (writes.get(host) ?? []).reduce((live, { object, before, after }) => {
      const content = rebase(live, before, after);
      return isObject(content) ? asObject(object, content) : live;
    }, fleet.hosts.get(host)?.object);
}

function serversAfter(fleet: Fleet, steps: readonly Step[]): (host: string) => Server | undefined {
  const hardwareOf = hardwareAfter(fleet, steps);
  return (host) => {
    const hardware = hardwareOf(host);
    return hardware && inventoryOf(refTo(hardware))?.serverOf(hardware);
  };
}

export function approvedServers(fleet: Fleet, steps: readonly Step[]): Servers {
  const serverAt = serversAfter(fleet, steps);
  const entries = hostsTouchedBy(steps)
    .sort()
    .flatMap((host) => {
      const server = serverAt(host);
      return server ? [[host, server] as const] : [];
    });
  return Object.fromEntries(entries);
}

/**
 * Describes each host that is no longer the server that was approved under its name. The steps in `due` are assumed
 * to have made their writes.
 */
export function changedServers(
  { servers = {} }: Pick<Plan, 'servers'>,
  fleet: Fleet,
  due: readonly Step[] = [],
): Map<string, string> {
  const serverAt = serversAfter(fleet, due);
  const describe = ({ macs, disks }: Server) =>
    `MAC ${listOf(macs) || 'none'} with disk ${listOf(disks) || 'none'}`;
  const changes = [...fleet.hosts.keys()].flatMap((host) => {
    const [approved, found] = [Object.hasOwn(servers, host) && servers[host], serverAt(host)];
    if (!approved || !found || sameJson(approved, found)) return [];
    const message = `${host}: expected the approved server, ${describe(approved)}, found ${describe(found)}`;
    return [[host, message] as const];
  });
  return new Map(changes);
}
