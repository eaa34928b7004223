import type { Helm } from '../../../helm/helm.js';
import { HELM_GRACE, helmLifetime } from '../../../model/stack.js';
import type { Step } from '../../../plan/step.js';
import { RefitError } from '../../../support/errors.js';
import { childrenOf } from '../../children.js';
import type { Run, StepState } from '../../handler.js';

export function helmOf({ options }: Run): Helm {
  if (options.helm) return options.helm;
  throw new RefitError('usage', 'The plan changes helm releases, so applying it needs the option "helm".');
}

/** Enough to wait out the helm of a run that was killed, and then to run it again. */
export function helmPatience(_step: unknown, run: Run): number {
  return 2 * helmLifetime(run.options.helmTimeout);
}

const busySteps = (run: Run) => run.once('steps with helm at work', () => new Set<string>());

export function isHelmBusy({ id }: Step, run: Run): boolean {
  return busySteps(run).has(id);
}

export function startHelm({ id }: Step, run: Run, work: (signal: AbortSignal) => Promise<void>): void {
  run.background(id, () => {
    busySteps(run).add(id);
    return childrenOf(run)
      .start(HELM_GRACE, work)
      .finally(() => busySteps(run).delete(id));
  });
}

/** The state of a step whose release is unchanged. Once helm has started it counts as running, so that no run parks. */
export function untouched(step: Step, run: Run): StepState {
  return isHelmBusy(step, run) ? { state: 'running', message: 'waiting for helm' } : { state: 'pending' };
}
