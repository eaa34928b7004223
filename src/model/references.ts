import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, type ObjectRef } from '../kube/objects.js';
import { isDefined } from '../support/collections.js';
import { pathsOf, referenceAt } from './api-versions.js';
import { slotsOf } from './cluster-class.js';
import type { Role } from './group.js';

export function referencePaths(object: KubeObject, role: Role): string[] {
  if (role === 'control-plane') return [pathsOf(object).controlPlaneTemplate];
  return ['spec.template.spec.infrastructureRef', 'spec.template.spec.bootstrap.configRef'];
}

/** What a Cluster, a class or a group refers to. */
export function referencesOf(object: KubeObject): ObjectRef[] {
  if (isType(object, Kind.clusterClass)) return slotsOf(object).flatMap(({ template }) => template ?? []);
  const paths = isType(object, Kind.cluster)
    ? ['spec.controlPlaneRef', 'spec.infrastructureRef']
    : [...referencePaths(object, 'control-plane'), ...referencePaths(object, 'worker')];
  return paths.map((path) => referenceAt(object, path)).filter(isDefined);
}
