import { clusterView } from '../../api/cluster-api.js';
import type { KubeObject } from '../../kube/objects.js';
import { topologyTrouble } from '../../model/topology.js';
import { objectsAt } from '../../support/json.js';
import type { ClusterManager } from '../manager.js';

export const clusterClass: ClusterManager = {
  name: 'cluster-class',
  title: 'ClusterClass',
  readerFor: () => (cluster) =>
    clusterView.read(cluster).topology && {
      rendering: { hasRead: hasReadTopology(cluster), failure: topologyTrouble(cluster)?.description },
    },
};

/** Whether the topology controller has been through the Cluster as it stands. Releases before 1.9 do not say. */
function hasReadTopology(cluster: KubeObject): boolean | undefined {
  const conditions = ['status.v1beta2.conditions', 'status.conditions'].flatMap((path) =>
    objectsAt(cluster, path),
  );
  const { observedGeneration, reason } = conditions.find(({ type }) => type === 'TopologyReconciled') ?? {};
  if (topologyTrouble(cluster)?.isStalled || reason === 'ClusterClassNotReconciled') return false;
  return observedGeneration === undefined ? undefined : observedGeneration === cluster.metadata.generation;
}
