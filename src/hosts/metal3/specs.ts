// The fields of Metal3's kinds as of provider 1.13 and operator 0.13, for when no CRD can be read.
import { flag, labelsAndAnnotations, listOfMappings, mapping, text } from '../../api/specs/builders.js';
import type { KnownSpec } from '../../api/specs/cluster-api.js';
import { Metal3Kind } from '../../kube/kinds.js';

const named = mapping('name namespace');
const reference = mapping('apiVersion fieldPath kind name namespace resourceVersion uid');
const cleaning = { ...text, enum: ['metadata', 'disabled'] };
const installation = {
  automatedCleaningMode: cleaning,
  customDeploy: mapping('method'),
  metaData: named,
  networkData: named,
  userData: named,
};

const host = mapping(
  `architecture bootMACAddress bootMode description disablePowerOff externallyProvisioned firmware hardwareProfile
  inspectionMode preprovisioningNetworkDataName taints`,
  installation,
  {
    online: flag,
    bmc: mapping('address credentialsName disableCertificateVerification'),
    consumerRef: reference,
    image: mapping('checksum checksumType format ociAuthSecretName url'),
    raid: mapping('hardwareRAIDVolumes softwareRAIDVolumes'),
    rootDeviceHints: mapping(
      'deviceName hctl minSizeGigabytes model rotational serialNumber vendor wwn wwnVendorExtension wwnWithExtension',
    ),
  },
);

function machineTemplate(isOld: boolean) {
  const spec = mapping('failureDomain providerID', installation, {
    dataTemplate: isOld ? reference : named,
    hostSelector: mapping('matchLabels', { matchExpressions: listOfMappings('key operator values') }),
    image: mapping(`checksum checksumType url ${isOld ? 'format' : 'diskFormat'}`),
  });
  return mapping({
    nodeReuse: flag,
    template: mapping(isOld ? { spec } : { spec, metadata: labelsAndAnnotations }),
  });
}

export function metal3Specs(version: string): KnownSpec[] {
  if (version !== 'v1beta1' && version !== 'v1beta2') return [];
  return [
    [{ ...Metal3Kind.machineTemplate, version }, machineTemplate(version === 'v1beta1')],
    [{ ...Metal3Kind.host, version: 'v1alpha1' }, host],
  ];
}
