import { clusterKey, groupsOf } from '../model/cluster.js';
import { drainObstacles } from '../model/drain.js';
import { nameInPlan } from '../model/machine.js';
import { type Finding, warning } from '../plan/finding.js';
import { clusterOf, isNodeStep, type Step } from '../plan/step.js';
import { groupBy, unique } from '../support/collections.js';
import { listOf } from '../support/words.js';
import type { PlanContext } from './context.js';

/** Names what would hold up the plan's drains, and what they would lose. Apply looks again before each host. */
export function findObstacles({ fleet, snapshot }: PlanContext, steps: readonly Step[]): Finding[] {
  const stepsByCluster = groupBy(steps.filter(isNodeStep), (step) => clusterKey(clusterOf(step)));
  return [...stepsByCluster].flatMap(([key, nodeSteps]) => {
    const cluster = fleet.clusters.get(key);
    if (!cluster) return [];
    const drained = new Set(nodeSteps.flatMap((step) => step.hosts));
    const keptDisks = nodeSteps.every((step) => step.kind === 'nodes.rollout' && step.strategy === 'InPlace');
    const obstaclesOn = drainObstacles(snapshot.workloads[key]?.objects ?? []);
    const hosts = groupsOf(cluster)
      .flatMap((group) => group.machines)
      .filter((machine) => drained.has(nameInPlan(machine)))
      .flatMap((machine) =>
        machine.node ? [{ host: nameInPlan(machine), ...obstaclesOn(machine.node) }] : [],
      );

    const refusals = hosts.flatMap(({ host, budgets }) =>
      budgets.flatMap(({ budget, pods }) => pods.map((pod) => ({ budget, pod: `${pod} on ${host}` }))),
    );
    const blocked = [...groupBy(refusals, ({ budget }) => budget)].map(([budget, refused]) =>
      warning(
        'drain-blocked',
        `PodDisruptionBudget ${budget} allows no eviction and covers ${listOf(refused.map(({ pod }) => pod).sort())}. ` +
          'Apply will wait there until the budget allows it: add a replica or relax the budget.',
        { cluster: cluster.name, object: `PodDisruptionBudget/${budget}` },
      ),
    );
    const local = unique(
      hosts.flatMap(({ host, localPods }) => localPods.map((pod) => `${pod} on ${host}`)),
    ).sort();
    if (local.length === 0 || keptDisks) return blocked;
    const message = `Local volumes do not follow a pod off its host: ${listOf(local)}. Move or replicate their data first.`;
    return [...blocked, warning('local-volumes', message, { cluster: cluster.name })];
  });
}
