import { describe, expect, test } from 'vitest';
import { readUnquoted } from '../../src/support/yaml-scalars.js';
import { errorsOf, planFromFiles } from '../schedule/plans.js';
import { clusterFile, HARDWARE, imageFor, kubelet, plan, workflow } from './scenario.js';

const set = Object.assign;
const cilium = (more) => (f) => set(f.cluster.clusterNetwork.cniConfig.cilium, more);
const ntp =
  (...servers) =>
  (f) =>
    set(f.machine('gpu'), { hostOSConfiguration: { ntpConfiguration: { servers } } });
const healthCheck = (machineHealthCheck) => (f) => set(f.group('gpu'), { machineHealthCheck });
const newGroup = (more) => (f) => [f.addGroup('batch', 1), set(f.group('batch'), more)];
const settings = (more) => (f) => set(f.group('gpu'), kubelet(more));
const oidc = (more) => (f) => [
  set(f.cluster, { identityProviderRefs: [{ kind: 'OIDCConfig', name: 'sso' }] }),
  f.add('OIDCConfig', 'sso', { clientId: 'a', issuerUrl: 'https://sso.example.com', ...more }),
];
const specs = (...edits) => ({ file: 'cluster.yaml', text: clusterFile(...edits) });

test.each([
  ['policyEnforcementMode must be one of', cilium({ policyEnforcementMode: 'sometimes' })],
  ['along with skipUpgrade', cilium({ policyEnforcementMode: 'always', skipUpgrade: true })],
  ['needs ipv4NativeRoutingCIDR', cilium({ routingMode: 'direct' })],
  ['cni and cniConfig exclude each other', (f) => set(f.cluster.clusterNetwork, { cni: 'cilium' })],
  ['the only plugin', (f) => set(f.cluster.clusterNetwork, { cni: 'calico', cniConfig: undefined })],
  ['not "not a server"', ntp('192.0.2.3', 'not a server')],
  ['needs a server', ntp()],
  ['at least 30s', healthCheck({ nodeStartupTimeout: '10s' })],
  ['or a percentage', healthCheck({ maxUnhealthy: 'half' })],
  ['a b=c is not a valid Kubernetes label', newGroup({ labels: { 'a b': 'c' } })],
  ['one of the effects', newGroup({ taints: [{ key: 'a', effect: 'Noschedule' }] })],
  ['The nearest valid name is maxPods', settings({ maxPod: 50 })],
  ['maxPods must be a number', settings({ maxPods: '50' })],
  ['kind: KubeletConfiguration', settings({ kind: undefined, maxPods: 50 })],
  ['an https URL', oidc({ issuerUrl: 'http://sso.example.com' })],
  ['one claim at most', oidc({ requiredClaims: [{ claim: 'a' }, { claim: 'b' }] })],
  [
    'sets oidc-client-id',
    (f) => [oidc()(f), set(f.controlPlane, { apiServerExtraArgs: { 'oidc-client-id': 'a' } })],
  ],
  ['needs a serviceAccountIssuer', (f) => set(f.cluster, { podIamConfig: {} })],
  ['not valid YAML', (f) => set(f.controlPlane, { auditPolicyContent: 'rules: [' })],
])('what a webhook refuses blocks: %s', (words, edit) => {
  expect(plan({ edit }).errors.map(({ message }) => message)).toEqual([expect.stringContaining(words)]);
});

test.each([
  ['NTP servers', ntp('time.example.com', '2001:db8::1', '192.0.2.3:123')],
  ['a health check that is turned off', healthCheck({ nodeStartupTimeout: '0s', maxUnhealthy: 2 })],
  ['kubelet settings', settings({ evictionHard: { 'memory.available': '1Gi' }, shutdownGracePeriod: '30s' })],
  [
    'labels that the kubelet may set',
    newGroup({ labels: { 'topology.kubernetes.io/zone': 'a', 'node.kubernetes.io/pool': '01' } }),
  ],
])('sound %s pass', (_name, edit) => {
  expect(plan({ edit }).errors).toEqual([]);
});

