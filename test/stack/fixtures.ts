import { inputsFrom } from '../../src/inputs/inputs.js';
import type { KubeObject } from '../../src/kube/objects.js';
import { applyMergePatch } from '../../src/support/json.js';
import { minimalCrd } from '../crds/definitions.js';

const EKSA = 'anywhere.eks.amazonaws.com/v1alpha1';
export const NAMESPACE = 'eksa-system';

export const versionIn = (number) => `0.6.2-c0ffee-eks-a-${number}`;

/** Up to number 99 the stack's chart is `stack`, and from 100 it is `tinkerbell`. */
export function bundles(number, release = undefined): KubeObject {
  const entry = (name, image = name) => ({
    name,
    uri: `registry.example/eksa/${image}:${versionIn(number)}`,
  });
  const images = (...names) => Object.fromEntries(names.map((name) => [name, entry(name.toLowerCase())]));
  const tinkerbellStack = {
    ...images('boots', 'hegel', 'rufio'),
    tink: images('tinkController', 'tinkServer', 'tinkWorker', 'nginx', 'tinkRelay', 'tinkRelayInit'),
    hook: {
      initramfs: { amd: { uri: `https://assets.example/${number}/hook/initramfs-x86_64` } },
      iso: { amd: { uri: `https://assets.example/${number}/hook/hook.iso` } },
    },
    tinkerbellChart: entry('tinkerbell-chart'),
    tinkerbellCrds: entry('tinkerbell-crds'),
    stack: number < 100 ? entry('stack') : entry('tinkerbell', 'tinkerbell-helm'),
  };
  return {
    apiVersion: EKSA,
    kind: 'Bundles',
    metadata: { namespace: NAMESPACE, name: `bundles-${number}` },
    spec: {
      number,
      versionsBundles: [
        {
          ...(release && { eksa: { version: `${release}+c0ffee` } }),
          tinkerbell: { kubeVip: entry('kube-vip'), tinkerbellStack },
        },
      ],
    },
  };
}

export function cluster(spec = {}): KubeObject {
  const base = {
    eksaVersion: 'v0.22.0',
    kubernetesVersion: '1.31',
    clusterNetwork: { pods: { cidrBlocks: ['192.168.0.0/16'] }, services: { cidrBlocks: ['10.96.0.0/12'] } },
    controlPlaneConfiguration: { endpoint: { host: '10.0.0.10' } },
    datacenterRef: { kind: 'TinkerbellDatacenterConfig', name: 'mgmt' },
    managementCluster: { name: 'mgmt' },
    workerNodeGroupConfigurations: [{ name: 'general' }],
  };
  const metadata = { namespace: 'default', name: 'mgmt' };
  return { apiVersion: EKSA, kind: 'Cluster', metadata, spec: applyMergePatch(base, spec) };
}

export function datacenter(spec = {}): KubeObject {
  return {
    apiVersion: EKSA,
    kind: 'TinkerbellDatacenterConfig',
    metadata: { namespace: 'default', name: 'mgmt' },
    spec: { tinkerbellIP: '10.0.0.11', ...spec },
  };
}

/** The objects that tell which Bundles the controllers came from. */
export function controllers(release: KubeObject, name = 'eksa-v0-22-0'): KubeObject[] {
  const bundlesRef = { apiVersion: EKSA, ...release.metadata };
  const metadata = { namespace: NAMESPACE, name };
  return [release, { apiVersion: EKSA, kind: 'EKSARelease', metadata, spec: { bundlesRef } }];
}

export function stackCrds(annotations = {}): KubeObject[] {
  return [
    ...['Hardware', 'Template', 'Workflow'].map((kind) => minimalCrd('tinkerbell.org', 'v1alpha1', kind)),
    ...['Machine', 'Job', 'Task'].map((kind) => minimalCrd('bmc.tinkerbell.org', 'v1alpha1', kind)),
  ].map((crd) => ({ ...crd, metadata: { ...crd.metadata, annotations } }));
}

export const KEEP = { 'helm.sh/resource-policy': 'keep' };

export const legacyBmcCrd = minimalCrd('bmc.tinkerbell.org', 'v1alpha1', 'BaseboardManagement');

/** A provisioned host as the oldest releases kept it. */
export function legacyHost(name, namespace = NAMESPACE): KubeObject[] {
  const authSecretRef = { name: `bmc-${name}-auth`, namespace };
  return [
    {
      apiVersion: 'tinkerbell.org/v1alpha1',
      kind: 'Hardware',
      metadata: { namespace, name },
      spec: {
        bmcRef: { kind: 'BaseboardManagement', name: `bmc-${name}` },
        userData: `#cloud-config of ${name}`,
        interfaces: [{ dhcp: { mac: '00:00:00:00:00:01' }, netboot: { allowPXE: false } }],
      },
    },
    {
      apiVersion: 'bmc.tinkerbell.org/v1alpha1',
      kind: 'BaseboardManagement',
      metadata: { namespace, name: `bmc-${name}`, labels: { rack: 'a' } },
      spec: { connection: { host: `${name}.bmc.example`, port: 623, authSecretRef, insecureTLS: true } },
    },
  ];
}

export function inputsOf(...objects: KubeObject[]) {
  return inputsFrom(
    objects.map((object, index) => ({ file: `${index}.json`, text: JSON.stringify(object) })),
  );
}
