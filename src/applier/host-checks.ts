import pLimit from 'p-limit';
import { clusterKey } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { namesHost } from '../model/host-names.js';
import { observeDrains } from '../observe/drains.js';
import { readScope } from '../observe/scope.js';
import { CLUSTERS_AT_ONCE } from '../observe/workload.js';
import { acceptsDataLoss, adviceOnData, type Drain, dataLosses, describeData } from '../plan/data-loss.js';
import type { Policy } from '../plan/policy.js';
import { changedServers, hostRefs, hostsTouchedBy } from '../plan/servers.js';
import { clusterOf } from '../plan/step.js';
import { givesUpDisks } from '../plan/step-traits.js';
import { groupBy } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { type Problem, stalePlan } from './preconditions.js';
import { drainsLeftIn } from './rollout/listed.js';
import type { PacedRun } from './run.js';

/** Checks that the hosts of the unfinished steps are still the approved servers, and hold no local data. */
export async function checkHostsAhead(run: PacedRun): Promise<Problem[]> {
  // Parking must not be refused. Each drain is still checked when its turn comes.
  if (run.stopping) return [];
  return (await Promise.all([checkServers(run), checkData(run)])).flat();
}

/** Halts the run if any of the hosts that were just read has become another server, or a protected one. */
export function requireApprovedServers(fleet: Fleet, run: PacedRun): void {
  const problems = serverProblems(fleet, run);
  if (problems.length > 0) throw stalePlan(problems);
}

function serverProblems(fleet: Fleet, { plan, unfinished: steps }: PacedRun): Problem[] {
  const changed = new Map([...changedServers(plan, fleet, steps), ...newlyProtected(plan.policy, fleet)]);
  if (changed.size === 0) return [];
  return steps.flatMap((step) =>
    hostsTouchedBy([step]).flatMap((host) => {
      const message = changed.get(host);
      return message ? { step: step.id, message } : [];
    }),
  );
}

/** No plan is made that touches a protected host, but a host can be given a protected label afterwards. */
function newlyProtected({ protect = [] }: Policy, { hosts }: Fleet): [host: string, message: string][] {
  return protect.flatMap((name) =>
    [...hosts.values()]
      .filter((host) => namesHost(name, host))
      .map(({ id }): [string, string] => [
        id,
        `${id}: expected a host that the policy does not protect, found it to be ${name}`,
      ]),
  );
}

async function checkServers(run: PacedRun): Promise<Problem[]> {
  const { hardwareNamespace, servers = {} } = run.plan;
  const hosts = hostsTouchedBy(run.unfinished).filter((host) => Object.hasOwn(servers, host));
  const objects = hostRefs(run.plan, hosts);
  return serverProblems(await readScope(run.api, { hardwareNamespace, objects }), run);
}

async function checkData(run: PacedRun): Promise<Problem[]> {
  const drains = run.unfinished.filter(givesUpDisks).flatMap((step) => drainsLeftIn(step, run));
  const byCluster = groupBy(drains, ({ step }) => clusterKey(clusterOf(step)));
  return (await pLimit(CLUSTERS_AT_ONCE).map(byCluster.values(), (each) => checkCluster(each, run))).flat();
}

async function checkCluster(drains: readonly Drain[], run: PacedRun): Promise<Problem[]> {
  const isGuarded = ({ step }: Drain) => !acceptsDataLoss(run.plan.policy, step);
  const first = drains.find(isGuarded)?.step;
  if (!first) return [];
  try {
    const objects = await observeDrains(await run.api.workload(clusterOf(first)));
    const losses = dataLosses(drains, objects, run.plan.policy).filter(isGuarded);
    return [...groupBy(losses, ({ step }) => step)].map(([step, ofStep]) => ({
      step: step.id,
      message: `expected no local data on the hosts to be drained, found ${describeData(ofStep)}. ${adviceOnData(step)}`,
    }));
  } catch (error) {
    if (!(error instanceof RefitError)) throw error;
    run.unread.set(first.cluster, error.message);
    return [];
  }
}
