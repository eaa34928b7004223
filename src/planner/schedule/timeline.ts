import type { Step } from '../../plan/step.js';
import type { RolloutStep } from '../../plan/step-traits.js';
import { groupBy, sum } from '../../support/collections.js';
import { type Pool, PoolCounts } from '../hardware/pools.js';
import { Flow } from './flow.js';
import type { Pace } from './pace.js';

/** Spares that must be free for a task to start, and that nobody else can use until the step `until` ends. */
export interface Reservation {
  pool: Pool;
  needed: number;
  /** The part that is a rollout's surge. It comes back as the last old hosts go. */
  borrowed: number;
  /** The pools that share hosts with this one, and so lack those spares too. */
  rivals: Pool[];
  until: string;
}

/** A step as the forecast sees it. Times are in seconds. */
export interface Task {
  step: Step;
  rollout?: RolloutStep;
  pace: Pace;
  /** Its group's place in the policy's `groupOrder`. Where tasks compete, the lowest rank goes first. */
  rank: number;
  /** The cluster in whose queue for spares it stands, if it is a worker group's. */
  queue?: string;
  /** The rack of the hosts that it drains, if they are all in one. */
  rack?: string;
  reservations: Reservation[];
  /** The spares that it takes permanently, counted when it ends. */
  takes: { pool: Pool; taken: number }[];
}

export interface Limits {
  maxHostsDown?: number;
  isOneRackAtATime?: boolean;
  window?: number;
  extraSpares?: { pool: Pool; amount: number };
}

export interface Span {
  task: Task;
  start: number;
  end: number;
  /** The step whose end, or whose spares, let this one start. */
  after?: Span;
}

interface Entry extends Span {
  order: number;
  flow: Flow;
  isBegun: boolean;
  /** How many of the steps that it needs have yet to end. */
  unmet: number;
}

const byOrder = (a: Entry, b: Entry) => a.task.rank - b.task.rank || a.order - b.order;

/** Schedules the steps by the rules of `rollout/checks.ts`, where every host takes the policy's time. */
export class Timeline {
  /** In the order in which they end. */
  readonly spans: Span[] = [];
  readonly #dependants: Map<string, Entry[]>;
  readonly #releases: Map<string, Reservation[]>;
  /** How many spares each reservation holds now, and how many all hold of each pool. */
  readonly #holdings = new Map<Reservation, number>();
  readonly #reserved = new PoolCounts();
  readonly #taken = new PoolCounts();
  readonly #lastRelease = new Map<Pool, { by: Span; at: number }>();
  #ready: Entry[] = [];
  #running: Entry[] = [];
  #windowStart = 0;
  /** The time worked so far, without the gaps between windows. */
  now = 0;
  windows = 1;

  constructor(
    tasks: readonly Task[],
    private readonly limits: Limits,
  ) {
    this.#dependants = new Map(tasks.map(({ step }) => [step.id, []]));
    for (const [order, task] of tasks.entries()) {
      const needs = task.step.needs.filter((id) => this.#dependants.has(id));
      const flow = new Flow(task.pace);
      const entry = { task, order, flow, isBegun: false, unmet: needs.length, start: 0, end: 0 };
      for (const id of needs) this.#dependants.get(id)?.push(entry);
      if (needs.length === 0) this.#ready.push(entry);
    }
    this.#releases = groupBy(
      tasks.flatMap((task) => task.reservations),
      ({ until }) => until,
    );
    if (limits.extraSpares) this.#taken.add(limits.extraSpares.pool, -limits.extraSpares.amount);
  }

  run(): this {
    while (this.#ready.length + this.#running.length > 0) {
      this.#startReady();
      this.#advance();
      const next = Math.min(...this.#running.map(({ flow }) => (flow.isDone ? this.now : flow.nextEvent)));
      if (Number.isFinite(next)) this.#moveTo(next);
      else this.#openNextWindow();
    }
    return this;
  }

  #startReady(): void {
    const queued = new Map<string | undefined, Pool[]>();
    this.#ready = this.#ready.sort(byOrder).filter((entry) => {
      const { task, flow, isBegun } = entry;
      if (!this.#fits(flow.commitment)) return true;
      const ahead = queued.get(task.queue) ?? [];
      const isBehind = !isBegun && task.reservations.some(({ pool }) => ahead.includes(pool));
      const mustWait = isBehind || !task.reservations.every((each) => this.#isAvailable(each, flow));
      if (!mustWait) this.#start(entry);
      else if (task.queue)
        queued.set(task.queue, [...ahead, ...task.reservations.flatMap(({ rivals }) => rivals)]);
      return mustWait;
    });
  }

