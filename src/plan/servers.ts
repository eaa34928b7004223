import { TinkerbellKind } from '../kube/kinds.js';
import { objectKey, typeKey } from '../kube/objects.js';
import type { Fleet } from '../model/fleet.js';
import { hardwareRef } from '../model/host.js';
import { groupBy, isDefined, unique } from '../support/collections.js';
import { rebase } from '../support/fields.js';
import { type Json, objectsAt, sameJson, textAt } from '../support/json.js';
import { listOf } from '../support/words.js';
import type { Plan } from './plan.js';
import type { Step } from './step.js';
import { drainedBy, hostsAtRisk } from './step-traits.js';

type Servers = NonNullable<Plan['servers']>;
type Server = Servers[string];

/** A host's name can be given to another server. Its MACs say which one netboots, and its disks what is overwritten. */
function serverOf(hardware: Json | undefined): Server {
  const macs = objectsAt(hardware, 'spec.interfaces').map((each) => textAt(each, 'dhcp.mac')?.toLowerCase());
  const disks = objectsAt(hardware, 'spec.disks').map((each) => textAt(each, 'device'));
  return { macs: macs.filter(isDefined).sort(), disks: disks.filter(isDefined) };
}

/** The hosts that these steps drain or may wipe. */
export function hostsTouchedBy(steps: readonly Step[]): string[] {
  return unique(steps.flatMap((step) => [...drainedBy(step), ...hostsAtRisk(step)]));
}

/** Gives a host's Hardware once these steps have created or updated it. */
export function hardwareAfter(fleet: Fleet, steps: readonly Step[]): (host: string) => Json | undefined {
  const writes = groupBy(
    steps
      .flatMap((step) => step.writes)
      .filter(({ object, after }) => after && typeKey(object) === typeKey(TinkerbellKind.hardware)),
    ({ object }) => objectKey(object),
  );
  return (host) => {
    const ref = hardwareRef(host, fleet.hardwareNamespace);
    return (writes.get(objectKey(ref)) ?? []).reduce<Json | undefined>(
      (object, { before, after }) => rebase(object, before, after),
      fleet.objects.get(ref),
    );
  };
}

function serversAfter(fleet: Fleet, steps: readonly Step[]): (host: string) => Server | undefined {
  const hardwareOf = hardwareAfter(fleet, steps);
  return (host) => {
    const hardware = hardwareOf(host);
    return hardware ? serverOf(hardware) : undefined;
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
 * By host, what was approved and what was found, for those of the fleet's that have become another server. The
 * writes of the steps that are `due` are taken as made.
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
