import { isBraked, type Machine, nameInPlan } from '../../model/machine.js';
import { type Drain, drainsOf } from '../../plan/data-loss.js';
import { type DrainingStep, isNodeStep, taskKindOf } from '../../plan/step-traits.js';
import { plannedCause } from '../../rollout/causes.js';
import type * as State from '../../rollout/state.js';
import type { PacedRun } from '../run.js';
import { readMachine } from './read.js';
import { liveGroup, roundOf } from './rounds.js';
import { sealOf } from './seals.js';

const LISTED_AS = {
  'nodes.rollout': 'outdated',
  'nodes.replace': 'replaced',
  'nodes.scale': 'scale-down',
  'nodes.discard': 'discarded',
} as const;

/** A host that the journal shows as drained is left out, since earlier releases marked no Machine as original. */
export function listedBy(steps: readonly DrainingStep[], run: PacedRun) {
  const lists = steps.map((step) => {
    const drains = isNodeStep(step) ? (run.journal.step(step.id)?.hosts ?? []) : [];
    return {
      as: LISTED_AS[step.kind],
      hosts: run.once(`hosts of ${step.id}`, () => new Set(step.hosts)),
      drained: new Set(drains.filter(({ finishedAt }) => finishedAt).map(({ host }) => host)),
      retired: step.kind === 'nodes.rollout' ? step.retires : undefined,
      machines: step.kind === 'nodes.replace' ? step.machines : undefined,
    };
  });
  return (machine: Machine): State.Machine['listedAs'] => {
    const name = nameInPlan(machine);
    for (const { as, hosts, drained, retired, machines } of lists) {
      if (retired?.includes(name)) return 'retired';
      // A plan that was made where no hosts were known names the Machines themselves.
      const isListed = hosts.has(machine.name) || hosts.has(name);
      if (machines ? machines.includes(machine.name) : isListed && !drained.has(name)) return as;
    }
    return undefined;
  };
}

/** Tells whether the step is to drain a Machine of its group. */
export function drainedIn(step: DrainingStep, run: PacedRun): (machine: Machine) => boolean {
  const { owner } = roundOf(step, run);
  const group = liveGroup(step, run);
  const isReleased = group !== undefined && sealOf(group, owner).step !== undefined;
  const listed = listedBy([step], run);
  return (machine) => {
    const state = readMachine(machine, owner, { listed });
    const marks = isReleased ? state.marks : [...state.marks, 'original' as const];
    return plannedCause({ ...state, marks }, { kind: taskKindOf(step) }) !== undefined;
  };
}

/** The step's drains that have yet to start. */
export function drainsLeftIn(step: DrainingStep, run: PacedRun): Drain[] {
  const isDrained = drainedIn(step, run);
  return drainsOf(
    step,
    liveGroup(step, run),
    (machine) => (!machine.deleting || isBraked(machine)) && isDrained(machine),
  );
}
