import { PROFILES } from '../../control-planes/registry.js';
import { Kind } from '../../kube/kinds.js';
import { type ObjectRef, objectKey, typeKey } from '../../kube/objects.js';
import { holdAnnotationOf, SOURCE_APIS, sourceApiOf } from '../../managers/registry.js';
import { isBraked } from '../../model/machine.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import type { StepOf } from '../../plan/step.js';
import { isDefined } from '../../support/collections.js';
import { diffFields } from '../../support/fields.js';
import type { Handler, StepState, Wait } from '../handler.js';
import { admitWriting } from '../pacing/admission.js';
import { holdAndBrake } from '../pacing/guard.js';
import { annotationsFor, mark, unmark } from '../pacing/marks.js';
import { type ClusterRound, liveCluster, roundOf } from '../pacing/round.js';
import { timeToWrite } from '../pacing/timing.js';
import { unmetPreconditions } from '../preconditions.js';
import type { PacedRun } from '../run.js';
import { pendingOf, readWrites, send, summarise, type WriteState } from '../writes.js';
import { awaitMerge, hasMissedMerge, isAwaitingMerge, mergeTimeoutOf, unapprovedIn } from './merge.js';
import { waitForWindow } from './nodes/starting.js';

type SpecUpdate = StepOf<'spec.update'>;

const GROUP_KINDS = [...PROFILES.map(({ kind }) => kind), Kind.machineDeployment, Kind.machinePool].map(
  typeKey,
);
export const specHandler: Handler<SpecUpdate, PacedRun> = {
  async inspect(step, run): Promise<StepState> {
    const round = roundOf(step, run);
    const states = await readWrites(step.writes, run);
    const state = summarise(states);
    const { gitOps } = round.cluster;
    if (state.state === 'stale') return state;
    if (state.state === 'pending') {
      return gitOps && isAwaitingMerge(round, run)
        ? { state: 'running', message: 'waiting for the merge' }
        : state;
    }
    const extras = [...(gitOps ? unapprovedIn(states) : []), ...(await editsToUnwritten(step, run))];
    if (extras.length > 0) return { state: 'stale', message: extras.join('\n') };
    const isPaused = pausedObjects(round, states, run).length > 0;
    return state.state === 'done' && isPaused ? { state: 'running', message: 'lifting the pause' } : state;
  },

  async admit(step, run) {
    const round = roundOf(step, run);
    if (hasMissedMerge(round, run)) return { for: 'window', message: 'the change was not merged' };
    return (
      waitForWindow('writing this spec', timeToWrite(round, run), run) ??
      waitForControlPlane(round, run) ??
      admitWriting(round, run)
    );
  },

  async advance(step, run) {
    const round = roundOf(step, run);
    const states = await readWrites(step.writes, run);
    const pending = pendingOf(states);
    if (pending.length === 0) {
      for (const object of pausedObjects(round, states, run)) await unmark(run.api, object, [Mark.hold]);
    } else if (round.cluster.gitOps) {
      await holdCluster(round, run);
      await awaitMerge(round, states, run);
    } else {
      await dryRun(pending, round, run);
      await holdCluster(round, run);
      await writeAll(step, round, run);
    }
  },

  patience: (_step, run) => run.hostTimeout + mergeTimeoutOf(run),
};

/** A held control plane does not remove the etcd member of a deleting Machine, which would then never go. */
function waitForControlPlane(round: ClusterRound, run: PacedRun): Wait | undefined {
  const machines = liveCluster(round, run)?.controlPlane?.machines ?? [];
  const leaving = machines.find((machine) => machine.deleting && !isBraked(machine));
  return (
    leaving && {
      for: 'cluster',
      message: `waiting for control-plane Machine ${leaving.name} to finish deleting`,
    }
  );
}

/** Must come before the pause, since the webhook skips some checks on a paused cluster. */
async function dryRun(pending: readonly WriteState[], round: ClusterRound, run: PacedRun): Promise<void> {
  const source = liveCluster(round, run)?.source;
  if (source && isHeldByRefit(source.object)) return;
  for (const state of pending)
    await send(state, run, { dryRun: true, annotations: holdNeededBy(state, round) });
}

async function holdCluster(round: ClusterRound, run: PacedRun): Promise<void> {
  const cluster = liveCluster(round, run);
  if (cluster) await holdAndBrake(cluster, round.owner, run);
  // Unpaused, its manager could render a half-written set and roll every node twice.
  if (cluster?.source) await mark(run.api, cluster.source.object, [Mark.hold], round.owner);
}

/** Each object is read again just before its write, since setting the marks has changed its resourceVersion. */
async function writeAll(step: SpecUpdate, round: ClusterRound, run: PacedRun): Promise<void> {
  for (const write of step.writes) {
    const [state] = pendingOf(await readWrites([write], run));
    if (state) await send(state, run, { annotations: holdNeededBy(state, round) });
  }
}

export function holdNeededBy(
  { live, write }: WriteState,
  round: ClusterRound,
): Record<string, string> | undefined {
  const changes = diffFields(write.before, write.after);
  const isNeeded = live && SOURCE_APIS.some((api) => api.needsHoldFor(live, changes));
  return isNeeded ? annotationsFor(live, [Mark.hold], round.owner) : undefined;
}

/** The configs, then the cluster's source, if they still bear refit's hold. */
function pausedObjects(round: ClusterRound, states: readonly WriteState[], run: PacedRun) {
  const configs = states.flatMap(({ live, write }) =>
    live && holdAnnotationOf(live) && !sourceApiOf(write.object) ? [live] : [],
  );
  return [...configs, liveCluster(round, run)?.source?.object].filter(isDefined).filter(isHeldByRefit);
}

/** Edits to the objects that the round is rendered from and that the plan does not write. Any makes it stale. */
async function editsToUnwritten(step: SpecUpdate, run: PacedRun): Promise<string[]> {
  const written = run.once(
    'written objects',
    () => new Set(run.plan.steps.flatMap(({ writes }) => writes).map(({ object }) => objectKey(object))),
  );
  const isRewritten = (ref: ObjectRef) => written.has(objectKey(ref)) || GROUP_KINDS.includes(typeKey(ref));
  const preconditions = step.preconditions.filter(
    (each) => each.check === 'content' && !isRewritten(each.object),
  );
  return (await unmetPreconditions([{ ...step, preconditions }], run)).map(({ message }) => message);
}
