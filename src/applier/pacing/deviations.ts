import { type Cluster, groupsOf } from '../../model/cluster.js';
import { type Group, groupLabel } from '../../model/group.js';
import { nameInPlan } from '../../model/machine.js';
import { describeSelector } from '../../model/selector.js';
import { freeHosts } from '../../model/spares.js';
import { unmet } from '../../plan/checks.js';
import { clusterOf } from '../../plan/step.js';
import type { NodeStep } from '../../plan/step-traits.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { PacedRun } from '../run.js';
import { compareWithPlan } from './comparison.js';
import { isRoutineDeletion, motionOf } from './motion.js';
import { isPlanned, outdatedAgain } from './planned.js';
import { type ClusterRound, idOf, labelOf, stepsLeftFor } from './round.js';

/** Everything that is happening, or about to, and that the plan does not include. Each one halts the run. */
export function deviationsIn(round: ClusterRound, cluster: Cluster, run: PacedRun): string[] {
  const running = round.nodeSteps.filter((step) => run.running.has(step.id));
  // These compare objects that were not read at the same instant, so they count only if they persist.
  const suspected = [
    ...round.groups.map((target) => {
      const verdict = compareWithPlan(target, round, run);
      if (verdict.is !== 'deviates') return undefined;
      return `${cluster.name} ${groupLabel(target)} is not what the plan predicted: ${verdict.message}.`;
    }),
    ...groupsOf(cluster).flatMap((group) => {
      const steps = stepsLeftFor(round, idOf(group), run);
      return [
        unplannedDeletion(group, steps, run),
        unplannedRollout(group, steps),
        outdatedOnArrival(group, steps, run),
      ]
        .filter(isDefined)
        .map((message) => `In ${cluster.name} ${labelOf(group)}, ${message}`);
    }),
    doubleClaim(cluster, run),
  ].filter(isDefined);
  return [
    ...running.map((step) => unlistedSpare(step, run)).filter(isDefined),
    ...running.map((step) => unlistedMember(step, run)).filter(isDefined),
    ...suspected.filter((message) => run.readings.stableFor(message, true)),
  ];
}

export function unlistedSpare(step: NodeStep, run: PacedRun): string | undefined {
  if (!step.pool || step.mayWipe.length === 0) return undefined;
  const planned = run.once(`may wipe ${step.id}`, () => new Set(step.mayWipe));
  const unlisted = freeHosts(run.fleet, step.pool.selector).filter((host) => !planned.has(host));
  if (unlisted.length === 0) return undefined;
  return (
    `${step.id} could claim and wipe ${listOf(unlisted)}, which the plan does not list. ` +
    `Take ${describeSelector(step.pool.selector)} off that hardware, or make a new plan.`
  );
}

/** A spare can arrive and be claimed between two readings. It is wiped by then, but the next one need not be. */
function unlistedMember(step: NodeStep, run: PacedRun): string | undefined {
  const isNew = step.kind === 'nodes.scale' && step.from === 0;
  const { role, group, mayWipe } = step;
  const members = isNew
    ? ({ check: 'members', cluster: clusterOf(step), role, group, within: mayWipe } as const)
    : step.preconditions.find(({ check }) => check === 'members');
  const problem = members && unmet(members, run.fleet, { isDone: () => true, steps: run.plan.steps });
  return problem && `${problem}. That host was claimed, and so wiped, though the plan does not list it.`;
}

function unplannedDeletion(group: Group, steps: readonly NodeStep[], run: PacedRun): string | undefined {
  const unplanned = motionOf(group).braked.filter(
    (machine) =>
      !isRoutineDeletion(machine, group, steps) && !steps.some((step) => isPlanned(machine, step, run)),
  );
  if (unplanned.length === 0) return undefined;
  return (
    `${listOf(unplanned.map(nameInPlan))} got marked for deletion, which the plan does not ask for. ` +
    'The brake has stopped the drain. Make a new plan.'
  );
}

function unplannedRollout(group: Group, steps: readonly NodeStep[]): string | undefined {
  const outdated = group.machines.filter((machine) => !machine.upToDate && !machine.deleting);
  const hasStep = steps.some((step) => step.kind === 'nodes.rollout' || step.to === 0);
  if (outdated.length === 0 || hasStep) return undefined;
  return `${listOf(outdated.map(nameInPlan))} would be replaced, which the plan does not ask for. Make a new plan.`;
}

/** A machine that is outdated when new means that the group would roll again, perhaps without end. */
function outdatedOnArrival(group: Group, [step]: readonly NodeStep[], run: PacedRun): string | undefined {
  if (!step) return undefined;
  const thereAtFirst = run.once(
    `first machines of ${step.id}`,
    () => new Set(group.machines.map(({ name }) => name)),
  );
  if (!run.running.has(step.id)) return undefined;
  // An old MachineSet replaces a lost machine with another outdated one. A control plane builds only up-to-date ones.
  const neverCurrent =
    group.role === 'control-plane'
      ? group.machines.filter(({ name, upToDate }) => !upToDate && !thereAtFirst.has(name))
      : [];
  const outdated = unique([...outdatedAgain(step, group, run), ...neverCurrent]);
  if (outdated.length === 0) return undefined;
  return `${listOf(outdated.map(nameInPlan))} has just been built and is already outdated. Something else is editing the group.`;
}

function doubleClaim(cluster: Cluster, run: PacedRun): string | undefined {
  const building = groupsOf(cluster)
    .flatMap((group) => motionOf(group).building)
    .filter(({ host }) => host);
  if (building.length === 0) return undefined;
  const all = [...run.fleet.clusters.values()].flatMap(groupsOf).flatMap((group) => group.machines);
  const byHost = groupBy(
    all.filter((machine) => !machine.deleting),
    (machine) => machine.host,
  );
  const rivals = building.map(({ host }) => byHost.get(host) ?? []).find((machines) => machines.length > 1);
  if (!rivals) return undefined;
  const { hostKind, serialClaimsFlag } =
    groupsOf(cluster).find(({ machines }) => machines.some((each) => rivals.includes(each)))?.inventory ?? {};
  return (
    `Machines ${listOf(rivals.map(({ name }) => name))} have all claimed ${rivals[0]?.host}. Delete the ones that its ` +
    `${hostKind?.kind}'s owner label does not name${serialClaimsFlag ? `, and run the provider with ${serialClaimsFlag}` : ''}.`
  );
}
