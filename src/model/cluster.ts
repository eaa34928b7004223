import type { KubeObject } from '../kube/objects.js';
import type { ClusterManager, ClusterSource, Rendering } from '../managers/manager.js';
import { unique } from '../support/collections.js';
import type { Group, Role } from './group.js';

/** The most that Kubernetes supports in one cluster. */
export const MOST_NODES = 5000;

/** The namespace is that of the Cluster API objects, which need not be that of its source. */
export type ClusterId = { namespace: string; name: string };

export interface Cluster extends ClusterId {
  manager: ClusterManager;
  /** The Cluster API Cluster. */
  object: KubeObject;
  /** Absent where the user writes the Cluster itself. */
  source?: ClusterSource;
  rendering: Rendering;
  controlPlane?: Group;
  workers: Group[];
}

export function clusterKey({ namespace, name }: ClusterId): string {
  return `${namespace}/${name}`;
}

export function groupsOf({ controlPlane, workers }: Cluster): Group[] {
  return controlPlane ? [controlPlane, ...workers] : workers;
}

export function findGroup(
  cluster: Cluster | undefined,
  id: { role: Role; group?: string },
): Group | undefined {
  if (id.role === 'control-plane') return cluster?.controlPlane;
  return cluster?.workers.find((worker) => worker.name === id.group);
}

/** The object that describes the cluster in the user's files. */
export function describedBy({ source, object }: Cluster): KubeObject {
  return source?.object ?? object;
}

/** The objects that can be paused, from the outermost in. */
export function pausableIn(cluster: Cluster): KubeObject[] {
  return unique([describedBy(cluster), cluster.object, ...groupsOf(cluster).map(({ object }) => object)]);
}

/** Whether its manager reports that it has not yet rendered the current specs. */
export function isUnrendered({ rendering }: Cluster): boolean {
  return rendering.isDone === false;
}
