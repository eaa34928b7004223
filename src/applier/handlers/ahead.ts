import type { Step } from '../../plan/step.js';
import { RefitError } from '../../support/errors.js';
import type { StepState } from '../handler.js';
import { describeProblems } from '../preconditions.js';

/**
 * For the `prepare` of a step whose objects no `writes` show. Were it found stale only in its turn, the steps
 * before it would already have taken the stack down or upgraded cert-manager.
 */
export function refuseIfStale({ id }: Step, state: StepState): void {
  if (state.state !== 'stale') return;
  throw new RefitError('plan-stale', describeProblems([{ step: id, message: state.message }]));
}
