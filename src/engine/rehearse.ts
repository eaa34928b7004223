import { setImmediate } from 'node:timers/promises';
import { type ApplyResult, applyPlan } from '../applier/apply.js';
import type { ApplyOptions as ApplierOptions } from '../applier/options.js';
import { requireSound } from '../applier/refusals.js';
import { areHostsUnreadable } from '../hosts/registry.js';
import type { KubeObject } from '../kube/objects.js';
import { readFleet } from '../model/fleet.js';
import type { Plan } from '../plan/plan.js';
import { drainedBy, hostsAtRisk } from '../plan/step-traits.js';
import type { Drill } from '../simulator/drills.js';
import type { Faults } from '../simulator/faults.js';
import { RefitError } from '../support/errors.js';
import { deadlineOf } from './apply.js';
import { notifying } from './notify.js';
import type { RehearseOptions } from './options.js';
import { timeAsPlanned } from './rehearsal-times.js';
import { standInFor } from './stand-in.js';

/** Applies a plan to a simulation of the cluster, on a virtual clock. It contacts nothing and runs no gate. */
export async function rehearse(plan: Plan, options: RehearseOptions = {}): Promise<ApplyResult> {
  requireSound(plan);
  const standIn = options.current && (await standInFor(plan, options.current));
  const snapshot = standIn?.snapshot ?? plan.context.observed;
  if (!snapshot && plan.steps.length > 0) {
    const message = 'The plan no longer holds what it observed. Give a starting point with --current.';
    throw new RefitError('usage', message);
  }
  const { simulate } = await import('../simulator/simulation.js');
  const { objects = [], identity, workloads, unreadable = [] } = snapshot ?? {};
  const site = { identity, workloads, endlessHosts: areHostsUnreadable({ unreadable }) };
  const simulation = await simulate(objects, {
    ...site,
    minutesPerHost: plan.policy.minutesPerHost,
  });
  timeAsPlanned(plan.policy, simulation);
  const { api, clock, faults } = simulation;
  const { rehearsalStack } = await import('../simulator/helm.js');
  const { window } = options;
  const drills = await drillsFor(plan, objects, options.faults);
  const settings: ApplierOptions = {
    ...options,
    ...(await rehearsalStack({ api, clock }, snapshot ?? { objects: [] })),
    api,
    // Virtual time alone never yields to the event loop, where signals are heard and the live view is drawn.
    clock: { ...clock, sleep: (...times) => clock.sleep(...times).then(() => setImmediate()) },
    simulated: true,
    bindings: standIn?.bindings,
    operator: 'rehearsal',
    gate: undefined,
    afterHost: undefined,
    deadline: deadlineOf(window instanceof Date ? window.getTime() - Date.now() : window, clock.now()),
  };
  return notifying(options, (onEvent) =>
    applyPlan(plan, {
      ...settings,
      onEvent(event) {
        onEvent?.(event);
        // Any sooner, and the plan would only be refused as stale.
        if (event.type === 'run-started') drills(faults);
      },
    }),
  );
}

/** Checks the faults against what the rehearsal has, and gives a way to start them. */
async function drillsFor(plan: Plan, objects: readonly KubeObject[], drills: readonly Drill[] = []) {
  const { checkDrill, startDrill } = await import('../simulator/drills.js');
  if (drills.length > 0) {
    const named = plan.steps.flatMap((step) => [...drainedBy(step), ...hostsAtRisk(step)]);
    const hosts = [...readFleet(objects).hosts.keys(), ...named];
    for (const drill of drills) checkDrill(drill, { hosts, specs: JSON.stringify([plan.steps, objects]) });
  }
  return (faults: Faults) => {
    for (const drill of drills) startDrill(drill, faults);
  };
}
