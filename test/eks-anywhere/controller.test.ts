// What EKS Anywhere's controller does by itself, and what plan and apply make of that.

import { describe, expect, test } from 'vitest';
import { rehearse } from '../../src/engine/rehearse.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { EksaKind, Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { findGroup } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { parseSnapshot } from '../../src/observe/snapshot-file.js';
import { sealedSnapshot } from '../../src/plan/seal.js';
import { makePlan } from '../../src/planner/planner.js';
import { MINUTE } from '../../src/support/duration.js';
import { errorsOf, messagesOf } from '../schedule/plans.js';
import { marksIn, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { clusterFile, HARDWARE, imageFor, kubelet, workflow } from './scenario.js';

const set = Object.assign;
const small = (f) => {
  set(f.controlPlane, { count: 1 });
  f.keepGroups('general');
  set(f.group('general'), { count: 1, upgradeRolloutStrategy: undefined });
  for (const name of ['gpu', 'storage']) f.drop('TinkerbellMachineConfig', `prod-${name}`);
};
const specs = (...edits) => ({ file: 'cluster.yaml', text: clusterFile(small, ...edits) });
const [HEADER, ...ROWS] = HARDWARE.text.trim().split('\n');
const csv = (...hosts) => ({
  ...HARDWARE,
  text: [HEADER, ...ROWS.filter((row) => hosts.includes(row.split(',')[0])), ''].join('\n'),
});
const NO_SPARES = csv('cp-01', 'n-01');
const SPARES = csv('cp-01', 'cp-02', 'n-01', 'n-02');
const worldOf = (...files) => memoryWorld({ files, minutesPerHost: 1 });

const prod = (kind, name = 'prod', namespace = 'default') => ({ ...kind, namespace, name });
const patch = (world, ref, spec) => world.api.write({ verb: 'patch', ref, patch: { spec } });
const rolled = (plan) => plan.steps.filter(({ kind }) => kind === 'nodes.rollout').map(({ id }) => id);
const BOTH = ['prod/control-plane/rollout', 'prod/workers/general/rollout'];
const refusing = { gate: async () => ({ passed: false }), gateTimeout: 2 * MINUTE };

async function expectNothingLeft(world, files) {
  const { plan } = await planOn(world, files);
  expect([plan.steps, plan.findings.filter(({ severity }) => severity !== 'info')]).toEqual([[], []]);
  expect(marksIn(world.api.objects())).toEqual([]);
}

test('a host that is pruned while the controller has yet to render an edit is released after that edit', async () => {
  const wider = (f) => [f.addGroup('batch', 1), set(f.group('general'), { count: 1 })];
  const world = await worldOf(specs(wider), csv('cp-01', 'cp-02', 'n-01', 'n-02'));
  const edited = specs(wider, (f) => [
    set(f.controlPlane, { certSans: ['api.example.com'] }),
    set(f.group('batch'), kubelet({ maxPods: 50 })),
  ]);
  const all = csv('cp-01', 'cp-02', 'n-01', 'n-02', 'n-03');
  expect(await (await planOn(world, [edited, all])).apply(refusing)).toMatchObject({ outcome: 'halted' });

  const [{ host }] = findGroup(readFleet(world.api.objects()).clusters.get('eksa-system/prod'), {
    role: 'worker',
    group: 'general',
  }).machines;
  const files = [
    edited,
    csv(...['cp-01', 'cp-02', 'n-01', 'n-02', 'n-03', 'n-04'].filter((each) => each !== host)),
  ];
  const { plan, apply } = await planOn(world, files, { pruneHardware: true });
  expect(errorsOf(plan)).toEqual([]);
  const { outcome, message } = await apply({ gate: false });
  expect(outcome, message).toBe('done');
  await expectNothingLeft(world, files);
});

describe('with kubelet settings', () => {
  const tuned = (f) =>
    [f.controlPlane, f.group('general')].map((group) => set(group, kubelet({ maxPods: 50 })));

  test('a plan holds when a GitOps tool has taken the filled-in fields out again', async () => {
    const world = await worldOf(specs(tuned), SPARES);
    const { apply } = await planOn(world, [specs(tuned, (f) => f.newImage())]);
    await patch(world, prod(EksaKind.cluster), {
      controlPlaneConfiguration: { kubeletConfiguration: { tlsCipherSuites: null } },
    });
    expect(await apply()).toMatchObject({ outcome: 'done' });
  });
});

describe('under InPlace', () => {
  const inPlace = (f) => f.inPlace();

  /** The groups whose nodes the upgrader visits from now on. */
  function watchUpgrader(world) {
    const seen = new Set();
    const look = () => {
      for (const { metadata } of world.api.objects()) {
        if (Object.keys(metadata.annotations ?? {}).some((name) => name.includes('in-place')))
          seen.add(metadata.name);
      }
    };
    const clock = { now: world.clock.now, sleep: (time) => world.clock.sleep(time).then(look) };
    return { seen, clock };
  }

  test.each([
    ['image', (f) => f.newImage(), BOTH, 'prod-general'],
    ['kubeadm setting', (f) => set(f.controlPlane, { certSans: ['api.example.com'] }), [BOTH[0]], 'prod'],
  ])('a new %s is a rollout, which a failing gate stops', async (_name, edit, steps, last) => {
    const world = await memoryWorld({ files: [specs(inPlace), SPARES], minutesPerHost: 4 });
    const { seen, clock } = watchUpgrader(world);
    const files = [specs(inPlace, edit)];
    const { plan, apply } = await planOn(world, files);
    expect(rolled(plan)).toEqual(steps);

    expect(await apply({ ...refusing, clock })).toMatchObject({ outcome: 'halted' });
    await clock.sleep(MINUTE / 2);
    expect([...seen]).toEqual([]);

    expect(await apply({ gate: false, clock })).toMatchObject({ outcome: 'done' });
    expect([seen.has(last), world.log.wiped]).toEqual([true, []]);
    await expectNothingLeft(world, files);
  });

  test('a group may take longer than the timeout for one host', async () => {
    const four = (f) => [f.inPlace(), set(f.group('general'), { count: 4 })];
    const world = await memoryWorld({ files: [specs(four), HARDWARE], minutesPerHost: 4 });
    const { apply } = await planOn(world, [specs(four, (f) => f.newImage())]);
    expect(await apply({ hostTimeout: 2 * MINUTE })).toMatchObject({ outcome: 'done' });
  });

  test.each([
    ['its own group is held', 'general'],
    ['the control plane is held', 'control-plane'],
  ])('a host that is pruned in mid-upgrade, while %s, is released once that is over', async (_, refused) => {
    const two = (f) => [f.inPlace(), set(f.group('general'), { count: 2 })];
    const world = await worldOf(specs(two), csv('cp-01', 'n-01', 'n-02'));
    const upgraded = specs(two, (f) => f.upgrade('1.34'));
    const gate = async ({ group }) => ({ passed: group !== refused });
    await (await planOn(world, [upgraded])).apply({ ...refusing, gate });

    const files = [upgraded, csv('cp-01', 'n-02', 'n-03')];
    const { plan, apply } = await planOn(world, files, { pruneHardware: true });
    expect(errorsOf(plan)).toEqual([]);
    const { outcome, message } = await apply({ gate: false });
    expect(outcome, message).toBe('done');
    expect([world.log.drained, world.log.wiped]).toEqual([['n-01'], ['n-03']]);
    await expectNothingLeft(world, files);
  });

  test('a group that was held before its upgrader ran is still to roll in the next plan', async () => {
    const world = await worldOf(specs(inPlace), SPARES);
    const files = [specs(inPlace, (f) => f.newImage())];
    const gate = async ({ group }) => ({ passed: group !== 'general' });
    expect(await (await planOn(world, files)).apply({ ...refusing, gate })).toMatchObject({
      outcome: 'halted',
    });
    const { plan, apply } = await planOn(world, files);
    expect(rolled(plan)).toEqual([BOTH[1]]);
    expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
  });
});

describe('an edit that has stalled for want of spares', () => {
  async function stall(world) {
    await patch(world, prod(EksaKind.datacenterConfig), {
      osImageURL: imageFor('1.33').replace('.gz', '-b.gz'),
    });
    await world.clock.sleep(MINUTE);
    expect((await world.api.get(prod(EksaKind.cluster))).status.failureReason).toBe('HardwareInvalid');
    return world;
  }
  const stalledWorld = async (hardware = NO_SPARES) => stall(await worldOf(specs(), hardware));

  test('starts by itself once they are there', async () => {
    const relabelled = { ...SPARES, text: SPARES.text.replace(/^(cp-02.*)type=cp/m, '$1type=other') };
    const world = await stalledWorld(relabelled);
    expect(rolled((await planOn(world, [SPARES])).plan)).toEqual(BOTH);
    const host = prod(TinkerbellKind.hardware, 'cp-02', 'eksa-system');
    await world.api.write({ verb: 'patch', ref: host, patch: { metadata: { labels: { type: 'cp' } } } });
    await world.clock.sleep(60 * MINUTE);
    expect(world.log.drained.sort()).toEqual(['cp-01', 'n-01']);
  });

  test('is paced by a plan that only adds them, from before the first is added', async () => {
    const world = await stalledWorld();
    const { plan, apply } = await planOn(world, [SPARES]);
    expect([errorsOf(plan), rolled(plan)]).toEqual([[], BOTH]);
    expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });

    const leave = new AbortController();
    const onEvent = ({ type, step }) => type === 'step-done' && step === 'hardware/add' && leave.abort();
    expect(await apply({ leave: leave.signal, onEvent })).toMatchObject({ outcome: 'interrupted' });
    await world.clock.sleep(60 * MINUTE);
    expect(await apply(refusing)).toMatchObject({ outcome: 'halted' });
    expect(world.log.events).toEqual([]);

    expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
    expect(world.log.drained).toEqual(['cp-01', 'n-01']);
    await expectNothingLeft(world, [specs((f) => f.newImage()), SPARES]);
  });

  test('blocks a plan that adds too few, and not one that adds to another pool', async () => {
    const world = await stalledWorld();
    const short = await planOn(world, [csv('cp-01', 'cp-02', 'n-01')]);
    expect(errorsOf(short.plan)).toEqual([expect.stringContaining('spares-short')]);
    const { plan, apply } = await planOn(world, [csv('cp-01', 'n-01', 'gpu-01')]);
    expect([errorsOf(plan), messagesOf(plan, 'unreconciled-edit').length]).toEqual([[], 1]);
    expect([(await apply()).outcome, world.log.events]).toEqual(['done', []]);
  });

  test('blocks a plan that adds fewer than the controller counts on', async () => {
    const wide = (f) =>
      set(f.group('general'), {
        upgradeRolloutStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 2 } },
      });
    const { plan } = await planOn(await stall(await worldOf(specs(wide), NO_SPARES)), [SPARES]);
    expect(errorsOf(plan)).toEqual([expect.stringContaining('until it sees that many free')]);
  });

  test("blocks another cluster's plan that would free them", async () => {
    const edge = (count) => ({
      file: 'edge.yaml',
      text: specs((f) => set(f.group('general'), { count }))
        .text.replaceAll('"prod', '"edge')
        .replace('"managementCluster":{"name":"edge"}', '"managementCluster":{"name":"prod"}')
        .replace('192.0.2.10"', '192.0.2.12"'),
    });
    const hardware = csv('cp-01', 'cp-02', 'cp-03', 'n-01', 'n-02', 'n-03');
    const world = await stall(await worldOf(specs(), edge(2), hardware));
    const { plan } = await planOn(world, [edge(1)]);
    expect(errorsOf(plan)).toEqual([expect.stringMatching(/^edit-stalled: .*edge\/workers\/general\/scale/)]);
  });

  test('makes an earlier plan that adds them stale', async () => {
    const world = await worldOf(specs(), NO_SPARES);
    const { apply } = await planOn(world, [SPARES]);
    await stall(world);
    expect(await apply()).toMatchObject({
      outcome: 'stale',
      message: expect.stringContaining('one to prod'),
    });
  });

  test('can be taken back with no spare', async () => {
    const world = await stalledWorld();
    const { plan, apply } = await planOn(world, [specs()]);
    expect([errorsOf(plan), rolled(plan)]).toEqual([[], []]);
    expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
    expect([(await apply()).outcome, world.log.events]).toEqual(['done', []]);
    await expectNothingLeft(world, [specs()]);
  });
});

