import type { KubeReader } from '../kube/api.js';
import { clusterIdentity } from '../kube/identity.js';
import { digestOf } from '../plan/digest.js';
import type { Plan } from '../plan/plan.js';
import { RefitError } from '../support/errors.js';
import { count } from '../support/words.js';

/** Throws if the plan was altered or is blocked. */
export function requireSound(plan: Plan): void {
  if (digestOf(plan) !== plan.digest) {
    throw new RefitError(
      'plan-altered',
      'The plan does not match its digest: it was changed after it was made.',
    );
  }
  const errors = plan.findings.filter(({ severity }) => severity === 'error');
  if (errors.length === 0) return;
  const lines = [
    `The plan is blocked by ${count(errors.length, 'error')}:`,
    ...errors.map(({ message }) => `  ${message}`),
  ];
  throw new RefitError('plan-blocked', lines.join('\n'));
}

/** Throws if the plan is tied to no cluster. It needs no connection, so it can be checked first. */
export function requireIdentity({ identity }: Plan): void {
  if (identity !== undefined) return;
  throw new RefitError(
    'wrong-cluster',
    'The plan was made from files and is tied to no cluster. It can be rehearsed; to apply, plan against the cluster.',
  );
}

export async function requireSameCluster(plan: Plan, api: KubeReader): Promise<void> {
  requireIdentity(plan);
  const found = await clusterIdentity(api);
  if (found === plan.identity) return;
  throw new RefitError(
    'wrong-cluster',
    `The plan is for another cluster: expected a kube-system namespace with uid ${plan.identity}, found ${found ?? 'none'}.`,
  );
}
