import { describe, expect, it } from 'vitest';
import { Kind, KubeadmKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { MINUTE } from '../../src/support/duration.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import {
  addClass,
  addGroup,
  bootstrap,
  controlPlane,
  GENERATIONS,
  Site,
  set,
  topology,
  workers,
  workerTemplate,
} from './site.js';
import { worldOf } from './world.js';

describe.each(GENERATIONS)('plain Cluster API in %s', (generation) => {
  const site = (...edits) => new Site('cluster-api').edit(...edits);
  const small = (each) => each.edit(set(controlPlane, { replicas: 1 }), set(workers, { replicas: 1 }));

  it('takes the example through an upgrade, a new image and growth, and back to the old image', async () => {
    const world = await worldOf(site(), generation);
    const desired = new Site('cluster-api', 'desired');
    await world.converge(desired);
    expect(world.log.drained).toHaveLength(6);
    expect(await world.names(TinkerbellKind.machineTemplate)).toEqual([
      'edge-control-plane',
      expect.stringMatching(/^edge-workers-\w{8}$/),
    ]);
    await world.converge(desired.edit(set(workerTemplate, { imageLookupOSVersion: '22.04' })));
    expect(world.log.drained).toHaveLength(4);
  });

  it('replaces machines for a secret alone, and writes the real value', async () => {
    const withToken = (content) =>
      site(set(bootstrap, { files: [{ path: '/etc/token', content }] }), set(workers, { replicas: 1 }));
    const world = await worldOf(withToken('first-token'), generation);
    for (const token of ['second-token', 'third-token']) {
      expect(JSON.stringify(await world.converge(withToken(token)))).not.toContain('-token"');
      const [template, ...others] = await world.api.list(KubeadmKind.bootstrapTemplate);
      expect([template.spec.template.spec.files[0].content, others, world.log.drained.length]).toEqual([
        token,
        [],
        1,
      ]);
    }
  });

  it('removes a field that it wrote earlier, without replacing a machine', async () => {
    const world = await worldOf(site(), generation);
    const readinessGates = [{ conditionType: 'Ready' }];
    await world.converge(
      site(set((each) => workers(each).template.spec, { readinessGates, nodeDrainTimeout: '5m' })),
    );
    await world.converge(site());
    const [deployment] = await world.api.list(Kind.machineDeployment);
    expect(JSON.stringify(deployment.spec)).not.toMatch(/readinessGates|nodeDrain/);
    expect(world.log.drained).toEqual([]);
  });

  it('replaces the control plane for a kubeadm setting, after shrinking and before adding a group', async () => {
    const world = await worldOf(site(), generation);
    const command = set((each) => controlPlane(each).kubeadmConfigSpec, { preKubeadmCommands: ['true'] });
    const made = await world.converge(site(command, addGroup('edge-new', 2), set(workers, { replicas: 2 })));
    expect([made.clusters[0].rounds.length, world.log.drained.length]).toEqual([3, 4]);
  });

  it('takes back an upgrade that is stuck, and spares the machines that it had not reached', async () => {
    const world = await worldOf(site(), generation);
    world.faults.neverBoot('w-04');
    const broken = site(set(workerTemplate, { imageLookupOSVersion: '24.04' }));
    expect((await world.apply(await world.plan(broken), broken)).outcome).toBe('halted');
    world.log.reset();
    const made = await world.plan(site());
    const { outcome, message } = await world.apply(made, site());
    expect(outcome, message).toBe('done');
    expect(world.log.wiped).toEqual([]);
    expect(world.log.drained.filter((host) => host !== 'w-04')).toEqual([]);
    expect(await world.names(TinkerbellKind.machineTemplate)).toEqual(['edge-control-plane', 'edge-workers']);
    expect((await world.plan(site())).steps).toEqual([]);
  });

  it('takes back a control-plane upgrade that is stuck, and plans to spare the old machines', async () => {
    const world = await worldOf(site(), generation);
    world.faults.neverBoot('cp-04');
    const broken = site(set(controlPlane, { version: 'v1.33.6' }));
    expect((await world.apply(await world.plan(broken), broken)).outcome).toBe('halted');
    const made = await world.plan(site());
    expect(made.steps.flatMap((step) => step.hosts ?? [])).toEqual(['cp-04']);
    const { outcome, message } = await world.apply(made, site());
    expect([outcome, world.log.drained], message).toEqual(['done', []]);
  });

  it('parks a group whose surge is built while an old machine waits at its brake', async () => {
    const strategy = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 2, maxUnavailable: 1 } };
    const pair = set(workers, { replicas: 2, strategy });
    const world = await worldOf(site(pair), generation);
    const desired = site(pair, set(workerTemplate, { imageLookupOSVersion: '24.04' }));
    const park = new AbortController();
    const onEvent = ({ phase }) => phase === 'braked' && park.abort();
    const { outcome, message } = await world.apply(await world.plan(desired), desired, {
      park: park.signal,
      onEvent,
    });
    expect(outcome, message).toBe('parked');
  });

  it('waits for Flux to write the spec, and then paces the rollout', async () => {
    const labels = { 'kustomize.toolkit.fluxcd.io/name': 'clusters' };
    const world = await worldOf(site(), generation);
    await world.api.write({
      verb: 'patch',
      ref: { ...Kind.cluster, namespace: 'metal', name: 'edge' },
      patch: { metadata: { labels } },
    });
    const desired = site(set((each) => workers(each).template.spec, { version: 'v1.33.6' }));
    const ref = { ...Kind.machineDeployment, namespace: 'metal', name: 'edge-workers' };
    const merges = [];
    const onEvent = ({ message }) => {
      if (merges.length > 0 || !message?.includes('safe to merge')) return;
      merges.push(
        world.api.write({
          verb: 'patch',
          ref,
          patch: { spec: { template: { spec: { version: 'v1.33.6' } } } },
        }),
      );
    };
    const { outcome, message } = await world.apply(await world.plan(desired), desired, { onEvent });
    expect(outcome, message).toBe('done');
    expect([(await Promise.all(merges)).length, world.log.drained.length]).toEqual([1, 3]);
    expect(JSON.stringify((await world.api.get(ref)).metadata)).not.toContain('refit.dev');
  });

  it('deletes a template that two clusters share, once both have left it', async () => {
    const withLab = (each) => {
      const lab = JSON.parse(JSON.stringify(each.objects).replaceAll('"edge', '"lab'));
      each.objects.push(...lab);
      each.drop('TinkerbellMachineTemplate', 'lab-workers');
      each.get('MachineDeployment', 'lab-workers').spec.template.spec.infrastructureRef.name = 'edge-workers';
    };
    const world = await worldOf(site(small, withLab), generation);
    await world.converge(site(small, withLab, set(workerTemplate, { imageLookupOSVersion: '24.04' })));
    expect(await world.names(TinkerbellKind.machineTemplate)).toEqual([
      'edge-control-plane',
      expect.stringMatching(/^edge-workers-\w{8}$/),
      'lab-control-plane',
    ]);
  });

  it('replaces the control plane for its health-check timeout only under v1beta1', async () => {
    const apiServer = (each) => controlPlane(each).kubeadmConfigSpec.clusterConfiguration.apiServer;
    const world = await worldOf(site(small), generation);
    await world.converge(site(small, set(apiServer, { timeoutForControlPlane: '8m' })));
    expect(world.log.drained).toHaveLength(generation === 'v1beta1' ? 1 : 0);
  });

  it('creates a second cluster on the spares, and refuses one that does not fit', async () => {
    const world = await worldOf(site(), generation);
    const second = (replicas) => {
      const made = site(set(controlPlane, { replicas: 1 }), set(workers, { replicas }));
      return Object.assign(made, {
        objects: JSON.parse(JSON.stringify(made.objects).replaceAll('"edge', '"lab')),
      });
    };
    expect((await world.plan(second(2))).findings).toContainEqual(
      expect.objectContaining({ code: 'spares-short' }),
    );
    await world.converge(second(1));
    expect(world.log.wiped.toSorted()).toEqual(['cp-04', 'w-04']);
  });
});

