import type { Step } from '../../plan/step.js';
import { runsToItsEnd } from '../../plan/step-traits.js';
import { groupBy, sum } from '../../support/collections.js';
import type { Pool } from '../hardware/pools.js';
import { Flow, type Pace } from './pace.js';

/** Spares that must be free for a task to start, and that nobody else can use until the step `until` ends. */
export interface Reservation {
  pool: Pool;
  needed: number;
  /** The pools that they are missing from meanwhile. */
  rivals: Pool[];
  until: string;
}

/** A step as the forecast sees it. Times are in seconds. */
export interface Task {
  step: Step;
  pace: Pace;
  /** It starts only in a window that has this much left, since it could not be parked any sooner. */
  commitment: number;
  reservations: Reservation[];
  /** The spares that each pool has lost for good when it ends. */
  takes: ReadonlyMap<Pool, number>;
}

export interface Limits {
  maxHostsDown?: number;
  window?: number;
  /** Beyond those that each pool has. */
  extraSpares?: ReadonlyMap<Pool, number>;
}

export interface Span {
  task: Task;
  start: number;
  end: number;
  /** The step whose end let this one start. */
  after?: Span;
}

/** A list scheduler that follows apply's rules. Where tasks compete, the earlier in the list goes first. Gives them as they end. */
export function runTasks(tasks: readonly Task[], limits: Limits): Span[] {
  return new Timeline(tasks, limits).run();
}

class Timeline {
  readonly #order: Map<Task, number>;
  readonly #unmet: Map<Task, number>;
  readonly #dependants = new Map<string, Task[]>();
  readonly #releases: Map<string, Reservation[]>;
  readonly #reserved = new Map<Pool, number>();
  readonly #taken = new Map<Pool, number>();
  readonly #lastRelease = new Map<Pool, Span>();
  readonly #readyAfter = new Map<Task, Span>();
  readonly #finished: Span[] = [];
  #ready: Task[];
  #running: { span: Span; flow: Flow }[] = [];
  #now = 0;

  constructor(
    tasks: readonly Task[],
    private readonly limits: Limits,
  ) {
    this.#order = new Map(tasks.map((task, index) => [task, index]));
    for (const { step } of tasks) this.#dependants.set(step.id, []);
    const known = (task: Task) => task.step.needs.filter((id) => this.#dependants.has(id));
    for (const task of tasks) for (const id of known(task)) this.#dependants.get(id)?.push(task);
    this.#unmet = new Map(tasks.map((task) => [task, known(task).length]));
    this.#ready = tasks.filter((task) => this.#unmet.get(task) === 0);
    this.#releases = groupBy(
      tasks.flatMap((task) => task.reservations),
      ({ until }) => until,
    );
  }

  run(): Span[] {
    while (this.#ready.length + this.#running.length > 0) {
      this.#ready = this.#ready.sort((a, b) => this.#byOrder(a, b)).filter((task) => !this.#start(task));
      this.#advance();
      const events = this.#running.map(({ flow }) => (flow.isDone ? this.#now : flow.nextEvent));
      this.#now = Math.min(...events, this.#windowEnd());
      if (this.#now === Number.POSITIVE_INFINITY)
        throw new Error('the forecast has steps that can never end');
      for (const { span, flow } of this.#running) {
        flow.settle(this.#now);
        if (flow.isDone) this.#finish(span);
      }
      this.#running = this.#running.filter(({ flow }) => !flow.isDone);
    }
    return this.#finished;
  }

  #start(task: Task): boolean {
    const { reservations, commitment } = task;
    if (!this.#fits(commitment) || !reservations.every((each) => this.#isAvailable(each))) return false;
    for (const { rivals, needed } of reservations)
      for (const pool of rivals) add(this.#reserved, pool, needed);
    const causes = [
      this.#readyAfter.get(task),
      ...reservations.map(({ pool }) => this.#lastRelease.get(pool)),
    ];
    const after = causes.find((cause) => cause?.end === this.#now) ?? causes[0];
    this.#running.push({
      span: { task, start: this.#now, end: this.#now, after },
      flow: new Flow(task.pace),
    });
    return true;
  }

  /** With nobody to wait for, a plan that is short of spares is forecast as if they had been found. */
  #isAvailable({ pool, needed }: Reservation): boolean {
    const reserved = this.#reserved.get(pool) ?? 0;
    const spares =
      pool.spares.length + (this.limits.extraSpares?.get(pool) ?? 0) - (this.#taken.get(pool) ?? 0);
    return reserved === 0 || spares - reserved >= needed;
  }

  #advance(): void {
    const { maxHostsDown = Number.POSITIVE_INFINITY } = this.limits;
    let down = sum(this.#running.map(({ flow }) => flow.down));
    for (const { span, flow } of this.#running.sort((a, b) => this.#byOrder(a.span.task, b.span.task))) {
      const others = down - flow.down;
      flow.advance(
        this.#now,
        maxHostsDown - down,
        (seconds) => runsToItsEnd(span.task.step) || this.#fits(seconds),
      );
      down = others + flow.down;
    }
  }

  #finish(span: Span): void {
    const { step, takes } = span.task;
    span.end = this.#now;
    this.#finished.push(span);
    for (const [pool, hosts] of takes) add(this.#taken, pool, hosts);
    for (const { rivals, needed } of this.#releases.get(step.id) ?? []) {
      for (const pool of rivals) {
        add(this.#reserved, pool, -needed);
        this.#lastRelease.set(pool, span);
      }
    }
    for (const dependant of this.#dependants.get(step.id) ?? []) {
      if (add(this.#unmet, dependant, -1) > 0) continue;
      this.#ready.push(dependant);
      this.#readyAfter.set(dependant, span);
    }
  }

  #byOrder(a: Task, b: Task): number {
    return (this.#order.get(a) ?? 0) - (this.#order.get(b) ?? 0);
  }

  #windowEnd(): number {
    const { window } = this.limits;
    return window ? (Math.floor(this.#now / window) + 1) * window : Number.POSITIVE_INFINITY;
  }

  /** What fits in no window is counted as running over, so that there is a forecast at all. */
  #fits(seconds: number): boolean {
    return this.#now + seconds <= this.#windowEnd() || seconds > (this.limits.window ?? 0);
  }
}

function add<Key>(counts: Map<Key, number>, key: Key, amount: number): number {
  const total = (counts.get(key) ?? 0) + amount;
  counts.set(key, total);
  return total;
}
