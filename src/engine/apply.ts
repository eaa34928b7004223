import { hostname, userInfo } from 'node:os';
import { type ApplyResult, applyPlan } from '../applier/apply.js';
import type { ApplyOptions as ApplierOptions } from '../applier/options.js';
import { requireIdentity, requireSound } from '../applier/refusals.js';
import type { KubeApi } from '../kube/api.js';
import { whoAmI } from '../kube/identity.js';
import type { Plan } from '../plan/plan.js';
import { traitsOf } from '../plan/step-traits.js';
import { beforeExpiry } from './expiry.js';
import { notifying } from './notify.js';
import type { ApplyOptions, RunOptions, TimeOptions } from './options.js';
import { secretsFor } from './secrets.js';
import { type ClusterOptions, reach } from './snapshot.js';

export function deadlineOf(window: TimeOptions['window'], now: number): number | undefined {
  return typeof window === 'number' ? now + window : window?.getTime();
}

/** Connects, and names the operator as the cluster and this machine know them. */
export async function runOptionsFor(
  options: ClusterOptions & RunOptions & TimeOptions,
): Promise<ApplierOptions> {
  const api = await reach(options);
  const operator = options.operator ?? (await operatorOf(api));
  return { ...options, api, operator, deadline: deadlineOf(options.window, Date.now()) };
}

async function operatorOf(api: KubeApi): Promise<string> {
  return `${(await whoAmI(api)) ?? userInfo().username} on ${hostname()}`;
}

/** Applies a plan, or resumes it. Throws a `RefitError` if it cannot begin. */
export async function apply(plan: Plan, options: ApplyOptions = {}): Promise<ApplyResult> {
  requireSound(plan);
  requireIdentity(plan);
  const changesStack = plan.steps.some((step) => traitsOf(step).area === 'stack');
  const settings = {
    ...(await runOptionsFor(options)),
    ...(changesStack && (await (await import('./stack.js')).stackOptionsFor(options))),
    clusterctl: { path: options.config },
    secrets: await secretsFor(plan, options),
  };
  return notifying(options, (onEvent) =>
    beforeExpiry({ ...settings, onEvent }, (guarded) => applyPlan(plan, guarded)),
  );
}
