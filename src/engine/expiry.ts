import type { ApplyOptions } from '../applier/options.js';
import { isDefined } from '../support/collections.js';
import { MINUTE, SECOND } from '../support/duration.js';
import { RefitError } from '../support/errors.js';

/** Time to hold the workers, with room for the server's clock to be ahead. A kubelet renews a token before this. */
const MARGIN = 1.5 * MINUTE;
const CHECK_EVERY = 2 * SECOND;

/** Halts a run shortly before its credentials expire, since afterwards it could not hold the workers. */
export async function beforeExpiry<Result>(
  options: ApplyOptions,
  run: (options: ApplyOptions) => Promise<Result>,
): Promise<Result> {
  const expiring = new AbortController();
  const check = async () => {
    const expiry = await options.api.credentialsExpiry?.().catch(() => undefined);
    const left = (expiry ?? Number.POSITIVE_INFINITY) - Date.now();
    // Once they have expired by this machine's clock, it is for the server to say so.
    if (expiry === undefined || left > MARGIN || left < 0) return;
    const message = `The credentials in the kubeconfig expire at ${new Date(expiry).toISOString()}. Renew them.`;
    expiring.abort(new RefitError('request-failed', message));
  };
  await check();
  const timer = setInterval(check, CHECK_EVERY).unref();
  try {
    return await run({
      ...options,
      leave: AbortSignal.any([options.leave, expiring.signal].filter(isDefined)),
    });
  } finally {
    clearInterval(timer);
  }
}
