import { Annotation } from '../kube/names.js';
import { type KubeObject, type ResourceType, refTo } from '../kube/objects.js';
import { SOURCE_APIS, sourceApiOf } from '../managers/registry.js';
import { fieldsSetByArgo } from '../model/gitops.js';

/** The kinds for which the planner must know which fields the user's file last set. No file describes Machines. */
export function isMergedWithFile({ group, kind }: ResourceType): boolean {
  return group.endsWith('cluster.x-k8s.io') && !/Machine(Set)?$/.test(kind);
}

/**
 * Whether managed fields are read. Those of a cluster's source and its configs show whether Argo CD applies them, and
 * what Flux cannot remove.
 */
export function keepsFieldHistory(type: ResourceType): boolean {
  const isConfig = type.kind.endsWith('Config') && SOURCE_APIS.some(({ kind }) => kind.group === type.group);
  return isMergedWithFile(type) || isConfig || sourceApiOf(type) !== undefined;
}

/** Drops the metadata that changes constantly, and that can be larger than the rest of the object. */
export function withoutNoise(object: KubeObject): KubeObject {
  const { resourceVersion: _resourceVersion, managedFields, ...rest } = object.metadata;
  const type = refTo(object);
  const ofArgo = fieldsSetByArgo(object);
  const kept = keepsFieldHistory(type)
    ? managedFields?.filter(({ subresource }) => subresource !== 'status')
    : ofArgo.length > 0 && ofArgo;
  const metadata = kept ? { ...rest, managedFields: kept } : rest;
  if (isMergedWithFile(type) || metadata.annotations?.[Annotation.lastApplied] === undefined)
    return { ...object, metadata };
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = metadata.annotations;
  return { ...object, metadata: { ...metadata, annotations } };
}
