import { CONTROL_PLANE_ENDPOINT } from '../../api/cluster-api.js';
import { Kind } from '../../kube/kinds.js';
import type { ClusterManager } from '../manager.js';

/** The user writes the groups directly, so there is nothing to render. */
export const clusterApi: ClusterManager = {
  name: 'cluster-api',
  title: 'Cluster API',
  endpoints: [{ type: Kind.cluster, ...CONTROL_PLANE_ENDPOINT }],
  readerFor: () => () => ({ rendering: { isDone: true } }),
};
