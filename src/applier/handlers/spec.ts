import { Kind } from '../../kube/kinds.js';
import { isType, objectName } from '../../kube/objects.js';
import { isBraked } from '../../model/machine.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import { departures, describeDepartures } from '../../plan/comparison.js';
import type { StepOf } from '../../plan/step.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { RefitError } from '../../support/errors.js';
import { diffFields } from '../../support/fields.js';
import type { Handler, StepState } from '../handler.js';
import { admitWriting } from '../pacing/admission.js';
import { secure } from '../pacing/guard.js';
import { annotationsFor, mark, markedObjects, unmark } from '../pacing/marks.js';
import { standDown } from '../pacing/parking.js';
import { type ClusterRound, liveCluster, liveGroup, roundOf } from '../pacing/round.js';
import { timeToStart } from '../pacing/timing.js';
import type { PacedRun } from '../run.js';
import { pendingOf, readWrites, send, summarise, type WriteState } from '../writes.js';
import { waitForWindow } from './nodes/starting.js';

type SpecUpdate = StepOf<'spec.update'>;

const DEFAULT_MERGE_TIMEOUT = 30 * MINUTE;
/** The datacenter's webhook lets these change only while the object says that EKS Anywhere's CLI is at work. */
const CLI_ONLY_FIELDS = ['spec.hookImagesURLPath', 'spec.skipLoadBalancerDeployment'];

export const specHandler: Handler<SpecUpdate, PacedRun> = {
  async inspect(step, run): Promise<StepState> {
    const round = roundOf(step, run);
    const states = await readWrites(step.writes, run);
    const state = summarise(states);
    if (round.cluster.gitOps) {
      const extras = unapprovedIn(states);
      if (extras.length > 0) return { state: 'stale', message: extras.join('\n') };
      if (state.state === 'pending' && isSecured(round, run))
        return { state: 'running', message: 'waiting for the merge' };
    }
    const isPaused = pausedObjects(round, states, run).length > 0;
    return state.state === 'done' && isPaused ? { state: 'running', message: 'lifting the pause' } : state;
  },

  async admit(step, run) {
    const round = roundOf(step, run);
    if (mergeOf(step, run).missed) return { for: 'window', message: 'the change was not merged' };
    const leaving = liveCluster(round, run)?.controlPlane?.machines.find(
      (machine) => machine.deleting && !isBraked(machine),
    );
    return (
      waitForWindow('writing this spec', timeCommitted(round, run), run) ??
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
      if (gitOps) return awaitMerge(step, states, run);
      for (const planned of step.writes) {
        for (const state of pendingOf(await readWrites([planned], run)))
          await write(state, round, run, false);
      }
      return;
    }
    for (const object of pausedObjects(round, states, run)) await unmark(run.api, object, [Mark.hold]);
  },

  patience: (_step, run) => run.hostTimeout + (run.options.mergeTimeout ?? DEFAULT_MERGE_TIMEOUT),
};

/** The control plane must fit whole, and new groups start unasked. Otherwise any one group is reason enough. */
function timeCommitted(round: ClusterRound, run: PacedRun): number {
  const bound = round.nodeSteps.filter((step) => step.role === 'control-plane' || !liveGroup(step, run));
  const times = (steps: typeof bound) => steps.map((step) => timeToStart(step, run));
  if (bound.length > 0) return Math.max(...times(bound));
  return round.nodeSteps.length > 0 ? Math.min(...times(round.nodeSteps)) : 0;
}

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

function isSecured(round: ClusterRound, run: PacedRun): boolean {
  const cluster = liveCluster(round, run);
  return (
    cluster !== undefined &&
    markedObjects(cluster, round.stamp).length > 0 &&
    !mergeOf(round.spec, run).missed
  );
}

/** What refit writes itself cannot bring anything else along. A merge can. */
function unapprovedIn(states: readonly WriteState[]): string[] {
  return states.flatMap(({ state, live, write: { object, after, exact } }) => {
    const extras = state === 'landed' && live && after ? departures(live, after, exact) : [];
    return extras.length > 0 ? [`${objectName(object)} ${describeDepartures(extras)}`] : [];
  });
}

function mergeOf(step: SpecUpdate | undefined, run: PacedRun): { deadline?: number; missed?: boolean } {
  return run.once(`merge of ${step?.id}`, () => ({}));
}

async function awaitMerge(step: SpecUpdate, states: readonly WriteState[], run: PacedRun): Promise<void> {
  const merge = mergeOf(step, run);
  const { mergeTimeout = DEFAULT_MERGE_TIMEOUT } = run.options;
  merge.deadline ??= run.clock.now() + mergeTimeout;
  run.notice(
    'info',
    `${step.cluster} is held and braked. It is safe to merge now, and for the next ${formatDuration(mergeTimeout)}.`,
    step.id,
  );
  if (run.clock.now() < merge.deadline && !run.stopping) return;

  const missing = pendingOf(states).map((state) => objectName(state.write.object));
  if (missing.length < states.length) {
    throw new RefitError(
      'step-failed',
      `Only part of the change to ${step.cluster} has arrived. Missing: ${missing.join(', ')}.`,
    );
  }
  await standDown(roundOf(step, run), run);
  merge.missed = true;
  run.notice(
    'warning',
    `The change to ${step.cluster} has not arrived, and refit has removed its marks. Merging is no longer safe: ` +
      'run apply again first.',
    step.id,
  );
}
