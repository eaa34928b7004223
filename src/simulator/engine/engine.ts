import { failedWith, type KubeApi, KubeError } from '../../kube/api.js';
import { type ResourceType, refTo } from '../../kube/objects.js';
import { ActiveFaults, type Faults, faultInjector } from '../faults.js';
import { Log } from '../log.js';
import { timingFor } from '../timing.js';
import { Cache, type Change } from './cache.js';
import {
  type Controller,
  FAULTS,
  type MinutesOf,
  Pass,
  ReconcileError,
  type Settings,
  type World,
} from './pass.js';

/** One controller's work on one object, kept for as long as the object exists. */
interface Task {
  controller: Controller;
  key: string;
  notes: Pass['notes'];
  /** The sets of watchers that its last pass joined. */
  watched: Set<Task>[];
  failures: number;
}

/** More passes than any object needs at one instant. Beyond it, two controllers are undoing each other's work. */
const MOST_PASSES = 5000;

/** Runs controllers, each only when something that it read has changed or a time that it waits for has come. */
export class Engine {
  readonly cache = new Cache((change) => this.#changed(change));
  readonly log = new Log();
  readonly faults: Faults;
  readonly #world: World;
  readonly #controllers: Controller[];
  readonly #now: () => number;
  readonly #tasks = new Map<string, Task[]>();
  readonly #watchers = new Map<string, Set<Task>>();
  readonly #queue = new Set<Task>();
  readonly #timers = new Map<Task, number>();
  #nextTimer = Number.POSITIVE_INFINITY;

  constructor(api: KubeApi, now: () => number, controllers: Controller[], settings: Settings) {
    const [faults, timing] = [new ActiveFaults(), timingFor(settings.minutesPerHost)];
    this.#now = now;
    this.#controllers = controllers;
    const { cache, log } = this;
    this.#world = { api, cache, settings, timing, faults, log, names: new Map(), baselines: new Map() };
    this.faults = faultInjector(api, (edit) => {
      edit(faults);
      this.#wake(FAULTS);
    });
  }

  timeHosts(minutesOf: MinutesOf): void {
    this.#world.minutesOf = minutesOf;
  }

  /** When there may next be work, if nothing changes from outside. */
  get nextDue(): number {
    if (this.#queue.size > 0) return this.#now();
    return this.#timers.size > 0 ? this.#nextTimer : Number.POSITIVE_INFINITY;
  }

  /** Does all that is due now. After a failed request the cache may be stale, so `refresh` is called to reload it. */
  async settle(refresh?: () => Promise<unknown>): Promise<void> {
    const now = this.#now();
    if (this.#nextTimer <= now) this.#fireTimers(now);
    const passes = new Map<Task, number>();
    for (const task of this.#queue) {
      this.#queue.delete(task);
      passes.set(task, (passes.get(task) ?? 0) + 1);
      if (passes.get(task) === MOST_PASSES)
        throw new Error(`The simulated controllers never settle on ${task.key}.`);
      const error = await this.#run(task, now);
      if (error instanceof KubeError) await refresh?.();
    }
  }

  async #run(task: Task, now: number): Promise<Error | undefined> {
    const object = this.cache.byKey(task.key);
    this.#forget(task);
    if (!object) return undefined;
    const pass = new Pass(this.#world, object, now, task.notes, (subject) => this.#watch(task, subject));
    try {
      await task.controller.reconcile(object, pass);
      if (task.failures > 0) this.log.errors.delete(task.key);
      task.failures = 0;
      this.#setTimer(task, pass.wakeAt);
      return undefined;
    } catch (error) {
      if (!(error instanceof ReconcileError || error instanceof KubeError)) throw error;
      const { firstBackOff, longestBackOff } = this.#world.timing;
      this.#setTimer(task, now + Math.min(longestBackOff, firstBackOff * 2 ** task.failures++));
      if (!failedWith(error, 'conflict') && this.#tasks.has(task.key))
        this.log.errors.set(task.key, error.message);
      return error;
    }
  }

  #changed({ key, before, after, indexes }: Change): void {
    this.log.observe(this.#now(), before, after);
    if (before?.metadata.uid !== after?.metadata.uid) {
      this.#endTasks(key);
      if (after) this.#startTasks(key, refTo(after));
    }
    for (const task of this.#tasks.get(key) ?? []) this.#queue.add(task);
    for (const subject of [key, ...indexes]) this.#wake(subject);
  }

  #startTasks(key: string, type: ResourceType): void {
    const tasks = this.#controllers
      .filter((controller) => controller.manages(type))
      .map((controller) => ({ controller, key, notes: new Map(), watched: [], failures: 0 }));
    this.#tasks.set(key, tasks);
  }

  #endTasks(key: string): void {
    for (const task of this.#tasks.get(key) ?? []) {
      this.#forget(task);
      this.#queue.delete(task);
    }
    this.#tasks.delete(key);
    this.log.errors.delete(key);
  }

  #watch(task: Task, subject: string): void {
    const watchers = this.#watchers.get(subject) ?? new Set();
    if (watchers.has(task)) return;
    this.#watchers.set(subject, watchers.add(task));
    task.watched.push(watchers);
  }

  #wake(subject: string): void {
    for (const task of this.#watchers.get(subject) ?? []) this.#queue.add(task);
  }

  #forget(task: Task): void {
    for (const watchers of task.watched) watchers.delete(task);
    task.watched = [];
    this.#timers.delete(task);
  }

  #setTimer(task: Task, time: number): void {
    if (!Number.isFinite(time)) return;
    this.#timers.set(task, time);
    this.#nextTimer = Math.min(this.#nextTimer, time);
  }

  #fireTimers(now: number): void {
    this.#nextTimer = Number.POSITIVE_INFINITY;
    for (const [task, time] of this.#timers) {
      if (time <= now) this.#queue.add(task);
      else this.#nextTimer = Math.min(this.#nextTimer, time);
    }
  }
}
