import type { KubeObject } from '../kube/objects.js';

/** Where Cluster API's two generations keep the parts of a group's entry in a topology or a class. */
const PATHS = {
  v1beta1: {
    entry: { strategy: 'strategy', healthCheck: 'machineHealthCheck' },
    workerClass: {
      annotations: 'template.metadata.annotations',
      infrastructure: 'template.infrastructure',
      bootstrap: 'template.bootstrap',
    },
    templateRef: 'ref',
  },
  v1beta2: {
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
