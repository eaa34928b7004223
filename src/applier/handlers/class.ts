import { Kind } from '../../kube/kinds.js';
import { clusterKey } from '../../model/cluster.js';
import { hasVariablesCondition, usesClass } from '../../model/cluster-class.js';
import { hasObservedGeneration } from '../../model/group.js';
import type { StepOf } from '../../plan/step.js';
import { MINUTE } from '../../support/duration.js';
import { listOf } from '../../support/words.js';
import type { Handler, StepState } from '../handler.js';
import { longSilence } from '../rollout/comparison.js';
import { markedObjects } from '../rollout/marks.js';
import { firstRoundOf, liveCluster } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';
import { inspectWrites, makeWrites, pendingOf, readWrites, send } from '../writes.js';

type ClassApply = StepOf<'class.apply'>;

/** An edit to a class reaches all its clusters at once, so all are held first. Their own rounds release them. */
export const classHandler: Handler<ClassApply, PacedRun> = {
  async inspect(step, run) {
    const state = await inspectWrites(step.writes, run);
    if (state.state === 'pending' || state.state === 'running')
      return (await unplannedUsers(step, run)) ?? state;
    if (state.state !== 'done') return state;
    // The topology controller renders nothing until the class is reconciled, so the silence counts from then.
    if (!(await isReconciled(step, run)))
      return { state: 'running', message: 'waiting for the class to be reconciled' };
    const held = heldWithoutSteps(step, run);
    if (held.length === 0) return { state: 'done' };
    return {
      state: 'running',
      message: `verifying that nothing rolls in ${listOf(held, 3)}`,
      hasLanded: true,
    };
  },

  async dryRun(step, run) {
    for (const state of pendingOf(await readWrites(step.writes, run)))
      await send(state, run, { dryRun: true });
  },

  advance: (step, run) => makeWrites(step.writes, run),

  patience: (_step, run) => 10 * MINUTE + longSilence(run),
};

const classRefOf = (step: ClassApply) => ({ ...Kind.clusterClass, ...step.class });

async function isReconciled(step: ClassApply, run: PacedRun): Promise<boolean> {
  const object = await run.api.get(classRefOf(step));
  return object !== undefined && hasObservedGeneration({ object }) && hasVariablesCondition(object, 'True');
}

/** A cluster that began to use the class after the plan was made would roll without a hold. */
async function unplannedUsers(step: ClassApply, run: PacedRun): Promise<StepState | undefined> {
  const planned = new Set(step.reaches.map(clusterKey));
  const unplanned = (await run.api.list(Kind.cluster))
    .filter((cluster) => usesClass(cluster, classRefOf(step)))
    .map(({ metadata: { namespace = 'default', name } }) => clusterKey({ namespace, name }))
    .filter((user) => !planned.has(user));
  if (unplanned.length === 0) return undefined;
  const message = `ClusterClass/${step.class.name} is now also used by ${listOf(unplanned)}`;
  return { state: 'stale', message };
}

/** The names of the held clusters for which the plan has no steps. */
function heldWithoutSteps(step: ClassApply, run: PacedRun): string[] {
  return step.reaches.flatMap((id) => {
    const round = firstRoundOf(id, run);
    const cluster = round.steps.length === 0 ? liveCluster(round, run) : undefined;
    return cluster && markedObjects(cluster, round.owner).length > 0 ? id.name : [];
  });
}
