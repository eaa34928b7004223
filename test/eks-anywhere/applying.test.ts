import { expect, test } from 'vitest';
import { rehearse } from '../../src/engine/rehearse.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { Kind } from '../../src/kube/kinds.js';
import { typeKey } from '../../src/kube/objects.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { MINUTE } from '../../src/support/duration.js';
import { errorsOf, messagesOf } from '../schedule/plans.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { clusterFile, HARDWARE, imageFor, workflow } from './scenario.js';

const set = Object.assign;
const small = (f) => [
  set(f.controlPlane, { count: 1 }),
  f.keepGroups('general'),
  set(f.group('general'), { count: 2 }),
];
const specs = (...edits) => ({ file: 'cluster.yaml', text: clusterFile(...edits) });
const without = (host) => ({
  ...HARDWARE,
  text: HARDWARE.text.replace(new RegExp(`^${host},.*\n`, 'm'), ''),
});
const worldOf = (...edits) => memoryWorld({ files: [specs(small, ...edits), HARDWARE], minutesPerHost: 1 });

function planFiles(current, desired) {
  const inputs = inputsFrom(desired);
  return makePlan(inputs.desired, snapshotFrom(inputsFrom(current), inputs));
}

test.each([
  [3, 5, 3],
  [0, 1, 1],
])('two nodes that start to autoscale between %i and %i become %i', async (minCount, maxCount, count) => {
  const edit = (f) => set(f.group('general'), { count, autoscalingConfiguration: { minCount, maxCount } });
  const world = await worldOf();
  const { apply } = await planOn(world, [specs(small, edit)]);
  expect((await apply()).outcome).toBe('done');
  expect(world.log.groups.get('eksa-system/prod-general').machines).toBe(count);
});

test('the record has the hosts of a new group that was up before its step began', async () => {
  const world = await worldOf();
  const { apply } = await planOn(world, [specs(small, (f) => set(f.group('general'), { name: 'main' }))]);
  const { record } = await apply();
  expect(world.log.wiped).toHaveLength(2);
  expect(record.steps.flatMap((step) => step.wiped.map(({ host }) => host)).sort()).toEqual(
    world.log.wiped.sort(),
  );
});

test("a first worker group cannot count on the control plane's only spare", () => {
  const shared = (f) => [f.keepGroups(), set(f.machine('general'), { hardwareSelector: { type: 'cp' } })];
  const plan = planFiles([specs(shared), HARDWARE], [specs(shared, (f) => f.addGroup('general', 1))]);
  expect(errorsOf(plan)).toEqual([expect.stringContaining('type=cp: needed 2, free 1, missing 1')]);
});

test('a surge that only the controller finds too wide can be lowered, as the finding says', () => {
  const surge = (maxSurge) => (f) => [
    f.upgrade('1.34'),
    set(f.group('general').upgradeRolloutStrategy.rollingUpdate, { maxSurge }),
  ];
  const errors = (maxSurge) => errorsOf(planFiles([specs(small), HARDWARE], [specs(small, surge(maxSurge))]));
  expect(errors(6)).toEqual([expect.stringContaining('or lower maxSurge to 4 on prod general')]);
  expect(errors(4)).toEqual([]);
});

test('a controller that ignores the skip label has a dead host removed in a plan of its own', async () => {
  const world = await worldOf((f) => set(f.cluster, { eksaVersion: 'v0.24.0' }));
  world.faults.killBmc('n-02');
  await world.clock.sleep(MINUTE);
  const prune = (...edits) =>
    planOn(world, [specs(small, ...edits), without('n-02')], { pruneHardware: true });
  const shrinking = await prune((f) => set(f.group('general'), { count: 1 }));
  expect(errorsOf(shrinking.plan)).toEqual([expect.stringContaining('in a plan that changes no spec')]);
  expect(errorsOf((await prune()).plan)).toEqual([]);
});

test('pruning names the Secret that it may not read, and so leaves behind', () => {
  const inputs = inputsFrom([specs(small), without('n-06')]);
  const snapshot = snapshotFrom(inputsFrom([specs(small), HARDWARE]), inputs);
  const objects = snapshot.objects.filter(({ kind }) => kind !== 'Secret');
  const warnings = (seen) =>
    messagesOf(makePlan(inputs.desired, seen, { pruneHardware: true }), 'prune-incomplete');
  expect(warnings(snapshot)).toEqual([]);
  expect(warnings({ ...snapshot, objects, unreadable: [typeKey(Kind.secret)] })).toEqual([
    expect.stringContaining('Secret/bmc-n-06-auth'),
  ]);
});

test('a plan made without any hardware CSV can be rehearsed', async () => {
  const edit = (f) => [f.upgrade('1.34'), set(f.group('general'), { count: 3 })];
  const plan = planFiles([specs(small)], [specs(small, edit)]);
  expect(messagesOf(plan, 'spares-not-counted')).toHaveLength(1);
  expect((await rehearse(plan)).outcome).toBe('done');
});

test('a workflow without a namespace is edited beside its Cluster', async () => {
  const using = (image) => (f) => {
    for (const { metadata } of f.documents) metadata.namespace = 'sites';
    f.useWorkflow('general', 'custom', workflow(image));
  };
  const plan = planFiles(
    [specs(small, using(imageFor('1.33'))), HARDWARE],
    [specs(small, using(`${imageFor('1.33')}.b`))],
  );
  expect(errorsOf(plan)).toEqual([]);
  expect(plan.steps.flatMap(({ writes }) => writes)).toMatchObject([
    { object: { name: 'custom', namespace: 'sites' } },
  ]);
  expect((await rehearse(plan)).outcome).toBe('done');
});

test('an old cluster of another provider is not taken to run on the hosts', () => {
  const virtual = (f) =>
    f.add('Cluster', 'lab', {
      ...structuredClone(f.cluster),
      datacenterRef: { kind: 'VSphereDatacenterConfig', name: 'lab' },
      controlPlaneConfiguration: { count: 3, machineGroupRef: { kind: 'VSphereMachineConfig', name: 'lab' } },
      workerNodeGroupConfigurations: [],
    });
  const plan = planFiles([specs(small, virtual), HARDWARE], [specs(small, (f) => f.upgrade('1.34'))]);
  expect(plan.steps.find(({ id }) => id === 'prod/control-plane/rollout').hosts).toEqual(['cp-01']);
});

test('growth waits for the hosts that a shrink frees when the spares are being pruned', () => {
  const move = (f) => [set(f.group('general'), { count: 1 }), f.addGroup('batch', 1)];
  const csv = { ...HARDWARE, text: HARDWARE.text.replace(/^n-0[3-9],.*\n/gm, '') };
  const inputs = inputsFrom([specs(small, move), csv]);
  const snapshot = snapshotFrom(inputsFrom([specs(small), HARDWARE]), inputs);
  expect(errorsOf(makePlan(inputs.desired, snapshot, { pruneHardware: true }))).toEqual([]);
});

test("a BMC's Secret that has gone missing is made again from its row", async () => {
  const world = await worldOf();
  const secret = { ...Kind.secret, version: 'v1', namespace: 'eksa-system', name: 'bmc-n-01-auth' };
  await world.api.write({ verb: 'delete', ref: secret });
  const { plan } = await planOn(world, [HARDWARE]);
  expect(plan.steps.flatMap(({ writes }) => writes)).toMatchObject([
    { object: secret, before: null },
    { object: { kind: 'Machine' } },
  ]);
});
