import { type JsonObject, objectAt } from '../../support/json.js';
import { type Intent, Wedge } from './intent.js';

/** kubeadm gave up its list of API endpoints in 1.22, and Cluster API stopped tending it after 1.8. */
function tendsClusterStatus({ minor, release }: Intent): boolean {
  return minor < 22 && release <= 8;
}

export const endpointsIn = (status: JsonObject | undefined) => objectAt(status, 'apiEndpoints') ?? {};

/** ClusterStatus once the Machines of these Nodes are gone. */
export function clusterStatusAfter(
  status: JsonObject | undefined,
  leaving: readonly string[],
  intent: Intent,
): JsonObject | undefined | Wedge {
  if (leaving.length === 0 || !tendsClusterStatus(intent)) return status;
  if (!status) {
    return new Wedge(
      'kubeadm-config holds no ClusterStatus, so no control-plane node can be removed. Restore it.',
    );
  }
  const endpoints = Object.entries(endpointsIn(status));
  const kept = endpoints.filter(([node]) => !leaving.includes(node));
  return kept.length === endpoints.length ? status : { ...status, apiEndpoints: Object.fromEntries(kept) };
}
