import { Kind } from '../kube/kinds.js';
import type { KubeObject, ObjectRef } from '../kube/objects.js';
import { sum } from '../support/collections.js';
import { type Json, listAt, numberAt, objectAt, objectsAt, textAt } from '../support/json.js';
import type { Objects } from './objects.js';

/** The configs that an EKS Anywhere Cluster is rendered from. Template configs are found through `objects`. */
export function childrenOf(cluster: KubeObject, objects: Objects): ObjectRef[] {
  const resolve = (reference: Json | undefined): ObjectRef[] => {
    const [kind, name] = [textAt(reference, 'kind'), textAt(reference, 'name')];
    const { namespace } = cluster.metadata;
    return kind && name ? [{ group: Kind.eksaCluster.group, kind, namespace, name }] : [];
  };
  const direct = [
    objectAt(cluster, 'spec.datacenterRef'),
    objectAt(cluster, 'spec.gitOpsRef'),
    objectAt(cluster, 'spec.controlPlaneConfiguration.machineGroupRef'),
    ...objectsAt(cluster, 'spec.workerNodeGroupConfigurations').map((group) => group.machineGroupRef),
    ...listAt(cluster, 'spec.identityProviderRefs'),
  ].flatMap(resolve);
  const templates = direct.flatMap((child) => resolve(objectAt(objects.get(child), 'spec.templateRef')));
  return [
    ...new Map([...direct, ...templates].map((child) => [`${child.kind}/${child.name}`, child])).values(),
  ];
}

/**
 * Whether the controller has rendered the specs as they stand, worker groups included. `observedGeneration`
 * and `Ready` prove nothing: both also hold while it is paused, and after it has rejected a spec.
 */
export function isReconciled(cluster: KubeObject, objects: Objects): boolean {
  const generations = childrenOf(cluster, objects).map(
    (child) => objects.get(child)?.metadata.generation ?? 0,
  );
  return (
    numberAt(cluster, 'status.reconciledGeneration') === cluster.metadata.generation &&
    numberAt(cluster, 'status.childrenReconciledGeneration') === sum(generations)
  );
}
