import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import type { Pool } from '../hardware/pools.js';
import type { HostAllocator, PlannedMachine } from './allocator.js';
import { type ClusterWork, type Demand, endsBefore, type Move } from './work.js';

/** How many more of a pool's hosts a step leaves its group with. Negative when it frees some. */
interface Taking {
  pool: Pool;
  move: Move;
  taken: number;
}

/** A host that is free at some point: from the start, or once a step has let it go. */
interface Claimable {
  host: string;
  pool: Pool;
  freedBy?: Move;
}

/**
 * What each pool holds at each point of the plan, whichever order the steps that are free to run take.
 * A host that is given back counts only once that is sure to have happened; one that is taken counts as
 * soon as it might have been. Borrowed hosts do not count at all, because apply makes borrowers take turns.
 */
export class Supply {
  readonly #allocator: HostAllocator;
  readonly #releasing: Set<string>;
  /** The first step that can free each host now in use. */
  readonly #freedBy = new Map<string, Move>();
  /** For two pools, the number of hosts that either could claim from under the other. */
  readonly #shared = new Map<Pool, Map<Pool, number>>();
  readonly #claimable = new Map<Pool, Claimable[]>();
  /** The pools that could claim each host. */
  readonly #poolsOf = new Map<string, Pool[]>();
  readonly #takings = new Map<Pool, Map<ClusterWork, Taking[]>>();

  constructor(works: ClusterWork[], allocator: HostAllocator) {
    this.#allocator = allocator;
    this.#releasing = new Set(allocator.releasing);
    const moves = works.flatMap((work) => work.moves);
    for (const move of moves) {
      for (const { host, claimedFrom } of move.leaving)
        if (host && !claimedFrom) this.#freedBy.set(host, move);
    }
    const demands = [...moves, ...works.flatMap((work) => work.gates)];
    const pools = unique([...demands.map(({ pool }) => pool).filter(isDefined), ...allocator.waiting.keys()]);
    const claimable = pools.flatMap((pool) => this.#claimableIn(pool));
    for (const [host, ofHost] of groupBy(claimable, ({ host }) => host)) {
      this.#poolsOf.set(host, unique(ofHost.map(({ pool }) => pool)));
    }

    for (const pool of pools) this.#shared.set(pool, new Map([[pool, Number.POSITIVE_INFINITY]]));
    for (const sharing of this.#poolsOf.values()) {
      for (const pool of sharing) for (const other of sharing) increase(this.#shared.get(pool), other, 1);
    }

    const takings = moves.flatMap((move) => this.#takingsOf(move));
    for (const [pool, ofPool] of groupBy(takings, ({ pool }) => pool)) {
      const byCluster = groupBy(ofPool, ({ move }) => move.work);
      this.#takings.set(pool, byCluster);
    }
  }

  /** The pools that compete with this one for some host, itself included. */
  rivalsOf(pool: Pool): Pool[] {
    return [...(this.#shared.get(pool)?.keys() ?? [])];
  }

  /** Spares that are gone for good, at worst, when this point is reached. */
  takenBefore(demand: Demand, pool: Pool): number {
    const byWaitingMachines = this.rivalsOf(pool).map((rival) =>
      Math.min(this.#allocator.waiting.get(rival) ?? 0, this.#shared.get(pool)?.get(rival) ?? 0),
    );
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

  /** The steps that take some of a pool's hosts for good, or give some back. */
  changesTo(pool: Pool): Taking[] {
    return [...(this.#takings.get(pool)?.values() ?? [])].flat();
  }

  /** Every host of the pool that can be free before this step ends. */
  reachOf(demand: Demand, pool: Pool): string[] {
    return this.#claimableIn(pool)
      .filter(({ freedBy }) => !freedBy || !endsBefore(demand, freedBy))
      .map(({ host }) => host);
  }

  #claimableIn(pool: Pool): Claimable[] {
    const known = this.#claimable.get(pool);
    if (known) return known;
    const hosts = [...pool.hosts].flatMap((host): Claimable[] => {
      if (this.#allocator.pools.stock.get(host)?.spare || this.#releasing.has(host)) return [{ host, pool }];
      const freedBy = this.#freedBy.get(host);
      return freedBy ? [{ host, pool, freedBy }] : [];
    });
    this.#claimable.set(pool, hosts);
    return hosts;
  }

  #takingsOf(move: Move): Taking[] {
    const [before, after] = [this.#held(move.before), this.#held(move.after)];
    const isSure = move.step.kind !== 'nodes.rollout' || move.step.certainty === 'certain';
    return unique([...before.keys(), ...after.keys()])
      .map((pool) => ({ pool, move, taken: (after.get(pool) ?? 0) - (before.get(pool) ?? 0) }))
      .filter(({ taken }) => taken > 0 || (taken < 0 && isSure));
  }

  /** The most hosts of each pool that these machines can hold. The provider gives no thought to who else needs a host. */
  #held(machines: PlannedMachine[]): Map<Pool, number> {
    const held = new Map<Pool, number>();
    for (const [source, alike] of groupBy(machines, (planned) => planned.claimedFrom)) {
      if (source) {
        const shared = this.#shared.get(source) ?? [];
        for (const [pool, most] of shared) increase(held, pool, Math.min(alike.length, most));
      } else {
        for (const pool of alike.flatMap(({ host }) => this.#poolsOf.get(host ?? '') ?? []))
          increase(held, pool, 1);
      }
    }
    return held;
  }
}

/** What a cluster's own steps have taken, at worst, when one of them starts. */
function takenWithin(takings: Taking[], { work, step }: Demand): number {
  const counted = ({ move, taken }: Taking) => {
    if (work.precedes(move.step, step)) return taken;
    const isEarly =
      move.group.startsWithSpec && step.kind === 'nodes.rollout' && step.round === move.step.round;
    const mayHaveRun = isEarly || (move.step !== step && !work.precedes(step, move.step));
    return mayHaveRun ? Math.max(0, taken) : 0;
  };
  return sum(takings.map(counted));
}

function increase(counts: Map<Pool, number> | undefined, pool: Pool, amount: number): void {
  counts?.set(pool, (counts.get(pool) ?? 0) + amount);
}
