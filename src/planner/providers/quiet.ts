import type { Fleet } from '../../model/fleet.js';
import { readInventory } from '../../model/provider.js';
import { providerDeployments } from '../../model/provider-components.js';
import { unmet } from '../../plan/checks.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import { numberAt } from '../../support/json.js';
import { isInterrupted } from './targets.js';

/** An upgrade, by refit or by clusterctl, was cut short and has left some provider without its controllers. */
function isHalfway({ objects }: Fleet): boolean {
  return readInventory(objects).some(
    (provider) =>
      isInterrupted(provider) ||
      providerDeployments(objects, provider).some(
        (deployment) => numberAt(deployment, 'spec.replicas') === 0,
      ),
  );
}

/**
 * No machine may be on the move while the controllers are replaced. If they are stopped already, though, a
 * rollout cannot end before the upgrade does, and waiting for it would be waiting for ever.
 */
export function quietClusters(fleet: Fleet): { preconditions: Precondition[]; findings: Finding[] } {
  const clusters = isHalfway(fleet) ? [] : [...fleet.clusters.values()];
  const preconditions = clusters.map(({ namespace, name }) => ({
    check: 'no-rollout' as const,
    cluster: { namespace, name },
  }));
  const findings = preconditions.flatMap((condition) => {
    const problem = unmet(condition, fleet, { isDone: () => true });
    const message = `Providers cannot be upgraded during a rollout. ${problem}. Let it finish, or apply a plan without the providers first.`;
    return problem ? [blocker('provider-during-rollout', message, { cluster: condition.cluster.name })] : [];
  });
  return { preconditions, findings };
}
