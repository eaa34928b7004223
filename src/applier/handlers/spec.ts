import { Kind } from '../../kube/kinds.js';
import { isType, type ObjectRef, objectKey, typeKey } from '../../kube/objects.js';
import { isBraked } from '../../model/machine.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import type { StepOf } from '../../plan/step.js';
import { diffFields } from '../../support/fields.js';
import type { Handler, StepState } from '../handler.js';
import { admitWriting } from '../pacing/admission.js';
import { secure } from '../pacing/guard.js';
import { annotationsFor, mark, unmark } from '../pacing/marks.js';
import { type ClusterRound, liveCluster, roundOf } from '../pacing/round.js';
import { timeToWrite } from '../pacing/timing.js';
import { unmetPreconditions } from '../preconditions.js';
import type { PacedRun } from '../run.js';
import { pendingOf, readWrites, send, summarise, type WriteState } from '../writes.js';
import { awaitMerge, hasMissedMerge, isAwaitingMerge, mergeTimeoutOf, unapprovedIn } from './merge.js';
import { waitForWindow } from './nodes/starting.js';

type SpecUpdate = StepOf<'spec.update'>;

const GROUP_KINDS = [Kind.controlPlane, Kind.machineDeployment, Kind.machinePool].map(typeKey);
/** The datacenter's webhook lets these change only while the object says that EKS Anywhere's CLI is at work. */
const CLI_ONLY_FIELDS = ['spec.hookImagesURLPath', 'spec.skipLoadBalancerDeployment'];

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
    const leaving = liveCluster(round, run)?.controlPlane?.machines.find(
      (machine) => machine.deleting && !isBraked(machine),
    );
    return (
      waitForWindow('writing this spec', timeToWrite(round, run), run) ??
      (leaving && {
        for: 'cluster',
        message: `waiting for control-plane Machine ${leaving.name} to finish deleting`,
      }) ??
      admitWriting(round, run)
    );
  },

  async advance(step, run) {
    const round = roundOf(step, run);
    const cluster = liveCluster(round, run);
    const { gitOps } = round.cluster;
    const states = await readWrites(step.writes, run);
    if (pendingOf(states).length > 0) {
      // A pause switches off some of the webhook's checks, so the dry run comes first.
      const isPaused = cluster?.eksaCluster !== undefined && isHeldByRefit(cluster.eksaCluster);
      if (!gitOps && !isPaused) for (const state of pendingOf(states)) await write(state, round, run, true);
      if (cluster) await secure(cluster, round.stamp, run);
      // Unpaused, the controller could render a half-written set and roll every node twice.
      if (cluster?.eksaCluster) await mark(run.api, cluster.eksaCluster, [Mark.hold], round.stamp);
      if (gitOps) return awaitMerge(round, states, run);
      for (const planned of step.writes) {
        for (const state of pendingOf(await readWrites([planned], run)))
          await write(state, round, run, false);
      }
      return;
    }
    for (const object of pausedObjects(round, states, run)) await unmark(run.api, object, [Mark.hold]);
  },

  patience: (_step, run) => run.hostTimeout + mergeTimeoutOf(run),
};

function write(state: WriteState, round: ClusterRound, run: PacedRun, dryRun: boolean): Promise<void> {
  const { live, write: planned } = state;
  const needsCliMark =
    live &&
    isType(live, Kind.datacenterConfig) &&
    diffFields(planned.before, planned.after).some(({ path }) => CLI_ONLY_FIELDS.includes(path));
  return send(state, run, {
    dryRun,
    annotations: needsCliMark ? annotationsFor(live, [Mark.hold], round.stamp) : undefined,
  });
}

/** The datacenter config, then the EKS Anywhere Cluster, if they still bear refit's mark. */
function pausedObjects(round: ClusterRound, states: readonly WriteState[], run: PacedRun) {
  const datacenters = states.flatMap(({ live }) =>
    live && isType(live, Kind.datacenterConfig) ? [live] : [],
  );
  const eksaCluster = liveCluster(round, run)?.eksaCluster;
  return [...datacenters, ...(eksaCluster ? [eksaCluster] : [])].filter(isHeldByRefit);
}

/** The rest of what the round is rendered from must stay as it was for as long as the round lasts. */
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
