import { deploymentView } from '../../api/kubernetes.js';
import type { Fleet } from '../../model/fleet.js';
import type { InstalledProvider } from '../../model/provider.js';
import { providerDeployments } from '../../model/provider-components.js';
import { unmet } from '../../plan/checks.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import { isInterrupted } from './targets.js';

/** An upgrade, by refit or by clusterctl, was cut short and has left the provider without its controllers. */
function isStopped(provider: InstalledProvider, { objects }: Fleet): boolean {
  const deployments = providerDeployments(objects, provider);
  return isInterrupted(provider) || deployments.every((each) => deploymentView.read(each).replicas === 0);
}

/**
 * No rollout may run while the controllers are replaced. But if some are stopped already, a rollout cannot end until
 * the upgrade has, so it only gets a warning.
 */
export function quietClusters(fleet: Fleet, upgraded: readonly InstalledProvider[] = []) {
  const preconditions: Precondition[] = [];
  const findings: Finding[] = [];
  const report = upgraded.some((provider) => isStopped(provider, fleet))
    ? { finding: warning, remedy: 'Some controllers are stopped already, so the upgrade goes first.' }
    : { finding: blocker, remedy: 'Let it finish, or apply a plan without the providers first.' };
  for (const { namespace, name } of fleet.clusters.values()) {
    const condition: Precondition = { check: 'no-rollout', cluster: { namespace, name } };
    const problem = unmet(condition, fleet, { isDone: () => true });
    const message = `Providers should not be upgraded during a rollout. ${problem}. ${report.remedy}`;
    if (problem) findings.push(report.finding('provider-during-rollout', message, { cluster: name }));
    else preconditions.push(condition);
  }
  return { preconditions, findings };
}
