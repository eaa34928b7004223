import { flag, list, number, parseFields, section, text, texts, view } from '../../api/view.js';
import type { KubeObject } from '../../kube/objects.js';
import { type JsonObject, objectAt } from '../../support/json.js';

/** By kind, where an object holds a KubeadmConfigSpec. */
export const CONFIG_SPEC_PATHS: Record<string, string> = {
  KubeadmControlPlane: 'spec.kubeadmConfigSpec',
  KubeadmControlPlaneTemplate: 'spec.template.spec.kubeadmConfigSpec',
  KubeadmConfig: 'spec',
  KubeadmConfigTemplate: 'spec.template.spec',
};

export const configSpecOf = (object: KubeObject | undefined) =>
  objectAt(object, CONFIG_SPEC_PATHS[object?.kind ?? ''] ?? '');

export const CONFIG_SPEC = { ntpServers: texts('ntp.servers') };

/** The settings in a ClusterConfiguration, which a KubeadmControlPlane and `kubeadm-config` both hold. */
const SETTINGS = {
  imageRepository: text('imageRepository'),
  featureGates: section('featureGates'),
  etcd: section('etcd'),
  localEtcd: section('etcd.local'),
  externalEtcd: section('etcd.external'),
  encryptionAlgorithm: text('encryptionAlgorithm'),
  /** Only a control plane has this one, and only `kubeadm-config` has the next two. */
  certificateDays: number('certificateValidityPeriodDays'),
  kubernetesVersion: text('kubernetesVersion'),
  isDnsDisabled: flag('dns.disabled'),
};

export const readSettings = (document: JsonObject | undefined) => parseFields(SETTINGS, document);

export const CLUSTER_CONFIGURATION = 'spec.kubeadmConfigSpec.clusterConfiguration';
export const kubeadmView = view({ settings: section(CLUSTER_CONFIGURATION) });

/** Each of these is a YAML document. */
export const configMapView = view({
  ClusterConfiguration: text('data.ClusterConfiguration'),
  ClusterStatus: text('data.ClusterStatus'),
  kubelet: text('data.kubelet'),
});

export const KUBELET = { cgroupDriver: text('cgroupDriver') };

export const daemonSetView = view({
  containers: list('spec.template.spec.containers', { name: text('name'), image: text('image') }),
});
