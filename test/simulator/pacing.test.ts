import { describe, expect, it } from 'vitest';
import { EksaKind, Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { Annotation, Label, TinkerbellLabel } from '../../src/kube/names.js';
import { refTo } from '../../src/kube/objects.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { memoryWorld } from '../support/world.js';
import { BRAKE, group, hardware, hostOf, image, site } from './site.js';

describe.each(['v1beta1', 'v1beta2'])('rollouts as measured on the real controllers, in %s', (clusterApi) => {
  it.each([
    [1, 0, 5, 4, /^(CRDG){4}$/],
    [2, 0, 6, 4, /^CCRRD/],
    [0, 1, 4, 3, /^(DGCR){4}$/],
    [2, 1, 6, 3, /^(CCD|CDC|DCC)GC?R/],
  ])(
    'surge %i and unavailable %i peak at %i machines and keep %i',
    async (surge, unavailable, peak, fewest, order) => {
      const lab = await site({ clusterApi, groups: [group('md', 4, surge, unavailable)], spares: 3 });
      await lab.setNtp('worker', 'a');
      expect(await lab.runUntilIdle()).toBe(true);
      expect(lab.record()).toEqual({
        machines: 4,
        available: 4,
        peakMachines: peak,
        fewestAvailable: fewest,
      });
      expect(lab.order()).toMatch(order);
      expect(lab.log.wiped).toHaveLength(4);
    },
  );

  it.each([
    [1, 0, 0, 0],
    [2, 0, 1, 4],
    [0, 1, 0, 4],
    [2, 1, 0, 4],
    [2, 1, 1, 4],
  ])(
    'surge %i and unavailable %i with %i spares replace %i hosts',
    async (surge, unavailable, spares, replaced) => {
      const lab = await site({ clusterApi, groups: [group('md', 4, surge, unavailable)], spares });
      await lab.setNtp('worker', 'a');
      expect(await lab.runUntilIdle(24 * HOUR)).toBe(replaced > 0);
      expect(lab.log.drained).toHaveLength(replaced);
    },
  );

  it('a control plane creates, then deletes, and each host takes the time asked for', async () => {
    const lab = await site({ clusterApi, minutesPerHost: 30 });
    const start = lab.clock.now();
    await lab.setImage('cp', 'new');
    await lab.runUntilIdle();
    expect(lab.order()).toBe('CRDG'.repeat(3));
    expect(lab.record('lab')).toMatchObject({ peakMachines: 4, fewestAvailable: 3 });
    expect(lab.log.events.at(-1).at - start).toBe(90 * MINUTE);
  });
});

describe('status', () => {
  it('calls a rollout complete before it has begun, and again before it has ended', async () => {
    const lab = await site({ groups: [group('md', 4, 0, 1)] });
    await lab.setImage('worker', 'new');
    await lab.clock.sleep(10_000);
    const { metadata, status } = lab.deployment();
    expect(lab.templateOf()).toBe('lab-md-2');
    expect(status).toMatchObject({
      observedGeneration: metadata.generation,
      replicas: 4,
      upToDateReplicas: 4,
      availableReplicas: 4,
    });
    expect([lab.status(lab.deployment(), 'RollingOut'), lab.order()]).toEqual(['False', '']);
    await lab.wait(30);
    expect(lab.status(lab.deployment(), 'RollingOut')).toBe('True');
    await lab.wait(40);
    expect([lab.status(lab.deployment(), 'RollingOut'), lab.record().available]).toEqual(['False', 3]);
  });

  it('looks healthy when there is no host, and one added later is claimed only at the next retry', async () => {
    const lab = await site({ spares: 0 });
    await lab.setNtp('worker', 'a');
    await lab.wait(60);
    expect(lab.status(lab.deployment(), 'Available')).toBe('True');
    expect([...lab.log.errors.values()]).toEqual(['no hardware available']);
    await lab.api.write({ verb: 'create', object: hardware('late', 'worker') });
    await lab.wait(1);
    expect(lab.log.wiped).toEqual([]);
    await lab.wait(17);
    expect(lab.log.wiped).toEqual(['late']);
  });

  it('stays behind when spec.paused meets a new template', async () => {
    const lab = await site();
    await lab.patch(lab.deployment(), { spec: { paused: true } });
    await lab.setImage('worker', 'new');
    await lab.wait(60);
    expect([...lab.log.errors.values()]).toEqual([expect.stringContaining('nil pointer')]);
    expect(lab.deployment().status.observedGeneration).toBeLessThan(lab.deployment().metadata.generation);
  });
});

it.each([
  [true, ['w-3', 'w-3'], 0],
  [false, ['w-3', 'w-4'], 2],
])('groups that start together on one pool, with double claims %s', async (doubleClaims, wiped, drained) => {
  const lab = await site({ groups: [group('a', 1), group('b', 1)], spares: 2 });
  if (doubleClaims) lab.faults.raceClaims();
  await lab.setImage('worker', 'new');
  await lab.wait(120);
  expect([lab.log.wiped, lab.log.drained.length]).toEqual([wiped, drained]);
});

describe('a hold', () => {
  it('survives the new spec, and starts nothing until it is lifted', async () => {
    const lab = await site();
    await lab.hold(lab.deployment());
    await lab.setImage('worker', 'new');
    await lab.wait(120);
    expect([lab.templateOf(), lab.order()]).toEqual(['lab-md-2', '']);
    expect(lab.reason(lab.cluster(), 'WorkersReady')).toBe('OutdatedInformation');
    await lab.release(lab.deployment());
    await lab.runUntilIdle();
    expect(lab.log.drained).toHaveLength(4);
  });

  it('keeps annotations from reaching MachineSets, but only while it lasts', async () => {
    const lab = await site();
    await lab.hold(lab.deployment());
    await lab.annotate(lab.deployment(), 'example.com/marker', 'x');
    await lab.wait(1);
    expect(lab.sets()[0].metadata.annotations).not.toHaveProperty(['example.com/marker']);
    await lab.release(lab.deployment());
    await lab.wait(1);
    expect(lab.sets()[0].metadata.annotations).toHaveProperty(['example.com/marker']);
  });

  it('on a control plane stops its healing', async () => {
    const lab = await site({ healthChecks: true });
    await lab.hold(lab.controlPlane());
    lab.faults.failNode('cp-1');
    await lab.wait(120);
    expect(lab.order()).toBe('');
    await lab.release(lab.controlPlane());
    await lab.runUntilIdle();
    expect(lab.log.drained).toEqual(['cp-1']);
  });

  it.each([
    [['cp', 'worker'], 'lab-md-1'],
    [['worker'], 'lab-md-2'],
  ])(
    'on a control plane keeps the workers unwritten only if its own spec changes: %j',
    async (configs, template) => {
      const lab = await site();
      await lab.hold(lab.controlPlane());
      for (const config of configs) await lab.setImage(config, 'new');
      await lab.wait(120);
      expect(lab.templateOf()).toBe(template);
    },
  );

  it('on a control plane strands a Machine that is being deleted', async () => {
    const lab = await site();
    await lab.setImage('cp', 'new');
    await lab.wait(17);
    await lab.hold(lab.controlPlane());
    await lab.wait(120);
    expect(lab.marked().map((machine) => lab.reason(machine, 'Deleting'))).toEqual([
      'WaitingForPreTerminateHook',
    ]);
  });
});

describe('a brake', () => {
  it.each([
    ['md', 'worker'],
    [undefined, 'cp'],
  ])('stops group %s at marking a Machine, and lifting it lets one host go', async (name, config) => {
    const lab = await site();
    await lab.brake(name);
    await lab.setImage(config, 'new');
    await lab.wait(240);
    const [waiting] = lab.marked(name);
    expect([lab.order(), lab.reason(waiting, 'Deleting')]).toEqual(['CRD', 'WaitingForPreDrainHook']);
    expect(lab.status(waiting, 'EtcdMemberHealthy')).toBe(name ? undefined : 'False');
    const nodes = await lab.api.workloadStore('eksa-system/lab').list(Kind.node);
    expect(nodes.filter(({ spec }) => spec.unschedulable)).toEqual([]);
    await lab.lift(waiting);
    await lab.wait(240);
    expect([lab.order(), lab.log.drained]).toEqual(['CRDGCRD', [hostOf(waiting)]]);
  });

  it('delays the replacement of a failed machine', async () => {
    const lab = await site({ healthChecks: true });
    await lab.brake('md');
    lab.faults.failNode('w-2');
    await lab.wait(120);
    expect(lab.order()).toBe('D');
    await lab.lift(lab.marked('md')[0]);
    await lab.runUntilIdle();
    expect([lab.order(), lab.record().available]).toEqual(['DGCR', 4]);
  });

  it('on a deleting control-plane Machine keeps another from being healed', async () => {
    const lab = await site({ healthChecks: true });
    await lab.brake();
    await lab.setImage('cp', 'new');
    await lab.wait(30);
    lab.faults.failNode('cp-4');
    await lab.wait(120);
    expect(lab.order()).toBe('CRD');
  });

  it('is all that stands between a removed group and all its nodes', async () => {
    const lab = await site({ groups: [group('a', 1), group('b', 3)] });
    await lab.brake('b');
    await lab.setGroups([group('a', 1)]);
    await lab.wait(60);
    expect([lab.order(), lab.log.drained]).toEqual(['DDD', []]);
    await Promise.all(lab.marked('b').map(lab.lift));
    await lab.runUntilIdle();
    expect([lab.deployment('b'), lab.order()]).toEqual([undefined, 'DDDGGG']);
  });
});

describe('a parked group', () => {
  async function parked(surge, unavailable, topUp, options = {}) {
    const lab = await site({ groups: [group('md', 4, surge, unavailable)], spares: 2, ...options });
    await lab.brake('md');
    await lab.setImage('worker', 'new');
    await lab.wait(30);
    await lab.hold(lab.deployment());
    const missing = lab.sets().reduce((left, set) => left - set.spec.replicas, 4);
    const newSet = lab.sets().find((set) => set.spec.template.spec.infrastructureRef.name === 'lab-md-2');
    if (topUp && missing > 0) await lab.patch(newSet, { spec: { replicas: newSet.spec.replicas + missing } });
    await Promise.all(lab.machines('md').map(lab.lift));
    await lab.runUntilIdle();
    return {
      ...lab,
      old: lab
        .machines('md')
        .filter(({ metadata }) => metadata.labels[Label.machineSet] !== newSet.metadata.name),
    };
  }

  it.each([
    [0, 1],
    [0, 2],
    [1, 2],
  ])(
    'with surge %i and unavailable %i stays short unless it is topped up, and finishes later',
    async (surge, unavailable) => {
      expect((await parked(surge, unavailable, false)).record().available).toBeLessThan(4);
      const lab = await parked(surge, unavailable, true);
      expect(lab.record()).toMatchObject({ machines: 4, available: 4 });
      await lab.release(lab.deployment());
      await lab.runUntilIdle();
      expect(lab.log.drained).toHaveLength(4);
    },
  );

  it('needs no top-up without maxUnavailable', async () => {
    expect((await parked(1, 0, false)).record().available).toBe(4);
  });

  it('replaces a deleted machine from the old template', async () => {
    const lab = await parked(1, 0, false);
    await lab.api.write({ verb: 'delete', ref: refTo(lab.old[0]) });
    await lab.runUntilIdle();
    const origins = lab.api
      .objects(TinkerbellKind.machine)
      .map(({ metadata }) => metadata.annotations[Annotation.clonedFrom]);
    expect(origins.filter((name) => name === 'lab-md-1')).toHaveLength(lab.old.length);
    expect(lab.find(Kind.machine, lab.old[0].metadata.name)).toBeUndefined();
  });

  it('leaves a failed old node failed, and takes it first on resuming', async () => {
    const lab = await parked(1, 0, false, { healthChecks: true });
    const failed = hostOf(lab.old.at(-1));
    lab.faults.failNode(failed);
    lab.log.reset();
    await lab.wait(240);
    expect(lab.order()).toBe('');
    await lab.release(lab.deployment());
    await lab.runUntilIdle();
    expect(lab.log.drained[0]).toBe(failed);
  });
});

describe('a bad image', () => {
  it.each([
    [false, (wipes) => wipes > 3],
    [true, (wipes) => wipes === 1],
  ])('under a hold and a brake, with skip-remediation %s', async (shielded, expected) => {
    const lab = await site({ healthChecks: true });
    lab.faults.breakImage(image('bad'));
    await lab.setImage('worker', 'bad');
    await lab.wait(1);
    await lab.hold(lab.deployment());
    const fresh = lab.machines('md').find(({ status }) => !status.nodeRef);
    await lab.annotate(fresh, BRAKE, '');
    if (shielded) await lab.annotate(fresh, Annotation.skipRemediation, '');
    await lab.wait(240);
    expect(lab.log.wiped.length).toSatisfy(expected);
    expect(lab.log.drained).toEqual([]);
  });

  it('cannot be reverted while it has the only spare, and the revert then rolls untouched hosts too', async () => {
    const lab = await site();
    lab.faults.breakImage(image('bad'));
    await lab.setImage('worker', 'bad');
    await lab.wait(60);
    await lab.hold(lab.deployment());
    await lab.setImage('worker', 'old');
    await lab.wait(60);
    expect(lab.cluster().status.failureReason).toBe('HardwareInvalid');
    await lab.patch(
      lab.sets().find(({ status }) => status.availableReplicas === 0),
      { spec: { replicas: 0 } },
    );
    await lab.wait(30);
    await lab.release(lab.deployment());
    await lab.runUntilIdle();
    expect([lab.templateOf(), lab.log.drained.length]).toEqual(['lab-md-3', 4]);
  });

  it('costs no original Machine when the group is pointed back at its old templates', async () => {
    const lab = await site();
    const { template } = lab.deployment().spec;
    lab.faults.breakImage(image('bad'));
    await lab.setImage('worker', 'bad');
    await lab.wait(60);
    await lab.patch(lab.deployment(), { spec: { template } });
    await lab.runUntilIdle();
    expect([lab.order(), lab.log.drained]).toEqual(['CDG', []]);
  });

  it('comes back when a removed group is added again', async () => {
    const lab = await site({ groups: [group('a', 1), group('b', 1)], spares: 2 });
    await lab.setGroups([group('a', 1)]);
    await lab.setImage('worker', 'new');
    await lab.runUntilIdle();
    await lab.setGroups([group('a', 1), group('b', 1)]);
    await lab.wait(0);
    const booted = lab.api
      .objects(TinkerbellKind.machine)
      .find(({ metadata }) => metadata.name.startsWith('lab-b-1'));
    expect(booted.spec.templateOverride).toContain(image('old'));
  });
});

it('claims a host without labels, in another namespace, for a selector that only excludes', async () => {
  const stray = { ...hardware('stray', ''), metadata: { name: 'stray', namespace: 'default' } };
  const lab = await site({ spares: 0 });
  await lab.api.write({ verb: 'create', object: stray });
  const matchExpressions = [{ key: 'type', operator: 'NotIn', values: ['cp'] }];
  const hardwareAffinity = { required: [{ labelSelector: { matchExpressions } }] };
  await lab.patch(lab.find(EksaKind.machineConfig, 'worker'), {
    spec: { hardwareSelector: null, hardwareAffinity },
  });
  await lab.wait(1);
  expect(lab.log.wiped).toEqual(['stray']);
});

it('lets a dead BMC block the scale-down that would remove it, and never retries the power-off', async () => {
  const lab = await site();
  lab.faults.killBmc('w-2');
  await lab.wait(1);
  await lab.annotate(
    lab.machines('md').find((machine) => hostOf(machine) === 'w-2'),
    Annotation.deleteMachine,
    '',
  );
  await lab.setGroups([group('md', 3)]);
  await lab.wait(60);
  expect([lab.cluster().status.failureReason, lab.order()]).toEqual(['MachineInvalid', '']);
  await lab.patch(lab.find(TinkerbellKind.bmc, 'bmc-w-2'), {
    metadata: { labels: { [TinkerbellLabel.skipContactCheck]: 'true' } },
  });
  await lab.wait(60);
  lab.faults.repair();
  await lab.wait(60);
  const [job] = lab.api.objects(TinkerbellKind.bmcJob);
  expect([lab.order(), lab.status(job, 'Failed')]).toEqual(['D', 'True']);
  await lab.api.write({ verb: 'delete', ref: refTo(job) });
  await lab.runUntilIdle();
  expect([lab.order(), lab.log.drained]).toEqual(['DG', ['w-2']]);
});

it('cannot power off a host whose BMC object has been deleted', async () => {
  const lab = await site();
  await lab.api.write({ verb: 'delete', ref: refTo(lab.find(TinkerbellKind.bmc, 'bmc-w-2')) });
  await lab.api.write({
    verb: 'delete',
    ref: refTo(lab.machines('md').find((each) => hostOf(each) === 'w-2')),
  });
  await lab.wait(60);
  expect([lab.order(), lab.status(lab.api.objects(TinkerbellKind.bmcJob)[0], 'Failed')]).toEqual([
    'D',
    'True',
  ]);
});

it('turns netboot off on the hosts that it has provisioned', async () => {
  const { api } = await memoryWorld({ files: 'examples/upgrade/current' });
  const hosts = api.objects(TinkerbellKind.hardware);
  expect(hosts.map(({ spec }) => spec.interfaces[0].netboot.allowPXE)).toEqual(
    hosts.map(({ metadata }) => !metadata.labels[TinkerbellLabel.owner]),
  );
});

it.each([
  ['v1beta1', 1],
  ['v1beta2', 2],
])(
  'in %s, two new Nodes that are ready in turn get %i braked Machines marked',
  async (clusterApi, marked) => {
    const lab = await site({ clusterApi, groups: [group('md', 4, 2)], spares: 2 });
    lab.faults.slowHost('w-6', 2);
    await lab.brake('md');
    await lab.setImage('worker', 'new');
    await lab.wait(120);
    expect(lab.marked('md')).toHaveLength(marked);
  },
);

it('replaces hosts in an order that the seed decides', async () => {
  const orders = [];
  for (const seed of [1, 1, 2]) {
    const lab = await site({ seed });
    await lab.setImage('worker', 'new');
    await lab.runUntilIdle();
    orders.push(lab.log.drained.join());
  }
  expect(orders.map((order) => order === orders[0])).toEqual([true, true, false]);
});

it('counts spares again after the control plane, backs off, and is woken by an annotation but not by hardware', async () => {
  const lab = await site();
  await lab.upgrade();
  await lab.wait(5);
  await lab.api.write({ verb: 'delete', ref: refTo(lab.find(TinkerbellKind.hardware, 'w-5')) });
  await lab.wait(120);
  expect([lab.log.drained.length, lab.cluster().status.failureReason]).toEqual([3, 'HardwareInvalid']);
  await lab.api.write({ verb: 'create', object: hardware('w-5', 'worker') });
  await lab.wait(0);
  expect(lab.templateOf()).toBe('lab-md-1');
  await lab.annotate(lab.cluster(), 'example.com/wake', '1');
  await lab.wait(0);
  expect([lab.templateOf(), lab.cluster().status.failureReason]).toEqual(['lab-md-2', undefined]);
});

it('blocks a drain for as long as a disruption budget allows no eviction', async () => {
  const lab = await site();
  const workload = lab.api.workloadStore('eksa-system/lab');
  const metadata = { name: 'db', namespace: 'default', labels: { app: 'db' } };
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata,
    spec: { selector: { matchLabels: metadata.labels } },
  };
  workload.load([budget, { apiVersion: 'v1', kind: 'Pod', metadata, spec: { nodeName: 'w-3' } }]);
  await lab.setImage('worker', 'new');
  await lab.wait(240);
  expect(lab.marked('md').map((machine) => [hostOf(machine), lab.reason(machine, 'Deleting')])).toEqual([
    ['w-3', 'DrainingNode'],
  ]);
  workload.load([{ ...budget, status: { disruptionsAllowed: 1 } }]);
  expect(await lab.runUntilIdle()).toBe(true);
  expect(lab.log.drained).toHaveLength(4);
});
