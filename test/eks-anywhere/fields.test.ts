import { describe, expect, test } from 'vitest';
import { rehearse } from '../../src/engine/rehearse.js';
import { EksaKind } from '../../src/kube/kinds.js';
import { typeKey } from '../../src/kube/objects.js';
import { errorsOf, planFromFiles } from '../schedule/plans.js';
import {
  CLUSTER_YAML,
  clusterFile,
  everyGroup,
  HARDWARE,
  imageFor,
  kubelet,
  outcome,
  plan,
  workflow,
  written,
} from './scenario.js';

const set = Object.assign;
const CIPHERS = ['TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256'];
const said = ({ findings }, code) =>
  findings.filter((each) => each.code === code).map(({ message }) => message);
const mirror = (more) => (f) =>
  set(f.cluster, { registryMirrorConfiguration: { endpoint: 'mirror.example.com', ...more } });

describe('what the controller writes back', () => {
  const given = (f) => [
    set(f.cluster.clusterNetwork, { dns: { resolvConf: { path: '/etc/my.conf' } } }),
    set(f.controlPlane, kubelet({ maxPods: 50 })),
    set(f.group('gpu'), kubelet({ maxPods: 50 })),
  ];
  const storing = (tlsCipherSuites) => (f) =>
    [f.controlPlane, f.group('gpu')].map((group) =>
      set(group.kubeletConfiguration, { tlsCipherSuites, resolvConf: '/etc/my.conf' }),
    );

  test('is no change, on either side', () => {
    expect(plan({ given, stored: storing(CIPHERS) })).toMatchObject({ rounds: [], findings: [] });
    expect(plan({ given, edit: storing(CIPHERS) })).toMatchObject({ rounds: [], findings: [] });
  });

  test("takes the place of the user's own value when that is removed", () => {
    const [round] = plan({ given, stored: storing(['TLS_OTHER']) }).rounds;
    expect(outcome(round)).toEqual({ cp: 'roll', gpu: 'roll bootstrap' });
    expect(Object.values(written(round))).toEqual([CIPHERS, CIPHERS]);
  });
});

test('a reordered noProxy is written and replaces every node, and another one is refused', () => {
  const proxy =
    (...noProxy) =>
    (f) => [
      set(f.cluster, { proxyConfiguration: { httpProxy: 'http://192.0.2.9:3128', noProxy } }),
      set(f.datacenter, { hookImagesURLPath: 'http://192.0.2.9/hook' }),
    ];
  const { rounds, errors } = plan({ stored: proxy('a', 'b'), edit: proxy('b', 'a') });
  expect([errors, outcome(rounds[0])]).toEqual([[], everyGroup('roll machine', 'roll machine bootstrap')]);
  expect(plan({ stored: proxy('a', 'b'), edit: proxy('a') }).errorCodes).toEqual(['immutable-field']);
});

describe('a count', () => {
  test.each(['count:', 'count: null', 'count: ~'])('written as "%s" blocks, at its line', (empty) => {
    const text = CLUSTER_YAML.replace('count: 4', empty);
    const line = text.split('\n').findIndex((each) => each.trim() === empty) + 1;
    expect(plan({ text }).errors).toMatchObject([{ code: 'value-empty', location: { line } }]);
  });

  test.each([
    ['list of groups', (f) => set(f.cluster, { workerNodeGroupConfigurations: null })],
    ['name', (f) => set(f.group('general'), { name: null })],
    [
      'maxSurge',
      (f) => set(f.group('gpu').upgradeRolloutStrategy.rollingUpdate, { maxSurge: null, maxUnavailable: 1 }),
    ],
  ])('is not alone: an empty %s blocks too', (_name, edit) => {
    expect(plan({ edit }).errorCodes).toEqual(['value-empty']);
  });

  test('that is left out blocks when the default would resize a group', () => {
    expect(said(plan({ edit: (f) => delete f.group('general').count }), 'count-missing')).toEqual([
      expect.stringContaining('Write count: 4'),
    ]);
    expect(plan({ edit: (f) => f.addGroup('batch', undefined) }).errors).toEqual([]);
  });

  test('may be left out while an autoscaler decides, and not once it has gone', () => {
    const given = (f) => set(f.group('general'), { autoscalingConfiguration: { minCount: 1, maxCount: 9 } });
    const uncounted = plan({ given, edit: (f) => delete f.group('general').count });
    expect([uncounted.errors, outcome(uncounted.rounds[0])]).toEqual([[], {}]);
    const edit = (f) => set(f.group('general'), { count: undefined, autoscalingConfiguration: undefined });
    expect(plan({ given, edit }).errorCodes).toEqual(['count-missing']);
  });
});

