import type { Step } from '../../plan/step.js';
import { sum } from '../../support/collections.js';
import type { Pool } from '../hardware/pools.js';

/** A step as the forecast sees it. */
export interface Task {
  step: Step;
  /** Done a batch at a time, each batch taking `minutes`. A step that moves no host is one unit. */
  units: number;
  minutes: number;
  /** The size of its first batch, and of the others. */
  first: number;
  width: number;
  /** Whether its units count against the cap on hosts down. */
  takesDown: boolean;
  /** It starts only in a window that has room for all of it. */
  unbroken: boolean;
  /** The spares that it holds while it runs, and the pools that they are missing from. */
  claim?: { pool: Pool; needed: number; rivals: Pool[] };
  /** The spares that each pool has lost for good when it ends. */
  takes: ReadonlyMap<Pool, number>;
}

export interface Limits {
  maxHostsDown?: number;
  windowMinutes?: number;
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

interface Progress extends Span {
  left: number;
  batch: number;
}

/** A list scheduler that follows apply's rules. Where tasks compete, the earlier in the list goes first. */
export function runTasks(tasks: readonly Task[], limits: Limits): Span[] {
  return new Timeline(tasks, limits).run();
}

class Timeline {
  readonly #order: Map<Task, number>;
  readonly #unmet: Map<Task, number>;
  readonly #dependants = new Map<string, Task[]>();
  readonly #unavailable = new Map<Pool, number>();
  readonly #finished: Span[] = [];
  readonly #readyAfter = new Map<Task, Span>();
  #ready: Task[];
  #running: Progress[] = [];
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
  }

  run(): Span[] {
    while (this.#ready.length + this.#running.length > 0) {
      this.#ready = this.#ready.filter((task) => !this.#start(task));
      this.#startBatches();
      const ends = this.#running.filter(({ batch }) => batch > 0).map(({ end }) => end);
      this.#now = Math.min(...ends, this.#windowEnd());
      this.#endBatches();
    }
    return this.#finished;
  }

  #start(task: Task): boolean {
    const whole = task.minutes * (task.unbroken ? task.units : 1);
    if (!this.#fits(whole) || !this.#hasSpares(task)) return false;
    this.#reserve(task, 1);
    const prior = this.#readyAfter.get(task);
    const after = prior?.end === this.#now ? prior : (this.#lastRival(task) ?? prior);
    this.#running.push({ task, start: this.#now, end: this.#now, after, left: task.units, batch: 0 });
    return true;
  }

  /** A plan that is short of spares is forecast as if they had been found. */
  #hasSpares({ claim }: Task): boolean {
    if (!claim || claim.needed === 0) return true;
    const { pool, needed } = claim;
    const spares = pool.spares.length + (this.limits.extraSpares?.get(pool) ?? 0);
    if (spares - (this.#unavailable.get(pool) ?? 0) >= needed) return true;
    return !this.#running.some(({ task }) => task.claim?.rivals.includes(pool));
  }

  #lastRival({ claim }: Task): Span | undefined {
    return claim && this.#finished.findLast(({ task }) => task.claim?.rivals.includes(claim.pool));
  }

  #reserve({ claim }: Task, sign: 1 | -1): void {
    if (claim) for (const pool of claim.rivals) this.#withhold(pool, sign * claim.needed);
  }

  #withhold(pool: Pool, hosts: number): void {
    this.#unavailable.set(pool, (this.#unavailable.get(pool) ?? 0) + hosts);
  }

  #startBatches(): void {
    const down = sum(this.#running.map(({ task, batch }) => (task.takesDown ? batch : 0)));
    let room = (this.limits.maxHostsDown ?? Number.POSITIVE_INFINITY) - down;
    for (const progress of this.#running.sort((a, b) => this.#byOrder(a.task, b.task))) {
      const { task, left, batch } = progress;
      if (batch > 0 || !(task.unbroken || this.#fits(task.minutes))) continue;
      const wanted = Math.min(left, left === task.units ? task.first : task.width);
      progress.batch = task.takesDown ? Math.min(wanted, room) : wanted;
      progress.end = this.#now + task.minutes;
      if (task.takesDown) room -= progress.batch;
    }
  }

  #endBatches(): void {
    for (const progress of this.#running) {
      if (progress.batch === 0 || progress.end > this.#now) continue;
      progress.left -= progress.batch;
      progress.batch = 0;
      if (progress.left === 0) this.#finish(progress);
    }
    this.#running = this.#running.filter(({ left }) => left > 0);
    this.#ready.sort((a, b) => this.#byOrder(a, b));
  }

  #finish(span: Span): void {
    const { task } = span;
    this.#finished.push(span);
    this.#reserve(task, -1);
    for (const [pool, hosts] of task.takes) this.#withhold(pool, hosts);
    for (const dependant of this.#dependants.get(task.step.id) ?? []) {
      const unmet = (this.#unmet.get(dependant) ?? 0) - 1;
      this.#unmet.set(dependant, unmet);
      if (unmet > 0) continue;
      this.#ready.push(dependant);
      this.#readyAfter.set(dependant, span);
    }
  }

  #byOrder(a: Task, b: Task): number {
    return (this.#order.get(a) ?? 0) - (this.#order.get(b) ?? 0);
  }

  #windowEnd(): number {
    const { windowMinutes: length } = this.limits;
    return length ? (Math.floor(this.#now / length) + 1) * length : Number.POSITIVE_INFINITY;
  }

  /** What fits in no window is counted as running over, so that there is a forecast at all. */
  #fits(minutes: number): boolean {
    return this.#now + minutes <= this.#windowEnd() || minutes > (this.limits.windowMinutes ?? 0);
  }
}
