import { type Cluster, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { nameInPlan, needsRemediation } from '../../model/machine.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import { givesUpDisks } from '../../plan/step-traits.js';
import { MINUTE } from '../../support/duration.js';
import { RefitError } from '../../support/errors.js';
import type { PacedRun } from '../run.js';
import { whyIndispensable } from './availability.js';
import { checkData, checkHardware } from './clearance.js';
import { whyUnverified } from './comparison.js';
import { deviationsIn } from './deviations.js';
import {
  annotate,
  holdUnverified,
  isMarkedBy,
  type MarkOwner,
  mark,
  markedObjects,
  ownerOfMark,
  unmark,
} from './marks.js';
import { isRoutineDeletion, motionOf } from './motion.js';
import {
  type ClusterRound,
  drainingStepsLeftFor,
  idOf,
  isWritten,
  labelOf,
  liveCluster,
  stepsLeftFor,
} from './round.js';

/**
 * Brakes every Machine, and shields new ones until they are healthy. With a bad image, health checks would otherwise
 * replace them again and again, wiping one spare after another.
 */
export async function brakeAll(cluster: Cluster, owner: MarkOwner, run: PacedRun): Promise<void> {
  for (const { object, node, deleting, healthy } of groupsOf(cluster).flatMap((group) => group.machines)) {
    // One that is deleting without a brake has been let go.
    if (deleting && object.metadata.annotations?.[Mark.brake] === undefined) continue;
    await mark(run.api, object, node === undefined ? [Mark.brake, Mark.shield] : [Mark.brake], owner);
    if (healthy) await unmark(run.api, object, [Mark.shield]);
  }
}

/** Brakes every Machine and holds every group, so that a write to the cluster's specs moves nothing. */
export async function holdAndBrake(cluster: Cluster, owner: MarkOwner, run: PacedRun): Promise<void> {
  await brakeAll(cluster, { plan: owner.plan, round: owner.round }, run);
  for (const group of groupsOf(cluster)) {
    // A held control plane would not remove the deleting Machine's etcd member. The brakes stop its rollout anyway.
    if (group.role === 'control-plane' && group.machines.some((machine) => machine.deleting)) continue;
    if (!isMarkedBy(group.object, Mark.hold, owner)) await holdUnverified(run.api, group.object, owner);
  }
}

/** What must be done for a cluster under way on every turn, whichever of its steps are running. */
export async function guard(round: ClusterRound, run: PacedRun): Promise<void> {
  const cluster = liveCluster(round, run);
  if (!cluster || round.inert) return;
  const written = isWritten(round, run);
  if (!written && markedObjects(cluster, round.owner).length === 0) return;
  // With only its last marks left to clear, braking again would undo that.
  if (run.closing.has(round.key)) return;

  // The cluster's journal must be that of the plan whose marks it bears, or `park` would follow another plan.
  for (const { id } of round.steps) run.journal.takeOver(id);
  await run.journal.save(run.api);
  await brakeAll(cluster, round.owner, run);
  for (const group of groupsOf(cluster)) await letRoutineDeletionsGo(group, round, run);
  if (!written) return;

  const [deviation] = deviationsIn(round, cluster, run);
  if (deviation) throw new RefitError('step-failed', deviation);
  await takeOver(cluster, round, run);
  await releaseUntouched(cluster, round, run);
  await wakeController(cluster, round, run);
}

async function letRoutineDeletionsGo(group: Group, round: ClusterRound, run: PacedRun): Promise<void> {
  const steps = drainingStepsLeftFor(round, idOf(group), run);
  const draining = steps.find(givesUpDisks);
  for (const machine of motionOf(group).braked.filter((each) => isRoutineDeletion(each, group, steps))) {
    const obstacle =
      whyIndispensable(machine, group, 0) ??
      (await checkHardware(machine, run)) ??
      (draining && (await checkData(machine, draining, run)));
    if (obstacle) {
      run.notice('warning', `A failed or surplus machine keeps its brake: ${obstacle}.`);
      continue;
    }
    await unmark(run.api, machine.object, [Mark.brake]);
    const why = needsRemediation(machine) ? 'has failed' : 'is surplus to its autoscaler';
    run.notice('info', `${nameInPlan(machine)} in ${labelOf(group)} ${why}, so its brake was lifted.`);
  }
}

/** Makes an earlier plan's holds this one's. A plan with specs to write has done so already. */
async function takeOver(cluster: Cluster, round: ClusterRound, run: PacedRun): Promise<void> {
  for (const { object } of groupsOf(cluster)) {
    if (!isHeldByRefit(object) || isMarkedBy(object, Mark.hold, round.owner)) continue;
    const isVerified = ownerOfMark(object, Mark.hold)?.generation === undefined;
    if (isVerified) await mark(run.api, object, [Mark.hold], round.owner);
    else await holdUnverified(run.api, object, round.owner);
  }
  if (cluster.source) await unmark(run.api, cluster.source.object, [Mark.hold]);
}

/** The groups that have no hosts to move and are still held, with the reason. */
export function unverifiedGroups(cluster: Cluster, round: ClusterRound, run: PacedRun) {
  return groupsOf(cluster)
    .filter((group) => isHeldByRefit(group.object) && stepsLeftFor(round, idOf(group), run).length === 0)
    .map((group) => {
      return { group, message: whyUnverified(idOf(group), round, run) };
    });
}

/** A held group cannot scale, and a held control plane cannot heal, so each is released as soon as it is verified. */
async function releaseUntouched(cluster: Cluster, round: ClusterRound, run: PacedRun): Promise<void> {
  for (const { group, message } of unverifiedGroups(cluster, round, run)) {
    const isUnplanned = group.machines.some((machine) => !machine.upToDate);
    if (message === undefined && !isUnplanned) await unmark(run.api, group.object, [Mark.hold]);
  }
}

/** After a failure the controller backs off for up to 17 minutes, and a spare coming back does not wake it. */
async function wakeController(cluster: Cluster, round: ClusterRound, run: PacedRun): Promise<void> {
  if (!cluster.source || cluster.rendering.failure === undefined) return;
  const minute = Math.floor(run.clock.now() / MINUTE);
  await annotate(run.api, cluster.source.object, { [Mark.wake]: JSON.stringify({ ...round.owner, minute }) });
}
