import { PROFILES } from '../../control-planes/registry.js';
import { Kind } from '../../kube/kinds.js';
import { type ObjectRef, objectKey, typeKey } from '../../kube/objects.js';
import { holdAnnotationOf, SOURCE_APIS, sourceApiOf } from '../../managers/registry.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import type { StepOf } from '../../plan/step.js';
import { isDefined } from '../../support/collections.js';
import { diffFields } from '../../support/fields.js';
import type { Handler, StepState } from '../handler.js';
import { unmetPreconditions } from '../preconditions.js';
import { annotationsFor, mark, markedObjects, pausedManagerOf, unmark } from '../rollout/marks.js';
import { type ClusterRound, liveCluster, roundOf } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';
import { pendingOf, readWrites, send, summarise, type WriteState } from '../writes.js';
import { awaitMerge, mergeTimeoutOf, missedMerge, unapprovedIn } from './merge.js';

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
      const cluster = gitOps ? liveCluster(round, run) : undefined;
      const isAwaitingMerge = cluster && markedObjects(cluster, round.owner).length > 0;
      return isAwaitingMerge
        ? { state: 'running', message: 'waiting for the merge', wait: missedMerge(round, run) }
        : state;
    }
    const extras = [...(gitOps ? unapprovedIn(states) : []), ...(await editsToUnwritten(step, run))];
    if (extras.length > 0) return { state: 'stale', message: extras.join('\n') };
    const isPaused = pausedObjects(round, states, run).length > 0;
    return state.state === 'done' && isPaused ? { state: 'running', message: 'lifting the pause' } : state;
  },

  /** It must come before the pause, since the webhook skips some checks on a paused cluster. */
  async dryRun(step, run) {
    const round = roundOf(step, run);
    const source = liveCluster(round, run)?.source;
    if (round.cluster.gitOps || (source && isHeldByRefit(source.object))) return;
    for (const state of pendingOf(await readWrites(step.writes, run)))
      await send(state, run, { dryRun: true, annotations: holdNeededBy(state, round) });
  },

  /** The groups are held and the Machines braked already. */
  async advance(step, run) {
    const round = roundOf(step, run);
    const states = await readWrites(step.writes, run);
    if (pendingOf(states).length === 0) {
      for (const object of pausedObjects(round, states, run)) await unmark(run.api, object, [Mark.hold]);
      return;
    }
    // Unpaused, its manager could render a half-written set and roll every node twice.
    const source = liveCluster(round, run)?.source;
    if (source) await mark(run.api, source.object, [Mark.hold], round.owner);
    // A rehearsal has nobody to merge, so it makes the writes that the merge would.
    await (round.cluster.gitOps && !run.simulated
      ? awaitMerge(round, states, run)
      : writeAll(step, round, run));
  },

  patience(step, run) {
    const awaitsMerge = roundOf(step, run).cluster.gitOps && !run.finishing.has(step.id);
    return run.hostTimeout + (awaitsMerge ? mergeTimeoutOf(run) : 0);
  },
};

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

/** The configs, then the cluster's manager, if they still bear refit's hold. */
function pausedObjects(round: ClusterRound, states: readonly WriteState[], run: PacedRun) {
  const configs = states.flatMap(({ live, write }) =>
    live && holdAnnotationOf(live) && !sourceApiOf(write.object) ? [live] : [],
  );
  return [...configs, pausedManagerOf(liveCluster(round, run), round.owner)]
    .filter(isDefined)
    .filter(isHeldByRefit);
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
