import pLimit from 'p-limit';
import { stringify } from 'yaml';
import {
  CONTROL_PLANE_LABEL,
  containersOf,
  findKubeadmConfig,
  findKubeProxy,
  isKubeletConfig,
  KUBE_PROXY,
  KUBE_SYSTEM,
  MASTER_LABEL,
  parseMapping,
} from '../control-planes/kubeadm/state.js';
import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { conditionOf, type KubeObject, keyOf, objectKey } from '../kube/objects.js';
import { childrenOf, isReconciled } from '../managers/eks-anywhere/objects.js';
import { type Cluster, type ClusterId, clusterKey, groupsOf } from '../model/cluster.js';
import { classOf, slotsOf } from '../model/cluster-class.js';
import type { Desired } from '../model/desired.js';
import { type Fleet, readFleet } from '../model/fleet.js';
import type { Snapshot, Workload } from '../model/snapshot.js';
import type { Hider } from '../secrets/placeholders.js';
import { KNOWN } from '../secrets/places.js';
import { redactAt } from '../secrets/redact.js';
import { groupBy, isDefined, sortedBy, uniqueBy } from '../support/collections.js';
import { messageOf } from '../support/errors.js';
import { applyMergePatch, type JsonObject, textAt } from '../support/json.js';
import { observeDrains } from './drains.js';

/** Each has an API server of its own, and one that is down takes seconds to give up on. */
export const CLUSTERS_AT_ONCE = 50;
/** Their kubeconfigs all come from one server, where a few connections that are open serve them soonest. */
const KUBECONFIGS_AT_ONCE = 6;
const ROLE_LABELS = [MASTER_LABEL, CONTROL_PLANE_LABEL];

/** kubeadm's objects and the control-plane Nodes, whole and with their secrets. */
export async function readKubeadmObjects(workload: KubeReader): Promise<KubeObject[]> {
  const [configMaps, proxy, ...nodes] = await Promise.all([
    workload.list(Kind.configMap, { namespace: KUBE_SYSTEM }),
    workload.get({ ...Kind.daemonSet, namespace: KUBE_SYSTEM, name: KUBE_PROXY }),
    ...ROLE_LABELS.map((labelSelector) => workload.list(Kind.node, { labelSelector })),
  ]);
  const distinctNodes = uniqueBy(nodes.flat(), keyOf);
  return [
    findKubeadmConfig(configMaps),
    ...configMaps.filter(isKubeletConfig),
    proxy,
    ...distinctNodes,
  ].filter(isDefined);
}

function withOnly(
  { apiVersion, kind, metadata }: KubeObject,
  content: JsonObject,
  labels?: Record<string, string>,
) {
  const { name, namespace } = metadata;
  return { apiVersion, kind, metadata: { name, namespace, labels }, ...content };
}

/** Secrets are told by their place, so a document is parsed first. One that does not parse is left out. */
function trimKubeadmConfig(configMap: KubeObject, hider?: Hider): KubeObject {
  const data = ['ClusterConfiguration', 'ClusterStatus'].flatMap((key) => {
    const document = parseMapping(textAt(configMap, `data.${key}`));
    return document ? [[key, stringify(redactAt(KNOWN, document, hider))]] : [];
  });
  return withOnly(configMap, { data: Object.fromEntries(data) });
}

function trimKubeletConfig(configMap: KubeObject): KubeObject {
  const kubelet = parseMapping(textAt(configMap, 'data.kubelet'));
  const data = kubelet ? { kubelet: stringify({ cgroupDriver: textAt(kubelet, 'cgroupDriver') }) } : {};
  return withOnly(configMap, { data });
}

function trimKubeProxy(daemonSet: KubeObject): KubeObject {
  const containers = containersOf(daemonSet).map(({ name, image }) => ({ name, image }));
  return withOnly(daemonSet, { spec: { template: { spec: { containers } } } });
}

function trimNode(node: KubeObject): KubeObject {
  const roles = Object.entries(node.metadata.labels ?? {}).filter(([label]) => ROLE_LABELS.includes(label));
  const conditions = [{ type: 'Ready', status: conditionOf(node, 'Ready')?.status ?? 'Unknown' }];
  return withOnly(node, { status: { conditions } }, Object.fromEntries(roles));
}

/** What a snapshot may keep of them. */
export function trimKubeadmObjects(objects: readonly KubeObject[], hider?: Hider): KubeObject[] {
  const [config, proxy] = [findKubeadmConfig(objects), findKubeProxy(objects)];
  return objects.map((object) => {
    if (object === config) return trimKubeadmConfig(object, hider);
    if (object === proxy) return trimKubeProxy(object);
    return isKubeletConfig(object) ? trimKubeletConfig(object) : trimNode(object);
  });
}

/** A control-plane Node can be read twice, each time with other labels. */
function merged(objects: readonly KubeObject[]): KubeObject[] {
  return [...groupBy(sortedBy(objects, keyOf), keyOf).values()].map((copies) =>
    copies.reduce((first, other) => applyMergePatch(first, other) as KubeObject),
  );
}

/** Never fails. A denial or a timeout makes the cluster unreachable, so what is absent here is truly absent. */
async function observeWorkload(reach: () => Promise<KubeReader>, hider: Hider): Promise<Workload> {
  try {
    const workload = await reach();
    const [kubeadm, drains] = await Promise.all([
      readKubeadmObjects(workload),
      observeDrains(workload).then(
        (objects): Workload => ({ objects, storageRead: true }),
        (error): Workload => ({ objects: [], drainsUnread: messageOf(error) }),
      ),
    ]);
    return { ...drains, objects: merged([...trimKubeadmObjects(kubeadm, hider), ...drains.objects]) };
  } catch (error) {
    return { unreachable: messageOf(error), objects: [] };
  }
}

/** The keys of the objects whose edit can reach the cluster. */
function sourcesOf(cluster: Cluster, { objects }: Fleet): string[] {
  const { object, eksaCluster } = cluster;
  const groups = groupsOf(cluster);
  const clusterClass = objects.get(classOf(object));
  const referred = [
    ...groups.flatMap((group) => [group.infrastructureTemplate, group.bootstrapTemplate]),
    ...(eksaCluster ? childrenOf(eksaCluster, objects) : []),
    ...(clusterClass ? slotsOf(clusterClass).map((slot) => slot.template) : []),
  ];
  const own = [object, eksaCluster, clusterClass, ...groups.map((group) => group.object)];
  return [...own.filter(isDefined).map(keyOf), ...referred.filter(isDefined).map(objectKey)];
}

/** The clusters that the files describe or reach, or all of them when there are no files. New spares reach a stalled edit. */
export async function observeWorkloads(
  api: KubeReader,
  objects: readonly KubeObject[],
  hider: Hider,
  desired?: Desired,
): Promise<Snapshot['workloads']> {
  const fleet = readFleet(objects);
  const described = new Set(desired?.documents.map(({ object }) => keyOf(object)));
  const clusters = [...fleet.clusters.values()].filter(
    (cluster) =>
      !desired ||
      (cluster.eksaCluster && !isReconciled(cluster.eksaCluster, fleet.objects)) ||
      sourcesOf(cluster, fleet).some((key) => described.has(key)),
  );
  const inTurn = pLimit(KUBECONFIGS_AT_ONCE);
  const observe = (cluster: ClusterId) => observeWorkload(() => inTurn(() => api.workload(cluster)), hider);
  const entries = await pLimit(CLUSTERS_AT_ONCE).map(
    clusters,
    async (cluster) => [clusterKey(cluster), await observe(cluster)] as const,
  );
  return Object.fromEntries(entries);
}
