import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { configurationAfter, fieldsErased } from '../../src/control-planes/kubeadm/configuration.js';
import { driftOf, repairedConfiguration } from '../../src/control-planes/kubeadm/drift.js';
import {
  clusterStatusAfter,
  kubeletsAfter,
  proxyImageAfter,
} from '../../src/control-planes/kubeadm/effects.js';
import {
  installedRelease,
  intentOf,
  ReconcileFailure,
  SKIP_KUBE_PROXY,
} from '../../src/control-planes/kubeadm/intent.js';
import {
  CONTROL_PLANE_LABEL,
  controlPlaneNodes,
  MASTER_LABEL,
  readKubeadmState,
} from '../../src/control-planes/kubeadm/state.js';
import { Objects } from '../../src/model/objects.js';

const controlPlane = (version, clusterConfiguration?, generation = 'v1beta1', annotations = {}) => ({
  apiVersion: `controlplane.cluster.x-k8s.io/${generation}`,
  kind: 'KubeadmControlPlane',
  metadata: { name: 'edge', annotations },
  spec: { version, kubeadmConfigSpec: { clusterConfiguration } },
});
const intent = (version, settings?, release = 7) => intentOf(controlPlane(version, settings), { release });
const stored = (api, kubernetesVersion, fields = {}) => ({
  apiVersion: `kubeadm.k8s.io/${api}`,
  kind: 'ClusterConfiguration',
  kubernetesVersion,
  ...fields,
});
const kubeadmConfig = (data) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'kubeadm-config' },
  data,
});
const wedge = expect.any(ReconcileFailure);

describe('the Cluster API release', () => {
  it('comes from the inventory, else from the API generation', () => {
    const provider = (type, version) => ({
      apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
      kind: 'Provider',
      metadata: { name: type },
      ...{ providerName: 'kubeadm', type, version },
    });
    const inventory = [provider('BootstrapProvider', 'v1.8.0'), provider('ControlPlaneProvider', 'v1.9.4')];
    expect(installedRelease(new Objects(inventory))).toBe(9);
    expect(intentOf(controlPlane('v1.31.0')).release).toBe(10);
    expect(intentOf(controlPlane('v1.31.0', {}, 'v1beta2')).release).toBe(11);
  });
});

describe('control-plane Nodes', () => {
  const node = (name, labels, status = 'True') => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels },
    status: { conditions: [{ type: 'Ready', status }] },
  });
  const state = readKubeadmState([
    node('new', { [CONTROL_PLANE_LABEL]: '' }, 'False'),
    node('old', { [MASTER_LABEL]: '' }),
    node('both', { [MASTER_LABEL]: '', [CONTROL_PLANE_LABEL]: '' }),
    node('worker', {}),
    node('valued', { [CONTROL_PLANE_LABEL]: 'true' }),
  ]);

  it('are listed once, the older label first, until that label stops counting', () => {
    expect(controlPlaneNodes(state, 10).map(({ name }) => name)).toEqual(['old', 'both', 'new']);
    expect(controlPlaneNodes(state, 11)).toEqual([
      { name: 'new', ready: false },
      { name: 'both', ready: true },
    ]);
  });

  it('have a kubeadm config as soon as the ConfigMap exists', () => {
    expect([state.hasConfig, readKubeadmState([kubeadmConfig({})]).hasConfig]).toEqual([false, true]);
  });
});

describe('ClusterStatus', () => {
  const endpoint = { advertiseAddress: '10.0.0.1', bindPort: 6443 };
  const status = {
    apiVersion: 'kubeadm.k8s.io/v1beta2',
    kind: 'ClusterStatus',
    apiEndpoints: { a: endpoint, b: endpoint, c: {} },
  };

  it('loses the entry of a node that leaves, and nothing else', () => {
    expect(clusterStatusAfter(status, ['a'], intent('v1.21.3'))).toEqual({
      ...status,
      apiEndpoints: { b: endpoint, c: {} },
    });
    expect(clusterStatusAfter(status, ['z'], intent('v1.21.3'))).toBe(status);
  });

  it('must exist only before 1.22, and only if a node leaves', () => {
    const garbled = readKubeadmState([kubeadmConfig({ ClusterStatus: 'foo' })]).clusterStatus;
    expect(clusterStatusAfter(garbled, ['a'], intent('v1.21.3'))).toEqual(wedge);
    expect(clusterStatusAfter(undefined, [], intent('v1.21.3'))).toBeUndefined();
    expect(clusterStatusAfter(undefined, ['a'], intent('v1.22.0-alpha.1'))).toBeUndefined();
    expect(clusterStatusAfter(undefined, ['a'], intent('v1.21.3', {}, 9))).toBeUndefined();
  });
});

