import type { Step, StepOf } from '../../plan/step.js';
import { runsToItsEnd } from '../../plan/step-traits.js';
import { groupBy, sum } from '../../support/collections.js';
import { type Pool, PoolCounts } from '../hardware/pools.js';
import { Flow, type Pace } from './pace.js';

/** Spares that must be free for a task to start, and that nobody else can use until the step `until` ends. */
export interface Reservation {
  pool: Pool;
  needed: number;
  /** The pools that share hosts with this one, and so lack those spares too. */
  rivals: Pool[];
  until: string;
}

/** A step as the forecast sees it. Times are in seconds. */
export interface Task {
  step: Step;
  rollout?: StepOf<'nodes.rollout'>;
  pace: Pace;
  /** It starts only in a window that has this much left, since it could not be parked any sooner. */
  commitment: number;
  reservations: Reservation[];
  /** The spares that it takes permanently, counted when it ends. */
  takes: { pool: Pool; taken: number }[];
}

export interface Limits {
  maxHostsDown?: number;
  window?: number;
  extraSpares?: { pool: Pool; amount: number };
}

export interface Span {
  task: Task;
  start: number;
  end: number;
  /** The step whose end let this one start. */
  after?: Span;
}

interface Entry extends Span {
  order: number;
  flow: Flow;
  /** How many of the steps that it needs have yet to end. */
  unmet: number;
}

const byOrder = (a: Entry, b: Entry) => a.order - b.order;

/** A list scheduler that follows apply's rules. Where tasks compete, the earlier in the list goes first. */
export class Timeline {
  /** In the order in which they end. */
  readonly spans: Span[] = [];
  readonly #dependants: Map<string, Entry[]>;
  readonly #releases: Map<string, Reservation[]>;
  readonly #reserved = new PoolCounts();
  readonly #taken = new PoolCounts();
  readonly #lastRelease = new Map<Pool, Span>();
  #ready: Entry[] = [];
  #running: Entry[] = [];
  now = 0;

  constructor(
    tasks: readonly Task[],
    private readonly limits: Limits,
  ) {
    this.#dependants = new Map(tasks.map(({ step }) => [step.id, []]));
    for (const [order, task] of tasks.entries()) {
      const needs = task.step.needs.filter((id) => this.#dependants.has(id));
      const entry = { task, order, flow: new Flow(task.pace), unmet: needs.length, start: 0, end: 0 };
      for (const id of needs) this.#dependants.get(id)?.push(entry);
      if (needs.length === 0) this.#ready.push(entry);
    }
    this.#releases = groupBy(
      tasks.flatMap((task) => task.reservations),
      ({ until }) => until,
    );
    if (limits.extraSpares) this.#taken.add(limits.extraSpares.pool, -limits.extraSpares.amount);
  }

  /** Afterwards `now` is the duration. */
  run(): this {
    while (this.#ready.length + this.#running.length > 0) {
      this.#ready = this.#ready.sort(byOrder).filter((entry) => !this.#start(entry));
      this.#advance();
      const events = this.#running.map(({ flow }) => (flow.isDone ? this.now : flow.nextEvent));
      this.now = Math.min(...events, this.#windowEnd());
      if (this.now === Number.POSITIVE_INFINITY) throw new Error('the forecast has steps that can never end');
      for (const entry of this.#running) {
        entry.flow.settle(this.now);
        if (entry.flow.isDone) this.#finish(entry);
      }
      this.#running = this.#running.filter(({ flow }) => !flow.isDone);
    }
    return this;
  }

  #start(entry: Entry): boolean {
    const { reservations, commitment } = entry.task;
    if (!this.#fits(commitment) || !reservations.every((each) => this.#isAvailable(each))) return false;
    for (const { rivals, needed } of reservations)
      for (const pool of rivals) this.#reserved.add(pool, needed);
    const causes = [entry.after, ...reservations.map(({ pool }) => this.#lastRelease.get(pool))];
    entry.after = causes.find((cause) => cause?.end === this.now) ?? entry.after;
    entry.start = this.now;
    this.#running.push(entry);
    return true;
  }

  /** A task waits only for other tasks' reservations, so a plan that is short of spares still gets a forecast. */
  #isAvailable({ pool, needed }: Reservation): boolean {
    const reserved = this.#reserved.of(pool);
    return reserved === 0 || pool.spares.length - this.#taken.of(pool) - reserved >= needed;
  }

  #advance(): void {
    const { maxHostsDown = Number.POSITIVE_INFINITY } = this.limits;
    let down = sum(this.#running.map(({ flow }) => flow.down));
    for (const { task, flow } of this.#running.sort(byOrder)) {
      const others = down - flow.down;
      flow.advance(
        this.now,
        maxHostsDown - down,
        (seconds) => runsToItsEnd(task.step) || this.#fits(seconds),
      );
      down = others + flow.down;
    }
  }

  #finish(entry: Entry): void {
    const { step, takes } = entry.task;
    entry.end = this.now;
    this.spans.push(entry);
    for (const { pool, taken } of takes) this.#taken.add(pool, taken);
    for (const { rivals, needed } of this.#releases.get(step.id) ?? []) {
      for (const pool of rivals) {
        this.#reserved.add(pool, -needed);
        this.#lastRelease.set(pool, entry);
      }
    }
    for (const dependant of this.#dependants.get(step.id) ?? []) {
      dependant.after = entry;
      if (--dependant.unmet === 0) this.#ready.push(dependant);
    }
  }

  #windowEnd(): number {
    const { window } = this.limits;
    return window ? (Math.floor(this.now / window) + 1) * window : Number.POSITIVE_INFINITY;
  }

  /** What is longer than a whole window may overrun it. Otherwise it could never start. */
  #fits(seconds: number): boolean {
    return this.now + seconds <= this.#windowEnd() || seconds > (this.limits.window ?? 0);
  }
}