describe.each(GENERATIONS)('a ClusterClass in %s', (generation) => {
  const site = (...edits) => new Site('cluster-class').edit(...edits);
  const upgrade = set(topology, { version: 'v1.34.2' });

  it('takes the example through a class edit and an upgrade, and back to the old class', async () => {
    const world = await worldOf(site(), generation);
    await world.converge(new Site('cluster-class', 'desired'));
    expect(world.log.drained).toHaveLength(6);
    await world.converge(site(upgrade));
    expect(world.log.drained).toHaveLength(5);
  });

  it('edits the control plane of every cluster, first in place and then not', async () => {
    const world = await worldOf(site(), generation);
    const kubeadm = (each) =>
      each.get('KubeadmControlPlaneTemplate').spec.template.spec.kubeadmConfigSpec.clusterConfiguration;
    const dns = set(kubeadm, { dns: { imageTag: 'v1.12.0' } });
    await world.converge(site(dns));
    expect(world.log.drained).toEqual([]);
    await world.converge(site(dns, set(kubeadm, { scheduler: { extraArgs: [{ name: 'v', value: '2' }] } })));
    expect(world.log.drained).toHaveLength(4);
  });

  it('rebases one cluster onto a new class, and sets a variable and takes it out', async () => {
    const world = await worldOf(site(), generation);
    const rebased = (...edits) => site(addClass, set(topology, { classRef: { name: 'next' } }), ...edits);
    for (const desired of [
      rebased(),
      rebased(set(topology, { variables: [{ name: 'workerImage', value: 'node:next' }] })),
      rebased(),
    ]) {
      await world.converge(desired);
      expect(world.log.drained).toHaveLength(3);
    }
  });

  it('removes a group, upgrades, and adds a group', async () => {
    const world = await worldOf(site(), generation);
    await world.converge(
      site(
        upgrade,
        set((each) => topology(each).workers.machineDeployments[1], { name: 'jobs' }),
      ),
    );
    expect(await world.names(Kind.machineDeployment)).toEqual(
      ['shop-web', 'staging-jobs', 'staging-web'].map((name) => expect.stringContaining(name)),
    );
  });

  it('blocks a patch upgrade that would strand a deferred group in the middle of a rollout', async () => {
    const world = await worldOf(site(), generation);
    const command = set(bootstrap, { preKubeadmCommands: ['true'] });
    const park = new AbortController();
    const onEvent = ({ type, step }) => type === 'step-done' && step.startsWith('class/') && park.abort();
    await world.apply(await world.plan(site(command)), site(command), { park: park.signal, onEvent });
    const annotations = { 'topology.cluster.x-k8s.io/defer-upgrade': '' };
    const defer = set((each) => topology(each).workers.machineDeployments[0], { metadata: { annotations } });
    const { findings } = await world.plan(site(command, defer, set(topology, { version: 'v1.33.6' })));
    expect(findings).toContainEqual(expect.objectContaining({ code: 'version-cannot-join' }));
  });

  it('refuses a plan once a template has changed, or another cluster has taken up the class', async () => {
    const world = await worldOf(site(), generation);
    const [upgraded, edited] = [site(upgrade), site(set(bootstrap, { preKubeadmCommands: ['true'] }))];
    const [upgradePlan, editPlan] = [await world.plan(upgraded), await world.plan(edited)];
    await world.converge(site((each) => each.copy('Cluster', 'staging', 'lab')));
    expect(await world.apply(editPlan, edited)).toMatchObject({
      outcome: 'stale',
      message: expect.stringContaining('fleet/lab'),
    });
    const ref = { ...KubeadmKind.controlPlaneTemplate, namespace: 'fleet', name: 'standard' };
    await world.api.write({ verb: 'delete', ref });
    expect(await world.apply(upgradePlan, upgraded)).toMatchObject({
      outcome: 'stale',
      message: expect.stringContaining('KubeadmControlPlaneTemplate'),
    });
  });

  it('creates a cluster', async () => {
    const world = await worldOf(site(), generation);
    await world.converge(site((each) => each.copy('Cluster', 'staging', 'lab')));
    expect(world.log.events.filter(({ type }) => type === 'ready')).toHaveLength(4);
  });
});

