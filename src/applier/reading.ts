import { type ClusterId, clusterKey } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { readScope, type Scope } from '../observe/scope.js';
import { unmet } from '../plan/checks.js';
import type { Precondition } from '../plan/precondition.js';
import { clusterOf, isClusterStep, type Step } from '../plan/step.js';
import { isDefined } from '../support/collections.js';
import { roundsOf } from './pacing/round.js';
import type { PacedRun } from './run.js';

function withOwners(clusters: readonly ClusterId[], run: PacedRun): Scope {
  const keys = new Set(clusters.map(clusterKey));
  const owned = run.plan.clusters.filter(
    (each) => each.manager === 'eks-anywhere' && keys.has(clusterKey(each)),
  );
  return {
    hardwareNamespace: run.plan.hardwareNamespace,
    clusters,
    objects: owned.map(({ object }) => object),
  };
}

function clustersOf(step: Step): ClusterId[] {
  if (step.kind === 'class.apply') return step.reaches;
  return isClusterStep(step) ? [clusterOf(step)] : [];
}

/** The clusters that these steps work on, and the spares that their rounds could claim. */
export function readFleetFor(steps: readonly Step[], run: PacedRun): Promise<Fleet> {
  const wanted = new Set(steps);
  const rounds = [...roundsOf(run).values()].filter((round) => round.steps.some((step) => wanted.has(step)));
  const pools = rounds.flatMap((round) => [...round.gate, ...round.nodeSteps.map((step) => step.pool)]);
  const selectors = pools.filter(isDefined).map((pool) => pool.selector);
  return readScope(run.api, { ...withOwners(steps.flatMap(clustersOf), run), selectors });
}

function scopeOf(conditions: readonly Precondition[], borrowers: readonly ClusterId[], run: PacedRun): Scope {
  const all = <Name extends Precondition['check']>(name: Name) =>
    conditions.filter(
      (condition): condition is Extract<Precondition, { check: Name }> => condition.check === name,
    );
  const clusters = [...all('not-paused'), ...all('no-rollout'), ...all('members')].map(
    ({ cluster }) => cluster,
  );
  const scope = withOwners([...clusters, ...(all('spares').length > 0 ? borrowers : [])], run);
  return {
    ...scope,
    objects: [...(scope.objects ?? []), ...all('content').map(({ object }) => object)],
    selectors: all('spares').map(({ selector }) => selector),
    hosts: all('bmcs').flatMap(({ hosts }) => hosts ?? []),
    allBmcs: all('bmcs').some(({ hosts }) => hosts === undefined),
  };
}

/** What was expected and what was found, for each precondition of these steps that does not hold now. */
export async function unmetPreconditions(steps: readonly Step[], run: PacedRun): Promise<Problem[]> {
  const conditions = steps.flatMap((step) => step.preconditions);
  if (conditions.length === 0) return [];
  const fleet = await readScope(run.api, scopeOf(conditions, [...run.fleet.clusters.values()], run));
  const atStart = run.done.size === 0 && !run.plan.steps.some(({ id }) => run.journal.step(id)?.startedAt);
  return steps.flatMap((step) => {
    const progress = {
      steps: run.plan.steps,
      atStart,
      isDone: (id: string) => run.done.has(id),
      resumed: run.journal.step(step.id)?.startedAt !== undefined,
    };
    const messages = step.preconditions
      .map((condition) => unmet(condition, fleet, progress))
      .filter(isDefined);
    return messages.map((message) => ({ step: step.id, message }));
  });
}

/** One reason why a plan no longer holds. */
export interface Problem {
  step: string;
  message: string;
}

export function describeProblems(problems: readonly Problem[]): string {
  const distinct = new Map(problems.toReversed().map((problem) => [problem.message, problem]));
  const lines = problems.filter((problem) => distinct.get(problem.message) === problem);
  return [
    'The plan no longer holds. Make a new one.',
    ...lines.map(({ step, message }) => `  ${step}: ${message}`),
  ].join('\n');
}
