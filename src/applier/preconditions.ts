import type { ClusterId } from '../model/cluster.js';
import { readScope, type Scope } from '../observe/scope.js';
import { unmet } from '../plan/checks.js';
import type { Precondition } from '../plan/precondition.js';
import { hostRefs } from '../plan/servers.js';
import type { Step } from '../plan/step.js';
import { groupBy } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import type { PacedRun } from './run.js';
import { scopeOfClusters } from './scope.js';
import { bindingsOf } from './secrets.js';

/** `borrowers` are the clusters that may be using a spare for a surge. */
function scopeOf(conditions: readonly Precondition[], borrowers: readonly ClusterId[], run: PacedRun): Scope {
  const all = <Name extends Precondition['check']>(name: Name) =>
    conditions.filter(
      (condition): condition is Extract<Precondition, { check: Name }> => condition.check === name,
    );
  const clusters = [...all('not-paused'), ...all('no-rollout'), ...all('rendered'), ...all('members')].map(
    ({ cluster }) => cluster,
  );
  const scope = scopeOfClusters(all('spares').length > 0 ? [...clusters, ...borrowers] : clusters, run.plan);
  return {
    ...scope,
    objects: [
      ...scope.objects,
      ...[...all('content'), ...all('addresses')].map(({ object }) => object),
      ...all('rendered').map(({ source }) => source),
    ],
    selectors: all('spares').map(({ selector }) => selector),
    hosts: hostRefs(
      run.plan,
      all('bmcs').flatMap(({ hosts }) => hosts ?? []),
    ),
    allBmcs: all('bmcs').some(({ hosts }) => hosts === undefined),
  };
}

/** What was expected and what was found, for each precondition of these steps that does not hold now. */
export async function unmetPreconditions(steps: readonly Step[], run: PacedRun): Promise<Problem[]> {
  const conditions = steps.flatMap((step) => step.preconditions);
  if (conditions.length === 0) return [];
  const fleet = await readScope(run.api, scopeOf(conditions, [...run.fleet.clusters.values()], run));
  const atStart = run.done.size === 0 && !run.plan.steps.some(({ id }) => run.journal.step(id)?.startedAt);
  const bindings = await bindingsOf(run);
  return steps.flatMap((step) => {
    const progress = {
      bindings,
      steps: run.plan.steps,
      atStart,
      isDone: (id: string) => run.done.has(id),
      resumed: run.journal.step(step.id)?.startedAt !== undefined,
    };
    return step.preconditions.flatMap((condition) => {
      const message = unmet(condition, fleet, progress);
      return message ? { step: step.id, message, ...(condition.check === 'bmcs' && { isOfBmc: true }) } : [];
    });
  });
}

/** One reason why a plan no longer holds. */
export interface Problem {
  step: string;
  message: string;
  /** The plan holds again once the BMC answers. */
  isOfBmc?: boolean;
}

/** Steps share preconditions, so each message is given once, with the first step that has it. */
export function describeProblems(problems: readonly Problem[]): string {
  const lines = [...groupBy(problems, ({ message }) => message)].map(
    ([message, [first]]) => `  ${first?.step}: ${message}`,
  );
  const headline = problems.every(({ isOfBmc }) => isOfBmc)
    ? 'A BMC does not answer. Mend it, and then run the same command: the plan still holds.'
    : 'The plan no longer holds. Make a new one.';
  return [headline, ...lines].join('\n');
}

export function stalePlan(problems: readonly Problem[]): RefitError {
  return new RefitError(
    problems.every(({ isOfBmc }) => isOfBmc) ? 'step-failed' : 'plan-stale',
    describeProblems(problems),
  );
}
