import { SECOND } from '../support/duration.js';
import type { KubeApi } from './api.js';
import { type ClientOptions, KubeClient } from './client.js';
import { findTarget, type TargetOptions } from './kubeconfig.js';
import { type Patience, Transport } from './transport.js';

export type ConnectOptions = TargetOptions & ClientOptions;

/** Outlasts a webhook's usual 10 s. Riding out a longer outage is left to the caller, who can say so. */
const PATIENCE: Patience = { deadline: 14 * SECOND, pauses: [100, 400, SECOND, 1.5 * SECOND] };

/** Finds the cluster as kubectl would and gets credentials for it. The server is first contacted on use. */
export async function connect(options: ConnectOptions = {}): Promise<KubeApi> {
  const transport = new Transport(await findTarget(options), PATIENCE);
  await transport.logIn();
  const { onWarning, strictFields = process.env.REFIT_STRICT_FIELDS === 'true' } = options;
  return new KubeClient(transport, { onWarning, strictFields });
}
