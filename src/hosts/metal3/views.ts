import { anything, flag, list, section, text, texts, type Views, view } from '../../api/view.js';
import { Metal3Kind } from '../../kube/kinds.js';

export const hostView = view({
  mac: text('spec.bootMACAddress'),
  bmcAddress: text('spec.bmc.address'),
  credentials: text('spec.bmc.credentialsName'),
  rootDevice: section('spec.rootDeviceHints', { name: text('deviceName') }),
  cleaning: text('spec.automatedCleaningMode'),
  consumer: section('spec.consumerRef'),
  consumerApiVersion: text('spec.consumerRef.apiVersion'),
  consumerKind: text('spec.consumerRef.kind'),
  consumerNamespace: text('spec.consumerRef.namespace'),
  consumerName: text('spec.consumerRef.name'),
  image: section('spec.image'),
  customDeploy: section('spec.customDeploy'),
  isExternal: flag('spec.externallyProvisioned'),
  raid: section('spec.raid'),
  softwareRaid: list('spec.raid.softwareRAIDVolumes', {}),
  hardwareRaid: anything('spec.raid.hardwareRAIDVolumes'),
  builtHardwareRaid: anything('status.provisioning.raid.hardwareRAIDVolumes'),
  earlyNetworkData: text('spec.preprovisioningNetworkDataName'),
  networkData: text('spec.networkData.name'),
  state: text('status.provisioning.state'),
  errorType: text('status.errorType'),
  error: text('status.errorMessage'),
});

export const machineView = view({ cleaning: text('spec.automatedCleaningMode') });

export const templateView = view({
  reusesHosts: flag('spec.nodeReuse'),
  cleaning: text('spec.template.spec.automatedCleaningMode'),
  imageUrl: text('spec.template.spec.image.url'),
  /** The checksum itself, or the URL of a file that has it. */
  imageChecksum: text('spec.template.spec.image.checksum'),
  customDeploy: section('spec.template.spec.customDeploy'),
  dataTemplate: text('spec.template.spec.dataTemplate.name'),
  dataTemplateNamespace: text('spec.template.spec.dataTemplate.namespace'),
  matchLabels: section('spec.template.spec.hostSelector.matchLabels'),
  matchExpressions: list('spec.template.spec.hostSelector.matchExpressions', {
    key: text('key'),
    operator: text('operator'),
    values: texts('values'),
  }),
});

export const poolView = view({
  ranges: list('spec.pools', { start: text('start'), end: text('end'), subnet: text('subnet') }),
  setAside: section('spec.preAllocations'),
  taken: section('status.indexes'),
});

export const METAL3_VIEWS: Views = [
  [Metal3Kind.host, hostView],
  [Metal3Kind.machine, machineView],
  [Metal3Kind.machineTemplate, templateView],
  [Metal3Kind.addressPool, poolView],
];
