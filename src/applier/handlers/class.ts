import { Kind } from '../../kube/kinds.js';
import { type Cluster, clusterKey, groupsOf } from '../../model/cluster.js';
import { hasVariablesCondition, usesClass } from '../../model/cluster-class.js';
import { hasObservedGeneration } from '../../model/group.js';
import { topologyTrouble } from '../../model/topology.js';
import { shortDigest } from '../../plan/digest.js';
import type { StepOf } from '../../plan/step.js';
import { isDefined } from '../../support/collections.js';
import { MINUTE } from '../../support/duration.js';
import { RefitError } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import type { Handler, StepState } from '../handler.js';
import { longSilence } from '../pacing/comparison.js';
import { holdAndBrake } from '../pacing/guard.js';
import { isEditedUnderHold, type MarkOwner, markedObjects, unmark } from '../pacing/marks.js';
import { labelOf, roundsOf } from '../pacing/round.js';
import { timeToStart } from '../pacing/timing.js';
import type { PacedRun } from '../run.js';
import { inspectWrites, makeWrites, pendingOf, readWrites, send } from '../writes.js';
import { waitForWindow } from './nodes/starting.js';

type ClassApply = StepOf<'class.apply'>;

/** An edit to a class reaches all its clusters at once, so all are held first. Their own rounds release them. */
export const classHandler: Handler<ClassApply, PacedRun> = {
  async inspect(step, run) {
    const state = await inspectWrites(step.writes, run);
    if (state.state === 'pending' || state.state === 'running')
      return (await unplannedUsers(step, run)) ?? state;
    if (state.state !== 'done') return state;
    if (!(await isReconciled(step, run)))
      return { state: 'running', message: 'waiting for the class to be reconciled' };
    const held = heldWithoutSteps(step, run).map(({ name }) => name);
    if (held.length === 0) return { state: 'done' };
    return { state: 'running', message: `verifying that nothing rolls in ${listOf(held, 3)}` };
  },

  async admit(step, run) {
    const reached = new Set(step.reaches.map(clusterKey));
    const rounds = [...roundsOf(run).values()].filter(
      ({ cluster, owner }) => owner.round === 1 && reached.has(clusterKey(cluster)),
    );
    const controlPlanes = rounds
      .flatMap((round) => round.nodeSteps)
      .filter(({ role }) => role === 'control-plane');
    return waitForWindow(
      'writing this class',
      Math.max(0, ...controlPlanes.map((each) => timeToStart(each, run))),
      run,
    );
  },

  async advance(step, run) {
    const pending = pendingOf(await readWrites(step.writes, run));
    if (pending.length > 0) {
      for (const state of pending) await send(state, run, { dryRun: true });
      for (const cluster of reachedBy(step, run))
        await holdAndBrake(cluster, { ...markOwnerOf(run), classEdit: true }, run);
      return makeWrites(step.writes, run);
    }
    // The topology controller renders nothing until the class is reconciled, so the wait counts from then.
    const hasWaited = run.readings.stableFor(
      `silence ${step.id}`,
      await isReconciled(step, run),
      longSilence(run),
    );
    for (const cluster of heldWithoutSteps(step, run)) {
      refuseUnplannedRollout(cluster, run);
      if (!hasWaited) continue;
      refuseStall(cluster);
      for (const object of markedObjects(cluster)) await unmark(run.api, object);
    }
  },

  patience: () => 10 * MINUTE,
};

const markOwnerOf = (run: PacedRun): MarkOwner => ({ plan: shortDigest(run.plan.digest), round: 1 });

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

function reachedBy(step: ClassApply, run: PacedRun): Cluster[] {
  return step.reaches.map((id) => run.fleet.clusters.get(clusterKey(id))).filter(isDefined);
}

/** Held clusters for which the plan has no steps, and so no round to release them. */
function heldWithoutSteps(step: ClassApply, run: PacedRun): Cluster[] {
  const withSteps = new Set([...roundsOf(run).values()].map(({ cluster }) => clusterKey(cluster)));
  return reachedBy(step, run).filter(
    (cluster) => !withSteps.has(clusterKey(cluster)) && markedObjects(cluster, markOwnerOf(run)).length > 0,
  );
}

/** A controller that cannot render the class also edits nothing, which must not pass for "no change". */
function refuseStall({ name, object }: Cluster): void {
  const trouble = topologyTrouble(object);
  if (!trouble?.isStalled) return;
  const message = `The topology of ${name} is stalled. Its controller reports ${trouble.description}. Correct the class and make a new plan.`;
  throw new RefitError('step-failed', message);
}

function refuseUnplannedRollout(cluster: Cluster, run: PacedRun): void {
  const planned = run.plan.clusters.find((each) => clusterKey(each) === clusterKey(cluster));
  const expectsEdit = planned?.rounds[0]?.groups.some(
    ({ role, edited }) => role === 'control-plane' && edited !== 'no',
  );
  const changed = groupsOf(cluster).filter(
    ({ role, object, machines }) =>
      machines.some((machine) => !machine.upToDate) ||
      (role === 'control-plane' && !expectsEdit && isEditedUnderHold(object)),
  );
  if (changed.length === 0) return;
  const names = listOf(changed.map(labelOf));
  throw new RefitError(
    'step-failed',
    `The class has changed ${names} of ${cluster.name}, which the plan did not predict. Make a new plan.`,
  );
}
