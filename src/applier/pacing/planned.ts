import type { Group } from '../../model/group.js';
import { hasFailed, type Machine, nameInPlan } from '../../model/machine.js';
import type { StepOf } from '../../plan/step.js';
import type { DrainingStep, NodeStep } from '../../plan/step-traits.js';
import type { PacedRun } from '../run.js';

/** Whether the plan has this step drain this machine. */
export function isPlanned(machine: Machine, step: NodeStep, run: PacedRun): boolean {
  if (isNamed(machine, step, run)) return true;
  if (step.kind === 'nodes.scale') return step.to === 0;
  // A group that healed itself has outdated machines on other hosts. A failed one is the operator's to delete.
  return step.strategy === 'Provider' || mustGo(machine, step) || (machine.deleting && hasFailed(machine));
}

/** Whether the plan names this machine. It names hosts, so a new machine on a host already drained does not count. */
export function isNamed(machine: Machine, step: NodeStep, run: PacedRun): boolean {
  const host = nameInPlan(machine);
  if (!step.hosts.includes(host)) return false;
  const drains = run.journal.step(step.id)?.hosts.filter((entry) => entry.host === host) ?? [];
  return drains.every(({ finishedAt }) => machine.deleting && !finishedAt);
}

export function mustGo(machine: Machine, step: StepOf<'nodes.rollout'>): boolean {
  return !machine.upToDate || isPickedBy(step, machine);
}

/** The step takes it out of its group by name, however up to date it is. */
export function isPickedBy(step: DrainingStep, machine: Machine): boolean {
  const picked = step.kind === 'nodes.rollout' ? (step.retires ?? []) : step.hosts;
  return picked.includes(nameInPlan(machine));
}

/** Machines that this step has built, and that an edit to the group has made outdated since. */
export function outdatedAgain(step: NodeStep, group: Group, run: PacedRun): Machine[] {
  const built = new Set(run.journal.step(step.id)?.wiped.map(({ host }) => host));
  return group.machines.filter((machine) => !machine.upToDate && built.has(nameInPlan(machine)));
}
