import pLimit from 'p-limit';
import { hostRefs } from '../hosts/registry.js';
import { clusterKey, findGroup } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { isBraked, type Machine, nameInPlan } from '../model/machine.js';
import { observeDrains } from '../observe/drains.js';
import { readScope } from '../observe/scope.js';
import { CLUSTERS_AT_ONCE } from '../observe/workload.js';
import {
  acceptsDataLoss,
  adviceOnData,
  type Drain,
  dataLosses,
  describeData,
  drainsOf,
} from '../plan/data-loss.js';
import { changedServers, hostsTouchedBy } from '../plan/servers.js';
import { clusterOf, type Step } from '../plan/step.js';
import { type DrainingStep, givesUpDisks, isNodeStep } from '../plan/step-traits.js';
import { groupBy } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { isPlanned } from './pacing/planned.js';
import { type Problem, stalePlan } from './preconditions.js';
import type { PacedRun } from './run.js';

/** Why the hosts of the unfinished steps are no longer what was approved: other servers, or holders of data. */
export async function checkHostsAhead(run: PacedRun): Promise<Problem[]> {
  // A run that has come to park must be able to. Each drain is still checked.
  if (run.stopping) return [];
  const steps = run.plan.steps.filter(({ id }) => !run.done.has(id));
  return (await Promise.all([checkServers(steps, run), checkData(steps, run)])).flat();
}

/** Halts the run if any of the hosts that were just read has become another server. */
export function requireApprovedServers(fleet: Fleet, run: PacedRun): void {
  const steps = run.plan.steps.filter(({ id }) => !run.done.has(id));
  const problems = serverProblems(fleet, steps, run);
  if (problems.length > 0) throw stalePlan(problems);
}

function serverProblems(fleet: Fleet, steps: readonly Step[], run: PacedRun): Problem[] {
  const changed = changedServers(run.plan, fleet, steps);
  if (changed.size === 0) return [];
  return steps.flatMap((step) =>
    hostsTouchedBy([step]).flatMap((host) => {
      const message = changed.get(host);
      return message ? { step: step.id, message } : [];
    }),
  );
}

async function checkServers(steps: readonly Step[], run: PacedRun): Promise<Problem[]> {
  const { hardwareNamespace, servers = {} } = run.plan;
  const hosts = hostsTouchedBy(steps).filter((host) => Object.hasOwn(servers, host));
  const objects = hosts.flatMap((host) => hostRefs(host, hardwareNamespace));
  return serverProblems(await readScope(run.api, { hardwareNamespace, objects }), steps, run);
}

function isYetToBeDrained(machine: Machine, step: DrainingStep, run: PacedRun): boolean {
  if (machine.deleting && !isBraked(machine)) return false;
  return isNodeStep(step) ? isPlanned(machine, step, run) : step.hosts.includes(nameInPlan(machine));
}

async function checkData(steps: readonly Step[], run: PacedRun): Promise<Problem[]> {
  const drains = steps.filter(givesUpDisks).flatMap((step) => {
    const group = findGroup(run.fleet.clusters.get(clusterKey(clusterOf(step))), step);
    return drainsOf(step, group, (machine) => isYetToBeDrained(machine, step, run));
  });
  const byCluster = groupBy(drains, ({ step }) => clusterKey(clusterOf(step)));
  return (await pLimit(CLUSTERS_AT_ONCE).map(byCluster.values(), (each) => checkCluster(each, run))).flat();
}

async function checkCluster(drains: readonly Drain[], run: PacedRun): Promise<Problem[]> {
  const isGuarded = ({ step }: Drain) => !acceptsDataLoss(run.plan.policy, step);
  const first = drains.find(isGuarded)?.step;
  if (!first) return [];
  try {
    const objects = await observeDrains(await run.api.workload(clusterOf(first)));
    const losses = dataLosses(drains, objects).filter(isGuarded);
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
