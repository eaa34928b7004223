import { currentMachineSet, type Group, hasObservedGeneration } from '../../model/group.js';
import { hasFailed, isBraked, type Machine, needsRemediation, ownerName } from '../../model/machine.js';
import { annotationOf, Mark } from '../../model/marks.js';
import type { DrainingStep } from '../../plan/step-traits.js';
import { groupBy, sum } from '../../support/collections.js';
import { isPickedBy } from './planned.js';

/** Where a group's machines are on their way in or out. */
export interface Motion {
  /** Marked for deletion and stopped by the brake. They cannot be unmarked, but their Nodes still serve. */
  braked: Machine[];
  /** Let go: being drained, or giving back their host. */
  draining: Machine[];
  /** Yet to join, or to be healthy for the first time. */
  building: Machine[];
  /** Machines whose Nodes take work, including the braked ones. */
  serving: number;
  isMoving: boolean;
}

export function isServing(machine: Machine): boolean {
  return (
    machine.healthy ||
    (machine.deleting && isBraked(machine) && machine.node !== undefined && !hasFailed(machine))
  );
}

export function motionOf({ machines }: Group): Motion {
  // Cluster API skips pre-drain hooks for a Machine without a Node. See `isDeleteNodeAllowed` in
  // `internal/controllers/machine/machine_controller.go`.
  const isStopped = (machine: Machine) => isBraked(machine) && machine.node !== undefined;
  const braked = machines.filter((machine) => machine.deleting && isStopped(machine));
  const draining = machines.filter((machine) => machine.deleting && !isStopped(machine));
  const isNew = ({ node, healthy, object }: Machine) =>
    node === undefined || (!healthy && annotationOf(object, Mark.shield) !== undefined);
  const building = machines.filter((machine) => !machine.deleting && isNew(machine));
  const isMoving = braked.length + draining.length + building.length > 0;
  return { braked, draining, building, serving: machines.filter(isServing).length, isMoving };
}

/** Hosts drained and not yet replaced. */
export function hostsDown(group: Group): number {
  const { draining, serving } = motionOf(group);
  return Math.max(draining.length, group.replicas - serving);
}

/** The machines that the group's MachineSets ask for together. */
export function wantedBy({ machineSets }: Group): number {
  return sum(machineSets.map(({ replicas = 0 }) => replicas));
}

/** How many machines the group would stay short of, if its controller did nothing more. */
export function shortfallOf(group: Group): number {
  return group.replicas - wantedBy(group) - motionOf(group).braked.filter(isServing).length;
}

/** The group's current MachineSet, once it has shown that it can make a healthy machine. */
export function provenMachineSet(group: Group) {
  const set = currentMachineSet(group);
  const isOfSet = (machine: Machine) => ownerName(machine.object, 'MachineSet') === set?.object.metadata.name;
  return group.machines.some((machine) => machine.healthy && isOfSet(machine)) ? set : undefined;
}

/** Changes whenever a machine makes progress. Cluster API does not report a stuck rollout, so refit watches this. */
export function fingerprintOf({ machines }: Group): string {
  const states = machines.map((machine) => [
    machine.name,
    machine.host,
    machine.version,
    machine.node !== undefined,
    machine.deleting,
    machine.deleting && isBraked(machine),
  ]);
  return JSON.stringify(states);
}

/** Whether a deletion is a remediation or an autoscaler's scale-down, which a brake must not delay. */
export function isRoutineDeletion(machine: Machine, group: Group, steps: readonly DrainingStep[]): boolean {
  if (needsRemediation(machine)) return true;
  // A machine that refit chose is not an autoscaler's choice. It bears no mark if somebody else annotated it first.
  if (annotationOf(machine.object, Mark.leaving) !== undefined) return false;
  if (steps.some((step) => isPickedBy(step, machine))) return false;
  const staying = group.machines.filter((other) => !other.deleting).length;
  return group.autoscaled && machine.upToDate && staying >= group.replicas;
}

/** A MachineSet has been told to shrink and has yet to pick its machine. No hold on the group stops that. */
export function isAboutToMark({ machineSets, machines }: Group): boolean {
  const staying = groupBy(
    machines.filter((machine) => !machine.deleting),
    (machine) => ownerName(machine.object, 'MachineSet'),
  );
  return machineSets.some(
    ({ object, replicas = 0 }) => (staying.get(object.metadata.name)?.length ?? 0) > replicas,
  );
}

/** Left to itself, its controller would neither add a machine nor take one away. */
export function isSettled(group: Group): boolean {
  const { object, machines, replicas } = group;
  return (
    object.metadata.deletionTimestamp === undefined &&
    hasObservedGeneration(group) &&
    (group.strategy.type === 'Provider' || machines.length === replicas) &&
    machines.every((machine) => machine.upToDate && !machine.deleting)
  );
}
