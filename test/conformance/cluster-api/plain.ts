// Which edits replace the machines of a cluster without a class, and which the server refuses.
import type { Edit } from '../files.js';
import { type Act, type Expectation, type Scenario, times } from '../scenario.js';
import {
  API_ARGS,
  atTime,
  bootstrap,
  controlPlane,
  copy,
  image,
  KUBELET_ARGS,
  kubeadm,
  reorderedApiArgs,
  reorderedKubeletArgs,
  strategy,
  web,
  webMachines,
} from './edits.js';
import { args, plain, pooled, writtenIn } from './starts.js';
import { inBothVersions, inVersion } from './versions.js';

const CONTROL_PLANE = { gone: ['control-plane'] };
const WEB = { gone: ['web'] };
const untainted = (run: string) => kubeadm({ [`${run}Configuration.nodeRegistration.taints`]: [] });
const refused = (
  name: string,
  edit: Edit,
  blocked?: string,
  by: Expectation['refused'] = 'upstream',
): Act => ({
  name,
  edit,
  expect: { blocked, refused: by },
});

const eitherVersion: Scenario[] = [
  {
    name: 'edits that replace a control plane',
    start: plain({ web: 0 }),
    acts: [
      { name: 'version', edit: controlPlane({ version: 'v1.33.6' }), expect: CONTROL_PLANE },
      {
        name: 'machine template',
        edit: image('cp', '24.04'),
        expect: { ...CONTROL_PLANE, rotated: ['control-plane/infrastructure'] },
      },
      { name: 'kubeadmConfigSpec', edit: kubeadm({ [API_ARGS]: args({ v: '4' }) }), expect: CONTROL_PLANE },
      {
        name: 'a rollout time that has come',
        edit: atTime(-1, (time) => controlPlane({ 'rollout.after': time })),
        expect: { ...CONTROL_PLANE, possible: ['control-plane'] },
      },
    ],
  },
  {
    name: 'edits that replace workers',
    start: plain(),
    acts: [
      { name: 'version', edit: webMachines({ version: 'v1.33.6' }), expect: WEB },
      {
        name: 'machine template',
        edit: image('web', '24.04'),
        expect: { ...WEB, rotated: ['web/infrastructure'] },
      },
      {
        name: 'bootstrap template',
        edit: bootstrap({ preKubeadmCommands: ['true'] }),
        expect: { ...WEB, rotated: ['web/bootstrap'] },
      },
      { name: 'failure domain', edit: webMachines({ failureDomain: 'rack-2' }), expect: WEB },
      {
        name: 'a rollout time that has come',
        edit: atTime(-1, (time) => web({ 'rollout.after': time })),
        expect: { ...WEB, possible: ['web'] },
      },
    ],
  },
  {
    name: 'edits that replace nothing',
    start: plain(),
    acts: [
      { name: 'none', byHand: true, expect: {} },
      {
        name: "a control plane's strategy, timeouts, metadata, dns and discovery",
        edit: [
          controlPlane({
            ...strategy(1),
            'machineTemplate.spec.deletion.nodeDrainTimeoutSeconds': 600,
            'machineTemplate.metadata.labels.rack': 'a',
          }),
          kubeadm({
            'clusterConfiguration.dns.imageRepository': 'images.example.com',
            'joinConfiguration.discovery.tlsBootstrapToken': 'abcdef.0123456789abcdef',
          }),
        ],
        expect: {},
      },
      {
        name: "workers' strategy, timeouts, metadata and readiness gates",
        edit: [
          web({ ...strategy(0, 1), 'template.metadata.labels.rack': 'a' }),
          webMachines({
            'deletion.nodeDrainTimeoutSeconds': 600,
            readinessGates: [{ conditionType: 'InfrastructureReady' }],
          }),
        ],
        expect: {},
      },
      {
        name: 'the default format, written out',
        edit: kubeadm({ format: 'cloud-config' }),
        byHand: true,
        expect: {},
      },
      { name: 'more workers', edit: web({ replicas: 2 }), expect: { sizes: { web: 2 } } },
      {
        name: 'a rollout time to come',
        edit: atTime(86_400, (time) => web({ 'rollout.after': time })),
        byHand: true,
        expect: { possible: ['web'] },
      },
    ],
  },
  {
    name: 'edits that the server refuses',
    start: plain({ web: 0 }),
    acts: [
      refused('an even control plane', controlPlane({ replicas: 2 }), 'replicas-invalid', true),
      refused('a skipped minor', controlPlane({ version: 'v1.35.0' }), 'version-skips-minor', true),
      refused('no surge in a control plane of one', controlPlane(strategy(0)), 'strategy-invalid', true),
      refused(
        'another certificatesDir',
        kubeadm({ 'clusterConfiguration.certificatesDir': '/pki' }),
        'immutable-field',
        true,
      ),
      refused('a control-plane surge of 2', controlPlane(strategy(2)), 'strategy-invalid'),
      refused('an invalid etcd tag', kubeadm({ 'clusterConfiguration.etcd.local.imageTag': 'not a tag' })),
      refused('a naming template without its random part', controlPlane({ 'machineNaming.template': 'cp' })),
      refused(
        'two files at one path',
        kubeadm({ files: times(2, '/etc/motd').map((path) => ({ path })) }),
        'kubeadm-invalid',
      ),
      refused(
        'a selector that misses its template',
        web({ 'selector.matchLabels.pool': 'other' }),
        'group-invalid',
      ),
      refused('an unknown order of deletion', web({ ...strategy(1, 0), 'deletion.order': 'Largest' })),
      refused('an invalid pod network', {
        Cluster: { 'spec.clusterNetwork.pods.cidrBlocks': ['10.0.0.0/99'] },
      }),
    ],
  },
];

