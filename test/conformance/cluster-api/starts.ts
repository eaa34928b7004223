// The clusters that scenarios start from. They are small, because each Machine costs the real controllers seconds.
import { inGeneration } from '../../../src/api/conversion.js';
import type { ClusterApiVersion } from '../../../src/api/versions.js';
import type { KubeObject } from '../../../src/kube/objects.js';
import { type Edit, edited, type Files } from '../files.js';

export const VERSION = 'v1.33.5';
const API = {
  core: 'cluster.x-k8s.io/v1beta2',
  controlPlane: 'controlplane.cluster.x-k8s.io/v1beta2',
  bootstrap: 'bootstrap.cluster.x-k8s.io/v1beta2',
  tinkerbell: 'infrastructure.cluster.x-k8s.io/v1beta1',
  docker: 'infrastructure.cluster.x-k8s.io/v1beta2',
};

function manifest(apiVersion: string, kind: string, name: string, spec: object): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace: 'metal' }, spec } as KubeObject;
}

const refTo = ({ apiVersion, kind, metadata }: KubeObject) => ({
  apiGroup: apiVersion.split('/')[0],
  kind,
  name: metadata.name,
});
const templateRef = ({ apiVersion, kind, metadata }: KubeObject) => ({
  templateRef: { apiVersion, kind, name: metadata.name },
});

export const args = (values: Record<string, string>) =>
  Object.entries(values).map(([name, value]) => ({ name, value }));
const kubelet = () => ({ nodeRegistration: { kubeletExtraArgs: args({ 'max-pods': '110', v: '2' }) } });
const kubeadmConfigSpec = () => ({
  clusterConfiguration: { apiServer: { extraArgs: args({ 'audit-log-maxage': '30', profiling: 'false' }) } },
  initConfiguration: kubelet(),
  joinConfiguration: kubelet(),
});
const bootstrapTemplate = (name: string) =>
  manifest(API.bootstrap, 'KubeadmConfigTemplate', name, {
    template: { spec: { joinConfiguration: kubelet() } },
  });

function hardwareCsv(pools: Record<string, number>): string {
  const hosts = Object.entries(pools).flatMap(([pool, count]) =>
    Array.from({ length: count }, (_, index) => ({ pool, name: `${pool}-${index + 1}` })),
  );
  const rows = hosts.map(({ pool, name }, index) => {
    const number = 20 + index;
    const bmc = `198.51.100.${number},admin,example-password`;
    const network = `00:00:5e:00:53:${number},192.0.2.${number},255.255.255.0,192.0.2.1,192.0.2.2`;
    return `${name},${bmc},${network},type=${pool},/dev/sda\n`;
  });
  return `hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk\n${rows.join('')}`;
}

/** The cluster `edge` on Tinkerbell, with the group `web`. Its hosts are `cp-1` and `w-1` onwards. */
export function plain({ controlPlane = 1, web = 1, spares = 1 } = {}, edit?: Edit): Files {
  const machines = (name: string, type: string) =>
    manifest(API.tinkerbell, 'TinkerbellMachineTemplate', name, {
      template: {
        spec: {
          imageLookupOSVersion: '22.04',
          hardwareAffinity: { required: [{ labelSelector: { matchLabels: { type } } }] },
        },
      },
    });
  const infrastructure = manifest(API.tinkerbell, 'TinkerbellCluster', 'edge', {
    imageLookupBaseRegistry: 'images.example.com',
  });
  const [masters, workers, bootstrap] = [
    machines('cp', 'cp'),
    machines('web', 'w'),
    bootstrapTemplate('web'),
  ];
  const kubeadm = manifest(API.controlPlane, 'KubeadmControlPlane', 'cp', {
    version: VERSION,
    replicas: controlPlane,
    machineTemplate: { spec: { infrastructureRef: refTo(masters) } },
    kubeadmConfigSpec: kubeadmConfigSpec(),
  });
  const cluster = manifest(API.core, 'Cluster', 'edge', {
    controlPlaneEndpoint: { host: '127.0.0.1', port: 6443 },
    controlPlaneRef: refTo(kubeadm),
    infrastructureRef: refTo(infrastructure),
  });
  const group = manifest(API.core, 'MachineDeployment', 'web', {
    clusterName: 'edge',
    replicas: web,
    selector: { matchLabels: { pool: 'web' } },
    template: {
      metadata: { labels: { pool: 'web' } },
      spec: {
        clusterName: 'edge',
        version: VERSION,
        bootstrap: { configRef: refTo(bootstrap) },
        infrastructureRef: refTo(workers),
      },
    },
  });
  const objects = [masters, workers, bootstrap, infrastructure, cluster, kubeadm, group];
  return edited({ objects, csv: hardwareCsv({ cp: controlPlane + 1, w: web + spares }) }, edit);
}

