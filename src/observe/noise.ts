import { Annotation } from '../kube/names.js';
import type { KubeObject } from '../kube/objects.js';

/** For these the planner must know which fields the user's file set last time. */
export function keepsFieldHistory({ apiVersion, kind }: KubeObject): boolean {
  return (
    apiVersion.includes('cluster.x-k8s.io/') &&
    /(Cluster|ClusterClass|ControlPlane|MachineDeployment|MachinePool|MachineHealthCheck|Template)$/.test(
      kind,
    )
  );
}

/** Drops the bookkeeping that changes all the time and can outweigh the object itself. */
export function withoutNoise(object: KubeObject): KubeObject {
  const { resourceVersion: _resourceVersion, managedFields, ...metadata } = object.metadata;
  if (keepsFieldHistory(object)) {
    const ofSpec = managedFields?.filter(({ subresource }) => subresource !== 'status');
    return { ...object, metadata: ofSpec ? { ...metadata, managedFields: ofSpec } : metadata };
  }
  if (!metadata.annotations) return { ...object, metadata };
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = metadata.annotations;
  return { ...object, metadata: { ...metadata, annotations } };
}
