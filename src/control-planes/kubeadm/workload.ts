import { stringify } from 'yaml';
import { parseFields } from '../../api/view.js';
import type { KubeReader } from '../../kube/api.js';
import { Kind } from '../../kube/kinds.js';
import { conditionOf, type KubeObject, keyOf } from '../../kube/objects.js';
import type { Hider } from '../../secrets/placeholders.js';
import { KNOWN } from '../../secrets/places.js';
import { redactAt } from '../../secrets/redact.js';
import { isDefined, uniqueBy } from '../../support/collections.js';
import type { JsonObject } from '../../support/json.js';
import {
  CONTROL_PLANE_LABEL,
  containersOf,
  documentIn,
  findKubeadmConfig,
  findKubeProxy,
  isKubeletConfig,
  KUBE_PROXY,
  KUBE_SYSTEM,
  MASTER_LABEL,
} from './state.js';
import { KUBELET } from './views.js';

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

/** Secrets are recognised by their path, so each document is parsed first. One that does not parse is left out. */
function trimKubeadmConfig(configMap: KubeObject, hider?: Hider): KubeObject {
  const data = (['ClusterConfiguration', 'ClusterStatus'] as const).flatMap((key) => {
    const document = documentIn(configMap, key);
    return document ? [[key, stringify(redactAt(KNOWN, document, hider))]] : [];
  });
  return withOnly(configMap, { data: Object.fromEntries(data) });
}

function trimKubeletConfig(configMap: KubeObject): KubeObject {
  const kubelet = documentIn(configMap, 'kubelet');
  const data = kubelet ? { kubelet: stringify(parseFields(KUBELET, kubelet)) } : {};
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

/** The parts of those objects that a snapshot keeps, without secrets. */
export function trimKubeadmObjects(objects: readonly KubeObject[], hider?: Hider): KubeObject[] {
  const [config, proxy] = [findKubeadmConfig(objects), findKubeProxy(objects)];
  return objects.map((object) => {
    if (object === config) return trimKubeadmConfig(object, hider);
    if (object === proxy) return trimKubeProxy(object);
    return isKubeletConfig(object) ? trimKubeletConfig(object) : trimNode(object);
  });
}