/** A control plane of one, and the MachinePool `pool`. */
export function pooled(replicas: number): Files {
  const config = manifest(API.bootstrap, 'KubeadmConfig', 'pool', { joinConfiguration: kubelet() });
  const provider = manifest(API.docker, 'DockerMachinePool', 'pool', { template: { customImage: 'node:1' } });
  const references = { bootstrap: { configRef: refTo(config) }, infrastructureRef: refTo(provider) };
  const template = { spec: { clusterName: 'edge', version: VERSION, ...references } };
  const pool = manifest(API.core, 'MachinePool', 'pool', { clusterName: 'edge', replicas, template });
  const { objects, csv } = plain({ web: 0, spares: 0 });
  return {
    objects: [...objects.filter(({ metadata }) => metadata.name !== 'web'), config, provider, pool],
    csv,
  };
}

/** Rewrites the files in an API version. */
export const writtenIn = (version: ClusterApiVersion) => (files: Files) => {
  // A class names its templates' version, and Docker's kinds are alike in both.
  const renamed = (object: KubeObject) =>
    /^(ClusterClass|Docker)/.test(object.kind)
      ? JSON.parse(JSON.stringify(object).replace(/\/v1beta\d"/g, `/${version}"`))
      : object;
  const converted = (object: KubeObject) =>
    version === 'v1beta1' && object.spec?.checks ? olderHealthCheck(object) : inGeneration(object, version);
  return { ...files, objects: files.objects.map((object) => renamed(converted(object))) };
};

/** refit converts no MachineHealthCheck, since it writes none. */
function olderHealthCheck({ spec: { checks, ...spec }, ...object }: KubeObject): KubeObject {
  const unhealthyConditions = checks.unhealthyNodeConditions.map(({ timeoutSeconds, ...condition }) => ({
    ...condition,
    timeout: `${timeoutSeconds}s`,
  }));
  return { ...object, apiVersion: 'cluster.x-k8s.io/v1beta1', spec: { ...spec, unhealthyConditions } };
}

/** The cluster `edge` of the class `standard`, on a provider without an inventory. Its groups are of the class `general`. */
export function topology({ controlPlane = 1, ...groups }: Record<string, number>, edit?: Edit): Files {
  const machines = (name: string) =>
    manifest(API.docker, 'DockerMachineTemplate', name, { template: { spec: { customImage: 'node:1' } } });
  const infrastructure = manifest(API.docker, 'DockerClusterTemplate', 'standard', {
    template: { spec: { controlPlaneEndpoint: { host: '127.0.0.1', port: 6443 } } },
  });
  const kubeadm = manifest(API.controlPlane, 'KubeadmControlPlaneTemplate', 'standard', {
    template: { spec: { kubeadmConfigSpec: kubeadmConfigSpec() } },
  });
  const [masters, workers, bootstrap] = [machines('cp'), machines('general'), bootstrapTemplate('general')];
  const standard = manifest(API.core, 'ClusterClass', 'standard', {
    infrastructure: templateRef(infrastructure),
    controlPlane: { ...templateRef(kubeadm), machineInfrastructure: templateRef(masters) },
    workers: {
      machineDeployments: [
        { class: 'general', bootstrap: templateRef(bootstrap), infrastructure: templateRef(workers) },
      ],
    },
  });
  const machineDeployments = Object.entries(groups).map(([name, replicas]) => ({
    name,
    class: 'general',
    replicas,
  }));
  const cluster = manifest(API.core, 'Cluster', 'edge', {
    topology: {
      classRef: { name: 'standard' },
      version: VERSION,
      controlPlane: { replicas: controlPlane },
      workers: { machineDeployments },
    },
  });
  return edited({ objects: [infrastructure, kubeadm, masters, workers, bootstrap, standard, cluster] }, edit);
}
