// Mirrors `controlplane/kubeadm/internal/workload_cluster.go` in Cluster API.
import { parseDocument, stringify } from 'yaml';
import type { KubeApi } from '../../../kube/api.js';
import { Kind } from '../../../kube/kinds.js';
import type { KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { sortedBy } from '../../../support/collections.js';
import {
  isObject,
  type Json,
  type JsonObject,
  numberAt,
  objectAt,
  objectsAt,
  sameJson,
  textAt,
} from '../../../support/json.js';
import { parseVersion } from '../../../support/version.js';
import { type Pass, ReconcileError } from '../../engine/pass.js';
import { generationOf, versionOf } from '../../upstream.js';
import { nodeOf, replicasOf } from './machines.js';

const NAMESPACE = 'kube-system';
const KUBEADM_CONFIG = { ...Kind.configMap, namespace: NAMESPACE, name: 'kubeadm-config' };
const KUBE_PROXY = { ...Kind.daemonSet, namespace: NAMESPACE, name: 'kube-proxy' };
const DEFAULT_REPOSITORY = 'registry.k8s.io';

const settingsOf = (controlPlane: KubeObject) =>
  objectAt(controlPlane, 'spec.kubeadmConfigSpec.clusterConfiguration');

const minorOf = (controlPlane: KubeObject) => parseVersion(versionOf(controlPlane))?.minor ?? 0;
const kubeletConfigOf = (minor: number) => (minor < 24 ? `kubelet-config-1.${minor}` : 'kubelet-config');
const configMap = (name: string, data: JsonObject) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: NAMESPACE },
  data,
});

const readDocument = async (key: string, workload: KubeApi) =>
  parseDocument(textAt(await workload.get(KUBEADM_CONFIG), `data.${key}`) ?? '');
const writeDocument = (key: string, text: string, workload: KubeApi) =>
  workload.write({ verb: 'patch', ref: KUBEADM_CONFIG, patch: { data: { [key]: text } } });

function kubeadmApiOf(minor: number): string {
  if (minor >= 31) return 'v1beta4';
  return minor >= 22 ? 'v1beta3' : 'v1beta2';
}

/** Arguments are a map up to kubeadm's v1beta3, and a list from v1beta4. */
function withArguments(component: Json | undefined, asList: boolean): JsonObject {
  if (!isObject(component)) return {};
  const { extraArgs, timeoutForControlPlane } = component;
  const pairs = isObject(extraArgs)
    ? sortedBy(Object.entries(extraArgs), ([name]) => name).map(([name, value]) => ({ name, value }))
    : objectsAt(component, 'extraArgs');
  const converted = asList
    ? pairs
    : Object.fromEntries(pairs.map(({ name, value }) => [String(name), value]));
  return {
    ...component,
    extraArgs: pairs.length > 0 ? converted : undefined,
    timeoutForControlPlane: asList ? undefined : timeoutForControlPlane,
  };
}

/** The stored ClusterConfiguration as `UpdateClusterConfiguration` rewrites it. */
function configured(stored: JsonObject, controlPlane: KubeObject): JsonObject {
  const version = versionOf(controlPlane) ?? '';
  const minor = minorOf(controlPlane);
  const settings = settingsOf(controlPlane);
  const source = settings ?? stored;
  const component = (path: string, from = source) => withArguments(objectAt(from, path), minor >= 31);
  const localMode = settings && minor >= 31 && minor <= 35 ? { ControlPlaneKubeletLocalMode: true } : {};
  const featureGates = { ...localMode, ...objectAt(source, 'featureGates') };
  const etcd = objectAt(settings, 'etcd') ?? objectAt(stored, 'etcd');
  const days = numberAt(settings, 'certificateValidityPeriodDays');
  // Only the newer controllers have these, and only kubeadm's v1beta4 takes them.
  const certificates = settings &&
    generationOf(controlPlane) === 'v1beta2' &&
    minor >= 31 && {
      encryptionAlgorithm: settings.encryptionAlgorithm,
      certificateValidityPeriod: days && `${days * 24}h0m0s`,
    };
  return {
    ...stored,
    ...certificates,
    apiVersion: `kubeadm.k8s.io/${kubeadmApiOf(minor)}`,
    kind: 'ClusterConfiguration',
    kubernetesVersion: version,
    imageRepository: textAt(settings, 'imageRepository') ?? stored.imageRepository,
    featureGates: Object.keys(featureGates).length > 0 ? featureGates : undefined,
    apiServer: component('apiServer'),
    controllerManager: component('controllerManager'),
    scheduler: component('scheduler'),
    etcd: etcd?.local ? { local: component('local', etcd) } : (etcd ?? {}),
  };
}

const serialized = (configuration: JsonObject) => stringify(configuration, { sortMapEntries: true });

