import type { Group } from '../../model/group.js';
import { isDueToGo, type Machine } from '../../model/machine.js';
import { isDefined } from '../../support/collections.js';
import type { GroupChange } from '../change.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { Pool, StockedHost } from '../hardware/pools.js';

/** One machine's place in a group, at some point in the plan. */
export interface PlannedMachine {
  /** With `claimedFrom`, this is only a prediction. */
  host?: string;
  /** The pool that it takes its host from during the plan. It could end up on any host of it. */
  claimedFrom?: Pool;
  /** Absent for a machine that is yet to be made. */
  machine?: Machine;
  outdated: boolean;
}

/** What one step does to a group's machines. */
export interface Exchange {
  before: PlannedMachine[];
  after: PlannedMachine[];
  leaving: PlannedMachine[];
  /** The hosts of those that leave. */
  released: string[];
  claims: number;
}

/** Follows every host through the plan, claiming spares in the order that the provider does. */
export class HostAllocator {
  readonly #free: Set<string>;

  constructor(readonly hardware: HardwarePlan) {
    this.#free = new Set(
      [...hardware.pools.stock.values()].filter((host) => host.spare).map((host) => host.id),
    );
  }

  /** A group that is removed has no selector after the write, and its hosts go back to the pool that it had. */
  poolFor({ target, selector, live }: GroupChange): Pool | undefined {
    return this.hardware.poolOf(target.edited === 'removed' ? live?.selector : selector);
  }

  /** Those that should leave first come first. */
  machinesOf(group: Group | undefined): PlannedMachine[] {
    if (!group) return [];
    const pool = this.hardware.poolOf(group.selector);
    const machines = this.hardware.leavingOrder(group).map((machine) => ({
      machine,
      host: machine.host,
      claimedFrom: machine.host || machine.deleting ? undefined : pool,
      outdated: isDueToGo(machine),
    }));
    // A snapshot can lack a group's Machines, and a MachinePool need not have any.
    const unseen = () => ({ claimedFrom: pool, outdated: false });
    return [...machines, ...Array.from({ length: group.replicas - machines.length }, unseen)];
  }

  spares(): StockedHost[] {
    return [...this.#free].map((id) => this.hardware.pools.stock.get(id)).filter(isDefined);
  }

  /** Lets `leaving` go and adds `claims` new machines, of which `ahead` come before the first one leaves. */
  exchange(
    before: PlannedMachine[],
    leaving: PlannedMachine[],
    { pool, claims = 0, ahead = claims }: { pool?: Pool; claims?: number; ahead?: number } = {},
  ): Exchange {
    let spares = pool && claims > 0 ? this.#firstFree(pool, claims) : [];
    const arriving: PlannedMachine[] = [];
    const claimUpTo = (total: number) => {
      while (arriving.length < Math.min(total, claims)) {
        const host = spares.shift();
        if (host) this.#free.delete(host);
        arriving.push({ host, claimedFrom: pool, outdated: false });
      }
    };
    for (const [index, { host }] of leaving.entries()) {
      claimUpTo(ahead + index);
      if (!host) continue;
      this.#free.add(host);
      if (pool?.hosts.has(host))
        spares = [...spares, host].sort((a, b) => this.hardware.pools.claimOrder(a, b));
    }
    claimUpTo(claims);
    const gone = new Set(leaving);
    const after = [...before.filter((planned) => !gone.has(planned)), ...arriving];
    return { before, after, leaving, released: leaving.flatMap(({ host }) => host ?? []), claims };
  }

  #firstFree(pool: Pool, most: number): string[] {
    const found: string[] = [];
    for (const host of pool.hosts) {
      if (found.length === most) break;
      if (this.#free.has(host)) found.push(host);
    }
    return found;
  }
}
