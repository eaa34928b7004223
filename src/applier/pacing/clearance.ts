import { drainObstacles } from '../../model/drain.js';
import { type Machine, nameInPlan } from '../../model/machine.js';
import { Mark } from '../../model/marks.js';
import { observeDrains } from '../../observe/drains.js';
import { readScope } from '../../observe/scope.js';
import { unmet } from '../../plan/checks.js';
import { clusterOf, type DrainingStep } from '../../plan/step.js';
import { RefitError } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import type { Wait } from '../handler.js';
import type { PacedRun } from '../run.js';
import { checkGate } from './gate.js';
import { unmark } from './marks.js';

/** The last look before a host is let go: its BMC, its pods, and the operator's gate. */
export async function checkHost(
  machine: Machine,
  step: DrainingStep,
  run: PacedRun,
): Promise<Wait | undefined> {
  const refusal = (await checkBmc(machine, run)) ?? (await checkPods(machine, step, run));
  return refusal === undefined ? checkGate(machine, step, run) : { for: 'cluster', message: refusal };
}

/** It is recorded first, so that the run after a crash can tell this machine from the next on its host. */
export async function liftBrake(machine: Machine, step: DrainingStep, run: PacedRun): Promise<void> {
  run.journal.openHost(step.id, 'hosts', nameInPlan(machine));
  await run.journal.save(run.api);
  await unmark(run.api, machine.object, [Mark.brake]);
}

/** The provider must power a host off to release it, and never tries twice. */
export async function checkBmc({ host }: Machine, run: PacedRun): Promise<string | undefined> {
  if (host === undefined) return undefined;
  const fleet = await readScope(run.api, { hardwareNamespace: run.plan.hardwareNamespace, hosts: [host] });
  const problem = unmet({ check: 'bmcs', hosts: [host] }, fleet, { isDone: () => true });
  return problem && `${host} could not be powered off after its drain: ${problem}`;
}

async function checkPods(machine: Machine, step: DrainingStep, run: PacedRun): Promise<string | undefined> {
  if (machine.node === undefined) return undefined;
  const host = nameInPlan(machine);
  const warn = (message: string) => run.notice('warning', message, step.id);
  try {
    const workload = await run.api.workload(clusterOf(step));
    const { budgets, localPods } = drainObstacles(await observeDrains(workload, machine.node))(machine.node);
    if (localPods.length > 0) warn(`${host} has local volumes, used by ${listOf(localPods)}.`);
    const refusing = budgets.map(
      ({ budget, pods }) => `PodDisruptionBudget ${budget} allows no eviction of ${listOf(pods)}`,
    );
    return refusing.length > 0 ? `${host} cannot be drained: ${refusing.join('; ')}` : undefined;
  } catch (error) {
    if (!(error instanceof RefitError)) throw error;
    // The drain itself still honours every budget. Only the warning ahead of it is lost.
    warn(`Disruption budgets of ${step.cluster} are not checked ahead: ${error.message}`);
    return undefined;
  }
}
