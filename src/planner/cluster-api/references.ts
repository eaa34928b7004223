import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, type ObjectRef, objectKey } from '../../kube/objects.js';
import { pathsOf, referenceAt } from '../../model/api-versions.js';
import { groupsOf } from '../../model/cluster.js';
import { slotsOf } from '../../model/cluster-class.js';
import type { Role } from '../../model/group.js';
import { Objects } from '../../model/objects.js';
import { isDefined } from '../../support/collections.js';
import type { Scope } from './scope.js';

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

/** The keys of the templates that some group or class will name, once those that are `planned` are written. */
export function templatesInUse({ fleet }: Scope, planned: KubeObject[]): Set<string> {
  const groups = [...fleet.clusters.values()].flatMap(groupsOf).map(({ object }) => object);
  const holders = new Objects([...groups, ...fleet.objects.ofType(Kind.clusterClass), ...planned]);
  return new Set(holders.all.flatMap(referencesOf).map(objectKey));
}
