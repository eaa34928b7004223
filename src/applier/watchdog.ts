import { isUnrendered } from '../model/cluster.js';
import { isClusterStep, type Step } from '../plan/step.js';
import { formatDuration } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import type { Wait } from './handler.js';
import { handlerOf } from './handlers/index.js';
import { liveCluster, nodeStepsOf, roundOf } from './rollout/rounds.js';
import type { PacedRun } from './run.js';

interface Watch {
  /** Changes whenever the step makes progress. */
  progress: string;
  since: number;
  seenAt: number;
  message: string;
}

/** Halts the run when a step makes no progress. The controllers never report that themselves. */
export class Watchdog {
  readonly #run: PacedRun;
  readonly #watches = new Map<Step, Watch>();
  #anyProgressAt = 0;

  constructor(run: PacedRun) {
    this.#run = run;
  }

  /** Called when the step has been read and before it writes, so that the time its writes take is not idle time. */
  see(step: Step, progress: string, message: string): void {
    const now = this.#run.clock.now();
    const last = this.#watches.get(step);
    const since = last?.progress === progress ? last.since : now;
    this.#watches.set(step, { progress, since, seenAt: now, message });
    this.#anyProgressAt = Math.max(this.#anyProgressAt, since);
  }

  /** Throws if the step has stood still for too long, given what it is waiting for. Otherwise says when it would. */
  async check(step: Step, waitsFor: Wait['for']): Promise<number> {
    const watch = this.#watches.get(step);
    if (!watch) return Number.POSITIVE_INFINITY;
    const run = this.#run;
    // The gate has a timeout of its own.
    if (waitsFor === 'gate') this.#anyProgressAt = run.clock.now();
    // A step that waits for its turn has stalled only when all the others have.
    if (waitsFor !== 'cluster') watch.since = Math.max(watch.since, this.#anyProgressAt);
    const idleTime = watch.seenAt - watch.since;
    const patience = this.#patience(step, waitsFor);
    if (idleTime <= patience) return watch.since + patience + 1;

    const headline = `${step.id} has made no progress for ${formatDuration(idleTime)}: ${watch.message}.`;
    const explanation = await handlerOf(step)
      .explain?.(step, run)
      .catch(() => undefined);
    throw new RefitError(
      'step-failed',
      [headline, explanation, managersPart(step, run)].filter(Boolean).join('\n'),
    );
  }

  #patience(step: Step, waitsFor: Wait['for']): number {
    const { hostTimeout } = this.#run;
    if (waitsFor === 'cluster') return handlerOf(step).patience?.(step, this.#run) ?? hostTimeout;
    // Longer, so that the step which it waits for times out first and is the one reported.
    const longest = this.#run.once('longest host timeout', () =>
      Math.max(hostTimeout, ...nodeStepsOf(this.#run).map((each) => this.#run.hostTimeoutOf(each))),
    );
    return waitsFor === 'turn' ? 2 * longest : Number.POSITIVE_INFINITY;
  }
}

/** What the cluster's manager says, if the step may be waiting for it. */
function managersPart(step: Step, run: PacedRun): string | undefined {
  const cluster = isClusterStep(step) ? liveCluster(roundOf(step, run), run) : undefined;
  if (!cluster) return undefined;
  const { manager, rendering, name } = cluster;
  const next = 'Mend that, or plan and apply the files as they were.';
  if (rendering.failure)
    return `The ${manager.title} controller reports of ${name}: ${rendering.failure}\n${next}`;
  if (!isUnrendered(cluster)) return undefined;
  return `The ${manager.title} controller has not finished a pass over ${name}, and reports no failure. Its log says why. ${next}`;
}