describe('ClusterConfiguration', () => {
  const after = (fields, version, settings, release = 10) =>
    configurationAfter(stored('v1beta3', 'v1.30.0', fields), intent(version, settings, release));

  it.each([
    {},
    { ClusterConfiguration: 'foo' },
    { ClusterConfiguration: 'kind: Other' },
    { ClusterConfiguration: 'a: *b' },
  ])('wedges the controller when the ConfigMap holds %j', (data) => {
    const { configuration } = readKubeadmState([kubeadmConfig(data)]);
    expect(configurationAfter(configuration, intent('v1.30.0'))).toEqual(wedge);
  });

  it('stays as it is, in its old API, when no value changes', () => {
    const document = stored('v1beta2', 'v1.28.0', { apiServer: {}, dns: {} });
    expect(configurationAfter(document, intent('v1.28.0', { scheduler: {} }))).toBe(document);
  });

  it.each([
    ['1.17.2', 7, stored('v1beta2', 'v1.17.2')],
    ['v1.22.0-rc.1', 7, stored('v1beta3', 'v1.22.0-rc.1')],
    ['v1.31.0', 7, stored('v1beta3', 'v1.31.0')],
    ['v1.31.0+build', 10, stored('v1beta4', 'v1.31.0+build')],
    ['v1.14.9', 7, wedge],
    ['v1.28.0', 11, wedge],
  ])('is written for %s by Cluster API 1.%i', (version, release, expected) => {
    expect(configurationAfter(stored('v1beta2', 'v1.16.1'), intent(version, undefined, release))).toEqual(
      expected,
    );
  });

  it('gives arguments the form of the target API, whichever form the control plane has', () => {
    const map = { v: '2', profiling: 'false' };
    const list = [
      { name: 'profiling', value: 'false' },
      { name: 'v', value: '2' },
    ];
    for (const extraArgs of [map, list]) {
      const settings = { scheduler: { extraArgs }, etcd: { local: { extraArgs } } };
      expect(after({}, 'v1.30.1', settings)).toMatchObject({
        scheduler: { extraArgs: map },
        etcd: { local: { extraArgs: map } },
      });
      expect(after({}, 'v1.31.0', settings)).toMatchObject({
        scheduler: { extraArgs: list },
        etcd: { local: { extraArgs: list } },
      });
    }
    const repeated = { scheduler: { extraArgs: [...list, { name: 'v', value: '4' }] } };
    expect(after({}, 'v1.30.1', repeated).scheduler.extraArgs).toEqual({ ...map, v: '4' });
  });

  it('changes only the version and its API without settings, and keeps what it does not know', () => {
    const fields = { featureGates: { A: true }, future: 1 };
    const apiServer = { certSANs: ['a'] };
    expect(
      after({ ...fields, apiServer: { ...apiServer, timeoutForControlPlane: '4m0s' } }, 'v1.31.0', undefined),
    ).toEqual(stored('v1beta4', 'v1.31.0', { ...fields, apiServer }));
  });

  it('sets the repository, and does not reset it', () => {
    const old = { imageRepository: 'old.example' };
    expect(after(old, 'v1.30.1', { imageRepository: 'example.com/k8s' }).imageRepository).toBe(
      'example.com/k8s',
    );
    expect(after(old, 'v1.30.1', { imageRepository: '' }).imageRepository).toBe('old.example');
  });

  it.each([
    ['v1.30.1', 10, { EtcdLearnerMode: true }, { EtcdLearnerMode: true }],
    ['v1.30.1', 10, undefined, undefined],
    ['v1.31.0', 7, undefined, undefined],
    ['v1.31.0', 8, undefined, { ControlPlaneKubeletLocalMode: true }],
    ['v1.35.0', 13, { ControlPlaneKubeletLocalMode: false }, { ControlPlaneKubeletLocalMode: false }],
    ['v1.36.0', 11, undefined, { ControlPlaneKubeletLocalMode: true }],
    ['v1.36.0', 13, undefined, undefined],
  ])(
    'replaces the feature gates for %s under Cluster API 1.%i',
    (version, release, featureGates, expected) => {
      expect(after({ featureGates: { Old: true } }, version, { featureGates }, release).featureGates).toEqual(
        expected,
      );
    },
  );

  it.each(['apiServer', 'controllerManager', 'scheduler'])('replaces %s whole', (section) => {
    const wanted = {
      extraArgs: { a: '1', b: '2' },
      extraVolumes: [{ name: 'v', hostPath: '/a', mountPath: '/b' }],
    };
    const networking = { dnsDomain: 'cluster.local' };
    expect(after({ [section]: { certSANs: ['old'] }, networking }, 'v1.30.1', { [section]: wanted })).toEqual(
      stored('v1beta3', 'v1.30.1', { [section]: wanted, networking }),
    );
  });

  it('replaces one half of etcd, and lately clears the other', () => {
    const [local, external] = [{ imageTag: '3.5' }, { endpoints: ['https://etcd'] }];
    expect(after({ etcd: { local: { dataDir: '/d' } } }, 'v1.30.1', { etcd: { local } }).etcd).toEqual({
      local,
    });
    expect(after({ etcd: { local } }, 'v1.30.1', { etcd: { external } }).etcd).toEqual({ local, external });
    expect(after({ etcd: { local } }, 'v1.30.1', { etcd: { external } }, 14).etcd).toEqual({ external });
  });

  it('replaces certificate settings, even with nothing, once Cluster API knows them', () => {
    const old = { certificateValidityPeriod: '1h0m0s', encryptionAlgorithm: 'RSA-4096' };
    expect(after(old, 'v1.31.0', { certificateValidityPeriodDays: 2 }, 11)).toMatchObject({
      ...old,
      certificateValidityPeriod: '48h0m0s',
    });
    expect(Object.keys(after(old, 'v1.31.0', {}, 12)).filter((field) => field in old)).toEqual([]);
  });

  it('names the fields that the controller would lose', () => {
    const document = stored('v1beta4', 'v1.31.0', {
      proxy: { disabled: true },
      dns: { disabled: true },
      encryptionAlgorithm: 'ECDSA-P256',
      certificateValidityPeriod: '8760h0m0s',
      apiServer: {
        extraArgs: [
          { name: 'a', value: '1' },
          { name: 'a', value: '2' },
        ],
      },
    });
    expect(fieldsErased(document, intent('v1.31.1', {}, 10))).toEqual([
      'proxy',
      'encryptionAlgorithm',
      'dns.disabled',
      'the repeats in apiServer.extraArgs',
    ]);
    expect(fieldsErased(document, intent('v1.31.1', {}, 12))).toEqual(['proxy', 'dns.disabled']);
  });
});