const v1beta2: Scenario[] = [
  {
    name: 'arguments in another order',
    start: plain(),
    acts: [
      { edit: kubeadm(reorderedApiArgs), expect: CONTROL_PLANE },
      { edit: bootstrap(reorderedKubeletArgs), expect: { ...WEB, rotated: ['web/bootstrap'] } },
    ],
  },
  {
    name: 'values that look empty',
    start: plain({ web: 0 }, kubeadm({ files: [{ path: '/etc/motd' }] })),
    acts: [
      { name: 'append: false', edit: kubeadm({ 'files.0.append': false }), expect: CONTROL_PLANE },
      { name: 'no taints', edit: [untainted('init'), untainted('join')], expect: CONTROL_PLANE },
    ],
  },
  {
    name: 'fields that only v1beta2 has',
    start: plain({}, web({ 'selector.matchLabels': null })),
    acts: [
      { name: 'an unchanged selector of null', byHand: true, expect: {} },
      {
        name: 'taints, and the timeout for control-plane components',
        edit: [
          webMachines({ taints: [{ key: 'gpu', effect: 'NoSchedule', propagation: 'Always' }] }),
          ...['init', 'join'].map((run) =>
            kubeadm({ [`${run}Configuration.timeouts.controlPlaneComponentHealthCheckSeconds`]: 300 }),
          ),
        ],
        expect: {},
      },
      refused('neither surge nor unavailability', web(strategy(0, 0)), 'strategy-invalid', true),
      refused(
        'two arguments of one name',
        kubeadm({ [KUBELET_ARGS]: [...args({ v: '1' }), ...args({ v: '2' })] }),
        'kubeadm-invalid',
      ),
    ],
  },
  {
    name: 'the Machine that founded the control plane',
    start: plain({ controlPlane: 3, web: 0 }),
    acts: [
      {
        name: 'joinConfiguration alone leaves it',
        edit: kubeadm({ [KUBELET_ARGS]: args({ v: '4' }) }),
        expect: { gone: ['cp-2', 'cp-3'] },
      },
      {
        name: 'initConfiguration then replaces it alone',
        edit: kubeadm({ 'initConfiguration.nodeRegistration.kubeletExtraArgs': args({ v: '5' }) }),
        expect: { gone: ['cp-1'], possible: ['control-plane'] },
      },
    ],
  },
  {
    name: 'a MachinePool',
    start: pooled(1),
    acts: [
      {
        name: 'its size, timeouts and metadata',
        edit: {
          MachinePool: {
            'spec.replicas': 2,
            'spec.template.spec.deletion.nodeDrainTimeoutSeconds': 600,
            'spec.template.metadata.labels.rack': 'a',
          },
        },
        expect: { sizes: { pool: 2 } },
      },
      {
        name: 'a smaller size',
        edit: { MachinePool: { 'spec.replicas': 1 } },
        expect: { gone: ['pool'], sizes: { pool: 1 } },
      },
      {
        name: "its provider's object, which this provider does not follow",
        edit: { DockerMachinePool: { 'spec.template.customImage': 'node:2' } },
        expect: { possible: ['pool'] },
      },
      {
        name: 'an upgrade, in which it waits for the control plane',
        edit: [
          controlPlane({ version: 'v1.33.6' }),
          { MachinePool: { 'spec.template.spec.version': 'v1.33.6' } },
        ],
        expect: { gone: ['control-plane', 'pool'], possible: ['pool'] },
      },
    ],
  },
  {
    name: 'a founder that is alone, and an edit to joinConfiguration',
    start: plain({ web: 0 }),
    acts: [{ edit: untainted('join'), expect: { possible: ['control-plane'] } }],
  },
  {
    name: 'a founder that is alone, and an edit to initConfiguration',
    start: plain({ web: 0 }),
    acts: [
      { edit: untainted('init'), expect: { possible: ['control-plane'] } },
      {
        name: 'joinConfiguration too, which it no longer matches either',
        edit: kubeadm({ [KUBELET_ARGS]: args({ v: '4' }) }),
        expect: { ...CONTROL_PLANE, possible: ['control-plane'] },
      },
    ],
  },
];

