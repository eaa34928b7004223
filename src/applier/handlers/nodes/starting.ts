import { Annotation } from '../../../kube/names.js';
import { type Group, nodesWithoutMachines } from '../../../model/group.js';
import { hasFailed, isNodeUnreachable, nameInPlan } from '../../../model/machine.js';
import { annotationOf, isHeldByRefit, Mark } from '../../../model/marks.js';
import { givesUpDisks, hasNoBrakes, type NodeStep, runsToItsEnd } from '../../../plan/step-traits.js';
import { sortedBy } from '../../../support/collections.js';
import { formatDuration } from '../../../support/duration.js';
import { RefitError } from '../../../support/errors.js';
import { listOf } from '../../../support/words.js';
import type { Wait } from '../../handler.js';
import { admitMoving } from '../../pacing/admission.js';
import { checkData, checkHost } from '../../pacing/clearance.js';
import { unlistedSpare } from '../../pacing/deviations.js';
import { mark, unmark } from '../../pacing/marks.js';
import { isPlanned } from '../../pacing/planned.js';
import { isCommittedTo, roundOf } from '../../pacing/round.js';
import { timeToStart } from '../../pacing/timing.js';
import type { PacedRun } from '../../run.js';

export function waitForWindow(what: string, needed: number, run: PacedRun): Wait | undefined {
  if (!run.stopping && run.fits(needed)) return undefined;
  return { for: 'window', message: `${what} needs about ${formatDuration(needed)} of a window` };
}

export function waitForTime(step: NodeStep, run: PacedRun): Wait | undefined {
  if (isCommittedTo(step, run)) return undefined;
  return waitForWindow(runsToItsEnd(step) ? 'the whole group' : 'the next host', timeToStart(step, run), run);
}

export async function admit(step: NodeStep, group: Group, run: PacedRun): Promise<Wait | undefined> {
  if (group.held && !isHeldByRefit(group.object)) {
    return {
      for: 'cluster',
      message: 'somebody else has paused the group, and refit lifts only its own pauses',
    };
  }
  return admitMoving(step, run) ?? (await clearAhead(step, group, run));
}

/**
 * Without brakes, this is the only chance to check each host. A control plane has brakes, but it heals nothing
 * while one of its Machines waits at one, so the host that it will take first is checked before it is released.
 */
async function clearAhead(step: NodeStep, group: Group, run: PacedRun): Promise<Wait | undefined> {
  const planned = runsToItsEnd(step)
    ? group.machines.filter((each) => each.node && isPlanned(each, step, run))
    : [];
  const oldestFirst = sortedBy(
    planned.filter((machine) => !hasFailed(machine)),
    ({ object }) => object.metadata.creationTimestamp ?? '',
  );
  const outgoing = [
    ...(hasNoBrakes(step) ? oldestFirst : oldestFirst.slice(0, 1)),
    ...(givesUpDisks(step) ? nodesWithoutMachines(group) : []),
  ];
  const waitFor = (obstacle: Wait): Wait =>
    run.stopping && !obstacle.undecided ? { ...obstacle, for: 'window' } : obstacle;

  for (const machine of hasNoBrakes(step) && givesUpDisks(step) ? planned.filter(hasFailed) : []) {
    const message = await checkData(machine, step, run);
    if (message) return waitFor({ for: 'cluster', message });
  }
  const cleared = run.once(`cleared ahead ${step.id}`, () => new Set<string>());
  for (const machine of outgoing) {
    const obstacle = cleared.has(machine.name) ? undefined : await checkHost(machine, step, run);
    if (obstacle) return waitFor(obstacle);
    cleared.add(machine.name);
  }
  return undefined;
}

/** Hands the group back to its controller, which may now go as far as the brakes. */
export async function release(step: NodeStep, group: Group, run: PacedRun): Promise<void> {
  const unlisted = unlistedSpare(step, run);
  if (unlisted) throw new RefitError('plan-stale', unlisted);
  if (step.kind === 'nodes.scale' && step.to > 0 && step.to < step.from) await nameLeavers(step, group, run);
  await unmark(run.api, group.object, [Mark.hold]);
}

/**
 * Has machines with an unreachable Node deleted first. A MachineSet takes them for healthy, so it would otherwise mark
 * a machine that the group cannot lose, and wait for ever.
 */
export async function putUnreachableFirst(step: NodeStep, group: Group, run: PacedRun): Promise<void> {
  if (step.kind !== 'nodes.rollout' || step.role !== 'worker' || step.strategy !== 'RollingUpdate') return;
  for (const machine of group.machines.filter(
    (each) => isNodeUnreachable(each) && !each.upToDate && !each.deleting,
  )) {
    await mark(run.api, machine.object, [Mark.leaving], roundOf(step, run).owner);
  }
}

async function nameLeavers(step: NodeStep, group: Group, run: PacedRun): Promise<void> {
  const staying = group.machines.filter((machine) => !isPlanned(machine, step, run) && !machine.deleting);
  const rivals = staying.filter(
    (machine) => annotationOf(machine.object, Annotation.deleteMachine) !== undefined,
  );
  if (rivals.length > 0) {
    throw new RefitError(
      'plan-stale',
      `${step.id}: expected ${listOf(step.hosts)} to leave, found ${listOf(rivals.map(nameInPlan))} annotated to leave first.`,
    );
  }
  for (const machine of group.machines.filter((each) => isPlanned(each, step, run))) {
    await mark(run.api, machine.object, [Mark.leaving], roundOf(step, run).owner);
  }
}
