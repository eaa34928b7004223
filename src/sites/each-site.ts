import pLimit from 'p-limit';
import type { ClusterOptions } from '../engine/snapshot.js';
import { messageOf, RefitError } from '../support/errors.js';
import type { Site } from './document.js';

/** Reading is mostly waiting, and a site that does not answer takes a quarter of a minute to say so. */
const READS_AT_ONCE = 16;

export interface FleetOptions {
  /** For the sites that name no kubeconfig of their own. */
  kubeconfig?: string;
  onWarning?: (message: string) => void;
}

export function readEach<Each, Result>(
  sites: readonly Each[],
  read: (site: Each) => Promise<Result>,
): Promise<Result[]> {
  return pLimit(READS_AT_ONCE).map(sites, read);
}

export function clusterOptionsFor(
  site: Omit<Site, 'files'>,
  { kubeconfig, onWarning }: FleetOptions,
): ClusterOptions {
  return {
    kubeconfig: site.kubeconfig ?? kubeconfig,
    context: site.context,
    onWarning: onWarning && ((message) => onWarning(`${site.name}: ${message}`)),
  };
}

/** Even a fault in refit must not stop the other sites, which may have hosts moving. */
export function reasonOf(error: unknown): string {
  return error instanceof RefitError ? error.message : `this is a fault in refit: ${messageOf(error)}`;
}

/** Whether `refit apply` would exit with 4 on this error. */
export function isRefusal(error: unknown): boolean {
  return error instanceof RefitError && ['plan-stale', 'wrong-cluster', 'plan-altered'].includes(error.code);
}
