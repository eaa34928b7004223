import { type Cluster, clusterKey, findGroup } from '../../model/cluster.js';
import { type Group, groupLabel, type Role } from '../../model/group.js';
import type { GroupTarget, PlannedCluster, PlannedRound } from '../../plan/cluster.js';
import { shortDigest } from '../../plan/digest.js';
import { type ClusterStep, clusterOf, isClusterStep, type Step, type StepOf } from '../../plan/step.js';
import {
  type DrainingStep,
  isDrainingStep,
  isNodeStep,
  type NodeStep,
  traitsOf,
} from '../../plan/step-traits.js';
import { groupBy, unique } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import type { PacedRun } from '../run.js';
import type { MarkOwner } from './marks.js';

/** One round of one cluster, with its steps. Marks are set as it opens and are gone when it closes. */
export interface ClusterRound extends PlannedRound {
  key: string;
  cluster: PlannedCluster;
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

/** Its specs are written, or it has none to write. */
export function isWritten(round: ClusterRound, run: PacedRun): boolean {
  return round.spec === undefined || run.done.has(round.spec.id) || run.finishing.has(round.spec.id);
}

/** A control plane's time is checked before its spec is written. From then on it is held, so it must go ahead. */
export function isCommittedTo(step: ClusterStep & GroupId, run: PacedRun): boolean {
  const { spec } = roundOf(step, run);
  return step.role === 'control-plane' && spec !== undefined && run.admitted.has(spec.id);
}

export type GroupId = { role: Role; group?: string };

export function idOf(group: Group): GroupId {
  return { role: group.role, group: group.name };
}

export function labelOf(group: Group): string {
  return groupLabel(idOf(group));
}

const isSameGroup = (a: GroupId, b: GroupId) => a.role === b.role && a.group === b.group;

export function targetOf(round: ClusterRound, id: GroupId): GroupTarget | undefined {
  return round.groups.find((target) => isSameGroup(target, id));
}

/** The round's steps that move this group's hosts. */
export function stepsFor(round: ClusterRound, id: GroupId): NodeStep[] {
  return round.nodeSteps.filter((step) => isSameGroup(step, id));
}

export function stepsLeftFor(round: ClusterRound, id: GroupId, run: PacedRun): NodeStep[] {
  return drainingStepsLeftFor(round, id, run).filter(isNodeStep);
}

/** The round's unfinished steps that drain this group's hosts, including a discard. */
export function drainingStepsLeftFor(round: ClusterRound, id: GroupId, run: PacedRun): DrainingStep[] {
  return round.steps
    .filter(isDrainingStep)
    .filter((step) => isSameGroup(step, id) && !run.done.has(step.id) && !run.finishing.has(step.id));
}
