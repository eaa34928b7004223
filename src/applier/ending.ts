import { failedWith } from '../kube/api.js';
import type { Outcome } from '../plan/record.js';
import type { Step } from '../plan/step.js';
import { hasNoBrakes, isNodeStep } from '../plan/step-traits.js';
import { SECOND } from '../support/duration.js';
import { messageOf, RefitError } from '../support/errors.js';
import { count, listOf } from '../support/words.js';
import type { LoopEnd } from './loop.js';
import { describeLeftovers } from './rollout/advice.js';
import { pace } from './rollout/pace.js';
import { activeRounds, activeSteps, liveGroup, type WriteStage } from './rollout/rounds.js';
import type { PacedRun } from './run.js';
import { readFleetFor } from './scope.js';
import { readWrites } from './writes.js';

export interface Ending {
  outcome: Outcome;
  /** What happened and what to do next. It may run over several lines. */
  message: string;
  /** The part of the message that says why the run halted, or found the plan stale. */
  cause?: string;
}

const MOST_ATTEMPTS = 5;
const MOST_REASONS = 10;

const ending = (outcome: Outcome, ...lines: string[]): Ending => ({ outcome, message: lines.join('\n') });

export async function endingOf(end: LoopEnd, run: PacedRun): Promise<Ending> {
  const tally = `${run.done.size} of ${count(run.plan.steps.length, 'step')}`;
  switch (end.outcome) {
    case 'done':
      return ending('done', `Done: ${tally}.`);
    case 'parked': {
      const leftovers = await withRetries(run, () => leaveAtRest(run, ['rest', 'rest']));
      const reasons = run.options.park?.aborted ? [] : end.waits.slice(0, MOST_REASONS);
      const next = 'Run the same command to carry on.';
      return ending('parked', `Parked with ${tally} done.`, ...reasons, ...leftovers, next);
    }
    case 'interrupted': {
      const leftovers = await leave(run);
      return ending(
        'interrupted',
        `Left with ${tally} done and the brakes on. ${whatStillDrains(run)}`,
        ...leftovers,
        'Run the same command to carry on, or "refit park" to bring the cluster to rest.',
      );
    }
  }
}

function whatStillDrains(run: PacedRun): string {
  const unbraked = run.plan.steps.filter(
    (step) =>
      run.running.has(step.id) && isNodeStep(step) && hasNoBrakes(step) && !liveGroup(step, run)?.held,
  );
  if (unbraked.length === 0) return 'No further node is drained.';
  return `This has no brakes, so it runs to its end: ${listOf(unbraked.map(({ id }) => id))}.`;
}

export async function halt(error: unknown, run: PacedRun): Promise<Ending> {
  const leftovers = await leave(run);
  if (!(error instanceof RefitError)) throw error;
  const cause = error.message;
  if (error.code === 'plan-stale') return { ...ending('stale', cause, ...leftovers), cause };
  const next = 'Halted, with any brakes still on. Fix the cause, then run the same command to carry on.';
  return { ...ending('halted', cause, ...leftovers, next), cause };
}

/** Retries after a conflict or an outage. For work outside the loop, which no next turn would repeat. */
export async function withRetries<Result>(run: PacedRun, work: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (attempt === MOST_ATTEMPTS || !failedWith(error, 'conflict', 'unavailable')) throw error;
      await run.clock.sleep(SECOND);
    }
  }
}

/** Holds the worker groups and keeps every brake, so that nothing moves until the next run. */
function leave(run: PacedRun): Promise<string[]> {
  return withRetries(run, () => leaveAtRest(run, ['leave'])).catch((failure) => [
    `The worker groups could not be held: ${messageOf(failure)}`,
    'Claims are still open: a new spare can be wiped. Run "refit park" as soon as you can.',
  ]);
}

/** Decides each request on a fresh reading. Gives what the operator must know about the marks that are left. */
async function leaveAtRest(run: PacedRun, requests: readonly ('rest' | 'leave')[]): Promise<string[]> {
  const steps = activeSteps(run);
  const stages = new Map<Step, WriteStage>();
  for (const { writer } of activeRounds(run, () => 'due')) {
    if (!writer || stages.has(writer) || !run.canStart(writer)) continue;
    const states = await readWrites(writer.writes, run);
    stages.set(writer, states.some(({ state }) => state === 'landed') ? 'writing' : 'due');
  }
  for (const request of requests) {
    run.fleet = await readFleetFor(steps, run);
    await pace(
      activeRounds(run, (writer) => stages.get(writer) ?? 'writing'),
      run,
      request,
    );
  }
  return [...(await readFleetFor(run.unfinished, run)).clusters.values()].flatMap(describeLeftovers);
}
