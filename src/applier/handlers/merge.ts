import { objectName } from '../../kube/objects.js';
import { describeDifferences, differencesFrom } from '../../plan/comparison.js';
import { timeToWriteRound } from '../../rollout/groups.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { RefitError } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import type { Wait } from '../handler.js';
import { readRound } from '../rollout/planned.js';
import type { ClusterRound } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';
import { pendingOf, type WriteState } from '../writes.js';

const DEFAULT_MERGE_TIMEOUT = 30 * MINUTE;

export const mergeTimeoutOf = (run: PacedRun) => run.options.mergeTimeout ?? DEFAULT_MERGE_TIMEOUT;

function mergeOf(round: ClusterRound, run: PacedRun): { deadline?: number; missed?: boolean } {
  return run.once(`merge of ${round.key}`, () => ({}));
}

export function missedMerge(round: ClusterRound, run: PacedRun): Wait | undefined {
  return mergeOf(round, run).missed ? { for: 'window', message: 'the change was not merged' } : undefined;
}

/** Changes that a merge brought and the plan does not have. */
export function unapprovedIn(states: readonly WriteState[]): string[] {
  return states.flatMap(({ state, live, bindings, write: { object, after, exact } }) => {
    const extras = state === 'landed' && live && after ? differencesFrom(live, after, bindings, exact) : [];
    return extras.length > 0 ? [`${objectName(object)} ${describeDifferences(extras)}`] : [];
  });
}

/** Under GitOps, this takes the place of writing the specs. The cluster is held and braked already. */
export async function awaitMerge(
  round: ClusterRound,
  states: readonly WriteState[],
  run: PacedRun,
): Promise<void> {
  const { name } = round.cluster;
  const merge = mergeOf(round, run);
  const now = run.clock.now();
  if (merge.deadline === undefined) {
    // A merge that came later would leave the control plane too little of the window.
    const needed = timeToWriteRound((await readRound({ round, stage: 'writing' }, run)).round);
    const lastMoment = (run.options.deadline ?? Number.POSITIVE_INFINITY) - needed;
    merge.deadline = run.stopping ? now : Math.min(now + mergeTimeoutOf(run), lastMoment);
    const time = formatDuration(merge.deadline - now);
    if (merge.deadline > now)
      run.notice('info', `${name} is held and braked. It is safe to merge now, and for the next ${time}.`);
  }
  if (now < merge.deadline && !run.stopping) return;

  const missing = pendingOf(states).map((state) => objectName(state.write.object));
  if (missing.length < states.length) {
    throw new RefitError(
      'step-failed',
      `Only part of the change to ${name} has arrived. Missing: ${listOf(missing)}.`,
    );
  }
  merge.missed = true;
  run.notice(
    'warning',
    `The change to ${name} has not arrived. The cluster stays held and braked, so a late merge moves nothing. Run apply again once it is merged, or "refit abandon" if it will not be.`,
  );
}