describe('the kube-proxy image', () => {
  const OLD = 'k8s.gcr.io/kube-proxy:v1.16.2';

  it.each([
    [undefined, 'v1.16.3', undefined, undefined],
    ['', 'v1.16.3', undefined, wedge],
    ['not an image', 'v1.16.3', undefined, wedge],
    [`${OLD}@sha256:${'a'.repeat(64)}`, 'v1.16.3', undefined, wedge],
    [OLD, 'v1.16.3', '', 'k8s.gcr.io/kube-proxy:v1.16.3'],
    [OLD, 'v1.16.3+build1', undefined, 'k8s.gcr.io/kube-proxy:v1.16.3_build1'],
    [OLD, 'v1.16.3', 'foo.bar.example/baz/qux', 'foo.bar.example/baz/qux/kube-proxy:v1.16.3'],
    [OLD, 'v1.16.3', '%%%', wedge],
    [OLD, 'v1.25.0-alpha.1', undefined, 'registry.k8s.io/kube-proxy:v1.25.0-alpha.1'],
    [OLD, 'v1.25.0', 'mirror.example', 'mirror.example/kube-proxy:v1.25.0'],
    [OLD, 'v1.16.2', undefined, OLD],
  ])('%j at %s with repository %j', (image, version, imageRepository, expected) => {
    expect(proxyImageAfter(image, intent(version, { imageRepository }))).toEqual(expected);
  });

  it('is left alone, even if invalid, where the control plane opts out', () => {
    const skipping = intentOf(controlPlane('v1.16.3', {}, 'v1beta1', { [SKIP_KUBE_PROXY]: '' }));
    expect(proxyImageAfter('not an image', skipping)).toBe('not an image');
  });

  it.each([
    ['v1.21.14', 10, 'here.example'],
    ['v1.22.16', 10, 'k8s.gcr.io'],
    ['v1.22.17', 10, 'registry.k8s.io'],
    ['v1.23.14', 10, 'k8s.gcr.io'],
    ['v1.23.15', 10, 'registry.k8s.io'],
    ['v1.24.8', 10, 'k8s.gcr.io'],
    ['v1.24.9', 10, 'registry.k8s.io'],
    ['v1.25.0', 11, 'here.example'],
    ['v1.26.0-rc.0', 10, 'here.example'],
  ])('follows kubeadm to its registry for %s under Cluster API 1.%i', (version, release, registry) => {
    expect(proxyImageAfter('here.example/kube-proxy:v1', intent(version, {}, release))).toBe(
      `${registry}/kube-proxy:${version}`,
    );
    const document = stored('v1beta3', 'v1.0.0', { imageRepository: 'here.example' });
    expect(configurationAfter(document, intent(version, {}, release)).imageRepository).toBe(registry);
  });
});

