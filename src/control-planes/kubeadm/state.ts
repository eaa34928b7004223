import { parseDocument } from 'yaml';
import { Kind } from '../../kube/kinds.js';
import { hasCondition, isType, type KubeObject } from '../../kube/objects.js';
import { unique } from '../../support/collections.js';
import { isObject, type JsonObject, objectsAt, textAt } from '../../support/json.js';

export const KUBE_SYSTEM = 'kube-system';
export const KUBEADM_CONFIG = 'kubeadm-config';
export const KUBE_PROXY = 'kube-proxy';
export const KUBELET_CONFIG = 'kubelet-config';

export const MASTER_LABEL = 'node-role.kubernetes.io/master';
export const CONTROL_PLANE_LABEL = 'node-role.kubernetes.io/control-plane';

/** What kubeadm keeps in a workload cluster, parsed. A document that is missing or garbled is absent here. */
export interface KubeadmState {
  /** Whether `kubeadm-config` exists, whatever it holds. */
  hasConfig: boolean;
  configuration?: JsonObject;
  clusterStatus?: JsonObject;
  /** By the name of their ConfigMap. Null for one that holds no kubelet configuration. */
  kubelets: Record<string, JsonObject | null>;
  /** Absent without the DaemonSet or its container. */
  proxyImage?: string;
  nodes: KubeObject[];
}

/** kubeadm reads YAML 1.1, where a bare `on` is no string, so what is written must suit both versions. */
export function yamlDocument(text: string) {
  return parseDocument(text, { compat: 'yaml-1.1', logLevel: 'error' });
}

export function parseMapping(text: string | undefined): JsonObject | undefined {
  const document = yamlDocument(text ?? '');
  try {
    const value: unknown = document.errors.length === 0 && document.toJS();
    return isObject(value) ? value : undefined;
  } catch {
    // An alias that leads nowhere, or to too much.
    return undefined;
  }
}

function kubeadmDocument(configMap: KubeObject | undefined, kind: string): JsonObject | undefined {
  const document = parseMapping(textAt(configMap, `data.${kind}`));
  const isKnown = /^kubeadm\.k8s\.io\/v1beta[1-4]$/.test(textAt(document, 'apiVersion') ?? '');
  return isKnown && document?.kind === kind ? document : undefined;
}

export const findKubeadmConfig = (objects: readonly KubeObject[]) =>
  objects.find((object) => isType(object, Kind.configMap) && object.metadata.name === KUBEADM_CONFIG);

export const findKubeProxy = (objects: readonly KubeObject[]) =>
  objects.find((object) => isType(object, Kind.daemonSet) && object.metadata.name === KUBE_PROXY);

export const containersOf = (daemonSet: KubeObject | undefined) =>
  objectsAt(daemonSet, 'spec.template.spec.containers');

export function isKubeletConfig(object: KubeObject): boolean {
  return isType(object, Kind.configMap) && /^kubelet-config(-\d+\.\d+)?$/.test(object.metadata.name);
}

export function readKubeadmState(objects: readonly KubeObject[]): KubeadmState {
  const config = findKubeadmConfig(objects);
  const proxy = containersOf(findKubeProxy(objects)).find(({ name }) => name === KUBE_PROXY);
  const kubelets = objects
    .filter(isKubeletConfig)
    .map((each) => [each.metadata.name, parseMapping(textAt(each, 'data.kubelet')) ?? null] as const);
  return {
    hasConfig: config !== undefined,
    configuration: kubeadmDocument(config, 'ClusterConfiguration'),
    clusterStatus: kubeadmDocument(config, 'ClusterStatus'),
    kubelets: Object.fromEntries(kubelets),
    proxyImage: proxy && (textAt(proxy, 'image') ?? ''),
    nodes: objects.filter((object) => isType(object, Kind.node)),
  };
}

/** As the controller of this Cluster API release counts them: each once, those with the older label first. */
export function controlPlaneNodes({ nodes }: KubeadmState, release: number) {
  const labels = release <= 10 ? [MASTER_LABEL, CONTROL_PLANE_LABEL] : [CONTROL_PLANE_LABEL];
  const labelled = labels.flatMap((label) => nodes.filter(({ metadata }) => metadata.labels?.[label] === ''));
  return unique(labelled).map((node) => ({
    name: node.metadata.name,
    ready: hasCondition(node, 'Ready', 'True'),
  }));
}
