import { type ClusterId, clusterKey } from '../../model/cluster.js';
import { bindingsFor } from '../../plan/bindings.js';
import type { Plan } from '../../plan/plan.js';
import { hostsTouchedBy } from '../../plan/servers.js';
import { clusterOf, isClusterStep, type Step } from '../../plan/step.js';
import { groupBy, isDefined } from '../../support/collections.js';

/** One cluster's part of a plan. Without a cluster, the part that is about the management cluster itself. */
export interface ClusterJournal {
  cluster?: ClusterId;
  /** Enough of the plan to show the part's state, and to park it from any machine. */
  plan: Plan;
}

/** Splits a plan by cluster. Each part keeps the whole plan's digest, which identifies it. */
export function splitByCluster(plan: Plan): ClusterJournal[] {
  const owner = (step: Step) => (isClusterStep(step) ? clusterKey(clusterOf(step)) : undefined);
  return [...groupBy(plan.steps, owner)].map(([key, steps]) => {
    const clusters = plan.clusters.filter((cluster) => clusterKey(cluster) === key);
    const ids = new Set(steps.map((step) => step.id));
    const forecast = { ...plan.forecast, timeline: [], criticalPath: [], advice: [], pools: [] };
    const [first] = steps;
    return {
      cluster: first && isClusterStep(first) ? clusterOf(first) : undefined,
      plan: {
        ...plan,
        clusters,
        steps: steps.map((step) => ({
          ...step,
          needs: step.needs.filter((need) => ids.has(need)),
          // Parking starts no step, so it needs only a cluster's writes, to tell how far the plan has come.
          preconditions: [],
          effects: [],
          writes: key === undefined ? [] : step.writes,
        })),
        servers: key === undefined ? undefined : plan.servers,
        bindings: key === undefined ? undefined : bindingsFor(steps, plan),
        findings: [],
        forecast,
        context: { sources: [] },
      },
    };
  });
}

/** Leaves out the servers of other clusters. It is done only for a part that is saved, since a fleet has many. */
export function withOwnServers(part: Plan): Plan {
  const own = new Set(hostsTouchedBy(part.steps));
  const servers = part.servers && Object.entries(part.servers).filter(([host]) => own.has(host));
  return { ...part, servers: servers && Object.fromEntries(servers) };
}

/** The parts of one plan put together again. */
export function joinClusterPlans(first: Plan, others: readonly Plan[]): Plan {
  const all = [first, ...others];
  const bindings = all.map((plan) => plan.bindings).filter(isDefined);
  const digests = Object.fromEntries(bindings.flatMap((each) => Object.entries(each.digests)));
  return {
    ...first,
    servers: Object.fromEntries(all.flatMap(({ servers = {} }) => Object.entries(servers))),
    bindings: bindings[0] && { ...bindings[0], digests },
    clusters: all.flatMap((plan) => plan.clusters),
    steps: all.flatMap((plan) => plan.steps),
  };
}
