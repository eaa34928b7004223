import type { Group } from '../../model/group.js';
import { isAtBrake, nameInPlan } from '../../model/machine.js';
import { ownerOfMark } from '../../model/mark-owner.js';
import { Mark } from '../../model/marks.js';
import type { NodeStep } from '../../plan/step-traits.js';
import { listOf } from '../../support/words.js';
import type { Handler, StepState } from '../handler.js';
import { whyUnverified } from '../rollout/comparison.js';
import { isComplete, progressOf } from '../rollout/completion.js';
import { explainStall } from '../rollout/explain.js';
import { isMarked, isMarkedBy } from '../rollout/marks.js';
import { isBegun } from '../rollout/planned.js';
import { liveCluster, liveGroup, roundOf, stepsLeftFor, targetOf } from '../rollout/rounds.js';
import { sealOf } from '../rollout/seals.js';
import { trackHosts } from '../rollout/tracking.js';
import type { PacedRun } from '../run.js';

/** Rollouts and scalings alike. `decide` makes their moves, and this says how far they have come. */
export const nodesHandler: Handler<NodeStep, PacedRun> = {
  async inspect(step, run): Promise<StepState> {
    const group = liveGroup(step, run);
    const edited = targetOf(roundOf(step, run), step)?.edited;
    const isRunning = run.running.has(step.id);
    if (isRunning || (edited === 'created' && isAwaited(step, run))) trackHosts(step, group, run);
    if (!group) {
      return edited === 'removed'
        ? { state: 'done' }
        : { state: 'running', message: 'waiting for the group to be created' };
    }
    if (edited !== 'removed' && (await isDone(step, group, run))) return { state: 'done' };
    const edit = isRunning ? undefined : editSinceLastRun(step, group, run);
    if (edit) return edit;
    const isMoving = group.machines.some(({ deleting, hasJoined }) => deleting || !hasJoined);
    const isUnderWay = group.held ? run.stopping && isBegun(step, run) : isMoving || isBegun(step, run);
    if (!isRunning && !isUnderWay) return { state: 'pending' };
    return {
      state: 'running',
      message: 'watching the machines',
      ...progressOf(step, group),
      progress: fingerprintOf(group),
    };
  },

  async inspectAhead(step, run) {
    const group = liveGroup(step, run);
    const isEdited = group && sealOf(group, roundOf(step, run).owner).state === 'broken';
    return (isEdited && editSinceLastRun(step, group, run)) || { state: 'pending' };
  },

  async explain(step, run) {
    const group = liveGroup(step, run);
    return group ? explainStall(step, group, run) : '';
  },

  /** At an unchanged version, an in-place upgrade shows no progress until its last node is done. */
  patience(step, run) {
    const [group, timeout] = [liveGroup(step, run), run.hostTimeoutOf(step)];
    if (step.kind !== 'nodes.rollout' || step.strategy !== 'InPlace' || !group || group.held) return timeout;
    return timeout * (group.machines.every(({ version }) => version === group.version) ? step.nodes : 1);
  },
};

/** The seal shows an edit while the round is open. The journal also does afterwards, and for a run that set no seal. */
function editSinceLastRun(step: NodeStep, group: Group, run: PacedRun): StepState | undefined {
  const { finishedAt, wiped = [] } = run.journal.step(step.id) ?? {};
  const built = new Set(wiped.map(({ host }) => host));
  const outdated = group.machines.filter((machine) => !machine.upToDate).map(nameInPlan);
  const again = step.kind === 'nodes.rollout' ? outdated.filter((host) => finishedAt || built.has(host)) : [];
  if (again.length > 0)
    return {
      state: 'stale',
      message: `expected its new machines up to date, found ${listOf(again)} outdated again`,
    };
  if (sealOf(group, roundOf(step, run).owner).state !== 'broken') return undefined;
  return {
    state: 'stale',
    message: 'expected the group as an earlier run left it, found it edited since',
  };
}

/** The step has yet to finish, in a round that is open. */
function isAwaited(step: NodeStep, run: PacedRun): boolean {
  const round = roundOf(step, run);
  const cluster = liveCluster(round, run);
  const isOpen = cluster !== undefined && isMarked(cluster, round.owner);
  return isOpen && !run.journal.step(step.id)?.finishedAt;
}

/** One reading is enough only if an earlier run has seen the step complete over several. Otherwise `decide` finishes it. */
async function isDone(step: NodeStep, group: Group, run: PacedRun): Promise<boolean> {
  const round = roundOf(step, run);
  const hold = ownerOfMark(group.object, Mark.hold);
  if (hold?.plan === round.owner.plan && hold.round > step.round) return true;
  // A group that grows while it rolls gets its new machines from the rollout.
  const rollsNext = stepsLeftFor(round, step, run).some(({ kind }) => kind === 'nodes.rollout');
  if (step.kind === 'nodes.scale' && step.to > step.from && rollsNext) return true;
  // The controller of a held group has not yet reported which machines are outdated.
  if (step.kind === 'nodes.rollout' && isMarkedBy(group.object, Mark.hold, round.owner)) return false;
  return !isAwaited(step, run) && !whyUnverified(step, run) && isComplete(step, group, run);
}

/** Changes whenever a machine makes progress. Cluster API does not report a stuck rollout, so refit watches this. */
function fingerprintOf({ machines, version }: Group): string {
  const moving = machines.filter(({ deleting, hasJoined }) => deleting || !hasJoined);
  const upgraded = machines.filter((machine) => machine.upToDate && machine.version === version);
  const states = moving.map((machine) => [machine.name, machine.host, machine.deleting, isAtBrake(machine)]);
  return JSON.stringify([machines.length, upgraded.length, states]);
}
