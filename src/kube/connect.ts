import { SECOND } from '../support/duration.js';
import type { KubeApi } from './api.js';
import { type ClientOptions, KubeClient } from './client.js';
import { findTarget, type TargetOptions } from './kubeconfig.js';
import { type RetryPolicy, Transport } from './transport.js';

/** Longer than a webhook's default timeout of 10 s. Callers retry longer outages, since they can tell the user. */
const RETRIES: RetryPolicy = { deadline: 14 * SECOND, pauses: [100, 400, SECOND, 1.5 * SECOND] };

/** Finds the cluster as kubectl would and gets credentials for it. The server is first contacted on use. */
export async function connect(options: TargetOptions & ClientOptions = {}): Promise<KubeApi> {
  const transport = new Transport(await findTarget(options), RETRIES);
  await transport.logIn();
  const { onWarning, strictFields = process.env.REFIT_STRICT_FIELDS === 'true' } = options;
  return new KubeClient(transport, { onWarning, strictFields });
}
