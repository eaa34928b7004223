import { EKSA_NAMESPACE } from '../kube/kinds.js';
import { type KubeObject, type ObjectRef, type ResourceType, refTo } from '../kube/objects.js';
import type { Objects } from '../model/objects.js';
import { isDefined } from '../support/collections.js';
import { clusterApi } from './cluster-api/manager.js';
import { clusterClass } from './cluster-class/manager.js';
import { eksAnywhere } from './eks-anywhere/manager.js';
import type { ClusterManager, SourceApi } from './manager.js';

/** The first that can read a Cluster manages it. The last can read any. */
export const MANAGERS: readonly ClusterManager[] = [eksAnywhere, clusterClass, clusterApi];

export const SOURCE_APIS = MANAGERS.flatMap(({ sources }) => sources ?? []);

/** Where a CSV's hosts go when nothing says otherwise. */
export const DEFAULT_HARDWARE_NAMESPACE = EKSA_NAMESPACE;

export function sourceApiOf(type: ResourceType): SourceApi | undefined {
  return SOURCE_APIS.find(({ kind }) => kind.kind === type.kind && kind.group === type.group);
}

/** What a manager's own object is rendered together with. Nothing for any other kind. */
export function configsOf(object: KubeObject, objects: Objects): ObjectRef[] | undefined {
  return sourceApiOf(refTo(object))?.configsOf(object, objects);
}

/** The annotation that goes with a hold on one of a manager's own objects. */
export function holdAnnotationOf(object: KubeObject): string | undefined {
  return SOURCE_APIS.map((api) => api.holdAnnotationOf(object)).find(isDefined);
}
