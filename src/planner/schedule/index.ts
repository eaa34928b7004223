import type { PlannedCluster } from '../../plan/cluster.js';
import type { Forecast } from '../../plan/forecast.js';
import type { Step } from '../../plan/step.js';
import { groupBy, unique } from '../../support/collections.js';
import type { ClusterChange } from '../change.js';
import type { Contribution, PlanContext } from '../context.js';
import { type HardwarePlan, planHardware } from '../hardware/index.js';
import { checkCapacity } from './capacity.js';
import { doubleClaims, overlongControlPlanes, uncountedSpares } from './cautions.js';
import { forecastOf } from './forecast.js';
import { guardSteps } from './guards.js';
import { checkHosts } from './host-checks.js';
import { Ledger } from './ledger.js';
import { RoundWriter } from './rounds.js';
import { Supply } from './supply.js';
import { tasksOf } from './tasks.js';
import { offerToWaiting } from './waiting.js';
import { inWaves, unknownPolicyNames } from './waves.js';
import { ClusterWork } from './work.js';

export interface Schedule extends Contribution {
  clusters: PlannedCluster[];
  forecast: Forecast;
}

/**
 * Puts hosts, order and time to what the cluster planners found. The steps `ahead` come first, then the
 * hardware, then the clusters wave by wave.
 */
export function schedule(context: PlanContext, changes: ClusterChange[], ahead: Step[]): Schedule {
  const { policy } = context;
  const components = lastOf(ahead.filter((step) => step.kind !== 'class.apply'));
  const hardware = planHardware(context, changes, components);
  const ledger = new Ledger(context.fleet, hardware);
  const groundwork = hardware.steps.length > 0 ? lastOf(hardware.steps) : components;
  const works = writeClusters(context, changes, { ledger, hardware }, groundwork);

  const supply = new Supply(works, ledger);
  for (const work of works) guardSteps(work, supply, hardware);
  const moves = works.flatMap((work) => work.moves);
  const awaited = offerToWaiting(moves, hardware, ledger, supply);
  const capacity = checkCapacity(works, supply);

  const steps = [...ahead, ...hardware.steps, ...works.flatMap((work) => work.steps)];
  const tasks = tasksOf(steps, works, supply, policy);
  return {
    steps,
    clusters: works.map(plannedCluster),
    forecast: { ...forecastOf(tasks, policy), pools: capacity.pools },
    findings: [
      ...capacity.findings,
      ...hardware.findings,
      ...awaited,
      ...checkHosts(context, works, hardware),
      ...uncountedSpares(moves),
      ...doubleClaims(context, moves, supply),
      ...overlongControlPlanes(tasks, policy),
      ...unknownPolicyNames(context, changes),
    ],
  };
}

function lastOf(steps: Step[]): string[] {
  const needed = new Set(steps.flatMap((step) => step.needs));
  return steps.map((step) => step.id).filter((id) => !needed.has(id));
}

function writeClusters(
  context: PlanContext,
  changes: ClusterChange[],
  hosts: { ledger: Ledger; hardware: HardwarePlan },
  groundwork: string[],
): ClusterWork[] {
  const { hardware } = hosts;
  const namesakes = groupBy(changes, (change) => change.name);
  const nameOf = ({ name, namespace }: ClusterChange) =>
    namesakes.get(name)?.length === 1 ? name : `${namespace}/${name}`;
  const busy = changes.filter((change) => change.rounds.length > 0 || hardware.removalAfter(change));
  let needs = groundwork;
  return inWaves(context, busy).flatMap((wave, index) => {
    const works = wave.map((change) => {
      const work = new ClusterWork(change, nameOf(change), index + 1);
      new RoundWriter(
        work,
        { ...hosts, policy: context.policy },
        unique([...needs, ...change.needs]),
      ).write();
      const removal = hardware.removalAfter(change);
      if (removal) work.add({ ...removal, id: `${work.name}/hardware/remove`, needs: lastOf(work.steps) });
      return work;
    });
    const last = works.flatMap((work) => lastOf(work.steps));
    if (last.length > 0) needs = last;
    // A cluster that a class edit reaches is verified by that step, even if it has none of its own.
    return works.filter((work) => work.steps.length > 0 || work.change.needs.length > 0);
  });
}

function plannedCluster({ change, wave, rounds }: ClusterWork): PlannedCluster {
  const { name, namespace, manager, object, gitOps, from, to } = change;
  return { name, namespace, manager, object, gitOps, wave, from, to, rounds };
}
