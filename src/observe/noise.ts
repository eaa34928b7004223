import { Annotation } from '../kube/names.js';
import type { KubeObject } from '../kube/objects.js';

/** Drops the bookkeeping that changes all the time and can outweigh the object itself. */
export function withoutNoise(object: KubeObject): KubeObject {
  const { resourceVersion: _resourceVersion, managedFields: _managedFields, ...metadata } = object.metadata;
  if (!metadata.annotations) return { ...object, metadata };
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = metadata.annotations;
  return { ...object, metadata: { ...metadata, annotations } };
}