function proxyImage(present: string, controlPlane: KubeObject): string {
  const name = present.replace(/:[^:/]*$/, '');
  const repository = textAt(settingsOf(controlPlane), 'imageRepository');
  const tag = (versionOf(controlPlane) ?? '').replace(/[^\w.-]/g, '_');
  return `${repository ? `${repository}/${name.split('/').at(-1)}` : name}:${tag}`;
}

/** Leaves what `kubeadm init` would, where the workload cluster does not have it already. */
async function initializeKubeadm(controlPlane: KubeObject, workload: KubeApi, pass: Pass): Promise<void> {
  const initial = {
    imageRepository: DEFAULT_REPOSITORY,
    dns: objectAt(settingsOf(controlPlane), 'dns') ?? {},
  };
  const kubelet =
    'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncgroupDriver: systemd\n';
  const labels = { 'k8s-app': KUBE_PROXY.name };
  const containers = [
    { name: KUBE_PROXY.name, image: proxyImage(`${DEFAULT_REPOSITORY}/kube-proxy`, controlPlane) },
  ];
  const objects = [
    configMap(KUBEADM_CONFIG.name, { ClusterConfiguration: serialized(configured(initial, controlPlane)) }),
    configMap(kubeletConfigOf(minorOf(controlPlane)), { kubelet }),
    {
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata: { name: KUBE_PROXY.name, namespace: NAMESPACE, labels },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
    },
  ];
  for (const object of objects) await pass.createIfAbsent(object, workload);
}

/** Done before any Machine is replaced, so the stored version does not show whether a rollout has ended. */
async function updateKubeadmConfig(controlPlane: KubeObject, workload: KubeApi, pass: Pass): Promise<void> {
  const minor = minorOf(controlPlane);
  const older =
    minor <= 24 ? await workload.get({ ...KUBEADM_CONFIG, name: kubeletConfigOf(minor - 1) }) : undefined;
  if (older)
    await pass.createIfAbsent(configMap(kubeletConfigOf(minor), objectAt(older, 'data') ?? {}), workload);
  const document = await readDocument('ClusterConfiguration', workload);
  const stored: unknown = document.errors.length === 0 && document.toJS();
  if (!isObject(stored)) throw new ReconcileError('kubeadm-config holds no ClusterConfiguration');
  const next = configured(stored, controlPlane);
  if (!sameJson(stored, next)) await writeDocument('ClusterConfiguration', serialized(next), workload);
}

/** Before 1.22, a node's entry in ClusterStatus goes with its Machine. */
async function pruneClusterStatus(machines: KubeObject[], workload: KubeApi): Promise<void> {
  const status = await readDocument('ClusterStatus', workload);
  const listed = Object.keys(objectAt(status.toJS(), 'apiEndpoints') ?? {});
  const gone = listed.filter((node) => !machines.map(nodeOf).includes(node));
  for (const node of gone) status.deleteIn(['apiEndpoints', node]);
  if (gone.length > 0) await writeDocument('ClusterStatus', String(status), workload);
}

/** Done only once every Machine is up to date. See `UpdateKubeProxyImageInfo`. */
async function updateKubeProxy(controlPlane: KubeObject, workload: KubeApi): Promise<void> {
  if (annotationOf(controlPlane, 'controlplane.cluster.x-k8s.io/skip-kube-proxy') !== undefined) return;
  const present = objectsAt(await workload.get(KUBE_PROXY), 'spec.template.spec.containers');
  const containers = present.map((container) => {
    if (container.name !== KUBE_PROXY.name) return container;
    const image = textAt(container, 'image');
    if (!image || image.includes('@'))
      throw new ReconcileError('the kube-proxy image cannot be given a new tag');
    return { ...container, image: proxyImage(image, controlPlane) };
  });
  if (sameJson(present, containers)) return;
  const patch = { spec: { template: { spec: { containers } } } };
  await workload.write({ verb: 'patch', ref: KUBE_PROXY, patch });
}

export async function reconcileWorkload(
  controlPlane: KubeObject,
  machines: KubeObject[],
  outdated: number,
  pass: Pass,
) {
  await pass.once('kubeadm init', 'done', async () => {
    const workload = await pass.workloadOf(controlPlane);
    if (workload) await initializeKubeadm(controlPlane, workload, pass);
  });
  await pass.once(
    'workload',
    `${controlPlane.metadata.generation} ${machines.length} ${outdated}`,
    async () => {
      const workload = await pass.workloadOf(controlPlane);
      if (!workload) return;
      if (minorOf(controlPlane) < 22) await pruneClusterStatus(machines, workload);
      if (outdated > 0) await updateKubeadmConfig(controlPlane, workload, pass);
      else if (machines.length === replicasOf(controlPlane)) await updateKubeProxy(controlPlane, workload);
    },
  );
}