const BLANK_FILES = { files: [{ path: '/etc/motd', append: false }] };

/** v1beta1 files for controllers that store v1beta2. */
const converted: Scenario[] = [
  {
    name: 'v1beta1 files rewritten as v1beta2',
    start: { ...writtenIn('v1beta1')(plain({ web: 0 })), clusterApi: 'v1beta2' },
    acts: [
      {
        name: 'a map in another order',
        edit: kubeadm({ [API_ARGS]: { profiling: 'false', 'audit-log-maxage': '30' } }),
        byHand: true,
        expect: {},
      },
      {
        name: 'with arguments in order',
        edit: [
          writtenIn('v1beta2'),
          kubeadm({ [API_ARGS]: args({ 'audit-log-maxage': '30', profiling: 'false' }) }),
        ],
        byHand: true,
        expect: {},
      },
      {
        name: 'with arguments out of order',
        edit: kubeadm(reorderedApiArgs),
        expect: CONTROL_PLANE,
      },
    ],
  },
  {
    name: 'v1beta1 files with append: false, which conversion drops',
    start: {
      ...writtenIn('v1beta1')(plain({}, [kubeadm(BLANK_FILES), bootstrap(BLANK_FILES)])),
      clusterApi: 'v1beta2',
      flux: true,
    },
    acts: [
      { name: 'unchanged', byHand: true, expect: {} },
      {
        name: 'under a new name',
        edit: [
          copy('KubeadmConfigTemplate/web', 'web-2'),
          webMachines({ 'bootstrap.configRef.name': 'web-2' }),
        ],
        expect: { ...WEB, rotated: ['web/bootstrap'] },
      },
    ],
  },
];

export const plainScenarios = [
  ...inBothVersions(eitherVersion),
  ...inVersion('v1beta2', v1beta2),
  ...converted,
];
