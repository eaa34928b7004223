// The table of edits in docs/eks-anywhere.md, row by row.
import { expect } from 'vitest';
import { EKSA_NAMESPACE, KubeadmKind } from '../../../src/kube/kinds.js';
import { hostOf } from '../../../src/simulator/controllers/cluster-api/machines.js';
import { minorOf } from '../../../src/support/version.js';
import type { Edit, Files } from '../files.js';
import type { Act, Expectation, Scenario } from '../scenario.js';
import type { Stage } from '../stage.js';
import { BOTH_REIMAGED, CONTROL_PLANE_REIMAGED, WEB_REIMAGED } from './outcomes.js';
import {
  CONTROL_PLANE,
  clusterNameOf,
  config,
  group,
  HOOK_IMAGES,
  IMAGE_PER_GROUP,
  IN_PLACE,
  imageOf,
  lab,
  newImage,
  strategy,
  upgrade,
  WEB,
  withHosts,
  withWorkflow,
  workflow,
} from './starts.js';

const CONTROL_PLANE_ROLLS = { gone: ['control-plane'] };
const WEB_RECONFIGURED = { rotated: ['web/bootstrap'], gone: ['web'] };
const BOTH_RECONFIGURED = { rotated: ['web/bootstrap'], gone: ['control-plane', 'web'] };

/** An act that sets one field, and goes by its name. */
const setting = (target: string, path: string, value: unknown, expect: Expectation = {}): Act => ({
  name: path,
  edit: { [target]: { [path]: value } } as Edit,
  expect,
});
const controlPlane = (field: string, value: unknown) =>
  setting('Cluster', `${CONTROL_PLANE}.${field}`, value, CONTROL_PLANE_ROLLS);
const datacenter = (field: string, value: unknown, expect?: Expectation) =>
  setting('TinkerbellDatacenterConfig', `spec.${field}`, value, expect);
const ntp = (machines: string, servers: string[], expect?: Expectation) =>
  setting(
    `TinkerbellMachineConfig/${machines}`,
    'spec.hostOSConfiguration.ntpConfiguration.servers',
    servers,
    expect,
  );
const groups = (list: object[] | undefined, expect: Expectation) =>
  setting('Cluster', 'spec.workerNodeGroupConfigurations', list, expect);
const kubelet = (maxPods: number) => ({ kind: 'KubeletConfiguration', maxPods });

/** The label that names a pool is the cluster's name. */
const selecting = (spec: (pools: string) => object) => (files: Files) => {
  const web = files.objects.find(({ metadata }) => metadata.name === 'web');
  web.spec = { ...web.spec, hardwareSelector: undefined, ...spec(clusterNameOf(files)) };
  return files;
};

/** Every Machine has this version, and the hosts of these groups, and no others, passed the gate in this act. */
const upgraded =
  (minor: string, names = ['control-plane', 'web']) =>
  async (stage: Stage) => {
    const groups = await stage.groups();
    const machines = [...groups.values()].flatMap((each) => each.machines);
    expect(machines.map(({ spec }) => minorOf(spec.version))).toEqual([minor, minor]);
    expect([...stage.gated]).toEqual(names.flatMap((name) => groups.get(name).machines.map(hostOf)));
  };