test('a workflow under a new name may roll when a snapshot hides its text, and does not when it is known', async () => {
  const hidden = workflow(imageFor('1.33'));
  hidden.template.tasks[0].actions[0].environment.CONTENTS = 'some text';
  const using = (name) => specs((f) => f.useWorkflow('general', name, hidden));
  const world = await worldOf(using('old'), SPARES);
  const observed = await observeCluster(world.api);
  const saved = parseSnapshot(JSON.stringify(sealedSnapshot(observed)), 'snapshot.json');
  const certainties = ({ steps }) =>
    steps.flatMap((step) => (step.kind === 'nodes.rollout' ? step.certainty : []));
  expect(certainties((await planOn(world, [using('new')])).plan)).toEqual([]);
  expect(certainties(makePlan(inputsFrom([using('new')]).desired, saved))).toEqual(['possible']);
});

test('an edit that the controller ignored is said, and planned with the next one', async () => {
  const world = await worldOf(
    specs((f) => f.useWorkflow('general', 'custom')),
    SPARES,
  );
  // One generation comes and one goes, so their sum stays the same.
  await patch(world, prod(EksaKind.machineConfig, 'prod-general'), { templateRef: null });
  await world.clock.sleep(10 * MINUTE);
  const unchanged = (await planOn(world, [specs()])).plan;
  expect([world.log.events, unchanged.steps]).toEqual([[], []]);
  expect(messagesOf(unchanged, 'latent-rollout')).toEqual([expect.stringContaining('another workflow')]);

  const files = [specs((f) => set(f.cluster, { machineHealthCheck: { maxUnhealthy: 1 } }))];
  const { plan, apply } = await planOn(world, files);
  expect(rolled(plan)).toEqual([BOTH[1]]);
  expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
  expect([(await apply()).outcome, world.log.drained]).toEqual(['done', ['n-01']]);
  await expectNothingLeft(world, files);
});

