import type { ResourceType } from './objects.js';

const inGroup = (group: string) => (kind: string) => ({ group, kind }) satisfies ResourceType;

const core = inGroup('');
const apps = inGroup('apps');
const eksAnywhere = inGroup('anywhere.eks.amazonaws.com');
const clusterApi = inGroup('cluster.x-k8s.io');
const infrastructure = inGroup('infrastructure.cluster.x-k8s.io');
const tinkerbell = inGroup('tinkerbell.org');
const rufio = inGroup('bmc.tinkerbell.org');

/** Those of Kubernetes and of Cluster API. */
export const Kind = {
  namespace: core('Namespace'),
  secret: core('Secret'),
  configMap: core('ConfigMap'),
  node: core('Node'),
  pod: core('Pod'),
  persistentVolume: core('PersistentVolume'),
  deployment: apps('Deployment'),
  daemonSet: apps('DaemonSet'),
  disruptionBudget: inGroup('policy')('PodDisruptionBudget'),
  lease: inGroup('coordination.k8s.io')('Lease'),
  crd: inGroup('apiextensions.k8s.io')('CustomResourceDefinition'),

  cluster: clusterApi('Cluster'),
  clusterClass: clusterApi('ClusterClass'),
  machineDeployment: clusterApi('MachineDeployment'),
  machineSet: clusterApi('MachineSet'),
  machinePool: clusterApi('MachinePool'),
  machine: clusterApi('Machine'),
  extension: inGroup('runtime.cluster.x-k8s.io')('ExtensionConfig'),
  provider: inGroup('clusterctl.cluster.x-k8s.io')('Provider'),
} as const;

export const KubeadmKind = {
  controlPlane: inGroup('controlplane.cluster.x-k8s.io')('KubeadmControlPlane'),
  controlPlaneTemplate: inGroup('controlplane.cluster.x-k8s.io')('KubeadmControlPlaneTemplate'),
  bootstrapTemplate: inGroup('bootstrap.cluster.x-k8s.io')('KubeadmConfigTemplate'),
} as const;

export const TinkerbellKind = {
  cluster: infrastructure('TinkerbellCluster'),
  machine: infrastructure('TinkerbellMachine'),
  machineTemplate: infrastructure('TinkerbellMachineTemplate'),
  hardware: tinkerbell('Hardware'),
  workflow: tinkerbell('Workflow'),
  bmc: rufio('Machine'),
  bmcJob: rufio('Job'),
  legacyBmc: rufio('BaseboardManagement'),
} as const;

export const Metal3Kind = {
  cluster: infrastructure('Metal3Cluster'),
  machine: infrastructure('Metal3Machine'),
  machineTemplate: infrastructure('Metal3MachineTemplate'),
  dataTemplate: infrastructure('Metal3DataTemplate'),
  host: inGroup('metal3.io')('BareMetalHost'),
  addressPool: inGroup('ipam.metal3.io')('IPPool'),
} as const;

export const EksaKind = {
  cluster: eksAnywhere('Cluster'),
  datacenterConfig: eksAnywhere('TinkerbellDatacenterConfig'),
  machineConfig: eksAnywhere('TinkerbellMachineConfig'),
  templateConfig: eksAnywhere('TinkerbellTemplateConfig'),
  oidcConfig: eksAnywhere('OIDCConfig'),
  awsIamConfig: eksAnywhere('AWSIamConfig'),
  fluxConfig: eksAnywhere('FluxConfig'),
  gitOpsConfig: eksAnywhere('GitOpsConfig'),
  bundles: eksAnywhere('Bundles'),
  release: eksAnywhere('EKSARelease'),
  eksdRelease: inGroup('distro.eks.amazonaws.com')('Release'),
} as const;

/** Where EKS Anywhere keeps its Cluster API objects, hardware and releases. */
export const EKSA_NAMESPACE = 'eksa-system';

export const KNOWN_KINDS: readonly ResourceType[] = [
  Kind,
  KubeadmKind,
  TinkerbellKind,
  Metal3Kind,
  EksaKind,
].flatMap(Object.values);
