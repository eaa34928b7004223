import type { KubeObject } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import { readInventory } from '../../model/provider.js';
import { providerDeployments } from '../../model/provider-components.js';
import { unmet } from '../../plan/checks.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import { numberAt } from '../../support/json.js';
import { isInterrupted } from './targets.js';

/** An upgrade, by refit or by clusterctl, was cut short and has left some provider without its controllers. */
function isHalfway({ objects }: Fleet): boolean {
  const isStopped = (deployment: KubeObject) => numberAt(deployment, 'spec.replicas') === 0;
  return readInventory(objects).some(
    (provider) => isInterrupted(provider) || providerDeployments(objects, provider).every(isStopped),
  );
}

/**
 * No machine may be on the move while the controllers are replaced. If they are stopped already, though, a
 * rollout cannot end before the upgrade does, and waiting for it would be waiting for ever.
 */
export function quietClusters(fleet: Fleet): { preconditions: Precondition[]; findings: Finding[] } {
  const preconditions: Precondition[] = [];
  const findings: Finding[] = [];
  const report = isHalfway(fleet)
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