test('a group that was scaled by hand is said, until its count follows', async () => {
  const world = await worldOf(specs(), SPARES);
  await patch(world, prod(Kind.machineDeployment, 'prod-general', 'eksa-system'), { replicas: 2 });
  await world.runUntilIdle();
  const { plan } = await planOn(world, [specs()]);
  expect([plan.steps, messagesOf(plan, 'scaled-by-hand')]).toEqual([
    [],
    [expect.stringContaining('write count: 2')],
  ]);
  const followed = await planOn(world, [specs((f) => set(f.group('general'), { count: 2 }))]);
  expect(messagesOf(followed.plan, 'scaled-by-hand')).toEqual([]);
  expect((await followed.apply()).outcome).toBe('done');
});

test("an edit to a workflow's hidden text that never woke the controller is paced, or can be taken back", async () => {
  const using = (CONTENTS) => (f) => {
    f.useWorkflow('general', 'custom');
    set(f.find('TinkerbellTemplateConfig', 'custom').spec.template.tasks[0].actions[0].environment, {
      CONTENTS,
    });
  };
  const world = await worldOf(specs(using('old: text')), SPARES);
  await expectNothingLeft(world, [specs(using('old: text'))]);
  const config = await world.api.get(prod(EksaKind.templateConfig, 'custom'));
  const edited = JSON.parse(JSON.stringify(config).replace('old: text', 'new: text'));
  await world.api.write({ verb: 'replace', object: edited });
  expect(rolled((await planOn(world, [specs(using('new: text'))])).plan)).toEqual([BOTH[1]]);
  expect(rolled((await planOn(world, [specs(using('old: text'))])).plan)).toEqual([]);
});
