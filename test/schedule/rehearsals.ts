import { applyPlan } from '../../src/applier/apply.js';
import { rehearse } from '../../src/engine/rehearse.js';
import { isBlocked, type Plan } from '../../src/plan/plan.js';
import { type Simulation, simulate } from '../../src/simulator/simulation.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import type { FleetSketch } from '../support/fleet-files.js';
import { planBetween } from './plans.js';

export function planUpgrade(fleet: FleetSketch): Plan {
  const plan = planBetween(fleet);
  if (isBlocked(plan)) throw new Error(JSON.stringify(plan.findings));
  return plan;
}

/** How long the plan takes in `apply --rehearse`. */
export async function rehearsedMinutes(plan: Plan): Promise<number> {
  const times: number[] = [];
  const { outcome, message } = await rehearse(plan, { onEvent: ({ at }) => times.push(Date.parse(at)) });
  if (outcome !== 'done') throw new Error(message);
  return (times[times.length - 1] - times[0]) / MINUTE;
}

function simulationOf({ context: { observed }, policy }: Plan): Promise<Simulation> {
  const { objects = [], identity, workloads } = observed ?? {};
  return simulate(objects, { identity, workloads, minutesPerHost: policy.minutesPerHost });
}

/** Says whether the plan is done, as opposed to parked. */
async function applyTo({ api, clock }: Simulation, plan: Plan, deadline?: number): Promise<boolean> {
  const { outcome, message } = await applyPlan(plan, { api, clock, deadline, simulated: true });
  if (outcome !== 'done' && outcome !== 'parked') throw new Error(message);
  return outcome === 'done';
}

/** How many of the policy's windows the plan takes, with an apply in each. */
export async function rehearsedWindows(plan: Plan): Promise<number> {
  const simulation = await simulationOf(plan);
  const { clock } = simulation;
  const most = 2 * plan.forecast.windows + 2;
  for (let windows = 1; windows <= most; windows++) {
    if (await applyTo(simulation, plan, clock.now() + plan.policy.windowMinutes * MINUTE)) return windows;
    await clock.sleep(20 * HOUR);
  }
  throw new Error(`The plan is still parked after ${most} windows.`);
}

/** How long the plan takes when each of these hosts needs that many times as long to be provisioned. */
export async function minutesOnHosts(plan: Plan, factors: [host: string, factor: number][]): Promise<number> {
  const simulation = await simulationOf(plan);
  for (const [host, factor] of factors) simulation.faults.slowHost(host, factor);
  const start = simulation.clock.now();
  await applyTo(simulation, plan);
  return (simulation.clock.now() - start) / MINUTE;
}
