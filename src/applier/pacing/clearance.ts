import { drainObstacles } from '../../model/drain.js';
import { type Machine, nameInPlan } from '../../model/machine.js';
import { observeDrains } from '../../observe/drains.js';
import { readScope } from '../../observe/scope.js';
import { unmet } from '../../plan/checks.js';
import { clusterOf, type NodeStep } from '../../plan/step.js';
import { formatDuration, MINUTE, SECOND } from '../../support/duration.js';
import { messageOf, RefitError } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import type { Wait } from '../handler.js';
import type { Gate } from '../options.js';
import type { PacedRun } from '../run.js';

/** `refused`: a check has said no, as against one that has not answered yet. */
export type Obstacle = Wait & { refused: boolean };

const DEFAULT_GATE_TIMEOUT = 30 * MINUTE;
const GATE_RETRY = 10 * SECOND;
/** A pass is about the moment it was given. */
const GATE_PASS_LASTS = MINUTE;

const refusal = (message: string): Obstacle => ({ for: 'cluster', message, refused: true });

/** The last look before a host is let go: its BMC, its pods, and the operator's gate. */
export async function clear(machine: Machine, step: NodeStep, run: PacedRun): Promise<Obstacle | undefined> {
  return (
    (await checkBmc(machine, run)) ?? (await checkPods(machine, step, run)) ?? checkGate(machine, step, run)
  );
}

/** The provider must power a host off to release it, and never tries twice. */
export async function checkBmc({ host }: Machine, run: PacedRun): Promise<Obstacle | undefined> {
  if (host === undefined) return undefined;
  const fleet = await readScope(run.api, { hardwareNamespace: run.plan.hardwareNamespace, hosts: [host] });
  const problem = unmet({ check: 'bmcs', hosts: [host] }, fleet, { isDone: () => true });
  return problem === undefined
    ? undefined
    : refusal(`${host} could not be powered off after its drain: ${problem}`);
}

async function checkPods(machine: Machine, step: NodeStep, run: PacedRun): Promise<Obstacle | undefined> {
  if (machine.node === undefined) return undefined;
  const host = nameInPlan(machine);
  try {
    const workload = await run.api.workload(clusterOf(step));
    const { budgets, localPods } = drainObstacles(await observeDrains(workload, machine.node))(machine.node);
    if (localPods.length > 0)
      run.notice('warning', `${host} has local volumes, used by ${listOf(localPods)}.`, step.id);
    const refusing = budgets.map(
      ({ budget, pods }) => `PodDisruptionBudget ${budget} allows no eviction of ${listOf(pods)}`,
    );
    return refusing.length > 0 ? refusal(`${host} cannot be drained: ${refusing.join('; ')}`) : undefined;
  } catch (error) {
    if (!(error instanceof RefitError)) throw error;
    // The drain itself still honours every budget. Only the warning ahead of it is lost.
    run.notice(
      'warning',
      `Disruption budgets of ${step.cluster} are not checked ahead: ${error.message}`,
      step.id,
    );
    return undefined;
  }
}

interface GateState {
  firstAskedAt: number;
  asking?: AbortController;
  answer?: { at: number; passed: boolean; detail?: string };
}

function checkGate(machine: Machine, step: NodeStep, run: PacedRun): Obstacle | undefined {
  const { gate, gateTimeout = DEFAULT_GATE_TIMEOUT } = run.options;
  if (!gate) return undefined;
  const host = nameInPlan(machine);
  const now = run.clock.now();
  const states = run.once('gates', () => new Map<string, GateState>());
  const state = states.get(machine.name) ?? { firstAskedAt: now };
  states.set(machine.name, state);
  const { answer } = state;

  if (answer?.passed) {
    states.delete(machine.name);
    return now - answer.at <= GATE_PASS_LASTS ? undefined : checkGate(machine, step, run);
  }
  const said = answer?.detail ? `: ${answer.detail}` : '';
  if (now - state.firstAskedAt > gateTimeout) {
    state.asking?.abort();
    const message = `The gate did not pass for ${host} within ${formatDuration(gateTimeout)}${said}`;
    throw new RefitError('step-failed', message);
  }
  if (!state.asking && (!answer || now - answer.at >= GATE_RETRY)) ask(gate, state, machine, step, run);
  return answer
    ? refusal(`the gate refuses ${host}${said}`)
    : { for: 'cluster', message: `asking the gate about ${host}`, refused: false };
}

function ask(gate: Gate, state: GateState, machine: Machine, step: NodeStep, run: PacedRun): void {
  const request = {
    cluster: step.cluster,
    group: step.group ?? step.role,
    host: nameInPlan(machine),
    node: machine.node,
  };
  state.asking = new AbortController();
  gate(request, AbortSignal.any([state.asking.signal, run.ended.signal]))
    .catch((error) => ({ passed: false, detail: messageOf(error) }))
    .then((answer) => {
      state.answer = { ...answer, at: run.clock.now() };
      state.asking = undefined;
    });
}
