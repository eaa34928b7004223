import type { KubeObject } from '../../kube/objects.js';
import { refusingBudgets } from '../../model/drain.js';
import { type Machine, nameInPlan, type Outgoing } from '../../model/machine.js';
import { observeDrains } from '../../observe/drains.js';
import { readScope } from '../../observe/scope.js';
import { unmet } from '../../plan/checks.js';
import { acceptsDataLoss, adviceOnData, type Drain, dataLosses, describeData } from '../../plan/data-loss.js';
import { hostRefs } from '../../plan/servers.js';
import { clusterOf, type Step } from '../../plan/step.js';
import { givesUpDisks, isDrainingStep } from '../../plan/step-traits.js';
import { disksIn } from '../../plan/steps/nodes.js';
import type { Action, Answer } from '../../rollout/state.js';
import { RefitError } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import { checkAfterHost, checkGate } from '../gate.js';
import { requireApprovedServers } from '../host-checks.js';
import type { PacedRun } from '../run.js';
import type { Targets } from './targets.js';

/** Answers what `decide` asks about one reading. */
export class Answers {
  readonly #targets: Targets;
  readonly #run: PacedRun;
  /** By group and Machine, what is on its Node. Its data and its budgets are both judged from that. */
  readonly #nodes = new Map<string, KubeObject[] | RefitError>();

  constructor(targets: Targets, run: PacedRun) {
    this.#targets = targets;
    this.#run = run;
  }

  /** Adds an answer for each question among the actions. False if there was none. */
  async add(actions: readonly Action[], answers: Record<string, Answer>): Promise<boolean> {
    const asks = actions.filter((action) => action.do === 'ask');
    for (const ask of asks) {
      const refusal = await this.#refusal(ask);
      answers[ask.key] =
        typeof refusal === 'string' ? { for: 'cluster', message: refusal } : (refusal ?? 'pass');
    }
    return asks.length > 0;
  }

  async #refusal(ask: Extract<Action, { do: 'ask' }>) {
    const { question, group, machine: id, step: stepId, replacement } = ask;
    const run = this.#run;
    if (question === 'afterHost') {
      const { cluster, debt } = this.#targets.debt(group, id);
      return checkAfterHost(cluster, debt, this.#targets.machineIfAny(replacement ?? ''), run);
    }
    const machine = this.#targets.machineIfAny(id) ?? { name: id, node: id };
    // A Machine that a health check or an autoscaler deletes has no step.
    if (question === 'server') return checkHardware(machine, stepId ? run.step(stepId) : undefined, run);
    const step = run.step(stepId);
    if (!isDrainingStep(step)) throw new Error(`${step.id} drains no host`);
    if (question === 'gate') return checkGate(machine, step, run);
    if (machine.node === undefined) return undefined;
    const drain = { step, host: nameInPlan(machine), node: machine.node };
    const key = `${group} ${id}`;
    const objects = this.#nodes.get(key) ?? (await readNode(drain, run));
    this.#nodes.set(key, objects);
    return (question === 'data' ? refusalOverData : refusalOverBudgets)(drain, objects, run);
  }
}

/**
 * Checks the host's identity and BMC. The provider powers a host off to release it, does not retry if that fails, and
 * may claim it again at once.
 */
async function checkHardware(
  { host, infrastructure }: Outgoing & Pick<Machine, 'infrastructure'>,
  step: Step | undefined,
  run: PacedRun,
): Promise<string | undefined> {
  if (host === undefined) return undefined;
  const fleet = await readScope(run.api, {
    hardwareNamespace: run.plan.hardwareNamespace,
    hosts: hostRefs(run.plan, [host]),
  });
  requireApprovedServers(fleet, run);
  const { object, inventory } = fleet.hosts.get(host) ?? {};
  const obstacle = object && inventory?.whyNotReleasable?.(object, infrastructure);
  if (obstacle) return `${host} cannot be released: ${obstacle}`;
  if (object && step && disksIn(step)?.uncleaned.includes(host) && inventory?.cleansOnRelease?.(object))
    return `${host} would be cleaned on release, and the plan says that its disks are kept. Turn cleaning off on it, or plan again`;
  const problem = unmet({ check: 'bmcs', hosts: [host] }, fleet, { isDone: () => true });
  return (
    problem && `${host} could not be powered off after its drain: ${problem}. Mend that BMC, and carry on`
  );
}

function refusalOverBudgets(
  drain: Drain,
  objects: KubeObject[] | RefitError,
  run: PacedRun,
): string | undefined {
  const { step } = drain;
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
  const data = describeData(dataLosses([drain], objects, run.plan.policy));
  if (data === '') return undefined;
  if (!isAccepted) return `draining ${host} would lose local data: ${data}. ${adviceOnData(step)}`;
  run.notice('warning', `The policy accepts the loss of ${data}.`, step.id);
  return undefined;
}
