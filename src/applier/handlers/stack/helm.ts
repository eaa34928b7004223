import { DEFAULT_HELM_TIMEOUT, type Helm } from '../../../helm/helm.js';
import { MINUTE } from '../../../support/duration.js';
import { RefitError } from '../../../support/errors.js';
import type { Run } from '../../handler.js';

export function helmOf({ options }: Run): Helm {
  if (options.helm) return options.helm;
  throw new RefitError('usage', 'The plan changes helm releases, so applying it needs the option "helm".');
}

/** No helm that refit started is at work for longer than this. */
export function helmLifetime({ options }: Run): number {
  return (options.helmTimeout ?? DEFAULT_HELM_TIMEOUT) + MINUTE;
}

/** Enough to wait out the helm of a run that was killed, and then to run it again. */
export function helmPatience(_step: unknown, run: Run): number {
  return 2 * helmLifetime(run);
}