describe('a field that refit does not know', () => {
  const everyPossible = everyGroup('roll? machine?', 'roll? machine? bootstrap?');
  const gpuPossible = { gpu: 'roll? machine? bootstrap?' };

  test.each([
    ['the Cluster', (f) => f.cluster, everyPossible],
    ['a section with a rule of its own', (f) => f.cluster.registryMirrorConfiguration, everyPossible],
    ['the control plane', (f) => f.controlPlane, { cp: 'roll? machine?' }],
    ['a group', (f) => f.group('gpu'), gpuPossible],
    [
      'a section that has nothing else',
      (f) => set(f.machine('gpu'), { hostOSConfiguration: {} }).hostOSConfiguration,
      gpuPossible,
    ],
    [
      'an action',
      (f) => f.find('TinkerbellTemplateConfig', 'custom').spec.template.tasks[0].actions[0],
      gpuPossible,
    ],
  ])('in %s is written as a possible rollout, and then kept', (_name, holder, expected) => {
    const given = (f) => [mirror()(f), f.useWorkflow('gpu', 'custom', workflow(imageFor('1.33')))];
    const future = (f) => set(holder(f), { future: 7 });
    const [round] = plan({ given, edit: future }).rounds;
    expect(outcome(round)).toEqual(expected);
    expect(JSON.stringify(round.writes[0].after)).toContain('"future":7');
    expect(round.groups.find(({ roll }) => roll).roll.reasons[0].message).toContain('no rule for that field');

    expect(plan({ given, stored: future, edit: future }).rounds).toEqual([]);
    const omitted = plan({ given, stored: future });
    expect([omitted.rounds, said(omitted, 'field-kept')]).toEqual([[], [expect.stringContaining('.future')]]);
  });

  test("is applied when the cluster's CRD has it, and blocks when not", async () => {
    const file = (...edits) => ({ file: 'cluster.yaml', text: clusterFile(...edits) });
    const future = (f) => set(f.machine('general'), { future: 7 });
    const planWith = (properties) =>
      planFromFiles([file(), HARDWARE], [file(future)], (snapshot) => {
        const spec = { type: 'object', properties, 'x-kubernetes-preserve-unknown-fields': true };
        snapshot.schemas = { [typeKey(EksaKind.machineConfig)]: { v1alpha1: spec } };
      });
    expect(errorsOf(planWith({}))).toEqual([expect.stringContaining('unknown-field')]);
    expect(await rehearse(planWith({ future: { type: 'integer' } }))).toMatchObject({ outcome: 'done' });
  });

  test('survives a reordering of the groups', () => {
    const { rounds } = plan({
      stored: (f) => set(f.group('gpu'), { future: 7 }),
      edit: (f) => f.cluster.workerNodeGroupConfigurations.reverse(),
    });
    const groups = rounds[0].writes[0].after.spec.workerNodeGroupConfigurations;
    expect([outcome(rounds[0]), groups.filter(({ future }) => future)]).toMatchObject([
      {},
      [{ name: 'gpu' }],
    ]);
  });

  test('goes with the section that holds it', () => {
    const { rounds } = plan({ stored: mirror({ future: 7 }) });
    expect(written(rounds[0])).toEqual({ 'Cluster/prod spec.registryMirrorConfiguration': undefined });
  });

  test('is not worth a word while it is stored unset', () => {
    const stored = (f) => set(f.machine('gpu'), { future: '', futureRef: {} });
    expect(plan({ stored })).toMatchObject({ rounds: [], findings: [] });
  });
});

describe('a stored value that the files leave out', () => {
  test.each([
    ['nodeStartupTimeout', (f) => set(f.cluster, { machineHealthCheck: { nodeStartupTimeout: '1h0m0s' } })],
    ['maxUnhealthy', (f) => set(f.group('gpu'), { machineHealthCheck: { maxUnhealthy: '100%' } })],
    ['caCertContent', mirror({ caCertContent: 'CA' })],
  ])('is kept, and said: %s', (field, stored) => {
    const result = plan({ given: mirror(), stored });
    expect([result.rounds, said(result, 'field-kept')]).toEqual([[], [expect.stringContaining(field)]]);
  });

  test("can be removed, in the mirror's certificate, by an empty one", () => {
    const { rounds } = plan({ stored: mirror({ caCertContent: 'CA' }), edit: mirror({ caCertContent: '' }) });
    expect(written(rounds[0])).toEqual({
      'Cluster/prod spec.registryMirrorConfiguration.caCertContent': undefined,
    });
  });
});

test("a control plane's maxUnavailable is said not to be written", () => {
  const strategy = (more) => (f) =>
    set(f.controlPlane, {
      upgradeRolloutStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, ...more } },
    });
  const result = plan({ stored: strategy(), edit: strategy({ maxUnavailable: 0 }) });
  expect([result.rounds, said(result, 'no-effect')]).toEqual([
    [],
    [expect.stringContaining('maxUnavailable')],
  ]);
});
