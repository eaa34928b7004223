import type { KubeApi } from '../kube/api.js';
import type { Snapshot } from '../model/snapshot.js';
import { observeCluster } from '../observe/cluster.js';
import { sealedSnapshot } from '../plan/seal.js';

export interface ClusterOptions {
  /** These two work as in kubectl. */
  kubeconfig?: string;
  context?: string;
  onWarning?: (message: string) => void;
}

/** The client is a large import, and a plan from files never needs it. */
export async function reach({ kubeconfig, context, onWarning }: ClusterOptions): Promise<KubeApi> {
  const { connect } = await import('../kube/connect.js');
  return connect({ kubeconfig, context, onWarning });
}

/** Everything that a plan could need from the cluster, without its secrets. */
export async function snapshot(options: ClusterOptions = {}): Promise<Snapshot> {
  return sealedSnapshot(await observeCluster(await reach(options)));
}
