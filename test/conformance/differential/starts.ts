// The clusters that are edited. A furnished one has many optional fields, so that edits also change and remove them.
import { inGeneration } from '../../../src/api/conversion.js';
import { optional } from '../cluster-api/edits.js';
import { args, plain, topology, writtenIn } from '../cluster-api/starts.js';
import {
  config,
  HOOK_IMAGES,
  CONTROL_PLANE as LAB_CONTROL_PLANE,
  lab,
  WEB,
  withWorkflow,
} from '../eks-anywhere/starts.js';
import { within } from '../files.js';
import type { Start } from '../scenario.js';
import { image, KEY, patch } from './examples.js';

const NODE = {
  files: [
    { path: '/etc/motd', content: 'hello', permissions: '0644' },
    { path: '/etc/hosts', content: '192.0.2.5 registry', append: true },
  ],
  preKubeadmCommands: ['swapoff -a', 'modprobe overlay'],
  users: [{ name: 'ops', sudo: 'ALL=(ALL) NOPASSWD:ALL', sshAuthorizedKeys: [KEY('ops')] }],
  ntp: { enabled: true, servers: ['ntp1.example.com', 'ntp2.example.com'] },
};
const CONTROL_PLANE = {
  ...within('kubeadmConfigSpec', {
    ...NODE,
    'clusterConfiguration.apiServer.certSANs': ['api.example.com', '192.0.2.10'],
    'clusterConfiguration.scheduler.extraArgs': args({ profiling: 'false' }),
    'clusterConfiguration.etcd.local.dataDir': '/var/lib/etcd',
  }),
  'machineTemplate.metadata.labels': { role: 'control' },
  'remediation.maxRetry': 3,
};
const GROUP = {
  'rollout.strategy': { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
  'deletion.order': 'Oldest',
};
const NETWORK = {
  'spec.clusterNetwork': {
    pods: { cidrBlocks: ['192.168.0.0/16'] },
    services: { cidrBlocks: ['10.96.0.0/12'] },
  },
};

const FURNISHED = {
  Cluster: NETWORK,
  KubeadmControlPlane: within('spec', CONTROL_PLANE),
  KubeadmConfigTemplate: within('spec.template.spec', NODE),
  MachineDeployment: within('spec', { ...GROUP, 'template.spec.deletion.nodeDrainTimeoutSeconds': 300 }),
};

export const plainStarts = (): Record<string, Start> => ({
  bare: plain({ spares: 3 }),
  furnished: plain({ controlPlane: 3, web: 2, spares: 3 }, FURNISHED),
  single: plain({ spares: 3 }, FURNISHED),
  flux: { ...plain({ spares: 3 }, FURNISHED), flux: true },
  v1beta1: plain({ spares: 3 }, [FURNISHED, writtenIn('v1beta1')]),
});

const FURNISHED_CLASS = {
  KubeadmControlPlaneTemplate: within('spec.template.spec', CONTROL_PLANE),
  KubeadmConfigTemplate: within('spec.template.spec', NODE),
  ClusterClass: {
    'spec.variables': [
      { ...optional('image', { type: 'string' }), required: true },
      optional('motd', { type: 'string', default: 'hello' }),
      optional('audit', { type: 'boolean', default: false }),
    ],
    'spec.patches': [
      patch('image', 'machines', '/spec/template/spec/customImage', { valueFrom: { variable: 'image' } }),
      patch('motd', 'bootstrap', '/spec/template/spec/postKubeadmCommands', {
        valueFrom: { template: '["echo {{ .motd }}"]' },
      }),
      patch(
        'audit',
        'controlPlane',
        '/spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/-',
        { value: { name: 'audit-log-path', value: '-' } },
        { enabledIf: '{{ .audit }}' },
      ),
    ],
    'spec.workers.machineDeployments.0.metadata.labels': { tier: 'general' },
  },
  Cluster: {
    ...NETWORK,
    'spec.topology.variables': [
      { name: 'image', value: 'node:2' },
      { name: 'motd', value: 'hello' },
      { name: 'audit', value: true },
    ],
    ...within('spec.topology.workers.machineDeployments.0', GROUP),
  },
};

/** No Machine is ever replaced here, so the second group would wait for the first for ever. */
const ALL_AT_ONCE = {
  Cluster: { 'metadata.annotations': { 'topology.cluster.x-k8s.io/upgrade-concurrency': '2' } },
};

export const classStarts = (): Record<string, Start> => ({
  bare: topology({ web: 1 }),
  furnished: topology({ controlPlane: 3, web: 1, batch: 1 }, [FURNISHED_CLASS, ALL_AT_ONCE]),
  single: topology({ web: 1 }, FURNISHED_CLASS),
  flux: { ...topology({ web: 1 }, FURNISHED_CLASS), flux: true },
  v1beta1: topology({ web: 1 }, (files) => ({
    objects: files.objects.map((object) => inGeneration(object, 'v1beta1')),
  })),
});

const KUBELET = { apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration', maxPods: 100 };
const FURNISHED_LAB = {
  TinkerbellDatacenterConfig: { 'spec.osImageURL': image('a'), 'spec.hookImagesURLPath': HOOK_IMAGES },
  TinkerbellMachineConfig: { 'spec.hostOSConfiguration.ntpConfiguration.servers': NODE.ntp.servers },
  Cluster: {
    ...within(LAB_CONTROL_PLANE, { certSans: ['api.example.com', '192.0.2.9'], labels: { role: 'control' } }),
    ...within(WEB, {
      labels: { tier: 'web' },
      taints: [{ key: 'web', value: 'only', effect: 'PreferNoSchedule' }],
      kubeletConfiguration: KUBELET,
      upgradeRolloutStrategy: GROUP['rollout.strategy'],
    }),
  },
};
const CONNECTED_LAB = {
  'OIDCConfig/sso': config('OIDCConfig', 'sso', { clientId: 'lab', issuerUrl: 'https://id.example.com' }),
  Cluster: within('spec', {
    identityProviderRefs: [{ kind: 'OIDCConfig', name: 'sso' }],
    registryMirrorConfiguration: { endpoint: 'mirror.example.com', port: '443' },
    proxyConfiguration: {
      httpProxy: 'http://192.0.2.3:3128',
      httpsProxy: 'http://192.0.2.3:3128',
      noProxy: ['example.com', '192.0.2.0/24'],
    },
  }),
};
const OWN_IMAGES = {
  TinkerbellDatacenterConfig: { 'spec.osImageURL': undefined },
  TinkerbellMachineConfig: { 'spec.osImageURL': image('a') },
};

export const eksAnywhereStarts = (): Record<string, Start> => ({
  bare: lab({ web: 1, spares: 3 }, { TinkerbellDatacenterConfig: { 'spec.osImageURL': image('a') } }),
  furnished: lab({ cp: 3, web: 1, batch: 1, spares: 3 }, [FURNISHED_LAB, OWN_IMAGES]),
  connected: lab({ web: 1, spares: 3 }, [FURNISHED_LAB, CONNECTED_LAB]),
  workflow: lab({ web: 1, spares: 3 }, [FURNISHED_LAB, withWorkflow('web')]),
  flux: { ...lab({ web: 1, spares: 3 }, FURNISHED_LAB), flux: true },
});
