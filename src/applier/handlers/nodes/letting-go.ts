import { refTo } from '../../../kube/objects.js';
import type { Group } from '../../../model/group.js';
import { hasFailed, isDueToGo, type Machine, nameInPlan } from '../../../model/machine.js';
import type { StepOf } from '../../../plan/step.js';
import type { NodeStep } from '../../../plan/step-traits.js';
import { listOf } from '../../../support/words.js';
import type { Wait } from '../../handler.js';
import { waitForCap } from '../../pacing/admission.js';
import { whyIndispensable } from '../../pacing/availability.js';
import { checkHost, liftBrake } from '../../pacing/clearance.js';
import { isRoutineDeletion, motionOf } from '../../pacing/motion.js';
import { isPlanned, mustGo } from '../../pacing/planned.js';
import type { PacedRun } from '../../run.js';

type Rollout = StepOf<'nodes.rollout'>;

const until = (message: string): Wait => ({ for: 'cluster', message });

/** The new machine template has made a machine, and that machine has stayed healthy for several readings. */
export function canaryPassed(step: NodeStep, group: Group, run: PacedRun): boolean {
  if (step.kind === 'nodes.scale') return true;
  const hasHealthyNew = group.machines.some((machine) => machine.upToDate && machine.healthy);
  return run.readings.stableFor(`canary of ${step.id}`, hasHealthyNew);
}

/** The braked machines that this step may let go. `guard` handles the others. */
export function candidatesOf(step: NodeStep, group: Group, run: PacedRun): Machine[] {
  return motionOf(group).braked.filter(
    (machine) => isPlanned(machine, step, run) && !isRoutineDeletion(machine, group, [step]),
  );
}

function minAvailableOf(step: NodeStep, group: Group, machine: Machine): number {
  if (step.kind === 'nodes.scale' || step.strategy === 'Provider') return 0;
  // A machine that refit deletes is replaced only after it has gone, whatever the strategy.
  return group.replicas - Math.max(step.maxUnavailable, machine.upToDate ? 1 : 0);
}

function waitForPace(
  step: NodeStep,
  group: Group,
  proven: boolean,
  draining: readonly Machine[],
): Wait | undefined {
  if (step.kind === 'nodes.scale')
    return draining.length > 0 ? until(`draining ${listOf(draining.map(nameInPlan))}`) : undefined;
  if (proven || step.strategy === 'Provider') return undefined;
  // With no surge there is no replacement until a host has gone, so the first goes alone.
  // The same holds while an earlier rollout's machine takes up the surge.
  const needsRoom = step.maxUnavailable > 0 || group.machines.filter(isDueToGo).length > group.replicas;
  const isFirst = needsRoom && draining.length === 0 && hasLostNone(group);
  return isFirst ? undefined : until('waiting for the first new machine to prove healthy');
}

/** All its old machines are still there, in whatever health. */
export function hasLostNone(group: Group): boolean {
  return group.machines.filter(isDueToGo).length >= group.replicas && motionOf(group).draining.length === 0;
}

/** A failed host is down already. If `maxHostsDown` kept it waiting, it would count against the limit for ever. */
function waitForCapOn(machine: Machine, run: PacedRun): Wait | undefined {
  return hasFailed(machine) ? undefined : waitForCap(run);
}

/** Lifts the brakes that may be lifted now, and gives the first reason why another was not. */
export async function letGo(step: NodeStep, group: Group, run: PacedRun): Promise<Wait | undefined> {
  const proven = canaryPassed(step, group, run);
  const { draining } = motionOf(group);
  const gone: Machine[] = [];
  let firstObstacle: Wait | undefined;
  for (const machine of candidatesOf(step, group, run)) {
    const pace = waitForPace(step, group, proven, [...draining, ...gone]);
    if (pace) return firstObstacle ?? pace;
    const obstacle =
      waitForCapOn(machine, run) ??
      waitForAvailability(machine, group, minAvailableOf(step, group, machine), gone) ??
      (await checkHost(machine, step, run));
    // The gate is asked about the next host only when it has answered for this one.
    if (obstacle?.undecided) return obstacle;
    if (obstacle) {
      firstObstacle ??= obstacle;
      continue;
    }
    run.letGoThisTurn += 1;
    await liftBrake(machine, step, run);
    gone.push(machine);
  }
  return firstObstacle;
}

function waitForAvailability(
  machine: Machine,
  group: Group,
  minAvailable: number,
  gone?: readonly Machine[],
) {
  const reason = whyIndispensable(machine, group, minAvailable, gone);
  return reason === undefined ? undefined : until(reason);
}

/** The next Machine that only refit will delete: an outdated one under OnDelete, or one on a retiring host. */
export function nextToDelete(step: NodeStep, group: Group): Machine | undefined {
  if (step.kind !== 'nodes.rollout' || motionOf(group).isMoving || group.machines.length < group.replicas)
    return undefined;
  const left = group.machines.filter((machine) => mustGo(machine, step));
  if (step.strategy !== 'OnDelete' && left.some((machine) => !machine.upToDate)) return undefined;
  return left.find(hasFailed) ?? left[0];
}

/** A deletion cannot be taken back, so it passes the checks first. Its brake has them run again before the drain. */
export async function deleteMachine(machine: Machine, step: Rollout, group: Group, run: PacedRun) {
  const isSteady = group.machines.every((other) => other.healthy || mustGo(other, step));
  if (!run.readings.stableFor(`rest of ${step.id}`, isSteady))
    return until('waiting for the last new machine to prove healthy');
  const wait = waitForAvailability(machine, group, group.replicas - 1) ?? waitForCapOn(machine, run);
  const obstacle = wait ?? (hasFailed(machine) ? undefined : await checkHost(machine, step, run));
  if (obstacle) return obstacle;
  await run.api.write({
    verb: 'delete',
    ref: refTo(machine.object),
    preconditions: { uid: machine.object.metadata.uid },
  });
  return undefined;
}
