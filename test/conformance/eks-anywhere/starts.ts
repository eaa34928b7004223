// The clusters that scenarios start from, and short ways to edit them.
import { EKSA_NAMESPACE } from '../../../src/kube/kinds.js';
import type { KubeObject } from '../../../src/kube/objects.js';
import { releaseObjects } from '../../support/seed.js';
import { type Edit, edited, type Files } from '../files.js';

const API_VERSION = 'anywhere.eks.amazonaws.com/v1alpha1';
const SSH_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0';

/** Two made-up releases. Nobody has signed them, and the controller asks for no signature under a `bundlesRef`. */
export const RELEASES = ['v0.26.1', 'v0.26.2'].flatMap((version, index) =>
  releaseObjects(version, index + 1, ['1.32', '1.33', '1.34', '1.35']),
);

/** With a proxy, the controller fetches this. */
export const HOOK_IMAGES = 'http://127.0.0.1:8080/hook';

export const CONTROL_PLANE = 'spec.controlPlaneConfiguration';
export const WEB = 'spec.workerNodeGroupConfigurations.0';

export const image = (minor = '1.33', build = 'a') =>
  `https://images.example.com/ubuntu-kube-${minor.replace('.', '-')}-${build}.gz`;

export const config = (kind: string, name: string, spec: object) =>
  ({ apiVersion: API_VERSION, kind, metadata: { name }, spec }) as KubeObject;

export const clusterNameOf = ({ objects }: Files) => objects[0].metadata.namespace;

/** The machine config of this name, which selects the pool of the same name. */
const machineConfig = (cluster: string, name: string) =>
  config('TinkerbellMachineConfig', name, {
    hardwareSelector: { [cluster]: name },
    osFamily: 'ubuntu',
    users: [{ name: 'ec2-user', sshAuthorizedKeys: [SSH_KEY] }],
  });

export const group = (name: string, count: number, machines = name) => ({
  name,
  count,
  machineGroupRef: { kind: 'TinkerbellMachineConfig', name: machines },
});

/** Adds hosts to the CSV, by pool. */
export const withHosts = (pools: Record<string, number>) => (files: Files) => {
  const cluster = clusterNameOf(files);
  let { csv } = files;
  for (const pool of Object.entries(pools).flatMap(([name, count]) => Array(count).fill(name))) {
    const [number, ordinal] = [20 + csv.split('\n').length, csv.split(`=${pool},`).length];
    const bmc = `198.51.100.${number},admin,example-password`;
    const network = `00:00:5e:00:53:${number},192.0.2.${number},255.255.255.0,192.0.2.1,192.0.2.2`;
    csv += `${cluster}-${pool}-${ordinal},${bmc},${network},cluster=${cluster}|${cluster}=${pool},/dev/sda\n`;
  }
  return { ...files, csv };
};

let made = 0;

/**
 * A self-managed cluster with these counts, and with spares in each pool. EKS Anywhere keeps every cluster's Machines
 * and hosts in one namespace, so each start gets a name of its own: `lab001`, with the hosts `lab001-cp-1` onwards.
 */
export function lab(
  { cp = 1, spares = 1, ...groups }: Record<string, number> = { web: 1 },
  edit?: Edit,
): Files {
  const name = `lab${String(++made).padStart(3, '0')}`;
  const pools = Object.entries({ cp, ...groups });
  const objects = [
    ...pools.map(([pool]) => machineConfig(name, pool)),
    config('TinkerbellDatacenterConfig', 'site', { tinkerbellIP: '192.0.2.11', osImageURL: image() }),
    config('Cluster', name, {
      kubernetesVersion: '1.33',
      bundlesRef: { apiVersion: API_VERSION, namespace: EKSA_NAMESPACE, name: 'bundles-1' },
      managementCluster: { name },
      datacenterRef: { kind: 'TinkerbellDatacenterConfig', name: 'site' },
      clusterNetwork: {
        cniConfig: { cilium: {} },
        pods: { cidrBlocks: ['192.168.0.0/16'] },
        services: { cidrBlocks: ['10.96.0.0/12'] },
      },
      controlPlaneConfiguration: {
        count: cp,
        endpoint: { host: '192.0.2.10' },
        machineGroupRef: { kind: 'TinkerbellMachineConfig', name: 'cp' },
      },
      workerNodeGroupConfigurations: Object.entries(groups).map(([pool, count]) => group(pool, count)),
    }),
  ].map((object) => ({ ...object, metadata: { ...object.metadata, namespace: name } }));
  const csv =
    'hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk\n';
  const hosts = Object.fromEntries(pools.map(([pool, count]) => [pool, count + spares]));
  return edited({ objects, csv }, [withHosts(hosts), edit ?? []]);
}

export const newImage = (build: string) => ({
  TinkerbellDatacenterConfig: { 'spec.osImageURL': image('1.33', build) },
});

export const upgrade = (minor: string) => ({
  Cluster: { 'spec.kubernetesVersion': minor },
  TinkerbellDatacenterConfig: { 'spec.osImageURL': image(minor) },
});

/** Moves the image from the datacenter to the machine configs, so that one group's can change. */
export const IMAGE_PER_GROUP = {
  TinkerbellDatacenterConfig: { 'spec.osImageURL': undefined },
  TinkerbellMachineConfig: { 'spec.osImageURL': image() },
};

export const imageOf = (machines: string, build: string, minor = '1.33') => ({
  [`TinkerbellMachineConfig/${machines}`]: { 'spec.osImageURL': image(minor, build) },
});

export const strategy = (part: string, rollingUpdate: object) => ({
  Cluster: { [`${part}.upgradeRolloutStrategy`]: { type: 'RollingUpdate', rollingUpdate } },
});

export const IN_PLACE = {
  Cluster: {
    [`${CONTROL_PLANE}.upgradeRolloutStrategy`]: { type: 'InPlace' },
    [`${WEB}.upgradeRolloutStrategy`]: { type: 'InPlace' },
  },
};

export const workflow = (name: string, timeout = 600) => {
  const action = {
    name: 'stream',
    image: 'registry.example/image2disk',
    timeout,
    environment: { IMG_URL: image() },
  };
  const tasks = [{ name: 'install', worker: '{{.device_1}}', actions: [action] }];
  return config('TinkerbellTemplateConfig', name, {
    template: { id: '', name, version: '0.1', global_timeout: 6000, tasks },
  });
};

export const withWorkflow = (machines: string) => ({
  'TinkerbellTemplateConfig/custom': workflow('custom'),
  [`TinkerbellMachineConfig/${machines}`]: {
    'spec.templateRef': { kind: 'TinkerbellTemplateConfig', name: 'custom' },
  },
});
