import { describe, expect, it } from 'vitest';
import { Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { Annotation, Label } from '../../src/kube/names.js';
import { conditionOf, refTo } from '../../src/kube/objects.js';
import { simulate } from '../../src/simulator/simulation.js';
import { memoryWorld } from '../support/world.js';
import { classObjects, topologyOf } from './class.js';
import { controls } from './site.js';

const rolled = (lab) => [
  ...new Set(lab.log.events.map(({ group }) => /^default\/shop-(a|b|pool)-/.exec(group)?.[1] ?? 'cp')),
];

async function shop(options = {}, topology = {}) {
  const lab = controls(
    await memoryWorld({ files: [], objects: classObjects(topology), healthChecks: false, ...options }),
  );
  const group = (name) =>
    lab.api
      .objects(Kind.machineDeployment)
      .find(({ metadata }) => metadata.labels[Label.topologyDeployment] === name);
  const edit = (changes) => lab.patch(lab.find(Kind.cluster, 'shop'), { spec: { topology: changes } });
  return {
    ...lab,
    group,
    edit,
    versions: () => ['a', 'b'].map((name) => group(name).spec.template.spec.version),
  };
}

describe('a cluster with a class', () => {
  it('takes a version to the control plane, then to one group at a time, and a held group keeps its turn', async () => {
    const lab = await shop();
    await lab.hold(lab.group('a'));
    await lab.edit({ version: 'v1.34.0' });
    await lab.wait(600);
    expect([rolled(lab), lab.versions()]).toEqual([['cp'], ['v1.34.0', 'v1.33.0']]);
    await lab.release(lab.group('a'));
    await lab.runUntilIdle();
    expect(rolled(lab)).toEqual(['cp', 'a', 'b']);
    expect(lab.status(lab.find(Kind.cluster, 'shop'), 'TopologyReconciled')).toBe('True');
  });

  it('gives a deferred group no other change either', async () => {
    const lab = await shop();
    const [a, b] = topologyOf().workers.machineDeployments;
    const deferred = {
      ...a,
      replicas: 5,
      metadata: { annotations: { 'topology.cluster.x-k8s.io/defer-upgrade': '' } },
    };
    await lab.edit({ version: 'v1.34.0', workers: { machineDeployments: [deferred, b] } });
    await lab.runUntilIdle();
    expect([lab.versions(), lab.group('a').spec.replicas]).toEqual([['v1.33.0', 'v1.34.0'], 2]);
  });

  it('rolls every group that a variable reaches at once, and gives a revert a new template', async () => {
    const lab = await shop();
    const template = () => lab.group('a').spec.template.spec.infrastructureRef.name;
    const names = [template()];
    for (const value of ['new', 'old']) {
      await lab.edit({ variables: [{ name: 'image', value }] });
      await lab.wait(1);
      expect(rolled(lab).sort()).toEqual(['a', 'b']);
      await lab.runUntilIdle();
      lab.log.reset();
      names.push(template());
    }
    expect(new Set(names).size).toBe(3);
    const kept = lab.api.objects().filter(({ metadata }) => names.includes(metadata.name));
    expect(kept.map(({ spec }) => spec.template.spec.customImage)).toEqual(['old:v1.33.0']);
  });

  it('follows an edit to a class template, and reverts an edit to what it generated', async () => {
    const lab = await shop();
    await lab.patch(lab.group('b'), { spec: { replicas: 9 } });
    await lab.patch(lab.find(KubeadmKind.bootstrapTemplate, 'worker'), {
      spec: { template: { spec: { preKubeadmCommands: ['true'] } } },
    });
    await lab.runUntilIdle();
    expect([lab.group('b').spec.replicas, lab.log.drained.length]).toEqual([1, 3]);
  });

  it('stores defaults in the Cluster, where a later default does not reach them', async () => {
    const lab = await shop();
    const text = (value) => ({ type: 'string', default: value });
    const variable = (name, openAPIV3Schema) => ({ name, schema: { openAPIV3Schema } });
    const variables = [
      variable('zone', text('east')),
      variable('image', text('new')),
      variable('disk', { type: 'object', default: {}, properties: { device: text('sda') } }),
      variable('rack', { type: 'string' }),
    ];
    await lab.patch(lab.find(Kind.clusterClass, 'basic'), { spec: { variables } });
    await lab.runUntilIdle();
    expect(lab.order()).toBe('');
    const [disk, zone] = [
      { name: 'disk', value: { device: 'sda' } },
      { name: 'zone', value: 'east' },
    ];
    expect(lab.find(Kind.cluster, 'shop').spec.topology.variables).toEqual([
      { name: 'image', value: 'old' },
      disk,
      zone,
    ]);
    const stored = await lab.edit({ variables: null });
    expect(stored.spec.topology.variables).toEqual([disk, { name: 'image', value: 'new' }, zone]);
  });

  it('stops reconciling when its class demands a variable that it lacks', async () => {
    const lab = await shop();
    await lab.patch(lab.find(Kind.clusterClass, 'basic'), {
      spec: { variables: [{ name: 'image' }, { name: 'rack', required: true }] },
    });
    await lab.wait(1);
    expect(lab.reason(lab.find(Kind.cluster, 'shop'), 'TopologyReconciled')).toBe('ReconcileFailed');
  });

  it('is adopted without a rollout, whatever its generated templates hold', async () => {
    const objects = (await shop()).api
      .objects()
      .map((object) =>
        object.kind === 'DockerMachineTemplate' && object.metadata.labels
          ? { ...object, spec: { template: { spec: {} } } }
          : object,
      );
    const lab = controls(await simulate(objects));
    await lab.wait(600);
    expect(lab.order()).toBe('');
  });

  it('moves a pool to a new version', async () => {
    const workers = { machinePools: [{ class: 'pooled', name: 'pool', replicas: 2 }] };
    const lab = await shop({}, { workers });
    await lab.edit({ version: 'v1.34.0' });
    await lab.runUntilIdle();
    expect(rolled(lab)).toEqual(['cp', 'pool']);
    expect(lab.api.objects(Kind.machine).map(({ spec }) => spec.version)).toEqual(Array(3).fill('v1.34.0'));
  });
});

describe('admission', () => {
  const cluster = (lab) => lab.find(Kind.cluster, 'shop');
  const clusterClass = (lab) => lab.find(Kind.clusterClass, 'basic');
  const controlPlane = (lab) => lab.api.objects(KubeadmKind.controlPlane)[0];

  it.each([
    ['cannot be decreased', cluster, { topology: { version: 'v1.33.0' } }],
    ['cannot be removed', cluster, { topology: null }],
    ['variable typo is not defined', cluster, { topology: { variables: [{ name: 'typo', value: 1 }] } }],
    ['does not exist', cluster, { topology: { classRef: { name: 'other' } } }],
    [
      'is not defined',
      cluster,
      { topology: { workers: { machinePools: [{ class: 'worker', name: 'c' }] } } },
    ],
    ['is not defined', clusterClass, { workers: { machineDeployments: [] } }],
    ['group and kind', clusterClass, { infrastructure: { templateRef: { kind: 'OtherClusterTemplate' } } }],
    ['immutable', controlPlane, { kubeadmConfigSpec: { clusterConfiguration: { certificatesDir: '/pki' } } }],
  ])('refuses an edit with "%s"', async (words, target, spec) => {
    const lab = await shop({}, { version: 'v1.33.1' });
    await expect(lab.patch(target(lab), { spec })).rejects.toThrow(words);
  });

  it('takes the next version only when the last one has reached every Machine', async () => {
    const lab = await shop();
    await lab.edit({ version: 'v1.34.0' });
    await lab.wait(30);
    await expect(lab.edit({ version: 'v1.35.0' })).rejects.toThrow('previous upgrade');
    await lab.runUntilIdle();
    expect((await lab.edit({ version: 'v1.35.0' })).spec.topology.version).toBe('v1.35.0');
  });
});

describe('Cluster API on its own', () => {
  async function plain() {
    const lab = await shop();
    await lab.annotate(lab.find(Kind.cluster, 'shop'), Annotation.paused, '');
    return lab;
  }

  it('creates no worker a minor behind its control plane, though it deletes them', async () => {
    const lab = await plain();
    await lab.patch(lab.api.objects(KubeadmKind.controlPlane)[0], { spec: { version: 'v1.34.0' } });
    await lab.runUntilIdle();
    lab.log.reset();
    await lab.api.write({
      verb: 'delete',
      ref: refTo(lab.api.objects(Kind.machine).find(({ metadata }) => metadata.labels[Label.deployment])),
    });
    await lab.runUntilIdle();
    expect(lab.order()).toBe('DG');
  });

  it('says how a control-plane Machine differs from its spec', async () => {
    const lab = await plain();
    const spec = { version: 'v1.34.0', kubeadmConfigSpec: { preKubeadmCommands: ['true'] } };
    await lab.patch(lab.api.objects(KubeadmKind.controlPlane)[0], { spec });
    await lab.wait(1);
    const verdicts = lab.api.objects(Kind.machine).map((machine) => conditionOf(machine, 'UpToDate'));
    expect(verdicts.filter((verdict) => verdict?.status === 'False').map(({ message }) => message)).toEqual([
      '* Version v1.33.0, v1.34.0 required\n* KubeadmConfig is not up-to-date',
    ]);
  });

  it('replaces a machine under OnDelete only when somebody deletes it', async () => {
    const lab = await plain();
    const rollout = { strategy: { type: 'OnDelete' } };
    await lab.patch(lab.group('a'), { spec: { rollout, template: { spec: { failureDomain: 'east' } } } });
    await lab.runUntilIdle();
    expect(lab.order()).toBe('');
    await lab.api.write({
      verb: 'delete',
      ref: refTo(lab.api.objects(Kind.machine).find(({ metadata }) => metadata.name.startsWith('shop-a-'))),
    });
    await lab.runUntilIdle();
    expect([lab.order(), lab.group('a').status.upToDateReplicas]).toEqual(['DGCR', 1]);
  });

  it('starts a forced rollout when its time comes', async () => {
    const lab = await plain();
    await lab.patch(lab.group('b'), {
      spec: { rollout: { after: new Date(lab.clock.now() + 3_600_000).toISOString() } },
    });
    await lab.wait(59);
    expect(lab.order()).toBe('');
    await lab.runUntilIdle();
    expect(lab.order()).toBe('CRDG');
  });
});

it.each([
  ['cluster-api', 'v1beta1'],
  ['cluster-api', 'v1beta2'],
  ['cluster-class', 'v1beta1'],
  ['cluster-class', 'v1beta2'],
])('grows the %s example in %s', async (example, clusterApi) => {
  const { api, log } = await memoryWorld({ files: `examples/${example}/current`, clusterApi });
  const groups = [...api.objects(KubeadmKind.controlPlane), ...api.objects(Kind.machineDeployment)];
  expect(groups.length).toBeGreaterThan(1);
  expect(groups.map(({ status }) => status.readyReplicas)).toEqual(groups.map(({ spec }) => spec.replicas));
  expect(log.errors.size).toBe(0);
});
