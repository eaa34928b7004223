import { EKSA_NAMESPACE, EksaKind, Kind, TinkerbellKind } from '../kube/kinds.js';
import { Label } from '../kube/names.js';
import type { KubeObject } from '../kube/objects.js';
import { groupBy, sortedBy } from '../support/collections.js';
import { textAt } from '../support/json.js';
import { type Cluster, clusterKey, readCluster } from './cluster.js';
import { type Host, readHost } from './host.js';
import { Objects } from './objects.js';

/** A management cluster as the planner and the applier both see it. */
export interface Fleet {
  objects: Objects;
  hardwareNamespace: string;
  /** By `clusterKey`. */
  clusters: ReadonlyMap<string, Cluster>;
  /** By id, in the order in which the provider claims spares that it likes equally. */
  hosts: ReadonlyMap<string, Host>;
}

export const MEMBER_KINDS = [Kind.machineDeployment, Kind.machinePool, Kind.machineSet, Kind.machine];

export function readFleet(all: readonly KubeObject[], knownHardwareNamespace?: string): Fleet {
  const objects = new Objects(all);
  const hardwareNamespace = knownHardwareNamespace ?? hardwareNamespaceOf(objects);
  const members = groupBy(
    MEMBER_KINDS.flatMap((kind) => objects.ofType(kind)),
    (member) => {
      const name = textAt(member, 'spec.clusterName') ?? member.metadata.labels?.[Label.cluster];
      return `${member.metadata.namespace}/${name}`;
    },
  );
  const eksaClusters = new Map(
    objects
      .ofType(EksaKind.cluster)
      .map((cluster) => [`${EKSA_NAMESPACE}/${cluster.metadata.name}`, cluster]),
  );
  const clusters = sortedBy(objects.ofType(Kind.cluster), qualifiedName).map((object) => {
    const key = qualifiedName(object);
    const parts = { object, eksaCluster: eksaClusters.get(key), members: members.get(key) ?? [] };
    return readCluster(parts, objects, hardwareNamespace);
  });
  const hosts = sortedBy(objects.ofType(TinkerbellKind.hardware), qualifiedName).map((hardware) =>
    readHost(hardware, objects, hardwareNamespace),
  );
  return {
    objects,
    hardwareNamespace,
    clusters: new Map(clusters.map((cluster) => [clusterKey(cluster), cluster])),
    hosts: new Map(hosts.map((host) => [host.id, host])),
  };
}

export function qualifiedName({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

/** Where a CSV's hosts belong: EKS Anywhere's namespace, else wherever most hosts or clusters already are. */
export function hardwareNamespaceOf(objects: Objects): string {
  if (objects.ofType(EksaKind.cluster).length > 0) return EKSA_NAMESPACE;
  const hardware = objects.ofType(TinkerbellKind.hardware);
  const residents = sortedBy(hardware.length > 0 ? hardware : objects.ofType(Kind.cluster), qualifiedName);
  const byNamespace = [...groupBy(residents, (object) => object.metadata.namespace)];
  return byNamespace.sort(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? EKSA_NAMESPACE;
}
