import type { KubeObject } from '../../kube/objects.js';
import { refusingBudgets } from '../../model/drain.js';
import { type Machine, nameInPlan, type Outgoing } from '../../model/machine.js';
import { Mark } from '../../model/marks.js';
import { observeDrains } from '../../observe/drains.js';
import { readScope } from '../../observe/scope.js';
import { unmet } from '../../plan/checks.js';
import { acceptsDataLoss, adviceOnData, type Drain, dataLosses, describeData } from '../../plan/data-loss.js';
import { clusterOf } from '../../plan/step.js';
import { type DrainingStep, givesUpDisks } from '../../plan/step-traits.js';
import { RefitError } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import type { Wait } from '../handler.js';
import { requireApprovedServers } from '../host-checks.js';
import type { PacedRun } from '../run.js';
import { checkGate } from './gate.js';
import { unmark } from './marks.js';

/** The last checks before a host is let go: its Hardware and BMC, its data and pods, and the operator's gate. */
export async function checkHost(
  machine: Outgoing,
  step: DrainingStep,
  run: PacedRun,
): Promise<Wait | undefined> {
  const refusal = (await checkHardware(machine, run)) ?? (await checkPods(machine, step, run));
  return refusal === undefined ? checkGate(machine, step, run) : { for: 'cluster', message: refusal };
}

/** The drain is recorded first, so that a run after a crash can tell this machine from the next one on its host. */
export async function liftBrake(machine: Machine, step: DrainingStep, run: PacedRun): Promise<void> {
  run.journal.openHost(step.id, 'hosts', nameInPlan(machine));
  await run.journal.save(run.api);
  await unmark(run.api, machine.object, [Mark.brake]);
}

/**
 * Checks the host's identity and BMC. The provider powers a host off to release it, does not retry if that fails, and
 * may claim it again at once.
 */
export async function checkHardware({ host }: Outgoing, run: PacedRun): Promise<string | undefined> {
  if (host === undefined) return undefined;
  const fleet = await readScope(run.api, { hardwareNamespace: run.plan.hardwareNamespace, hosts: [host] });
  requireApprovedServers(fleet, run);
  const problem = unmet({ check: 'bmcs', hosts: [host] }, fleet, { isDone: () => true });
  return problem && `${host} could not be powered off after its drain: ${problem}`;
}

async function checkPods(machine: Outgoing, step: DrainingStep, run: PacedRun): Promise<string | undefined> {
  const drain = drainOf(machine, step);
  if (!drain) return undefined;
  const objects = await readNode(drain, run);
  const refusal = refusalOverData(drain, objects, run);
  if (refusal !== undefined) return refusal;
  if (objects instanceof RefitError) {
    // The drain itself still honours every budget. Only the warning ahead of it is lost.
    const message = `Disruption budgets of ${step.cluster} are not checked ahead: ${objects.message}`;
    run.notice('warning', message, step.id);
    return undefined;
  }
  const refusing = refusingBudgets(objects)(drain.node).map(
    ({ budget, pods }) => `PodDisruptionBudget ${budget} allows no eviction of ${listOf(pods)}`,
  );
  return refusing.length > 0 ? `${drain.host} cannot be drained: ${refusing.join('; ')}` : undefined;
}

/** For a failed or surplus machine, which no gate or budget is asked about, in a group that this step drains. */
export async function checkData(machine: Machine, step: DrainingStep, run: PacedRun) {
  const drain = drainOf(machine, step);
  return drain && refusalOverData(drain, await readNode(drain, run), run);
}

function drainOf(machine: Outgoing, step: DrainingStep): Drain | undefined {
  return machine.node === undefined ? undefined : { step, host: nameInPlan(machine), node: machine.node };
}

async function readNode({ step, node }: Drain, run: PacedRun): Promise<KubeObject[] | RefitError> {
  try {
    return await observeDrains(await run.api.workload(clusterOf(step)), node);
  } catch (error) {
    if (error instanceof RefitError) return error;
    throw error;
  }
}

function refusalOverData(
  drain: Drain,
  objects: KubeObject[] | RefitError,
  run: PacedRun,
): string | undefined {
  const { step, host } = drain;
  // A rehearsal was checked at its start. Its new Nodes lack the real ones' labels, so a shared volume would seem pinned.
  if (!givesUpDisks(step) || run.simulated) return undefined;
  const isAccepted = acceptsDataLoss(run.plan.policy, step);
  if (objects instanceof RefitError) {
    return isAccepted
      ? undefined
      : `${host} is not drained until it can be checked for local data: ${objects.message}`;
  }
  const data = describeData(dataLosses([drain], objects));
  if (data === '') return undefined;
  if (!isAccepted) return `draining ${host} would lose local data: ${data}. ${adviceOnData(step)}`;
  run.notice('warning', `The policy accepts the loss of ${data}.`, step.id);
  return undefined;
}
