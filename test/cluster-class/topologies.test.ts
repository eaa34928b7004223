import { describe, expect, it } from 'vitest';
import { topologyTrouble } from '../../src/model/topology.js';
import { addClass, bootstrap, classSpec, set, topology } from '../cluster-api/site.js';
import { all, clusterMetadata, define, entry, give, plan, workerClass } from './site.js';

const bound = (name) => `cluster.x-k8s.io/cluster-api-autoscaler-node-group-${name}-size`;
const flux = set(clusterMetadata, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'fleet' } });
const sizes = (result) =>
  result
    .roundsOf()
    .flatMap(({ groups }) => groups.filter(({ replicas }) => replicas.from !== replicas.to))
    .map(({ target, replicas }) => [target.group, replicas.to]);

describe('variables', () => {
  const disk = define('disk', {
    type: 'object',
    required: ['size'],
    properties: {
      size: { type: 'integer', maximum: 100 },
      mode: { type: 'string', enum: ['fast', 'safe'], default: 'safe' },
    },
  });
  const override = set(entry(1), { variables: { overrides: [{ name: 'disk', value: { size: 101 } }] } });

  it.each([
    [give('disk', { size: '7' }), 'disk.size must be a whole number', 'size: "7"'],
    [give('disk', { size: 1, mode: 'slow' }), 'disk.mode must be one of fast, safe', 'mode: slow'],
    [give('disk', { size: 1, mod: 'fast' }), 'nearest valid name is mode', 'mod: fast'],
    [give('disk', { mode: 'fast' }), 'disk.size is required', 'value:'],
    [override, 'disk.size for batch must be at most 100', 'size: 101'],
    [all(give('disk', { size: 1 }), give('disk', { size: 2 })), 'set twice', '- name: disk'],
  ])('are held to their schemas: %#', (edit, words, line) => {
    const { findings, lineOf } = plan(edit, { both: disk });
    const finding = findings.find(({ code }) => code === 'variable-invalid');
    expect([finding.severity, finding.message, lineOf(finding)]).toEqual([
      'error',
      expect.stringContaining(words),
      line,
    ]);
  });

  it('block a stricter schema that a cluster outside the files no longer fits', () => {
    const stricter = set((site) => classSpec(site).variables[1].schema.openAPIV3Schema.properties.size, {
      maximum: 5,
    });
    const edit = all(stricter, (site) => site.drop('Cluster'));
    expect(plan(edit, { both: all(disk, give('disk', { size: 7 })) }).errors).toEqual(['variable-invalid']);
  });

  it.each([
    [define('mode', { type: 'string', enum: ['a'], default: 'b' }), 'default must be one of a'],
    [
      define('disk', { properties: { size: { type: 'integer', default: true } } }),
      'size.default must be a whole number',
    ],
    [define('workerImage', { type: 'string' }), 'repeats the name'],
    [define('builtin', { type: 'string' }), 'not be "builtin"'],
  ])('must be well defined: %#', (edit, words) => {
    expect(plan(edit).findings).toContainEqual(
      expect.objectContaining({ code: 'class-invalid', message: expect.stringContaining(words) }),
    );
  });

  it("take today's defaults when Argo CD replaces their list", () => {
    const tracked = set(clusterMetadata, { labels: { 'argocd.argoproj.io/instance': 'fleet' } });
    const live = ({ get }) =>
      Object.assign(get('Cluster').spec.topology.variables.at(-1), { value: 'node:earlier' });
    const rollsUnder = (owner) =>
      plan(set(entry(0), { minReadySeconds: 5 }), {
        both: all(owner, disk, give('disk', { size: 1 })),
        live,
      }).rolls();
    expect([rollsUnder(tracked), rollsUnder(flux)]).toEqual([{ web: 'certain', batch: 'certain' }, {}]);
  });
});

describe('a size that is gone from the topology', () => {
  const dropped = set(entry(0), { replicas: undefined });

  it('is planned as 1 where a merge will make it so', () => {
    const result = plan(dropped, { both: flux });
    expect([result.errors, result.codes, sizes(result)]).toEqual([[], ['replicas-reset'], [['web', 1]]]);
  });

  it.each([undefined, flux])('blocks when it was left empty', (both) => {
    expect(plan(set(entry(0), { replicas: null }), { both }).errors).toEqual([
      expect.stringMatching(/^replicas-/),
    ]);
  });

  it("moves into an autoscaler's range", () => {
    const annotations = { [bound('min')]: '4', [bound('max')]: '6' };
    const result = plan(all(dropped, set(entry(0), { metadata: { annotations } })));
    expect([result.errors, sizes(result)]).toEqual([[], [['web', 4]]]);
  });
});

