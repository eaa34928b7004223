import { Annotation } from '../kube/names.js';
import { type KubeObject, type ResourceType, refTo } from '../kube/objects.js';

/** For these the planner must know which fields the user's file set last time. Machines come from no file. */
export function keepsFieldHistory({ group, kind }: ResourceType): boolean {
  return group.endsWith('cluster.x-k8s.io') && !/Machine(Set)?$/.test(kind);
}

/** Drops the bookkeeping that changes all the time and can outweigh the object itself. */
export function withoutNoise(object: KubeObject): KubeObject {
  const { resourceVersion: _resourceVersion, managedFields, ...metadata } = object.metadata;
  if (keepsFieldHistory(refTo(object))) {
    const ofSpec = managedFields?.filter(({ subresource }) => subresource !== 'status');
    return { ...object, metadata: ofSpec ? { ...metadata, managedFields: ofSpec } : metadata };
  }
  if (metadata.annotations?.[Annotation.lastApplied] === undefined) return { ...object, metadata };
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = metadata.annotations;
  return { ...object, metadata: { ...metadata, annotations } };
}
