import { parseDocument } from 'yaml';
import { Kind } from '../../kube/kinds.js';
import { hasCondition, isType, type KubeObject } from '../../kube/objects.js';
import { unique } from '../../support/collections.js';
import { isObject, type JsonObject } from '../../support/json.js';
import { configMapView, daemonSetView } from './views.js';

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

function parseMapping(text: string | undefined): JsonObject | undefined {
  const document = yamlDocument(text ?? '');
  try {
    const value: unknown = document.errors.length === 0 && document.toJS();
    return isObject(value) ? value : undefined;
  } catch {
    // An alias is undefined, or expands past the parser's limit.
    return undefined;
  }
}

export function documentIn(
  configMap: KubeObject | undefined,
  key: 'ClusterConfiguration' | 'ClusterStatus' | 'kubelet',
) {
  return parseMapping(configMap && configMapView.readField(configMap, key));
}

function kubeadmDocument(configMap: KubeObject | undefined, kind: 'ClusterConfiguration' | 'ClusterStatus') {
  const document = documentIn(configMap, kind);
  const isKnown = /^kubeadm\.k8s\.io\/v1beta[1-4]$/.test(String(document?.apiVersion));
  return isKnown && document?.kind === kind ? document : undefined;
}

export const findKubeadmConfig = (objects: readonly KubeObject[]) =>
  objects.find((object) => isType(object, Kind.configMap) && object.metadata.name === KUBEADM_CONFIG);

export const findKubeProxy = (objects: readonly KubeObject[]) =>
  objects.find((object) => isType(object, Kind.daemonSet) && object.metadata.name === KUBE_PROXY);

export const containersOf = (daemonSet: KubeObject) =>
  daemonSetView.read(daemonSet).containers.map(({ written }) => written);

export function isKubeletConfig(object: KubeObject): boolean {
  return isType(object, Kind.configMap) && /^kubelet-config(-\d+\.\d+)?$/.test(object.metadata.name);
}

export function readKubeadmState(objects: readonly KubeObject[]): KubeadmState {
  const config = findKubeadmConfig(objects);
  const daemonSet = findKubeProxy(objects);
  const proxy = daemonSet && daemonSetView.read(daemonSet).containers.find(({ name }) => name === KUBE_PROXY);
  const kubelets = objects
    .filter(isKubeletConfig)
    .map((each) => [each.metadata.name, documentIn(each, 'kubelet') ?? null] as const);
  return {
    hasConfig: config !== undefined,
    configuration: kubeadmDocument(config, 'ClusterConfiguration'),
    clusterStatus: kubeadmDocument(config, 'ClusterStatus'),
    kubelets: Object.fromEntries(kubelets),
    proxyImage: proxy && (proxy.image ?? ''),
    nodes: objects.filter((object) => isType(object, Kind.node)),
  };
}

/** The control-plane Nodes as this Cluster API release lists them: each once, those with the older label first. */
export function controlPlaneNodes({ nodes }: KubeadmState, release: number) {
  const labels = release <= 10 ? [MASTER_LABEL, CONTROL_PLANE_LABEL] : [CONTROL_PLANE_LABEL];
  const labelled = labels.flatMap((label) => nodes.filter(({ metadata }) => metadata.labels?.[label] === ''));
  return unique(labelled).map((node) => ({
    name: node.metadata.name,
    ready: hasCondition(node, 'Ready', 'True'),
  }));
}
