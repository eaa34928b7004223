import { refTo } from '../../kube/objects.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import { isReconciled } from '../../model/eks-anywhere.js';
import type { Group } from '../../model/group.js';
import { nameInPlan } from '../../model/machine.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import { numberAt } from '../../support/json.js';
import { minorOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import type { PacedRun } from '../run.js';
import { isEditedUnderHold, mark, markedObjects, unmark } from './marks.js';
import { isAboutToMark, isSettled, motionOf, provenMachineSet, shortfallOf } from './motion.js';
import { type ClusterRound, idOf, isWritten, liveCluster, stepsLeftFor } from './round.js';

/** Under a hold nobody replaces the machines that were let go, so their MachineSet is raised by hand. */
export async function topUp(group: Group, run: PacedRun): Promise<void> {
  const set = provenMachineSet(group);
  const shortfall = shortfallOf(group);
  if (!set || shortfall <= 0) return;
  const replicas = (numberAt(set, 'spec.replicas') ?? 0) + shortfall;
  const patch = { metadata: { resourceVersion: set.metadata.resourceVersion }, spec: { replicas } };
  await run.api.write({ verb: 'patch', ref: refTo(set), patch });
}

const hasOutdated = (group: Group) => group.machines.some((machine) => !machine.current);

/** Holds each worker group that would otherwise go on replacing machines. */
export async function holdWorkers(round: ClusterRound, run: PacedRun): Promise<void> {
  const workers = isWritten(round, run) && !round.inert ? (liveCluster(round, run)?.workers ?? []) : [];
  const unfinished = workers.filter((group) => hasOutdated(group) && !group.held);
  for (const group of unfinished) await mark(run.api, group.object, [Mark.hold], round.stamp);
}

/** Takes back the marks of a round that wrote nothing, but for those that an earlier plan's work still needs. */
export async function standDown(round: ClusterRound, run: PacedRun): Promise<void> {
  const cluster = liveCluster(round, run);
  if (!cluster || (cluster.eksaCluster && !isReconciled(cluster.eksaCluster, run.fleet.objects))) return;
  if (groupsOf(cluster).some(({ object }) => isEditedUnderHold(object))) return;
  const needed = groupsOf(cluster)
    .filter((group) => !isSettled(group))
    .flatMap((group) => [group.object, ...group.machines.map((machine) => machine.object)]);
  for (const object of markedObjects(cluster, round.stamp)) {
    if (!needed.includes(object)) await unmark(run.api, object);
  }
}

/** The end of parking: with the groups held, brakes would only keep failed machines from being replaced. */
export async function liftIdleBrakes(round: ClusterRound, run: PacedRun): Promise<void> {
  const cluster = liveCluster(round, run);
  for (const group of cluster && !round.inert ? groupsOf(cluster) : []) {
    const isUnfinished = stepsLeftFor(round, idOf(group), run).length > 0;
    if (group.role === 'control-plane' && isUnfinished) continue;
    if ((isUnfinished && !group.held && !hasOutdated(group)) || isAboutToMark(group)) continue;
    for (const { object, deleting, node } of group.machines) {
      if (!deleting)
        await unmark(run.api, object, node === undefined ? [Mark.brake] : [Mark.brake, Mark.shield]);
    }
  }
}

/** What the operator must know about a cluster that is left with marks on it. */
export function describeLeftovers(cluster: Cluster): string[] {
  const held = cluster.workers.filter((group) => isHeldByRefit(group.object));
  const names = (groups: Group[]) => listOf(groups.map((group) => group.name ?? ''));
  const { name, controlPlane, eksaCluster } = cluster;
  const isBehind = (group: Group) =>
    group.machines.some(
      ({ version }) => version && minorOf(version) !== minorOf(controlPlane?.version ?? version),
    );
  const behind = eksaCluster ? [] : held.filter(isBehind);
  const waiting = groupsOf(cluster).flatMap((group) => motionOf(group).waiting);
  return [
    eksaCluster &&
      isHeldByRefit(eksaCluster) &&
      `${name}: EKS Anywhere stays paused until its specs are as planned.`,
    controlPlane &&
      isHeldByRefit(controlPlane.object) &&
      `${name}: the control plane is held, and cannot heal itself until the plan is carried on or abandoned.`,
    held.length > 0 &&
      `${name}: ${names(held)} ${held.length === 1 ? 'is' : 'are'} held. A held group does not scale, even for an autoscaler, and an old node that fails may stay failed.`,
    behind.length > 0 &&
      `${name}: a minor behind the control plane, and so unable to replace an old machine: ${names(behind)}.`,
    waiting.length > 0 &&
      `${name}: marked for deletion, but braked and still serving: ${listOf(waiting.map(nameInPlan))}.`,
  ].filter((line) => typeof line === 'string');
}
