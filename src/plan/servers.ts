import type { Server } from '../hosts/inventory.js';
import { INVENTORIES, inventoryOf, inventoryOfSelector } from '../hosts/registry.js';
import { type KubeObject, type ObjectRef, refOf, refTo } from '../kube/objects.js';
import type { Fleet } from '../model/fleet.js';
import { hostId } from '../model/host.js';
import { groupBy, isDefined, unique } from '../support/collections.js';
import { rebase } from '../support/fields.js';
import { isObject, sameJson } from '../support/json.js';
import { perObject } from '../support/memoized.js';
import { listOf } from '../support/words.js';
import type { Plan } from './plan.js';
import type { Step } from './step.js';
import { drainedBy, hostsAtRisk, isHardwareStep, isNodeStep } from './step-traits.js';
import { asObject, type ObjectWrite } from './write.js';

type Servers = NonNullable<Plan['servers']>;

/** The hosts that these steps drain or may wipe. */
export function hostsTouchedBy(steps: readonly Step[]): string[] {
  return unique(steps.flatMap((step) => [...drainedBy(step), ...hostsAtRisk(step)]));
}

/** The inventories that a plan's pools and writes show it to use, or all if it shows none. Asking for the others costs requests. */
const inventoriesIn = perObject(({ steps }: Pick<Plan, 'steps'>) => {
  const selectors = steps.flatMap((step) => (isNodeStep(step) && step.pool ? [step.pool.selector] : []));
  const written = steps
    .filter(isHardwareStep)
    .flatMap(({ writes }) => writes.map(({ object }) => inventoryOf(object)));
  const used = unique([...selectors.map(inventoryOfSelector), ...written].filter(isDefined));
  return used.length > 0 ? used : INVENTORIES;
});

/** A plan names a host by its id alone, so each of its inventories is a place where the host could be. */
export function hostRefs(
  plan: Pick<Plan, 'steps' | 'hardwareNamespace'>,
  hosts: readonly string[],
): ObjectRef[] {
  return hosts.flatMap((id) => {
    const slash = id.indexOf('/');
    const namespace = slash < 0 ? plan.hardwareNamespace : id.slice(0, slash);
    return inventoriesIn(plan).map(({ hostKind }) => refOf(hostKind, namespace, id.slice(slash + 1)));
  });
}

/** A deletion leaves the object as it was last seen. */
export function objectAfter(
  live: KubeObject | undefined,
  write: ObjectWrite | undefined,
): KubeObject | undefined {
  const content = write && rebase(live, write.before, write.after);
  return write && isObject(content) ? asObject(write.object, content) : live;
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
  return (host) => (writes.get(host) ?? []).reduce(objectAfter, fleet.hosts.get(host)?.object);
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
  const describe = ({ macs, bmc, disks }: Server) =>
    `${bmc ? `BMC ${bmc}` : `MAC ${listOf(macs) || 'none'}`} with disk ${listOf(disks) || 'none'}`;
  const changes = [...fleet.hosts.keys()].flatMap((host) => {
    const [approved, found] = [Object.hasOwn(servers, host) && servers[host], serverAt(host)];
    if (!approved || !found || sameJson(approved, found)) return [];
    const message = `${host}: expected the approved server, ${describe(approved)}, found ${describe(found)}`;
    return [[host, message] as const];
  });
  return new Map(changes);
}
