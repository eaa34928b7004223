import { groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import { isWaitingForHost } from '../../model/machine.js';
import { groupBy, sum, unique } from '../../support/collections.js';
import type { HardwarePlan } from '../hardware/index.js';
import { byPool, type Pool, PoolCounts } from '../hardware/pools.js';
import type { PlannedMachine } from './allocator.js';
import { type ClusterWork, type Demand, endsBefore, type Move } from './work.js';

/** How many more of a pool's hosts a step leaves its group with. Negative when it frees some. */
interface Taking {
  pool: Pool;
  move: Move;
  taken: number;
}

/**
 * What each pool holds at each point of the plan, whichever order the steps that are free to run take.
 * It assumes the worst: a released host counts as free only once that is certain, and a claimed one counts as taken as
 * soon as that is possible. Surge hosts are not counted, because apply makes rollouts take turns for them.
 */
export class Supply {
  /** Machines that already wait for a host, and will take the first spare that appears. */
  readonly waiting = new PoolCounts();
  /** The step that frees each host now in use. */
  readonly #freedBy = new Map<string, Move>();
  /** The hosts of each pool that are free at some point of the plan. */
  readonly #claimable = new Map<Pool, string[]>();
  /** The pools that could claim each of those. */
  readonly #poolsOf = new Map<string, Pool[]>();
  /** For two pools, how many of those hosts they share. */
  readonly #shared = new Map<Pool, PoolCounts>();
  readonly #takings = new Map<Pool, Map<ClusterWork, Taking[]>>();

  constructor(fleet: Fleet, works: ClusterWork[], hardware: HardwarePlan) {
    const releasing = new Set<string>();
    for (const { selector, machines } of [...fleet.clusters.values()].flatMap(groupsOf)) {
      const pool = hardware.poolOf(selector);
      for (const machine of machines) {
        if (pool && isWaitingForHost(machine)) this.waiting.add(pool, 1);
        if (machine.deleting && machine.host) releasing.add(machine.host);
      }
    }
    const isFree = (host: string) => {
      const stocked = hardware.pools.stock.get(host);
      return stocked?.spare || stocked?.mayBecomeSpare || releasing.has(host);
    };
    const moves = works.flatMap((work) => work.moves);
    for (const move of moves) {
      for (const { host, claimedFrom } of move.leaving)
        if (host && !claimedFrom && !isFree(host)) this.#freedBy.set(host, move);
    }

    const demanded = byPool([...moves, ...works.flatMap((work) => work.gates)]).keys();
    for (const pool of new Set([...demanded, ...this.waiting.keys()])) {
      const hosts = [...pool.hosts].filter((host) => isFree(host) || this.#freedBy.has(host));
      this.#claimable.set(pool, hosts);
      this.#shared.set(pool, new PoolCounts([[pool, Number.POSITIVE_INFINITY]]));
      for (const host of hosts) this.#poolsOf.set(host, [...(this.#poolsOf.get(host) ?? []), pool]);
    }
    for (const sharing of this.#poolsOf.values()) {
      for (const pool of sharing) for (const other of sharing) this.#shared.get(pool)?.add(other, 1);
    }
    for (const [pool, takings] of byPool(moves.flatMap((move) => this.#takingsOf(move))))
      this.#takings.set(
        pool,
        groupBy(takings, ({ move }) => move.work),
      );
  }

  /** The pools that compete with this one for some host, itself included. */
  rivalsOf(pool: Pool): Pool[] {
    return [...(this.#shared.get(pool)?.keys() ?? [])];
  }

  /** The most spares that can have been taken permanently when this point is reached. */
  takenBefore(demand: Demand, pool: Pool): number {
    const shared = [...(this.#shared.get(pool) ?? [])];
    const byWaitingMachines = shared.map(([rival, most]) => Math.min(this.waiting.of(rival), most));
    return sum(byWaitingMachines) + this.takenByPlanBefore(demand, pool);
  }

  /** The part of that which the plan's own steps take. */
  takenByPlanBefore(demand: Demand, pool: Pool): number {
    const byCluster = [...(this.#takings.get(pool) ?? [])].map(([work, takings]) => {
      if (work === demand.work) return takenWithin(takings, demand);
      if (work.wave < demand.work.wave) return sum(takings.map(({ taken }) => taken));
      if (work.wave > demand.work.wave) return 0;
      // A cluster of the same wave could be at any of its steps.
      const atEachStep = takings.map(({ move, taken }) => takenWithin(takings, move) + Math.max(0, taken));
      return Math.max(0, ...atEachStep);
    });
    return sum(byCluster);
  }

  /** The steps that take some of a pool's hosts permanently, or give some back. */
  changesTo(pool: Pool): Taking[] {
    return [...(this.#takings.get(pool)?.values() ?? [])].flat();
  }

  /** Every host of the pool that can be free before this step ends. */
  reachOf(demand: Demand, pool: Pool): string[] {
    return (this.#claimable.get(pool) ?? []).filter((host) => {
      const freedBy = this.#freedBy.get(host);
      return !freedBy || !endsBefore(demand, freedBy);
    });
  }

  #takingsOf(move: Move): Taking[] {
    const [before, after] = [this.#held(move.before), this.#held(move.after)];
    const isSure = move.rollout?.certainty !== 'possible';
    // A group takes the hosts that are reserved for it first, so it takes no more of the others than its surge.
    const most = move.pool?.selector.some(({ reuses }) => reuses)
      ? Math.max(0, move.needed)
      : Number.POSITIVE_INFINITY;
    return unique([...before.keys(), ...after.keys()])
      .map((pool) => ({ pool, move, taken: Math.min(most, after.of(pool) - before.of(pool)) }))
      .filter(({ taken }) => taken > 0 || (taken < 0 && isSure));
  }

  /** The most hosts of each pool that these machines can hold. The provider may pick one that another pool needs. */
  #held(machines: PlannedMachine[]): PoolCounts {
    const held = new PoolCounts();
    for (const [source, alike] of groupBy(machines, (planned) => planned.claimedFrom)) {
      if (source) {
        for (const [pool, most] of this.#shared.get(source) ?? [])
          held.add(pool, Math.min(alike.length, most));
      } else {
        for (const pool of alike.flatMap(({ host }) => this.#poolsOf.get(host ?? '') ?? []))
          held.add(pool, 1);
      }
    }
    return held;
  }
}

/** What a cluster's own steps have taken, at worst, when one of them starts. */
function takenWithin(takings: Taking[], { work, step, rollout }: Demand): number {
  const counted = ({ move, taken }: Taking) => {
    if (work.precedes(move.step, step)) return taken;
    const isEarly = move.group.startsWithSpec && rollout && step.round === move.step.round;
    const mayHaveRun = isEarly || (move.step !== step && !work.precedes(step, move.step));
    return mayHaveRun ? Math.max(0, taken) : 0;
  };
  return sum(takings.map(counted));
}
