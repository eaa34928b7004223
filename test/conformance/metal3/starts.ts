import { plain } from '../cluster-api/starts.js';
import { type Edit, edited, type Files } from '../files.js';

const API = 'infrastructure.cluster.x-k8s.io/v1beta1';

export const imageOf = (name: string) => ({
  url: `http://192.0.2.5/${name}.raw`,
  checksum: `http://192.0.2.5/${name}.raw.sha256`,
  checksumType: 'sha256',
});

/** A host's role is the first part of its name. */
export function rowOf(name: string, serial: number): string {
  const bmc = `redfish://198.51.100.${serial}/redfish/v1/Systems/1,admin,example-password`;
  return `${name},00:00:5e:00:53:${serial},/dev/nvme0n1,role=${name.split('-')[0]},${bmc}\n`;
}

const machines = (name: string) => ({
  apiVersion: API,
  kind: 'Metal3MachineTemplate',
  metadata: { name },
  spec: { template: { spec: { hostSelector: { matchLabels: { role: name } }, image: imageOf('first') } } },
});

const ON_METAL3: Edit = {
  TinkerbellCluster: null,
  TinkerbellMachineTemplate: null,
  'Metal3MachineTemplate/cp': machines('cp'),
  'Metal3MachineTemplate/web': machines('web'),
  Metal3Cluster: {
    apiVersion: API,
    kind: 'Metal3Cluster',
    metadata: { name: 'edge' },
    spec: { controlPlaneEndpoint: { host: '127.0.0.1', port: 6443 }, cloudProviderEnabled: false },
  },
  Cluster: { 'spec.infrastructureRef.kind': 'Metal3Cluster' },
  KubeadmControlPlane: { 'spec.machineTemplate.spec.infrastructureRef.kind': 'Metal3MachineTemplate' },
  MachineDeployment: { 'spec.template.spec.infrastructureRef.kind': 'Metal3MachineTemplate' },
};

/** The cluster `edge` on Metal3. Its control plane is on `cp-1`, and the group `web` has `web-1` onwards, with one spare. */
export function onMetal3(web: number, edit: Edit = []): Files {
  const hosts = ['cp-1', ...Array.from({ length: web + 1 }, (_, index) => `web-${index + 1}`)];
  const rows = hosts.map((name, index) => rowOf(name, 20 + index));
  const csv = `hostname,mac,disk,labels,bmc_address,bmc_username,bmc_password\n${rows.join('')}`;
  return edited({ ...plain({ web }), csv }, [ON_METAL3, edit]);
}