describe('the kubelet ConfigMap', () => {
  const [plain, cgroupfs] = [{ unknown: 1 }, { cgroupDriver: 'cgroupfs' }];
  const systemd = { ...plain, cgroupDriver: 'systemd' };

  it.each([
    ['v1.21.0', { 'kubelet-config-1.21': plain }, {}],
    ['v1.20.0', { 'kubelet-config-1.19': plain }, { 'kubelet-config-1.20': plain }],
    [
      'v1.21.0',
      { 'kubelet-config-1.20': { ...plain, cgroupDriver: '' } },
      { 'kubelet-config-1.21': systemd },
    ],
    ['v1.24.0', { 'kubelet-config-1.23': plain }, { 'kubelet-config': systemd }],
    ['v1.22.0', { 'kubelet-config-1.21': cgroupfs }, { 'kubelet-config-1.22': cgroupfs }],
    ['v1.25.0', {}, {}],
  ])('for %s, given %j, adds %j', (version, present, added) => {
    expect(kubeletsAfter(present, intent(version))).toEqual({ ...present, ...added });
  });

  it('wedges a controller that has nothing to copy, if it copies at all', () => {
    expect(kubeletsAfter({}, intent('v1.24.0'))).toEqual(wedge);
    expect(kubeletsAfter({ 'kubelet-config-1.20': null }, intent('v1.21.0'))).toEqual(wedge);
    expect(kubeletsAfter({}, intent('v1.24.0', {}, 11))).toEqual({});
  });
});

describe('drift', () => {
  const driftIn = (document, wanted) =>
    driftOf(readKubeadmState([kubeadmConfig({ ClusterConfiguration: stringify(document) })]), wanted);

  it('is not found in what kubeadm init makes of the settings', () => {
    const volume = { name: 'audit', hostPath: '/a', mountPath: '/a' };
    const settings = {
      apiServer: { certSANs: ['API.example'], extraVolumes: [{ ...volume, readOnly: false }] },
      scheduler: { extraArgs: { 'bind-address': '{{ ds.meta_data.local_ipv4 }}' } },
      etcd: { local: { imageTag: '3.5' } },
    };
    const document = stored('v1beta3', 'v1.30.0', {
      imageRepository: 'registry.k8s.io',
      apiServer: {
        certSANs: ['api.example'],
        extraVolumes: [volume],
        extraArgs: { 'authorization-mode': 'Node,RBAC' },
        timeoutForControlPlane: '4m0s',
      },
      scheduler: { extraArgs: { 'bind-address': '10.0.0.1' } },
      etcd: { local: { imageTag: '3.5', dataDir: '/var/lib/etcd' } },
    });
    expect(driftIn(document, intent('v1.30.0', settings))).toEqual([]);
  });

  it('is repaired in the fields that the controller writes, and in no other', () => {
    const wanted = intent('v1.31.2', { apiServer: { extraArgs: { v: '2' } }, clusterName: 'other' }, 10);
    const kept = { clusterName: 'edge', future: true };
    const document = stored('v1beta3', 'v1.30.0', { ...kept, featureGates: { Stray: true } });
    expect(repairedConfiguration(document, driftIn(document, wanted), wanted)).toEqual(
      stored('v1beta4', 'v1.31.2', { ...kept, apiServer: { extraArgs: [{ name: 'v', value: '2' }] } }),
    );
  });
});
