import {
  anything,
  flag,
  list,
  number,
  type Parsed,
  parseFields,
  section,
  text,
  type View,
  view,
} from '../../api/view.js';
import type { KubeObject } from '../../kube/objects.js';

// These read EKS Anywhere's objects as they are written, valid or not. The planner reads whole specs through schema.ts.

const GROUP = {
  name: text('name'),
  count: number('count'),
  minor: text('kubernetesVersion'),
  machineRef: section('machineGroupRef'),
  kubelet: section('kubeletConfiguration'),
  strategyType: text('upgradeRolloutStrategy.type'),
  rollingUpdate: section('upgradeRolloutStrategy.rollingUpdate'),
  autoscaling: section('autoscalingConfiguration'),
  minCount: number('autoscalingConfiguration.minCount'),
  maxCount: number('autoscalingConfiguration.maxCount'),
};
export type WrittenGroup = Parsed<typeof GROUP>;

export const CLUSTER = {
  minor: text('spec.kubernetesVersion'),
  release: text('spec.eksaVersion'),
  bundlesRef: section('spec.bundlesRef'),
  managementCluster: text('spec.managementCluster.name'),
  datacenterRef: section('spec.datacenterRef'),
  provider: text('spec.datacenterRef.kind'),
  gitOpsRef: section('spec.gitOpsRef'),
  identityProviderRefs: list('spec.identityProviderRefs', {}),
  controlPlane: section('spec.controlPlaneConfiguration'),
  workers: list('spec.workerNodeGroupConfigurations', GROUP),
  cni: text('spec.clusterNetwork.cni'),
  cniConfig: section('spec.clusterNetwork.cniConfig'),
  resolvConf: text('spec.clusterNetwork.dns.resolvConf.path'),
  podIamConfig: section('spec.podIamConfig'),
  mirrorCertificate: anything('spec.registryMirrorConfiguration.caCertContent'),
};
export const eksaClusterView = view(CLUSTER);

/** The control plane first. */
export function writtenGroupsOf({
  controlPlane,
  workers,
}: Parsed<typeof CLUSTER>): [WrittenGroup, ...WrittenGroup[]] {
  return [parseFields(GROUP, controlPlane), ...workers];
}

export const statusView = view({
  reconciledGeneration: number('status.reconciledGeneration'),
  childrenGeneration: number('status.childrenReconciledGeneration'),
  failureReason: text('status.failureReason'),
  failureMessage: text('status.failureMessage'),
});

export const datacenterView = view({
  address: text('spec.tinkerbellIP'),
  image: text('spec.osImageURL'),
  isoBoot: flag('spec.isoBoot'),
});

export const machineConfigView = view({
  image: text('spec.osImageURL'),
  selector: section('spec.hardwareSelector'),
  affinity: section('spec.hardwareAffinity'),
  templateRef: section('spec.templateRef'),
  ntp: section('spec.hostOSConfiguration.ntpConfiguration'),
});

export const templateConfigView = view({
  workflow: section('spec.template'),
  name: text('spec.template.name'),
});

/** Of the TinkerbellMachineTemplate that the controller renders. */
export const bootView = view({ mode: text('spec.template.spec.bootOptions.bootMode') });

export const releaseView = view({ bundlesRef: section('spec.bundlesRef') });

export const bundlesView = view({
  number: number('spec.number'),
  versions: list('spec.versionsBundles', {
    release: text('eksa.version'),
    tinkerbell: section('tinkerbell'),
    minor: text('kubeVersion'),
    endOfSupport: text('endOfStandardSupport'),
    distribution: text('eksD.name'),
    version: text('eksD.kubeVersion'),
    channel: text('eksD.channel'),
  }),
});

export const distributionView = view({
  components: list('status.components', {
    assets: list('assets', { name: text('name'), image: text('image.uri') }),
  }),
});

export const REFERENCE = { kind: text('kind'), name: text('name'), namespace: text('namespace') };

/** Reads an object that may be missing. */
export function readIf<Fields>(view: View<Fields>, object: KubeObject | undefined): Partial<Fields> {
  return object ? view.read(object) : {};
}
