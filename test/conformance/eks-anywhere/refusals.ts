// Edits that a webhook refuses, and edits that it accepts and the controller can never finish.
import { expect } from 'vitest';
import { EksaKind } from '../../../src/kube/kinds.js';
import { type Edit, edited, type Files } from '../files.js';
import type { Act, Expectation, Scenario, Stall } from '../scenario.js';
import type { Stage } from '../stage.js';
import { BOTH_REIMAGED, WEB_REIMAGED } from './outcomes.js';
import {
  CONTROL_PLANE,
  clusterNameOf,
  config,
  group,
  lab,
  newImage,
  strategy,
  upgrade,
  WEB,
  withHosts,
  withWorkflow,
} from './starts.js';

const cluster = (path: string, value: unknown) => ({ Cluster: { [path]: value } }) as Edit;
const webMachines = (path: string, value: unknown) =>
  ({ 'TinkerbellMachineConfig/web': { [path]: value } }) as Edit;

const refused = (blocked: string, edits: Record<string, Edit>, by: Expectation['refused'] = true): Act[] =>
  Object.entries(edits).map(([name, edit]) => ({ name, edit, expect: { blocked, refused: by } }));

/** The plan is blocked. Written all the same, the edit stalls. */
const stalls = (blocked: string, edit: Edit, stall: Stall, seen: Expectation = {}): Act => ({
  edit,
  byHand: true,
  expect: { blocked, stall, ...seen },
});

const LOGIN = {
  'OIDCConfig/login': config('OIDCConfig', 'login', {
    clientId: 'kubectl',
    issuerUrl: 'https://login.example.com',
  }),
  Cluster: { 'spec.identityProviderRefs': [{ kind: 'OIDCConfig', name: 'login' }] },
};

const withoutSpecs = (files: Files) => ({ ...files, objects: [] });

