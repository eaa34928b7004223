import { Kind } from '../../kube/kinds.js';
import { hasCondition, type KubeObject } from '../../kube/objects.js';
import { type Cluster, clusterKey, groupsOf } from '../../model/cluster.js';
import { classOf } from '../../model/cluster-class.js';
import { groupLabel } from '../../model/group.js';
import { shortDigest } from '../../plan/digest.js';
import type { StepOf } from '../../plan/step.js';
import { isDefined } from '../../support/collections.js';
import { MINUTE } from '../../support/duration.js';
import { RefitError } from '../../support/errors.js';
import { numberAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Handler, StepState } from '../handler.js';
import { secure } from '../pacing/guard.js';
import { isEditedUnderHold, markedObjects, type Stamp, unmark } from '../pacing/marks.js';
import { idOf, roundsOf } from '../pacing/round.js';
import { timeToStart } from '../pacing/timing.js';
import { longSilence } from '../pacing/verdict.js';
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
    const clusterClass = await run.api.get({ ...Kind.clusterClass, ...step.class });
    if (!isReady(clusterClass))
      return { state: 'running', message: 'waiting for the class to be reconciled' };
    const held = bystanders(step, run);
    if (held.length === 0) return { state: 'done' };
    return {
      state: 'running',
      message: `verifying that nothing rolls in ${listOf(
        held.map(({ name }) => name),
        3,
      )}`,
    };
  },

  async admit(step, run) {
    const reached = new Set(step.reaches.map(clusterKey));
    const rounds = [...roundsOf(run).values()].filter(
      ({ cluster, stamp }) => stamp.round === 1 && reached.has(clusterKey(cluster)),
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
        await secure(cluster, { ...stampOf(run), classEdit: true }, run);
      return makeWrites(step.writes, run);
    }
    const hasWaited = run.readings.steady(`silence ${step.id}`, true, longSilence(run));
    for (const cluster of bystanders(step, run)) {
      refuseUnplannedRollout(cluster, run);
      if (hasWaited) for (const object of markedObjects(cluster)) await unmark(run.api, object);
    }
  },

  patience: () => 10 * MINUTE,
};

const stampOf = (run: PacedRun): Stamp => ({ plan: shortDigest(run.plan.digest), round: 1 });

function isReady(clusterClass: KubeObject | undefined): boolean {
  const isCurrent =
    clusterClass && numberAt(clusterClass, 'status.observedGeneration') === clusterClass.metadata.generation;
  return (
    isCurrent === true &&
    ['VariablesReady', 'VariablesReconciled'].some((type) => hasCondition(clusterClass, type, 'True'))
  );
}

/** A cluster that has taken up the class since the plan was made would roll unheld. */
async function unplannedUsers(step: ClassApply, run: PacedRun): Promise<StepState | undefined> {
  const planned = new Set(step.reaches.map(clusterKey));
  const keyOf = ({ namespace = '', name }: { namespace?: string; name: string }) =>
    clusterKey({ namespace, name });
  const usesIt = (cluster: KubeObject) => {
    const used = classOf(cluster);
    return used !== undefined && keyOf(used) === keyOf(step.class);
  };
  const users = (await run.api.list(Kind.cluster)).filter(usesIt).map(({ metadata }) => keyOf(metadata));
  const unplanned = users.filter((user) => !planned.has(user));
  if (unplanned.length === 0) return undefined;
  return {
    state: 'stale',
    message: `ClusterClass/${step.class.name} is now also used by ${listOf(unplanned)}`,
  };
}

function reachedBy(step: ClassApply, run: PacedRun): Cluster[] {
  return step.reaches.map((id) => run.fleet.clusters.get(clusterKey(id))).filter(isDefined);
}

/** Held clusters for which the plan has no steps, and so no round to release them. */
function bystanders(step: ClassApply, run: PacedRun): Cluster[] {
  const withSteps = new Set([...roundsOf(run).values()].map(({ cluster }) => clusterKey(cluster)));
  return reachedBy(step, run).filter(
    (cluster) => !withSteps.has(clusterKey(cluster)) && markedObjects(cluster, stampOf(run)).length > 0,
  );
}

function refuseUnplannedRollout(cluster: Cluster, run: PacedRun): void {
  const planned = run.plan.clusters.find((each) => clusterKey(each) === clusterKey(cluster));
  const expectsEdit = planned?.rounds[0]?.groups.some(
    ({ role, edited }) => role === 'control-plane' && edited !== 'no',
  );
  const changed = groupsOf(cluster).filter(
    ({ role, object, machines }) =>
      machines.some((machine) => !machine.current) ||
      (role === 'control-plane' && !expectsEdit && isEditedUnderHold(object)),
  );
  if (changed.length === 0) return;
  const names = listOf(changed.map((group) => groupLabel(idOf(group))));
  throw new RefitError(
    'step-failed',
    `The class has changed ${names} of ${cluster.name}, which the plan did not predict. Make a new plan.`,
  );
}