describe('with unchanged files', () => {
  const web = ({ get }) => get('MachineDeployment', 'staging-web');
  const reporting =
    (reason, message?) =>
    ({ get }) =>
      Object.assign(get('Cluster').status, {
        conditions: [{ type: 'TopologyReconciled', status: 'False', reason, message }],
      });

  it('says that a group was scaled by hand', () => {
    const result = plan(undefined, {
      live: (snapshot) => Object.assign(web(snapshot).spec, { replicas: 5 }),
    });
    expect([result.findings, sizes(result)]).toMatchObject([
      [{ severity: 'warning', code: 'scaled-by-hand' }],
      [['web', 2]],
    ]);
  });

  it("removes a group of the controller's that the topology no longer lists", () => {
    const stray = (labels) => (snapshot) => {
      const copy = structuredClone(web(snapshot));
      Object.assign(copy.metadata, {
        name: 'staging-old',
        labels: { ...labels, 'topology.cluster.x-k8s.io/deployment-name': 'old' },
      });
      snapshot.snapshot.objects.push(copy);
    };
    expect(sizes(plan(undefined, { live: stray({ 'topology.cluster.x-k8s.io/owned': '' }) }))).toEqual([
      ['old', 0],
    ]);
    expect(sizes(plan(undefined, { live: stray({}) }))).toEqual([]);
  });

  it('names the groups and variables that somebody else added to the Cluster', () => {
    const live = ({ get }) => {
      const { workers, variables } = get('Cluster').spec.topology;
      workers.machineDeployments.push({ name: 'extra', class: 'general' });
      variables.push({ name: 'rack', value: 1 });
    };
    const { findings } = plan(undefined, { both: define('rack', {}), live });
    expect(findings).toMatchObject([
      {
        severity: 'warning',
        message: expect.stringContaining('machineDeployments[extra] and spec.topology.variables[rack]'),
      },
    ]);
  });

  it('names what a class and its templates keep for want of a record', () => {
    const live = ({ get }) => {
      const [clusterClass, template] = [
        get('ClusterClass'),
        get('KubeadmConfigTemplate', 'standard-general'),
      ];
      clusterClass.spec.patches[0].enabledIf = 'true';
      get('KubeadmControlPlaneTemplate').spec.template.spec.rollout = { strategy: { type: 'RollingUpdate' } };
      Object.assign(template.spec.template.spec, { format: 'cloud-config', verbosity: 5 });
    };
    expect(
      plan(undefined, { live }).findings.map(({ code, message }) => `${code} ${message.split(',')[0]}`),
    ).toEqual([
      'field-kept KubeadmConfigTemplate/standard-general keeps its spec.template.spec.verbosity',
      'field-kept ClusterClass/standard keeps its spec.patches[workerImage].enabledIf',
    ]);
  });

  it.each([
    ['ReconcileFailed', 'warning', 'topology-stalled'],
    ['TopologyReconcileFailed', 'warning', 'topology-stalled'],
    ['LifecycleHookBlocking', 'warning', 'topology-not-reconciled'],
    ['MachineDeploymentsUpgradeDeferred', 'info', 'topology-not-reconciled'],
  ])('says that the controller reports %s', (reason, severity, code) => {
    const result = plan(undefined, { live: reporting(reason, 'no answer') });
    expect(result.roundsOf()).toEqual([]);
    expect(result.findings).toMatchObject([
      { severity, code, message: expect.stringContaining(`${reason}: no answer`) },
    ]);
  });

  it('blocks work that a stalled controller would never do', () => {
    const live = (snapshot) => {
      reporting('ReconcileFailed')(snapshot);
      web(snapshot).spec.replicas = 1;
    };
    expect(plan(undefined, { live }).errors).toEqual(['topology-stalled']);
  });

  it('reads a version without its v as the webhook does', () => {
    const result = plan(undefined, { both: set(topology, { version: '1.33.5' }) });
    expect([result.findings, result.roundsOf()]).toEqual([[], []]);
  });
});

it("leaves the values that a controller's message quotes out of it", () => {
  const message =
    'patch "files": failed to unmarshal rendered template: "pass: \\"hush\\"", got &value{Value:hush}';
  const status = {
    conditions: [{ type: 'TopologyReconciled', status: 'False', reason: 'ReconcileFailed', message }],
  };
  const { description } = topologyTrouble({ status });
  expect(description).toContain('patch "files"');
  expect(description).not.toContain('hush');
});

it('blocks an upgrade-concurrency below 1', () => {
  const concurrency = (text) =>
    set(clusterMetadata, { annotations: { 'topology.cluster.x-k8s.io/upgrade-concurrency': text } });
  expect(['0', 'two', '2'].map((text) => plan(concurrency(text)).errors)).toEqual([
    ['topology-invalid'],
    ['topology-invalid'],
    [],
  ]);
});

describe('a template under a new name', () => {
  it('is shown against the one that it takes over from, and so is a class', () => {
    const { steps } = plan(all(addClass, set(topology, { classRef: { name: 'next' } })));
    expect(steps[0].writes.map(({ object, succeeds }) => [object.name, succeeds.name])).toEqual([
      ['next-general', 'standard-general'],
      ['next', 'standard'],
    ]);
  });

  it("rolls nothing for kubeadm's defaults, written out or not", () => {
    const renamed = (site) => {
      site.get('KubeadmConfigTemplate').metadata.name = 'renamed';
      workerClass(site).bootstrap.templateRef.name = 'renamed';
    };
    const old = (site) => {
      bootstrap(site).format = 'cloud-config';
      bootstrap(site).joinConfiguration.nodeRegistration.imagePullPolicy = 'IfNotPresent';
    };
    expect(plan(renamed, { old }).rolls()).toEqual({});
  });
});
