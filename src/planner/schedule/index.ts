import { INVENTORIES } from '../../hosts/registry.js';
import { clusterKey, MOST_NODES } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import type { PlannedCluster } from '../../plan/cluster.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Forecast } from '../../plan/forecast.js';
import type { Step } from '../../plan/step.js';
import { isComponentStep } from '../../plan/step-traits.js';
import { groupBy, unique } from '../../support/collections.js';
import type { ClusterChange } from '../change.js';
import type { Contribution, PlanContext } from '../context.js';
import { planHardware } from '../hardware/index.js';
import { HostAllocator } from './allocator.js';
import { ambiguousHosts } from './ambiguous-hosts.js';
import { checkCapacity } from './capacity.js';
import {
  doubleClaims,
  hostsWithoutBmc,
  idleAdditions,
  overlongSteps,
  uncountedSpares,
  unlistedSpares,
} from './cautions.js';
import { checkBmcs } from './dead-bmcs.js';
import { forecastOf } from './forecast.js';
import { guardSteps } from './guards.js';
import { RoundWriter, type Surroundings } from './rounds.js';
import { Supply } from './supply.js';
import { tasksOf } from './tasks.js';
import { offerToWaiting } from './waiting.js';
import { inWaves, unknownPolicyNames } from './waves.js';
import { ClusterWork } from './work.js';

interface Schedule extends Contribution {
  clusters: PlannedCluster[];
  forecast: Forecast;
}

/** Every node is followed through the plan, so a typo could fill the memory. */
const LARGEST_GROUP = 10 * MOST_NODES;

/**
 * Puts hosts, order and time to what the cluster planners found. The steps `ahead` come first, then the
 * hardware, then the clusters wave by wave.
 */
export function schedule(context: PlanContext, wanted: ClusterChange[], ahead: Step[]): Schedule {
  const { policy, fleet } = context;
  const changes = wanted.filter((change) => oversizedGroups(change).length === 0);
  const components = lastOf(ahead.filter(isComponentStep));
  const hardware = planHardware(context, changes, components);
  const allocator = new HostAllocator(fleet, hardware);
  const groundwork = hardware.steps.length > 0 ? lastOf(hardware.steps) : components;
  const works = writeWaves(context, changes, { allocator, hardware, policy }, groundwork);

  const supply = new Supply(works, allocator);
  for (const work of works) guardSteps(work, supply, hardware);
  const moves = works.flatMap((work) => work.moves);
  const awaited = offerToWaiting(moves, hardware, allocator, supply);
  const capacity = checkCapacity(works, supply);

  const steps = [...ahead, ...hardware.steps, ...works.flatMap((work) => work.steps)];
  const tasks = tasksOf(steps, works, supply, policy);
  return {
    steps,
    clusters: works.map(plannedCluster),
    forecast: { ...forecastOf(tasks, policy), pools: capacity.pools },
    findings: [
      ...wanted.flatMap(oversizedGroups),
      ...capacity.findings,
      ...hardware.findings,
      ...awaited,
      ...checkBmcs(fleet, works, hardware),
      ...ambiguousHosts(context, works, hardware),
      ...unlistedSpares(hardware, steps),
      ...uncountedSpares(context, moves),
      ...idleAdditions(steps),
      ...hostsWithoutBmc(moves, hardware),
      ...INVENTORIES.flatMap((inventory) => doubleClaims(context, inventory, moves, supply)),
      ...overlongSteps(tasks, policy),
      ...unknownPolicyNames(context, wanted),
    ],
  };
}

function oversizedGroups({ name: cluster, rounds }: ClusterChange): Finding[] {
  const groups = rounds.at(-1)?.groups.filter(({ replicas }) => replicas.to > LARGEST_GROUP) ?? [];
  return groups.map(({ target, replicas }) => {
    const message = `${cluster} ${groupLabel(target)} would have ${replicas.to} nodes, and refit plans for ${LARGEST_GROUP} at most. Check its count.`;
    return blocker('group-too-large', message, { cluster });
  });
}

/** The steps that no other of them needs. */
function lastOf(steps: Step[]): string[] {
  const needed = new Set(steps.flatMap((step) => step.needs));
  return steps.map((step) => step.id).filter((id) => !needed.has(id));
}

function writeWaves(
  context: PlanContext,
  changes: ClusterChange[],
  around: Surroundings,
  groundwork: string[],
): ClusterWork[] {
  const namesakes = groupBy(changes, (change) => change.name);
  const nameOf = (change: ClusterChange) =>
    namesakes.get(change.name)?.length === 1 ? change.name : clusterKey(change);
  const busy = changes.filter((change) => change.rounds.length > 0 || around.hardware.removalAfter(change));
  const written: ClusterWork[] = [];
  let needs = groundwork;
  for (const [index, wave] of inWaves(context, busy).entries()) {
    const works = wave.map((change) => new ClusterWork(change, nameOf(change), index + 1));
    for (const work of works) writeCluster(work, around, needs);
    const last = works.flatMap((work) => lastOf(work.steps));
    if (last.length > 0) needs = last;
    written.push(...works);
  }
  // A cluster that a class edit reaches is verified by that step, even if it has none of its own.
  return written.filter((work) => work.steps.length > 0 || work.change.needs.length > 0);
}

function writeCluster(work: ClusterWork, around: Surroundings, needs: string[]): void {
  const first = unique([...needs, ...work.change.needs]);
  new RoundWriter(work, around, first).write();
  const removal = around.hardware.removalAfter(work.change);
  if (!removal) return;
  const last = work.steps.length > 0 ? lastOf(work.steps) : first;
  work.add({ ...removal, id: `${work.name}/hardware/remove`, needs: last });
}

function plannedCluster({ change, wave, rounds }: ClusterWork): PlannedCluster {
  const { name, namespace, manager, object, gitOps, gitOpsTool, from, to } = change;
  return { name, namespace, manager: manager.name, object, gitOps, gitOpsTool, wave, from, to, rounds };
}
