import { groupBy, sum } from '../support/collections.js';
import { listOf } from '../support/words.js';
import type { Debt, Group, Machine, MachineSet, Round, Task, Wait } from './state.js';
import { type Pace, timeToWrite } from './window.js';

/** A group, with where its Machines are on their way in or out. */
export interface LiveGroup extends Group {
  round: Round;
  /** The task whose turn it is. */
  task?: Task;
  /** Marked for deletion and stopped by the brake. They cannot be unmarked, but their Nodes still serve. */
  braked: Machine[];
  /** Let go: being drained, or giving back their host. */
  draining: Machine[];
  /** Yet to join, or to be healthy for the first time. */
  building: Machine[];
  /** Those whose Nodes take work, including the braked ones. */
  serving: Set<Machine>;
  /** Its controller is free to move hosts for its task, or the task is parking. */
  isUnderWay: boolean;
  debts: Debt[];
  /** Set while the after-host command is due for one of its hosts, and has not passed. */
  afterHost?: Wait;
}

export function withMotion(group: Group, round: Round): LiveGroup {
  const { tasks } = group;
  // Later checks in the turn see the marks that it sets.
  const machines = group.machines.map((machine) => ({ ...machine }));
  return {
    round,
    ...group,
    machines,
    task: tasks.find(({ isDue }) => isDue),
    braked: machines.filter(isAtBrake),
    draining: machines.filter((machine) => machine.deleting && !isAtBrake(machine)),
    building: machines.filter(isBuilding),
    serving: new Set(machines.filter(isServing)),
    isUnderWay: false,
    debts: [...(group.debts ?? [])],
    afterHost: undefined,
  };
}

/**
 * Cluster API skips pre-drain hooks for a Machine without a Node. See `isDeleteNodeAllowed` in
 * `internal/controllers/machine/machine_controller.go`.
 */
function isAtBrake({ deleting, hasNode, marks }: Machine): boolean {
  return deleting && hasNode && marks.includes('brake');
}

function isBuilding({ deleting, hasNode, healthy, marks }: Machine): boolean {
  return !deleting && (!hasNode || (!healthy && marks.includes('shield')));
}

export function isServing(machine: Machine): boolean {
  return machine.healthy || (isAtBrake(machine) && !machine.failed);
}

export const idsOf = (all: readonly { id: string }[]) => all.map(({ id }) => id);
export const namesOf = (machines: readonly { name: string }[], most?: number) =>
  listOf(
    machines.map(({ name }) => name),
    most,
  );
export const titleOf = ({ round, label }: LiveGroup) => `${round.cluster} ${label}`;

export const isHeld = ({ hold }: Group) => hold === 'own' || hold === 'inherited';
export const stayingIn = ({ machines }: Group) => machines.filter(({ deleting }) => !deleting);
export const outdatedIn = (group: Group) => stayingIn(group).filter(({ upToDate }) => !upToDate);
export const hasOutdated = ({ machines }: Group) => machines.some(({ upToDate }) => !upToDate);

/** Outdated, or on a host that the plan has to clear although it is up to date. */
export const mustGo = ({ upToDate, listedAs }: Machine) =>
  !upToDate || listedAs === 'retired' || listedAs === 'replaced';

/** It renews nodes, and keeps its group's size. */
export const isRollout = (task?: Pick<Task, 'kind'>) => task?.kind === 'replace' || rollsOutdated(task);
export const rollsOutdated = (task?: Pick<Task, 'kind'>) =>
  task?.kind === 'RollingUpdate' ||
  task?.kind === 'OnDelete' ||
  task?.kind === 'Stepwise' ||
  hasNoBrakes(task);
/** Its nodes cannot be held back one by one. */
export const hasNoBrakes = (task?: Pick<Task, 'kind'>) =>
  task?.kind === 'InPlace' || task?.kind === 'Provider' || task?.kind === 'Unbraked';

export const isStepwise = ({ tasks }: Group) => tasks.some(({ kind }) => kind === 'Stepwise');

export function isMoving({ braked, draining, building }: LiveGroup): boolean {
  return braked.length + draining.length + building.length > 0;
}

/** `draining web-01, building web-04`, or nothing. */
export function describeMotion({ draining, building, task }: LiveGroup): string {
  const claimed = building.filter(({ hasHost }) => hasHost || !task?.claims);
  return [
    draining.length > 0 && `draining ${namesOf(draining, 3)}`,
    claimed.length > 0 && `building ${namesOf(claimed, 3)}`,
    building.length > claimed.length && 'claiming a host',
  ]
    .filter(Boolean)
    .join(', ');
}

/** Outdated, or left at a brake. */
export function dueToGo({ machines }: Group): Machine[] {
  return machines.filter((machine) => !machine.upToDate || isAtBrake(machine));
}

/** All its old machines are still there, in whatever health. */
export function hasLostNone(group: LiveGroup): boolean {
  return dueToGo(group).length >= group.replicas && group.draining.length === 0;
}

/** Hosts that it has beyond its size. Negative while it is short of some. */
export function surplusOf({ machines, replicas }: Group): number {
  return machines.filter(({ hasHost }) => hasHost).length - replicas;
}

/** The machines that its MachineSets ask for together. Under OnDelete, an old one replaces none that it loses. */
export function wantedBy(group: Group): number {
  const isOnDelete = group.tasks.some(({ kind }) => kind === 'OnDelete');
  const sizeOf = ({ id }: MachineSet) => stayingIn(group).filter(({ set }) => set === id).length;
  return sum(
    group.sets.map((set) =>
      isOnDelete && !set.isCurrent ? Math.min(set.replicas, sizeOf(set)) : set.replicas,
    ),
  );
}

/** Its current MachineSet, once that has shown that it can make a healthy machine. */
export function provenSet({ sets, machines }: Group): MachineSet | undefined {
  return sets.find(
    ({ id, isCurrent }) => isCurrent && machines.some(({ set, healthy }) => healthy && set === id),
  );
}

/** A MachineSet has been told to shrink and has yet to pick its machine. No hold on the group stops that. */
export function isAboutToMark(group: Group): boolean {
  const staying = groupBy(stayingIn(group), ({ set }) => set);
  return group.sets.some(({ id, replicas }) => (staying.get(id)?.length ?? 0) > replicas);
}

export function paceOf({ role, maxUnavailable }: Group, task: Task): Pace {
  return { ...task, maxUnavailable, isControlPlane: role === 'control-plane' };
}

/** No hold keeps it back for long: a control plane must be released, and a new group cannot be held. */
export const startsAtOnce = ({ role, presence }: Group) => role === 'control-plane' || presence === 'absent';

/** What writing a round's specs commits the run to. */
export function timeToWriteRound({ groups }: Round): number {
  const pacesOf = (group: Group) =>
    group.tasks.filter(({ kind }) => kind !== 'discard').map((task) => paceOf(group, task));
  return timeToWrite(groups.filter(startsAtOnce).flatMap(pacesOf), groups.flatMap(pacesOf));
}
