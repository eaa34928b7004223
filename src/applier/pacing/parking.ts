import { refTo } from '../../kube/objects.js';
import { type Cluster, groupsOf, isUnrendered } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { isBraked, nameInPlan } from '../../model/machine.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import { minorOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import type { PacedRun } from '../run.js';
import { isEditedUnderHold, isHeldForClassEdit, mark, markedObjects, unmark } from './marks.js';
import { isAboutToMark, isSettled, motionOf, provenMachineSet, shortfallOf } from './motion.js';
import { type ClusterRound, idOf, labelOf, liveCluster, stepsFor, stepsLeftFor } from './round.js';

/** A held group does not replace the machines that were let go, so refit scales up its MachineSet. */
export async function topUp(group: Group, run: PacedRun): Promise<void> {
  const set = provenMachineSet(group);
  const shortfall = shortfallOf(group);
  if (!set || shortfall <= 0) return;
  const replicas = (set.replicas ?? 0) + shortfall;
  const patch = { metadata: { resourceVersion: set.object.metadata.resourceVersion }, spec: { replicas } };
  await run.api.write({ verb: 'patch', ref: refTo(set.object), patch });
}

const hasOutdated = (group: Group) => group.machines.some((machine) => !machine.upToDate);

/** Holds each worker group that would otherwise go on replacing machines. */
export async function holdWorkers(round: ClusterRound, run: PacedRun): Promise<void> {
  const workers = round.inert ? [] : (liveCluster(round, run)?.workers ?? []);
  const unfinished = workers.filter((group) => hasOutdated(group) && !group.held);
  for (const group of unfinished) await mark(run.api, group.object, [Mark.hold], round.owner);
}

/** Removes the marks of a round that wrote nothing, except those that an earlier plan's rollout still needs. */
export async function removeUnusedMarks(round: ClusterRound, run: PacedRun): Promise<void> {
  const cluster = liveCluster(round, run);
  if (!cluster || isUnrendered(cluster)) return;
  if (groupsOf(cluster).some(({ object }) => isEditedUnderHold(object) || isHeldForClassEdit(object))) return;
  const needed = groupsOf(cluster)
    .filter((group) => !isSettled(group))
    .flatMap((group) => [group.object, ...group.machines.map((machine) => machine.object)]);
  for (const object of markedObjects(cluster, round.owner)) {
    if (!needed.includes(object)) await unmark(run.api, object);
  }
}

/** The end of parking. Where nothing can roll, brakes would only keep failed machines from being replaced. */
export async function liftIdleBrakes(round: ClusterRound, run: PacedRun): Promise<void> {
  const cluster = liveCluster(round, run);
  if (!cluster || round.inert) return;
  const idle = groupsOf(cluster).filter((group) => !needsBrakes(group, cluster, round, run));
  for (const { object, deleting, healthy } of idle.flatMap((group) => group.machines)) {
    if (!deleting) await unmark(run.api, object, healthy ? [Mark.brake, Mark.shield] : [Mark.brake]);
  }
}

/** Whether a machine of the group could be marked for deletion before the next run. */
function needsBrakes(group: Group, cluster: Cluster, round: ClusterRound, run: PacedRun): boolean {
  if (isAboutToMark(group)) return true;
  // Somebody else's pause does not count: it may be lifted at any moment.
  if (group.role === 'worker' && group.held && isHeldByRefit(group.object)) return false;
  if (hasOutdated(group) || stepsLeftFor(round, idOf(group), run).length > 0) return true;
  // A group with no steps was released because its controller did not edit it, but that may still happen.
  return stepsFor(round, idOf(group)).length === 0 && isUnrendered(cluster);
}

/** What the operator must know about a cluster that is left with marks on it. */
export function describeLeftovers(cluster: Cluster): string[] {
  const { controlPlane, manager, source } = cluster;
  const held = cluster.workers.filter((group) => isHeldByRefit(group.object));
  const behind = manager.skipsVersionPreflight
    ? []
    : held.filter((group) => isMinorBehind(group, controlPlane));
  const braked = groupsOf(cluster).filter((group) =>
    group.machines.some((each) => isBraked(each) && !each.deleting),
  );
  const waiting = groupsOf(cluster).flatMap((group) => motionOf(group).braked);
  const names = (groups: Group[]) => listOf(groups.map(labelOf));

  const lines: string[] = [];
  if (source && isHeldByRefit(source.object)) {
    lines.push(`${manager.title} stays paused until its specs are as planned.`);
  }
  if (controlPlane && isHeldByRefit(controlPlane.object)) {
    lines.push('the control plane is held, and cannot heal itself until the plan is resumed or abandoned.');
  }
  if (held.length > 0) {
    lines.push(
      `${names(held)} ${held.length === 1 ? 'is' : 'are'} held. ` +
        'A held group does not scale, even for an autoscaler, and an old node that fails may stay failed.',
    );
  }
  if (behind.length > 0) {
    lines.push(
      `a minor behind the control plane, and so unable to replace an old machine: ${names(behind)}.`,
    );
  }
  if (braked.length > 0) {
    lines.push(
      `brakes stay on in ${names(braked)}, where a node that fails is not replaced until the next run.`,
    );
  }
  if (waiting.length > 0) {
    lines.push(`marked for deletion, and stopped at a brake: ${listOf(waiting.map(nameInPlan))}.`);
  }
  return lines.map((line) => `${cluster.name}: ${line}`);
}

function isMinorBehind({ machines }: Group, controlPlane: Group | undefined): boolean {
  const ahead = controlPlane?.version;
  return ahead !== undefined && machines.some(({ version = ahead }) => minorOf(version) !== minorOf(ahead));
}
