import type { KubeApi } from '../kube/api.js';
import type { Fleet } from '../model/fleet.js';
import type { Bindings } from '../plan/bindings.js';
import type { Plan } from '../plan/plan.js';
import type { Step, StepKind, StepOf } from '../plan/step.js';
import type { Wait } from '../rollout/state.js';
import type { SecretSource } from '../secrets/redact.js';
import type { Clock } from '../support/clock.js';
import type { EventBody } from './events.js';
import type { ProviderOptions } from './handlers/providers/options.js';
import type { StackOptions } from './handlers/stack/options.js';

export type StepState =
  /** Not begun. Its preconditions are checked before it is advanced. */
  | { state: 'pending' }
  /** The step has stalled once its `progress`, or else its message and count, is unchanged for longer than `patience`. `hasLanded`: its writes are made and have been read. */
  | {
      state: 'running';
      message: string;
      done?: number;
      total?: number;
      progress?: string;
      hasLanded?: boolean;
      wait?: Wait;
    }
  | { state: 'done' }
  /** The cluster is neither before this step nor after it. Says what was expected and what was found. */
  | { state: 'stale'; message: string };

export type { Wait };

/** What a handler has to work with. */
export interface Run {
  readonly plan: Plan;
  /** Refuses to write unless this run holds the lock. A conflict or an outage ends the turn, and the next reads again. */
  readonly api: KubeApi;
  readonly clock: Clock;
  /** A rehearsal fetches nothing, saves nothing and runs no command. */
  readonly simulated: boolean;
  readonly secrets: SecretSource;
  readonly options: StackOptions & ProviderOptions & { bindings?: Bindings };
  /** The clusters under way and the spares that they could claim, as read at the start of this turn. */
  readonly fleet: Fleet;
  emit(event: EventBody): void;
  /** Each message is sent only once a run. */
  notice(severity: 'info' | 'warning', message: string, step?: string): void;
  /** Makes a value once a run for each key. A crash loses it, so it must not decide whether a step is done. */
  once<Value>(key: string, make: () => Value): Value;
  /** Starts slow work, such as helm, unless it is under way or finished. If it fails, the run halts. */
  background(key: string, work: () => Promise<void>): 'running' | 'finished';
}

/** Handlers never wait: each turn of the loop asks again. To halt the run, throw a `RefitError`. */
export interface Handler<Kind extends Step, Context extends Run = Run> {
  /** Before the run's first write, for every unfinished step: fetch and render all that it will need. */
  prepare?(step: Kind, run: Context): Promise<void>;
  /**
   * Gives the step's state from live objects alone, so that a new run resumes. It only reads, and may be called early.
   */
  inspect(step: Kind, run: Context): Promise<StepState>;
  /**
   * `inspect` for a step that cannot start yet, and changes objects that its `writes` do not show. Only `stale` counts.
   */
  inspectAhead?(step: Kind, run: Context): Promise<StepState>;
  /** Says why a pending step must wait. Called before its preconditions are checked. */
  admit?(step: Kind, run: Context): Promise<Wait | undefined>;
  /** Once its preconditions hold, and before any mark is set for it. */
  dryRun?(step: Kind, run: Context): Promise<void>;
  /** Makes the step's next writes. The process may die after any of them. */
  advance?(step: Kind, run: Context): Promise<unknown>;
  /** What an operator needs to see once the step has stalled. */
  explain?(step: Kind, run: Context): Promise<string>;
  /** Milliseconds without progress after which it has stalled, if not the run's host timeout. */
  patience?(step: Kind, run: Context): number;
  /** No cluster can be read while the step is halfway, as when it takes conversion webhooks down. */
  disruptsReads?: boolean;
}

export type Handlers<Kinds extends StepKind, Context extends Run = Run> = {
  [Kind in Kinds]: Handler<StepOf<Kind>, Context>;
};