  #start(entry: Entry): void {
    const { reservations } = entry.task;
    for (const each of reservations) this.#hold(each, stillNeeded(each, entry.flow), entry);
    this.#running.push(entry);
    if (entry.isBegun) return;
    const release = reservations
      .map(({ pool }) => this.#lastRelease.get(pool))
      .find((last) => last?.at === this.now);
    if (entry.after?.end !== this.now) entry.after = release?.by ?? entry.after;
    entry.start = this.now;
    entry.isBegun = true;
  }

  /** A task waits only for other tasks' reservations, so a plan that is short of spares still gets a forecast. */
  #isAvailable(reservation: Reservation, flow: Flow): boolean {
    const { pool } = reservation;
    const [own, needed] = [this.#holdings.get(reservation) ?? 0, stillNeeded(reservation, flow)];
    const others = this.#reserved.of(pool) - own;
    return others === 0 || own >= needed || pool.spares.length - this.#taken.of(pool) - others >= needed;
  }

  #hold(reservation: Reservation, spares: number, by: Span): void {
    const more = spares - (this.#holdings.get(reservation) ?? 0);
    if (more === 0) return;
    this.#holdings.set(reservation, spares);
    for (const pool of reservation.rivals) {
      this.#reserved.add(pool, more);
      if (more < 0) this.#lastRelease.set(pool, { by, at: this.now });
    }
  }

  #advance(): void {
    const { maxHostsDown = Number.POSITIVE_INFINITY } = this.limits;
    let room = maxHostsDown - sum(this.#running.map(({ flow }) => flow.down));
    for (const peers of groupBy(this.#running.sort(byOrder), ({ task }) => task.rank).values()) {
      for (const entry of peers) {
        const { flow } = entry;
        const before = flow.down;
        flow.advance(this.now, Math.min(room, this.#roomInRack(entry)), this.#fits);
        room -= flow.down - before;
      }
      room -= sum(peers.map(({ flow }) => Math.max(0, flow.slotsKept - flow.down)));
    }
  }

  /** A controller takes a group's hosts in any order. At worst, each is in another rack than those that are down. */
  #roomInRack({ task: { rack } }: Entry): number {
    if (!this.limits.isOneRackAtATime) return Number.POSITIVE_INFINITY;
    const down = this.#running.filter(({ flow }) => flow.down > 0);
    if (rack === undefined) return down.length === 0 ? 1 : 0;
    return down.every(({ task }) => task.rack === rack) ? Number.POSITIVE_INFINITY : 0;
  }

  #moveTo(time: number): void {
    this.now = time;
    for (const entry of this.#running) {
      const { task, flow } = entry;
      flow.settle(time);
      for (const each of task.reservations) this.#hold(each, stillNeeded(each, flow), entry);
      if (flow.isDone) this.#finish(entry);
    }
    this.#running = this.#running.filter(({ flow }) => !flow.isDone);
  }

  #finish(entry: Entry): void {
    const { step, takes } = entry.task;
    entry.end = this.now;
    this.spans.push(entry);
    for (const { pool, taken } of takes) this.#taken.add(pool, taken);
    for (const reservation of this.#releases.get(step.id) ?? []) this.#hold(reservation, 0, entry);
    for (const dependant of this.#dependants.get(step.id) ?? []) {
      dependant.after = entry;
      if (--dependant.unmet === 0) this.#ready.push(dependant);
    }
  }

  /** Every running step has parked. It keeps only the spares that it has claimed, and must start again. */
  #openNextWindow(): void {
    if (!this.limits.window || this.now === this.#windowStart)
      throw new Error('the forecast has steps that can never end');
    for (const entry of this.#running.splice(0)) {
      const { task, flow } = entry;
      for (const each of task.reservations)
        this.#hold(each, each.needed - each.borrowed + Math.max(0, flow.surplus), entry);
      flow.resume();
      this.#ready.push(entry);
    }
    this.#windowStart = this.now;
    this.windows++;
  }

  /**
   * Apply takes a moment over each step, so what would end just as the window does is too long. Anything may begin with a
   * window, so that a plan whose windows are too short still gets a forecast.
   */
  readonly #fits = (seconds: number): boolean => {
    const { window = Number.POSITIVE_INFINITY } = this.limits;
    const used = this.now - this.#windowStart;
    return used === 0 || used + seconds < window;
  };
}

function stillNeeded({ needed, borrowed }: Reservation, { hostsLeft }: Flow): number {
  return needed - Math.max(0, borrowed - hostsLeft);
}
