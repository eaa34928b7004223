import { nodeView } from '../../api/kubernetes.js';
import { Kind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import { type Group, hasObservedGeneration } from '../../model/group.js';
import { hasFailed, type Machine, nameInPlan } from '../../model/machine.js';
import { readObjects } from '../../observe/scope.js';
import { clusterOf, type StepOf } from '../../plan/step.js';
import { isRollout, type NodeStep, type RolloutStep } from '../../plan/step-traits.js';
import { parseVersion } from '../../support/version.js';
import type { PacedRun } from '../run.js';
import { drainedIn } from './listed.js';
import { hostsInAll } from './timing.js';

const IN_PLACE_UPDATES = 'in-place-updates.internal.cluster.x-k8s.io/';

/** An extension is at work on it. Its spec is the new one already, and so is its MachineSet. */
function isBeingUpdated({ object }: Machine): boolean {
  return Object.keys(object.metadata.annotations ?? {}).some((name) => name.startsWith(IN_PLACE_UPDATES));
}

function mustGo(machine: Machine, step: RolloutStep): boolean {
  if (step.kind === 'nodes.replace') return step.machines.includes(machine.name);
  return !machine.upToDate || isBeingUpdated(machine) || step.retires?.includes(nameInPlan(machine)) === true;
}

/** Distributions put different suffixes on the same release. */
export function runs(version: string | undefined, kubeletVersion: string | undefined): boolean {
  const [wanted, kubelet] = [version, kubeletVersion].map(parseVersion);
  if (!wanted || !kubelet) return true;
  return wanted.minor === kubelet.minor && (wanted.patch ?? kubelet.patch) === kubelet.patch;
}

const isUpgradingInPlace = ({ metadata }: KubeObject) =>
  Object.keys(metadata.annotations ?? {}).some((name) => name.endsWith('/in-place-upgrade-needed'));

/**
 * Decided from the Machines. A group's counters and conditions read "complete" for a moment after each write, and again
 * well before the end, so they are trusted only when they say that it is not.
 */
async function isRolledOut(step: RolloutStep, group: Group, run: PacedRun): Promise<boolean> {
  const { object, machines, replicas, version } = group;
  if (!hasObservedGeneration(group)) return false;
  if (step.strategy === 'Provider') return isPoolRolledOut(step, group, run);
  if (isUpgradingInPlace(object) || group.machineSets.filter((set) => set.replicas).length > 1) return false;
  if (group.role === 'control-plane' && group.upToDateCount !== replicas) return false;
  return (
    machines.length === replicas &&
    machines.every(
      (machine) => machine.healthy && !mustGo(machine, step) && runs(version, machine.kubeletVersion),
    )
  );
}

/** A MachinePool may have no Machines, and its counters say nothing of versions. Its Nodes do. */
async function isPoolRolledOut(
  step: RolloutStep,
  { nodes: names, readyCount = 0, replicas, version }: Group,
  run: PacedRun,
) {
  if (names.length !== replicas || readyCount !== replicas) return false;
  const workload = await run.api.workload(clusterOf(step));
  const nodes = await readObjects(
    workload,
    names.map((name) => ({ ...Kind.node, name })),
  );
  return (
    nodes.length === replicas && nodes.every((node) => runs(version, nodeView.read(node).kubeletVersion))
  );
}

/** A node that had failed beforehand does not keep a scaling from being done. */
function isScaled(
  step: StepOf<'nodes.scale'>,
  { machines, strategy, readyCount = 0 }: Group,
  run: PacedRun,
): boolean {
  if (strategy.type === 'Provider') return readyCount === step.to;
  if (step.to < step.from) {
    // A group that also rolls is above its size until the rollout ends, and that waits for this step.
    const isRolling = machines.some((machine) => !machine.upToDate);
    return machines.length <= step.to || (isRolling && !machines.some(drainedIn(step, run)));
  }
  const isUp = (machine: Machine) =>
    machine.healthy || (hasFailed(machine) && !step.mayWipe.includes(nameInPlan(machine)));
  return machines.filter((machine) => !machine.deleting && isUp(machine)).length >= step.to;
}

export async function isComplete(step: NodeStep, group: Group, run: PacedRun): Promise<boolean> {
  return step.kind === 'nodes.scale' ? isScaled(step, group, run) : isRolledOut(step, group, run);
}

export function progressOf(step: NodeStep, { machines }: Group): { done: number; total: number } {
  const total = hostsInAll(step);
  const left = isRollout(step)
    ? machines.filter((machine) => mustGo(machine, step)).length
    : Math.abs(step.to - machines.filter((machine) => machine.hasJoined).length);
  return { done: Math.max(0, total - left), total };
}
