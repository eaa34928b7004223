import { type KubeObject, type ObjectRef, splitApiVersion } from '../kube/objects.js';
import { objectAt, textAt } from '../support/json.js';

/** Where Cluster API's two generations keep the same fact. */
const PATHS = {
  v1beta1: {
    controlPlaneTemplate: 'spec.machineTemplate.infrastructureRef',
    controlPlaneStrategy: 'spec.rolloutStrategy',
    workerStrategy: 'spec.strategy',
    rolloutAfter: 'spec.rolloutAfter',
    upToDateReplicas: 'status.updatedReplicas',
    className: 'spec.topology.class',
    classNamespace: 'spec.topology.classNamespace',
    healthyCondition: 'NodeHealthy',
    // The rest are relative to a group's entry in a topology or a class.
    entry: { strategy: 'strategy', healthCheck: 'machineHealthCheck' },
    workerClass: {
      annotations: 'template.metadata.annotations',
      infrastructure: 'template.infrastructure',
      bootstrap: 'template.bootstrap',
    },
    templateRef: 'ref',
  },
  v1beta2: {
    controlPlaneTemplate: 'spec.machineTemplate.spec.infrastructureRef',
    controlPlaneStrategy: 'spec.rollout.strategy',
    workerStrategy: 'spec.rollout.strategy',
    rolloutAfter: 'spec.rollout.after',
    upToDateReplicas: 'status.upToDateReplicas',
    className: 'spec.topology.classRef.name',
    classNamespace: 'spec.topology.classRef.namespace',
    healthyCondition: 'Available',
    entry: { strategy: 'rollout.strategy', healthCheck: 'healthCheck' },
    workerClass: {
      annotations: 'metadata.annotations',
      infrastructure: 'infrastructure',
      bootstrap: 'bootstrap',
    },
    templateRef: 'templateRef',
  },
} as const;

export type ClusterApiVersion = keyof typeof PATHS;

export function clusterApiVersionOf(object: KubeObject): ClusterApiVersion {
  return object.apiVersion.endsWith('/v1beta1') ? 'v1beta1' : 'v1beta2';
}

export function pathsOf(object: KubeObject) {
  return PATHS[clusterApiVersionOf(object)];
}

/** The target of a reference in either generation. It lies in its holder's namespace. */
export function referenceAt(holder: KubeObject, path: string): ObjectRef | undefined {
  const reference = objectAt(holder, path);
  const text = (field: string) => textAt(reference, field);
  const [kind, name] = [text('kind'), text('name')];
  if (!kind || !name) return undefined;
  const group = text('apiGroup') ?? splitApiVersion(text('apiVersion') ?? '').group;
  return { group, kind, namespace: holder.metadata.namespace, name };
}