test('a release that refit does not know may have more kubelet settings', () => {
  const given = (f) => set(f.cluster, { eksaVersion: 'v0.27.0' });
  const { errors, warningCodes } = plan({ given, edit: settings({ failCgroupV1: true }) });
  expect([errors, warningCodes]).toEqual([[], ['unknown-field']]);
});

test('a kubelet setting needs a spare, though the controller asks for none', () => {
  // Every gpu host of the example is in use.
  const made = planFromFiles([specs(), HARDWARE], [specs(settings({ maxPods: 50 }))]);
  expect(errorsOf(made)).toEqual([expect.stringContaining('spares-short')]);
});

test("a mirror's login must be there, where that can be seen", () => {
  const mirror = (f) =>
    set(f.cluster, { registryMirrorConfiguration: { endpoint: 'mirror.example.com', authenticate: true } });
  const login = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: 'eksa-system', name: 'registry-credentials' },
  };
  const severities = (...more) =>
    planFromFiles([specs(), HARDWARE], [specs(mirror)], (snapshot) => {
      snapshot.identity = 'a';
      snapshot.objects.push(...more);
    }).findings.flatMap(({ code, severity }) => (code === 'registry-credentials' ? severity : []));
  expect([severities(), severities(login)]).toEqual([['error'], []]);
});

describe('under Argo CD', () => {
  const live = (get) => {
    const id = 'site:anywhere.eks.amazonaws.com/Cluster:default/prod';
    get('Cluster', 'prod').metadata.annotations = { 'argocd.argoproj.io/tracking-id': id };
  };

  test('a change must be one merge', () => {
    const { clusters, errors } = plan({
      live,
      edit: (f) => [f.upgrade('1.34'), set(f.group('general'), { count: 5 })],
    });
    expect(clusters).toMatchObject([{ gitOps: true, gitOpsTool: 'Argo CD' }]);
    expect(errors).toMatchObject([
      { message: expect.stringContaining('Argo CD applies a merge in one write') },
    ]);
  });

  test('a kept value blocks if its removal by the merge would replace nodes', () => {
    const mirror = (more) => (f) =>
      set(f.cluster, { registryMirrorConfiguration: { endpoint: 'mirror.example.com', ...more } });
    expect(plan({ live, stored: mirror({ caCertContent: 'CA' }), edit: mirror() }).errorCodes).toEqual([
      'field-kept',
    ]);
    expect(plan({ live, stored: healthCheck({ maxUnhealthy: 2 }) })).toMatchObject({
      errors: [],
      warningCodes: ['field-kept'],
    });
  });

  test('a file in the old CNI format could never be applied again', () => {
    const edit = (f) => [
      f.newImage(),
      set(f.cluster.clusterNetwork, { cni: 'cilium', cniConfig: undefined }),
    ];
    expect(plan({ edit }).errors).toEqual([]);
    expect(plan({ live, edit }).errors).toMatchObject([{ message: expect.stringContaining('Replace cni') }]);
  });
});

