import { failedWith } from '../kube/api.js';
import { isClusterStep } from '../plan/step.js';
import { unique } from '../support/collections.js';
import { SECOND } from '../support/duration.js';
import { describeLeftovers, holdWorkers, liftIdleBrakes, standDown } from './pacing/parking.js';
import { type ClusterRound, isWritten, roundOf } from './pacing/round.js';
import { readFleetFor } from './reading.js';
import type { PacedRun } from './run.js';
import { isStartable } from './survey.js';
import { readWrites } from './writes.js';

const MOST_ATTEMPTS = 5;

/** The last writes of a run have no next turn to put them right. */
export async function persevere<Result>(run: PacedRun, work: () => Promise<Result>): Promise<Result> {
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
 * Leaves the clusters so that nothing moves until the next run: worker groups held, and after a halt every
 * brake on. Gives what the operator must know of what is left.
 */
export async function leaveAtRest(run: PacedRun, how: 'parked' | 'halted'): Promise<string[]> {
  const steps = run.plan.steps.filter((step) => isStartable(step, run));
  const rounds = unique(steps.filter(isClusterStep).map((step) => roundOf(step, run)));
  run.fleet = await readFleetFor(steps, run);
  for (const round of rounds) {
    if (isWritten(round, run)) await holdWorkers(round, run);
    else if (await isUntouched(round, run)) await standDown(round, run);
  }
  if (how === 'parked') {
    run.fleet = await readFleetFor(steps, run);
    for (const round of rounds.filter((each) => isWritten(each, run))) await liftIdleBrakes(round, run);
  }
  const unfinished = run.plan.steps.filter((step) => !run.done.has(step.id));
  return [...(await readFleetFor(unfinished, run)).clusters.values()].flatMap(describeLeftovers);
}

/** Under GitOps there is no telling, since a merge may be on its way. */
async function isUntouched({ spec, cluster }: ClusterRound, run: PacedRun): Promise<boolean> {
  if (cluster.gitOps) return false;
  return (await readWrites(spec?.writes ?? [], run)).every(({ state }) => state !== 'landed');
}
