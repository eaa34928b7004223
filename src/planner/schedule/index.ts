import { INVENTORY_PLANNERS } from '../../hosts/planners.js';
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
import { type HardwarePlan, planHardware } from '../hardware/index.js';
import { HostAllocator } from './allocator.js';
import { ambiguousHosts } from './ambiguous-hosts.js';
import { addArtifacts } from './artifacts.js';
import { checkCapacity } from './capacity.js';
import * as cautions from './cautions.js';
import { checkBmcs } from './dead-bmcs.js';
import { forecastOf, tasksOf } from './forecast.js';
import { guardAgainstWaiting, guardDisks, guardSteps } from './guards.js';
import { checkLimits, type Racks, racksOf } from './limits.js';
import { unknownPolicyNames } from './policy.js';
import { addRounds } from './rounds.js';
import { Supply } from './supply.js';
import { inWaves } from './waves.js';
import { ClusterWork, type Scheduled } from './work.js';

interface Schedule extends Contribution {
  clusters: PlannedCluster[];
  forecast: Forecast;
  racks?: Racks;
}

/** The schedule tracks every node, so a mistyped count could exhaust the memory. */
const LARGEST_GROUP = 10 * MOST_NODES;

/**
 * Turns the clusters' changes into steps, with their hosts, order and times. The steps `ahead` come first, then the
 * hardware, then the clusters wave by wave.
 */
export function schedule(context: PlanContext, wanted: ClusterChange[], ahead: Step[]): Schedule {
  const { policy, fleet } = context;
  const changes = wanted.filter((change) => oversizedGroups(change).length === 0);
  const components = lastOf(ahead.filter(isComponentStep));
  const hardware = planHardware(context, changes, components);
  const works = addWaves(
    context,
    changes,
    hardware,
    hardware.steps.length > 0 ? lastOf(hardware.steps) : components,
  );
  const steps = [...ahead, ...hardware.steps, ...works.flatMap((work) => work.steps)];
  const moves = works.flatMap((work) => work.moves);
  const supply = new Supply(fleet, works, hardware);
  const scheduled: Scheduled = { ...context, hardware, works, steps, moves, supply };

  for (const work of works) guardSteps(work, scheduled);
  const awaited = guardAgainstWaiting(scheduled);
  guardDisks(scheduled);
  addArtifacts(scheduled);
  const capacity = checkCapacity(scheduled);
  const racks = racksOf(scheduled);
  const tasks = tasksOf(scheduled, racks);
  return {
    steps,
    racks,
    clusters: works.map(plannedCluster),
    forecast: { ...forecastOf(tasks, policy), pools: capacity.pools },
    findings: [
      ...wanted.flatMap(oversizedGroups),
      ...capacity.findings,
      ...checkLimits(scheduled, racks),
      ...hardware.findings,
      ...awaited,
      ...checkBmcs(scheduled),
      ...cautions.unreleasableHosts(scheduled),
      ...ambiguousHosts(scheduled),
      ...cautions.unlistedSpares(scheduled),
      ...cautions.uncountedSpares(scheduled),
      ...cautions.unpacedRetirements(scheduled),
      ...cautions.idleAdditions(scheduled),
      ...cautions.hostsWithoutBmc(scheduled),
      ...INVENTORIES.flatMap((inventory) => cautions.doubleClaims(scheduled, inventory)),
      ...cautions.overlongSteps(tasks, policy),
      ...Object.values(INVENTORY_PLANNERS).flatMap(({ check }) => check(scheduled)),
      ...unknownPolicyNames(context, wanted, hardware),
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

function addWaves(
  context: PlanContext,
  changes: ClusterChange[],
  hardware: HardwarePlan,
  groundwork: string[],
) {
  const allocator = new HostAllocator(hardware);
  const namesakes = groupBy(changes, (change) => change.name);
  const nameOf = (change: ClusterChange) =>
    namesakes.get(change.name)?.length === 1 ? change.name : clusterKey(change);
  const busy = changes.filter((change) => change.rounds.length > 0 || hardware.removalAfter(change));
  const written: ClusterWork[] = [];
  let needs = groundwork;
  for (const [index, wave] of inWaves(context, busy).entries()) {
    const works = wave.map((change) => {
      const work = new ClusterWork(change, nameOf(change), index + 1, unique([...needs, ...change.needs]));
      addRounds(work, allocator, context.policy);
      const removal = hardware.removalAfter(change);
      const last = work.steps.length > 0 ? lastOf(work.steps) : work.needs;
      if (removal) work.add({ ...removal, id: `${work.name}/hardware/remove`, needs: last });
      return work;
    });
    const last = works.flatMap((work) => lastOf(work.steps));
    if (last.length > 0) needs = last;
    written.push(...works);
  }
  // A cluster that a class edit reaches is verified by that step, even if it has none of its own.
  return written.filter((work) => work.steps.length > 0 || work.change.needs.length > 0);
}

function plannedCluster({ change, wave, rounds }: ClusterWork): PlannedCluster {
  const { name, namespace, manager, object, gitOps, gitOpsTool, from, to } = change;
  return { name, namespace, manager: manager.name, object, gitOps, gitOpsTool, wave, from, to, rounds };
}