export const refusals: Scenario[] = [
  {
    name: 'what a webhook refuses blocks the plan',
    start: lab({ web: 1 }, LOGIN),
    acts: [
      ...refused('immutable-field', {
        'the endpoint': cluster(`${CONTROL_PLANE}.endpoint.host`, '192.0.2.12'),
        'a CIDR': cluster('spec.clusterNetwork.pods.cidrBlocks', ['172.16.0.0/16']),
        "a group's labels": cluster(`${WEB}.labels`, { tier: 'web' }),
        "a group's taints": cluster(`${WEB}.taints`, [
          { key: 'web', value: 'only', effect: 'PreferNoSchedule' },
        ]),
        "Tinkerbell's address": { TinkerbellDatacenterConfig: { 'spec.tinkerbellIP': '192.0.2.12' } },
        'a user': webMachines('spec.users.0.name', 'operator'),
      }),
      ...refused(
        'oidc-edit',
        { 'an OIDC claim': { OIDCConfig: { 'spec.usernameClaim': 'email' } } },
        'upstream',
      ),
      ...refused(
        'unknown-field',
        {
          'a kubelet field': cluster(`${WEB}.kubeletConfiguration`, {
            kind: 'KubeletConfiguration',
            maxPod: 50,
          }),
        },
        'upstream',
      ),
      ...refused('version-skew', { 'a downgrade': upgrade('1.32') }),
      ...refused('spec-invalid', {
        'an even control plane': cluster(`${CONTROL_PLANE}.count`, 2),
        'a strategy that cannot move': strategy(WEB, { maxSurge: 0, maxUnavailable: 0 }),
      }),
      ...refused(
        'spec-invalid',
        {
          'an NTP server': webMachines('spec.hostOSConfiguration.ntpConfiguration.servers', ['not a server']),
          "Cilium's policy": cluster(
            'spec.clusterNetwork.cniConfig.cilium.policyEnforcementMode',
            'sometimes',
          ),
          'a name in certSans': cluster(`${CONTROL_PLANE}.certSans`, ['not a name']),
        },
        'upstream',
      ),
    ],
  },
  {
    name: 'Flux cannot apply a file that still has `cni: cilium`',
    start: { ...lab({ web: 0 }), flux: true },
    acts: refused(
      'spec-invalid',
      {
        'a count': {
          Cluster: {
            'spec.clusterNetwork.cniConfig': undefined,
            'spec.clusterNetwork.cni': 'cilium',
            [`${WEB}.count`]: 1,
          },
        },
      },
      'upstream',
    ),
  },
  {
    name: 'spares that release a stalled edit are added behind the brakes',
    start: lab({ web: 1, spares: 0 }),
    acts: [
      stalls('spares-short', newImage('b'), 'HardwareInvalid'),
      { edit: [withHosts({ cp: 1, web: 1 }), withoutSpecs], expect: BOTH_REIMAGED },
    ],
  },
  {
    name: 'an edit that the controller ignored rolls with the next one',
    start: lab({ web: 1 }, withWorkflow('web')),
    acts: [
      {
        // One generation comes and one goes, so their sum stays the same.
        faults: [{ do: removeWorkflowByHand }],
        edit: [webMachines('spec.templateRef', undefined), { 'TinkerbellTemplateConfig/custom': null }],
        expect: { findings: ['latent-rollout'] },
      },
      {
        edit: cluster('spec.machineHealthCheck.unhealthyMachineTimeout', '10m0s'),
        expect: { ...WEB_REIMAGED, possible: ['web'] },
      },
    ],
  },
  {
    name: 'a health check that Cluster API refuses stalls the controller, which gives no reason',
    start: lab({ web: 0 }),
    acts: [stalls('spec-invalid', cluster('spec.machineHealthCheck.nodeStartupTimeout', '10s'), 'silent')],
  },
  {
    name: 'a mirror without its Secret stalls the controller, which gives no reason',
    start: lab({ web: 0 }),
    acts: [
      stalls(
        'registry-credentials',
        cluster('spec.registryMirrorConfiguration', { endpoint: 'mirror.example.com', authenticate: true }),
        'silent',
      ),
    ],
  },
  {
    name: 'a selector that loses its quotes finds no host',
    start: lab({ web: 1 }, withHosts({ '01': 1 })),
    acts: [
      stalls(
        'value-misread',
        (files) => edited(files, webMachines(`spec.hardwareSelector.${clusterNameOf(files)}`, '01')),
        'no Node',
        { rotated: WEB_REIMAGED.rotated, also: ({ site }) => expect(site.log.wiped).toEqual([]) },
      ),
    ],
  },
  {
    name: "kubelet settings with no spare pass the controller's count, and hang",
    start: lab({ web: 1, spares: 0 }),
    acts: [
      stalls(
        'spares-short',
        cluster(`${WEB}.kubeletConfiguration`, { kind: 'KubeletConfiguration', maxPods: 50 }),
        'no Node',
        {
          rotated: ['web/bootstrap'],
        },
      ),
    ],
  },
  {
    name: 'the controller finds a spec invalid that its webhooks accepted',
    start: lab({ web: 0 }),
    acts: [stalls('image-version', cluster('spec.kubernetesVersion', '1.34'), 'ClusterInvalid')],
  },
  {
    name: 'a group on Bottlerocket, the default, is invalid at this version',
    start: lab({ web: 0 }),
    acts: [stalls('spec-invalid', addGroupWithoutOsFamily, 'ClusterInvalid')],
  },
];

function removeWorkflowByHand({ site, files }: Stage) {
  const ref = { ...EksaKind.machineConfig, namespace: clusterNameOf(files), name: 'web' };
  return site.api.write({ verb: 'patch', ref, patch: { spec: { templateRef: null } } });
}

function addGroupWithoutOsFamily(files: Files): Files {
  const web = files.objects.find(({ metadata }) => metadata.name === 'web');
  return edited(files, {
    'TinkerbellMachineConfig/batch': config(web.kind, 'batch', { ...web.spec, osFamily: undefined }),
    Cluster: { 'spec.workerNodeGroupConfigurations': [group('web', 0), group('batch', 1)] },
  });
}
