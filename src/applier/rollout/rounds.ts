import { type Cluster, type ClusterId, clusterKey, findGroup } from '../../model/cluster.js';
import { type Group, groupLabel, type Role } from '../../model/group.js';
import type { MarkOwner } from '../../model/mark-owner.js';
import type { HostSelector } from '../../model/selector.js';
import type { GroupTarget, PlannedRound } from '../../plan/cluster.js';
import { shortDigest } from '../../plan/digest.js';
import { type ClusterStep, clusterOf, isClusterStep, type Step, type StepOf } from '../../plan/step.js';
import {
  type DrainingStep,
  isDrainingStep,
  isNodeStep,
  type NodeStep,
  traitsOf,
} from '../../plan/step-traits.js';
import type { Round } from '../../rollout/state.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import type { PacedRun } from '../run.js';

/** One round of one cluster, with its steps. Marks are set as it opens and are gone when it closes. */
export interface ClusterRound extends PlannedRound {
  key: string;
  cluster: ClusterId & { gitOps?: boolean };
  owner: MarkOwner;
  steps: ClusterStep[];
  spec?: StepOf<'spec.update'>;
  nodeSteps: NodeStep[];
  /** Nothing in it can move a machine, so it needs no holds or brakes. */
  inert: boolean;
}

const roundKey = (step: ClusterStep) => `${clusterKey(clusterOf(step))}#${step.round}`;

export function roundsOf(run: PacedRun): Map<string, ClusterRound> {
  return run.once('rounds', () => {
    const { plan } = run;
    const clusters = new Map(plan.clusters.map((cluster) => [clusterKey(cluster), cluster]));
    const reached = new Set(plan.steps.flatMap((step) => traitsOf(step).reaches ?? []).map(clusterKey));
    const rounds = new Map<string, ClusterRound>();
    for (const [key, steps] of groupBy(plan.steps.filter(isClusterStep), roundKey)) {
      const [first] = steps;
      const cluster = first && clusters.get(clusterKey(clusterOf(first)));
      const planned = first && cluster?.rounds[first.round - 1];
      if (!first || !cluster || !planned) {
        throw new RefitError(
          'bad-input',
          `The plan has steps for a round that it does not describe: ${key}.`,
        );
      }
      const spec = steps.find((step) => step.kind === 'spec.update');
      const nodeSteps = steps.filter(isNodeStep);
      const inert = !spec && nodeSteps.length === 0 && !reached.has(clusterKey(cluster));
      const owner = { plan: shortDigest(plan.digest), round: first.round };
      rounds.set(key, { ...planned, key, cluster, owner, steps, spec, nodeSteps, inert });
    }
    return rounds;
  });
}

export function roundOf(step: ClusterStep, run: PacedRun): ClusterRound {
  const round = roundsOf(run).get(roundKey(step));
  if (!round) throw new Error(`step ${step.id} is not in the plan`);
  return round;
}

/** The rounds that these steps belong to. */
export function roundsWith(steps: readonly Step[], run: PacedRun): ClusterRound[] {
  return unique(steps.filter(isClusterStep).map((step) => roundOf(step, run)));
}

export function nodeStepsOf(run: PacedRun): NodeStep[] {
  return run.once('node steps', () => run.plan.steps.filter(isNodeStep));
}

export function liveCluster(round: ClusterRound, run: PacedRun): Cluster | undefined {
  return run.fleet.clusters.get(clusterKey(round.cluster));
}

export function liveGroup(step: ClusterStep & GroupId, run: PacedRun): Group | undefined {
  return findGroup(run.fleet.clusters.get(clusterKey(clusterOf(step))), step);
}

/** The pools that it could claim from, or that its manager counts. */
export function selectorsOf({ gate, nodeSteps }: ClusterRound): HostSelector[] {
  return [...gate, ...nodeSteps.map(({ pool }) => pool)].filter(isDefined).map(({ selector }) => selector);
}

/** A round under way, and the step that writes its specs or its class. */
export interface ActiveRound {
  round: ClusterRound;
  stage: Round['stage'];
  writer?: Step;
}

/** How far a step that writes specs or a class has come. */
export type WriteStage = 'due' | 'writing' | 'written';

/** The steps that can start, and those that wait for other clusters in a round whose specs are written. */
export function activeSteps(run: PacedRun): Step[] {
  const isOpen = (step: Step) => isClusterStep(step) && run.done.has(roundOf(step, run).spec?.id ?? '');
  return run.unfinished.filter((step) => run.canStart(step) || isOpen(step));
}

export function activeRounds(run: PacedRun, stageOf: (writer: Step) => WriteStage): ActiveRound[] {
  const steps = activeSteps(run);
  const hasWorked = ({ id }: Step) => run.done.has(id) || run.finishing.has(id);
  const active = new Map<string, ActiveRound>();
  for (const round of roundsWith(steps, run).filter(({ inert }) => !inert)) {
    const { spec: writer } = round;
    const unwritten = writer && !hasWorked(writer) && (run.canStart(writer) ? stageOf(writer) : 'ahead');
    active.set(round.key, {
      round,
      writer,
      stage: unwritten || (round.steps.every(hasWorked) ? 'over' : 'written'),
    });
  }
  // An edit to a class reaches all its clusters at once. Those with steps are released by their own rounds.
  for (const writer of steps) {
    for (const cluster of traitsOf(writer).reaches ?? []) {
      const [round, stage] = [firstRoundOf(cluster, run), stageOf(writer)];
      if (stage !== 'written') active.set(round.key, { round, writer, stage });
      else if (round.steps.length === 0) active.set(round.key, { round, writer, stage: 'over' });
    }
  }
  return [...active.values()];
}

/** A cluster that the plan has no steps for gets a round with none. */
export function firstRoundOf(id: ClusterId, run: PacedRun): ClusterRound {
  const key = `${clusterKey(id)}#1`;
  const planned = run.once(
    'clusters',
    () => new Map(run.plan.clusters.map((each) => [clusterKey(each), each])),
  );
  const { groups = [] } = planned.get(clusterKey(id))?.rounds[0] ?? {};
  const owner = { plan: shortDigest(run.plan.digest), round: 1 };
  return (
    roundsOf(run).get(key) ?? {
      key,
      cluster: id,
      owner,
      groups,
      gate: [],
      steps: [],
      nodeSteps: [],
      inert: false,
    }
  );
}

export type GroupId = { role: Role; group?: string };

export function idOf(group: Group): GroupId {
  return { role: group.role, group: group.name };
}

export const groupKey = (round: string, id: GroupId) => `${round}/${groupLabel(id)}`;

export function labelOf(group: Group): string {
  return groupLabel(idOf(group));
}

const isSameGroup = (a: GroupId, b: GroupId) => a.role === b.role && a.group === b.group;

export function targetOf(round: ClusterRound, id: GroupId): GroupTarget | undefined {
  return round.groups.find((target) => isSameGroup(target, id));
}

/** The round's unfinished steps that drain this group's hosts, including a discard. */
export function stepsLeftFor(round: ClusterRound, id: GroupId, run: PacedRun): DrainingStep[] {
  return round.steps
    .filter(isDrainingStep)
    .filter((step) => isSameGroup(step, id) && !run.done.has(step.id) && !run.finishing.has(step.id));
}