export const edits: Scenario[] = [
  {
    name: 'a new version rolls every group but a pinned one',
    start: lab({ web: 1 }, IMAGE_PER_GROUP),
    acts: [
      {
        edit: [
          { Cluster: { 'spec.kubernetesVersion': '1.34', [`${WEB}.kubernetesVersion`]: '1.33' } },
          imageOf('cp', 'a', '1.34'),
        ],
        expect: CONTROL_PLANE_REIMAGED,
      },
      {
        edit: [{ Cluster: { [`${WEB}.kubernetesVersion`]: '1.34' } }, imageOf('web', 'a', '1.34')],
        expect: WEB_REIMAGED,
      },
      setting('Cluster', `${WEB}.kubernetesVersion`, undefined),
    ],
  },
  {
    name: 'a release with other patch versions rolls every group',
    start: lab(),
    acts: [setting('Cluster', 'spec.bundlesRef.name', 'bundles-2', { gone: ['control-plane', 'web'] })],
  },
  {
    name: 'an image rolls the groups that have no workflow of their own',
    start: lab(),
    acts: [
      { name: 'a workflow', edit: withWorkflow('web'), expect: WEB_REIMAGED },
      { name: 'an image', edit: newImage('b'), expect: CONTROL_PLANE_REIMAGED },
      {
        name: 'another workflow',
        edit: {
          'TinkerbellTemplateConfig/slow': workflow('slow', 900),
          'TinkerbellMachineConfig/web': { 'spec.templateRef.name': 'slow' },
        },
        expect: WEB_REIMAGED,
      },
    ],
  },
  {
    name: 'a selector or an affinity rolls the group that uses it',
    start: lab({ web: 1 }, withHosts({ big: 2 })),
    acts: [
      { edit: selecting((pools) => ({ hardwareSelector: { [pools]: 'big' } })), expect: WEB_REIMAGED },
      {
        edit: selecting((pools) => ({
          hardwareAffinity: { required: [{ labelSelector: { matchLabels: { [pools]: 'web' } } }] },
        })),
        expect: WEB_REIMAGED,
      },
    ],
  },
  {
    name: 'host settings roll the group that uses them, unless a list only loses its end',
    start: lab(),
    acts: [
      ntp('web', ['a.example.com', 'b.example.com'], WEB_RECONFIGURED),
      ntp('web', ['a.example.com']),
      ntp('cp', ['a.example.com'], CONTROL_PLANE_ROLLS),
    ],
  },
  {
    name: 'ISO boot rolls every group',
    start: lab(),
    acts: [
      datacenter('isoBoot', true, BOTH_REIMAGED),
      datacenter('hookIsoURL', 'https://images.example.com/hook.iso'),
    ],
  },
  {
    name: 'a registry mirror rolls every group',
    start: lab(),
    acts: [
      setting(
        'Cluster',
        'spec.registryMirrorConfiguration.endpoint',
        'mirror.example.com',
        BOTH_RECONFIGURED,
      ),
      setting('Cluster', 'spec.registryMirrorConfiguration.port', '443'),
    ],
  },
  {
    name: 'the order of noProxy rolls every group',
    start: lab(
      { web: 1 },
      {
        TinkerbellDatacenterConfig: { 'spec.hookImagesURLPath': HOOK_IMAGES },
        Cluster: {
          'spec.proxyConfiguration': {
            httpProxy: '192.0.2.3:3128',
            httpsProxy: '192.0.2.3:3128',
            noProxy: ['a.example.com', 'b.example.com'],
          },
        },
      },
    ),
    acts: [
      setting('Cluster', 'spec.proxyConfiguration.noProxy', ['b.example.com', 'a.example.com'], {
        ...BOTH_REIMAGED,
        rotated: [...BOTH_REIMAGED.rotated, 'web/bootstrap'],
      }),
    ],
  },
  {
    name: 'kubelet settings roll their own group, and what the controller adds to them is no change',
    start: lab(
      { web: 1 },
      {
        Cluster: {
          'spec.clusterNetwork.dns.resolvConf.path': '/etc/resolv.k8s.conf',
          [`${CONTROL_PLANE}.kubeletConfiguration`]: kubelet(50),
          [`${WEB}.kubeletConfiguration`]: kubelet(50),
        },
      },
    ),
    acts: [
      { name: 'the same files', byHand: true, expect: {} },
      setting('Cluster', `${WEB}.kubeletConfiguration.maxPods`, 60, WEB_RECONFIGURED),
      controlPlane('kubeletConfiguration.maxPods', 60),
      { name: 'an upgrade', edit: upgrade('1.34'), expect: BOTH_REIMAGED },
    ],
  },
  {
    name: "the API server's settings roll the control plane",
    start: lab({ web: 0 }),
    acts: [
      controlPlane('certSans', ['api.example.com']),
      controlPlane('apiServerExtraArgs', { 'service-account-jwks-uri': 'https://keys.example.com' }),
      controlPlane(
        'auditPolicyContent',
        'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metadata\n',
      ),
      controlPlane('skipAdmissionForSystemResources', true),
    ],
  },
  {
    name: 'the load balancer and identity roll the control plane',
    start: lab({ web: 0 }),
    acts: [
      controlPlane('skipLoadBalancerDeployment', true),
      setting(
        'Cluster',
        'spec.podIamConfig.serviceAccountIssuer',
        'https://issuer.example.com',
        CONTROL_PLANE_ROLLS,
      ),
      {
        name: 'an identity provider',
        edit: {
          'OIDCConfig/login': config('OIDCConfig', 'login', {
            clientId: 'kubectl',
            issuerUrl: 'https://login.example.com',
          }),
          Cluster: { 'spec.identityProviderRefs': [{ kind: 'OIDCConfig', name: 'login' }] },
        },
        expect: CONTROL_PLANE_ROLLS,
      },
    ],
  },
  {
    name: 'the last worker group and the first roll the control plane',
    start: lab(),
    acts: [
      groups(undefined, { gone: [['control-plane', 'web']], sizes: { web: 0 } }),
      datacenter('skipLoadBalancerDeployment', true, CONTROL_PLANE_ROLLS),
      groups([group('batch', 1, 'web')], { gone: ['control-plane'], sizes: { batch: 1 } }),
      datacenter('skipLoadBalancerDeployment', undefined),
    ],
  },
  {
    name: "a new group's taint loses its quotes",
    start: lab({ web: 0 }),
    acts: [
      groups(
        [
          group('web', 0),
          { ...group('batch', 1, 'web'), taints: [{ key: 'batch', value: 'True', effect: 'NoSchedule' }] },
        ],
        {
          findings: ['value-misread'],
          sizes: { batch: 1 },
          async also(stage) {
            const name = (await stage.groups()).get('batch').bootstrap;
            const { spec } = await stage.site.api.get({
              ...KubeadmKind.bootstrapTemplate,
              namespace: EKSA_NAMESPACE,
              name,
            });
            expect(JSON.stringify(spec)).toContain('"value":"true"');
          },
        },
      ),
    ],
  },
  {
    name: 'counts, autoscaling and strategies replace nothing',
    start: lab(),
    acts: [
      setting('Cluster', `${WEB}.count`, 2, { sizes: { web: 2 } }),
      {
        edit: [strategy(WEB, { maxSurge: 0, maxUnavailable: 1 }), strategy(CONTROL_PLANE, { maxSurge: 1 })],
        expect: {},
      },
      setting('Cluster', `${WEB}.autoscalingConfiguration`, { minCount: 1, maxCount: 2 }),
    ],
  },
  {
    name: 'settings that no node reads replace nothing',
    start: lab({ web: 0 }),
    acts: [
      setting('Cluster', 'spec.machineHealthCheck.unhealthyMachineTimeout', '10m'),
      setting('Cluster', 'spec.clusterNetwork.cniConfig.cilium.egressMasqueradeInterfaces', 'eth0'),
      setting('Cluster', 'spec.packages.disable', true),
      setting('Cluster', 'spec.licenseToken', 'example-token'),
      datacenter('loadBalancerInterface', 'eth1'),
      {
        name: 'gitOpsRef',
        edit: {
          'FluxConfig/git': config('FluxConfig', 'git', {
            git: { repositoryUrl: 'ssh://git@git.example.com/site.git' },
          }),
          Cluster: { 'spec.gitOpsRef': { kind: 'FluxConfig', name: 'git' } },
        },
        expect: {},
      },
    ],
  },
  {
    name: 'hookImagesURLPath changes only with the version',
    start: lab(),
    acts: [
      datacenter('hookImagesURLPath', HOOK_IMAGES, { refused: true, blocked: 'immutable-field' }),
      {
        edit: [upgrade('1.34'), { TinkerbellDatacenterConfig: { 'spec.hookImagesURLPath': HOOK_IMAGES } }],
        expect: BOTH_REIMAGED,
      },
    ],
  },
  {
    name: 'InPlace runs the upgrader on every node, with or without a new version',
    start: lab({ web: 1 }, IN_PLACE),
    acts: [
      { edit: newImage('b'), expect: { rotated: BOTH_REIMAGED.rotated, also: upgraded('1.33') } },
      { edit: upgrade('1.34'), expect: { rotated: BOTH_REIMAGED.rotated, also: upgraded('1.34') } },
      setting('Cluster', `${CONTROL_PLANE}.certSans`, ['api.example.com'], {
        also: upgraded('1.34', ['control-plane']),
      }),
    ],
  },
];
