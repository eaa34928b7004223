import { clusterKey, groupsOf } from '../model/cluster.js';
import { type DrainObstacles, drainObstacles } from '../model/drain.js';
import { nameInPlan } from '../model/machine.js';
import { type Finding, warning } from '../plan/finding.js';
import { clusterOf, isNodeStep, type NodeStep, type Step } from '../plan/step.js';
import { groupBy, unique } from '../support/collections.js';
import { listOf } from '../support/words.js';
import type { PlanContext } from './context.js';

type HostObstacles = DrainObstacles & { host: string };

/** Names what would hold up the plan's drains, and what they would lose. Apply looks again before each host. */
export function findObstacles({ fleet, snapshot }: PlanContext, steps: readonly Step[]): Finding[] {
  const stepsByCluster = groupBy(steps.filter(isNodeStep), (step) => clusterKey(clusterOf(step)));
  return [...stepsByCluster].flatMap(([key, nodeSteps]) => {
    const cluster = fleet.clusters.get(key);
    if (!cluster) return [];
    const obstaclesOn = drainObstacles(snapshot.workloads[key]?.objects ?? []);
    const machines = groupsOf(cluster).flatMap((group) => group.machines);
    const drainedBy = (some: NodeStep[]): HostObstacles[] => {
      const hosts = new Set(some.flatMap((step) => step.hosts));
      return machines.flatMap((machine) => {
        const host = nameInPlan(machine);
        return hosts.has(host) && machine.node ? { host, ...obstaclesOn(machine.node) } : [];
      });
    };
    const losingDisks = nodeSteps.filter(
      (step) => step.kind === 'nodes.scale' || step.strategy !== 'InPlace',
    );
    return [
      ...blockingBudgets(drainedBy(nodeSteps), cluster.name),
      ...localVolumes(drainedBy(losingDisks), cluster.name),
    ];
  });
}

function blockingBudgets(hosts: HostObstacles[], cluster: string): Finding[] {
  const refusals = hosts.flatMap(({ host, budgets }) =>
    budgets.flatMap(({ budget, pods }) => pods.map((pod) => ({ budget, pod: `${pod} on ${host}` }))),
  );
  return [...groupBy(refusals, ({ budget }) => budget)].map(([budget, refused]) =>
    warning(
      'drain-blocked',
      `PodDisruptionBudget ${budget} allows no eviction and covers ${listOf(refused.map(({ pod }) => pod).sort())}. ` +
        'Apply will wait there until the budget allows it: add a replica or relax the budget.',
      { cluster, object: `PodDisruptionBudget/${budget}` },
    ),
  );
}

function localVolumes(hosts: HostObstacles[], cluster: string): Finding[] {
  const pods = hosts.flatMap(({ host, localPods }) => localPods.map((pod) => `${pod} on ${host}`));
  if (pods.length === 0) return [];
  const message = `Local volumes do not follow a pod off its host: ${listOf(unique(pods).sort())}. Move or replicate their data first.`;
  return [warning('local-volumes', message, { cluster })];
}
