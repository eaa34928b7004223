import type { KubeApi } from '../kube/api.js';
import { type Fleet, readFleet } from '../model/fleet.js';
import type { Plan } from '../plan/plan.js';
import { type GroupName, minutesPerHostIn } from '../plan/policy.js';
import type { Step } from '../plan/step.js';
import type { Memory, Request } from '../rollout/state.js';
import type { SecretSource } from '../secrets/redact.js';
import { type Clock, systemClock } from '../support/clock.js';
import { HOUR, MINUTE } from '../support/duration.js';
import type { EventBody } from './events.js';
import type { Run } from './handler.js';
import { Journal } from './journal/journal.js';
import type { StoredJournal } from './journal/stored.js';
import type { ApplyOptions } from './options.js';

type Task = { state: 'running' | 'finished' } | { state: 'failed'; error: unknown };

/** A run's state in memory. A crash loses all of it, so resuming must not depend on it. */
export class PacedRun implements Run {
  readonly plan: Plan;
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly simulated: boolean;
  readonly secrets: SecretSource;
  readonly options: ApplyOptions;
  readonly journal: Journal;
  fleet: Fleet;
  /** What `decide` keeps from one turn to the next. */
  memory: Memory = {};
  turn = 0;

  /** Step ids. */
  readonly done = new Set<string>();
  readonly running = new Set<string>();
  /** Steps that this run has advanced. */
  readonly advanced = new Set<string>();
  /** Steps that have done their work, and wait only for their round's marks to be removed. */
  readonly finishing = new Set<string>();

  /** By cluster name, why its hosts could not be checked for local data ahead of their drains. */
  readonly unread = new Map<string, string>();

  readonly #steps: ReadonlyMap<string, Step>;
  readonly #values = new Map<string, unknown>();
  readonly #tasks = new Map<string, Task>();

  constructor(plan: Plan, options: ApplyOptions, api: KubeApi, journals: readonly StoredJournal[]) {
    this.plan = plan;
    this.api = api;
    this.options = options;
    this.clock = options.clock ?? systemClock;
    this.simulated = options.simulated ?? false;
    this.secrets = options.secrets ?? (() => undefined);
    this.journal = new Journal(plan, journals, this.clock, this.simulated);
    this.fleet = readFleet([], plan.hardwareNamespace);
    this.#steps = new Map(plan.steps.map((step) => [step.id, step]));
  }

  /** A run that is started to park finishes the swaps that have begun. One that is interrupted drains no further worker. */
  get request(): Request {
    if (this.options.onlyParks) return 'park';
    return this.options.park?.aborted ? 'stop' : 'run';
  }

  /** Nothing new is to be started: the operator has said so, or the window has closed. */
  get stopping(): boolean {
    return this.request !== 'run' || this.clock.now() > (this.options.deadline ?? Number.POSITIVE_INFINITY);
  }

  get unfinished(): Step[] {
    return this.plan.steps.filter(({ id }) => !this.done.has(id));
  }

  get hostTimeout(): number {
    return this.hostTimeoutOf();
  }

  /** A group may have a time per host of its own. */
  hostTimeoutOf(group?: GroupName): number {
    const { policy } = this.plan;
    const minutes = group ? minutesPerHostIn(policy, group) : policy.minutesPerHost;
    return this.options.hostTimeout ?? Math.max(HOUR, 2 * minutes * MINUTE);
  }

  canStart({ id, needs }: Step): boolean {
    return !this.done.has(id) && needs.every((need) => this.done.has(need));
  }

  step(id: string | undefined): Step {
    const step = this.#steps.get(id ?? '');
    if (!step) throw new Error(`step ${id} is not in the plan`);
    return step;
  }

  emit(event: EventBody): void {
    this.options.onEvent?.({ at: new Date(this.clock.now()).toISOString(), ...event });
  }

  notice(severity: 'info' | 'warning', message: string, step?: string): void {
    this.once(`notice ${message}`, () => this.emit({ type: 'notice', severity, message, step }));
  }

  once<Value>(key: string, make: () => Value): Value {
    if (!this.#values.has(key)) this.#values.set(key, make());
    return this.#values.get(key) as Value;
  }

  background(key: string, work: () => Promise<void>): 'running' | 'finished' {
    const task = this.#tasks.get(key);
    if (task) return task.state === 'finished' ? 'finished' : 'running';
    this.#tasks.set(key, { state: 'running' });
    work().then(
      () => this.#tasks.set(key, { state: 'finished' }),
      (error) => this.#tasks.set(key, { state: 'failed', error }),
    );
    return 'running';
  }

  /** Throws the error of any background work that has failed. If the loop retries, the work starts again. */
  collectFailures(): void {
    for (const [key, task] of this.#tasks) {
      if (task.state !== 'failed') continue;
      this.#tasks.delete(key);
      throw task.error;
    }
  }
}