it('keeps the clusters that a class edit reaches held until the class has been reconciled', async () => {
  const world = await memoryWorld({ files: new Site('cluster-class').files, minutesPerHost: 1 });
  const edit = (site) =>
    Object.assign(site.get('ClusterClass').spec.patches[0], { description: 'The image' });
  const { apply } = await planOn(world, new Site('cluster-class').edit(edit).files);
  const [start, marksWhileUnready] = [world.clock.now(), []];
  const api = intercepting(world.api, async (call) => {
    const answer = await call();
    if (answer?.kind !== 'ClusterClass' || world.clock.now() > start + 3 * MINUTE) return answer;
    marksWhileUnready.push(marksIn(world.api.objects()).length);
    return { ...answer, status: {} };
  });
  expect(await apply({ api })).toMatchObject({ outcome: 'done' });
  expect(marksWhileUnready.at(-1)).toBeGreaterThan(0);
});

it.each([
  ['cluster-api', { namespace: 'metal', name: 'edge' }],
  ['cluster-class', { namespace: 'fleet', name: 'staging' }],
])('refuses the plan of the %s example once somebody has paused the cluster', async (example, id) => {
  const world = await memoryWorld({ files: new Site(example).files, minutesPerHost: 1 });
  const { apply } = await planOn(world, new Site(example, 'desired').files);
  await world.api.write({
    verb: 'patch',
    ref: { ...Kind.cluster, ...id },
    patch: { spec: { paused: true } },
  });
  expect(await apply()).toMatchObject({ outcome: 'stale', message: expect.stringContaining('pause') });
  expect(marksIn(world.api.objects())).toEqual([]);
});

it('deletes a template that two classes share, once both have left it', async () => {
  const site = (...edits) =>
    new Site('cluster-class').edit(addClass, (each) => each.drop('Cluster', 'shop'), ...edits);
  const world = await worldOf(site(), 'v1beta2');
  await world.converge(site(set(bootstrap, { preKubeadmCommands: ['true'] })));
  expect(await world.names(KubeadmKind.bootstrapTemplate)).not.toContain('standard-general');
});

it.each([
  ['cluster-api', set(workers, { replicas: 4 }), 'edge/workers/edge-workers/scale'],
  [
    'cluster-class',
    set((site) => topology(site).workers.machineDeployments[0], { replicas: 1 }),
    'staging/workers/web/scale',
  ],
  ['cluster-class', (site) => topology(site).workers.machineDeployments.pop(), 'staging/workers/batch/scale'],
])(
  'plans the scaling that a parked run of the %s example had written but not begun',
  async (example, edit, id) => {
    const world = await worldOf(new Site(example), 'v1beta2');
    const desired = new Site(example).edit(edit);
    const park = new AbortController();
    const onEvent = ({ type, step }) => type === 'step-done' && step.endsWith('/spec') && park.abort();
    const { outcome } = await world.apply(await world.plan(desired), desired, { park: park.signal, onEvent });
    expect(outcome).toBe('parked');
    expect((await world.converge(desired)).steps.map((step) => step.id)).toEqual([id]);
  },
);
