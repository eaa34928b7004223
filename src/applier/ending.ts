import { failedWith } from '../kube/api.js';
import type { Outcome } from '../plan/record.js';
import { hasNoBrakes, isNodeStep } from '../plan/step-traits.js';
import { SECOND } from '../support/duration.js';
import { messageOf, RefitError } from '../support/errors.js';
import { count, listOf } from '../support/words.js';
import type { LoopEnd } from './loop.js';
import { describeLeftovers, holdWorkers, liftIdleBrakes, removeUnusedMarks } from './pacing/parking.js';
import { type ClusterRound, isWritten, roundsWith } from './pacing/round.js';
import type { PacedRun } from './run.js';
import { readFleetFor } from './scope.js';
import { readWrites } from './writes.js';

export interface Ending {
  outcome: Outcome;
  /** What happened and what to do next. It may run over several lines. */
  message: string;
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
      const leftovers = await withRetries(run, () => holdUntilNextRun(run, 'parked'));
      const reasons = run.options.park?.aborted ? [] : end.waits.slice(0, MOST_REASONS);
      const next = 'Run the same command to carry on.';
      return ending('parked', `Parked with ${tally} done.`, ...reasons, ...leftovers, next);
    }
    case 'interrupted':
      return ending(
        'interrupted',
        `Left with ${tally} done and the brakes on. ${whatStillDrains(run)}`,
        'Run the same command to carry on, or "refit park" to bring the cluster to rest.',
      );
  }
}

function whatStillDrains(run: PacedRun): string {
  const unbraked = run.plan.steps.filter(
    (step) => run.running.has(step.id) && isNodeStep(step) && hasNoBrakes(step),
  );
  if (unbraked.length === 0) return 'No further node is drained.';
  return `This has no brakes, so it runs to its end: ${listOf(unbraked.map(({ id }) => id))}.`;
}

export async function halt(error: unknown, run: PacedRun): Promise<Ending> {
  const leftovers = await withRetries(run, () => holdUntilNextRun(run, 'halted')).catch((failure) => [
    `The worker groups could not be held: ${messageOf(failure)}`,
  ]);
  if (!(error instanceof RefitError)) throw error;
  if (error.code === 'plan-stale') return ending('stale', error.message, ...leftovers);
  const next = 'Halted, with any brakes still on. Fix the cause, then run the same command to carry on.';
  return ending('halted', error.message, ...leftovers, next);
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

/**
 * Holds the worker groups, so that nothing moves until the next run. After a halt every brake stays on too. Gives what
 * the operator must know about the marks that are left.
 */
async function holdUntilNextRun(run: PacedRun, how: 'parked' | 'halted'): Promise<string[]> {
  const steps = run.unfinished.filter((step) => run.canStart(step));
  const rounds = roundsWith(steps, run);
  run.fleet = await readFleetFor(steps, run);
  for (const round of rounds) {
    if (isWritten(round, run)) await holdWorkers(round, run);
    else if (await isUntouched(round, run)) await removeUnusedMarks(round, run);
  }
  if (how === 'parked') {
    run.fleet = await readFleetFor(steps, run);
    for (const round of rounds.filter((each) => isWritten(each, run))) await liftIdleBrakes(round, run);
  }
  return [...(await readFleetFor(run.unfinished, run)).clusters.values()].flatMap(describeLeftovers);
}

/** Whether none of the round's specs is written. Never true under GitOps, where a merge may be on its way. */
async function isUntouched({ spec, cluster }: ClusterRound, run: PacedRun): Promise<boolean> {
  if (cluster.gitOps) return false;
  return (await readWrites(spec?.writes ?? [], run)).every(({ state }) => state !== 'landed');
}
