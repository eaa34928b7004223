import type { ServedType } from '../../kube/api.js';
import { Kind, KNOWN_KINDS, TinkerbellKind } from '../../kube/kinds.js';
import { type ResourceType, typeKey } from '../../kube/objects.js';
import type { Generation } from '../upstream.js';

const CLUSTER_SCOPED =
  /^(Namespace|Node|PersistentVolume|CustomResourceDefinition|ClusterRole|\w+WebhookConf)/;
const VERBS = ['create', 'delete', 'get', 'list', 'patch', 'update'];

export function isBuiltIn({ group }: ResourceType): boolean {
  return !group.includes('.') || group.endsWith('.k8s.io');
}

export function isNamespaced(type: ResourceType): boolean {
  if (type.group === Kind.extension.group) return false;
  return !isBuiltIn(type) || type.kind === 'PersistentVolumeClaim' || !CLUSTER_SCOPED.test(type.kind);
}

export function countsGenerations(type: ResourceType): boolean {
  return type.group !== '' && type.group !== Kind.lease.group;
}

function usualVersion(type: ResourceType, clusterApi: Generation): string {
  if (isBuiltIn(type)) return 'v1';
  if (type.group === Kind.provider.group) return 'v1alpha3';
  if (type.group === TinkerbellKind.machineTemplate.group) return 'v1beta1';
  return type.group.endsWith(Kind.cluster.group) ? clusterApi : 'v1alpha1';
}

function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (name === 'hardware' || name === 'bundles') return name;
  return name.endsWith('s') ? `${name}es` : `${name.replace(/(?<![aeiou])y$/, 'ie')}s`;
}

/** The kinds that refit knows by name, and any other that is stored, in the version it is stored in. */
export function servedTypes(stored: ResourceType[], clusterApi: Generation): ServedType[] {
  const known = KNOWN_KINDS.filter((type) => type !== TinkerbellKind.legacyBmc);
  const types = new Map([...known, ...stored].map((type) => [typeKey(type), type]));
  return [...types.values()].map((type) => ({
    group: type.group,
    kind: type.kind,
    version: type.version ?? usualVersion(type, clusterApi),
    plural: pluralOf(type.kind),
    namespaced: isNamespaced(type),
    verbs: VERBS,
  }));
}