describe('hosts that could never join', () => {
  const role = { labels: { 'node-role.kubernetes.io/gpu': '' } };

  test('a reserved label blocks whatever builds a host with it, and not its removal', () => {
    expect(plan({ edit: newGroup(role) }).errors).toMatchObject([
      { code: 'node-label-refused', message: expect.stringContaining('node-role.kubernetes.io/gpu') },
    ]);
    const given = (f) => set(f.group('gpu'), role);
    expect(plan({ given, edit: (f) => f.newImage() }).errorCodes).toEqual(['node-label-refused']);
    expect(plan({ given, edit: (f) => f.keepGroups('general') }).errors).toEqual([]);
  });

  test.each([
    ['01', '1'],
    ['1.30', '1.3'],
    ['1e3', '1000'],
    ['yes', 'true'],
    ['N', 'false'],
    ['null', ''],
    ...['1', '1.5', 'true', 'r01', '2024-01-01', '1.2.3'].map((text) => [text, text]),
  ])('unquoted, %s reads as "%s"', (text, read) => {
    expect(readUnquoted(text)).toBe(read);
  });

  test('a selector that would be misread blocks, and a taint is warned of', () => {
    const row = (value) => (f) => set(f.machine('gpu'), { hardwareSelector: { row: value } });
    expect(plan({ edit: row('01') }).errorCodes).toEqual(['value-misread']);
    expect(plan({ edit: row('1') }).errors).toEqual([]);
    const tainted = plan({ edit: newGroup({ taints: [{ key: 'a', value: 'yes', effect: 'NoSchedule' }] }) });
    expect([tainted.errors, tainted.warningCodes]).toEqual([[], ['value-misread']]);
  });

  test("an upgrade blocks while a workflow installs the old version's image", () => {
    const stored = (f) => f.useWorkflow('gpu', 'custom');
    const upgrade = (image) => (f) => [
      f.upgrade('1.34'),
      f.useWorkflow('gpu', 'custom', workflow(image, 'example.com/other')),
    ];
    expect(plan({ stored, edit: upgrade(imageFor('1.33')) }).errorCodes).toEqual(['image-version']);
    expect(plan({ stored, edit: upgrade('http://10.0.1.33/ubuntu-22.04-v1.34.2.gz') }).errors).toEqual([]);
  });
});

describe('a stack that runs only on workers', () => {
  const site = (eksaVersion, count, rollingUpdate) => (f) => [
    f.keepGroups('general'),
    set(f.cluster, { eksaVersion }),
    set(f.group('general'), { count, upgradeRolloutStrategy: { type: 'RollingUpdate', rollingUpdate } }),
  ];
  const NO_SURGE = { maxSurge: 0, maxUnavailable: 1 };
  const SURGE = { maxSurge: 1, maxUnavailable: 0 };
  const image = (f) => f.newImage();
  const isBlocked = (given, edit, observe = undefined) =>
    planFromFiles([specs(given), HARDWARE], [specs(given, edit)], observe).findings.some(
      ({ code }) => code === 'stack-without-node',
    );

  test.each([
    ['its only worker is rebuilt with no surge', site('v0.22.7', 1, NO_SURGE), image, true],
    ['the same, in the first release of v0.23', site('v0.23.0', 1, NO_SURGE), image, true],
    ['the same, in a release with tolerations', site('v0.23.1', 1, NO_SURGE), image, false],
    ['a spare comes first', site('v0.22.7', 1, SURGE), image, false],
    ['another worker stays', site('v0.22.7', 2, NO_SURGE), image, false],
    ['its group is emptied', site('v0.22.7', 2, SURGE), (f) => set(f.group('general'), { count: 0 }), true],
    [
      'its group is renamed',
      site('v0.22.7', 1, SURGE),
      (f) => set(f.group('general'), { name: 'main' }),
      true,
    ],
    ['the control plane takes over', site('v0.22.7', 1, SURGE), (f) => f.keepGroups(), false],
  ])('%s', (_name, given, edit, expected) => {
    expect(isBlocked(given, edit)).toBe(expected);
  });

  test('is told by its installed values, where those were read', () => {
    const installed = (values) => (snapshot) => {
      snapshot.helmReleases = [
        {
          name: 'stack',
          namespace: 'eksa-system',
          chart: 'stack',
          version: '0.6.2',
          status: 'deployed',
          values,
        },
      ];
    };
    const tolerant = { smee: { singleNodeClusterConfig: { controlPlaneTolerationsEnabled: true } } };
    expect(isBlocked(site('v0.24.0', 1, NO_SURGE), image, installed({}))).toBe(true);
    expect(isBlocked(site('v0.22.7', 1, NO_SURGE), image, installed(tolerant))).toBe(false);
  });
});
