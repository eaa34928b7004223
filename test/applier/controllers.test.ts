import { expect, test } from 'vitest';
import { EksaKind, Kind } from '../../src/kube/kinds.js';
import { Annotation } from '../../src/kube/names.js';
import { refTo } from '../../src/kube/objects.js';
import { isNodeStep } from '../../src/plan/step-traits.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { HOST_TIME, PROD, scene, site } from './scene.js';

const edited = (fleet, edit) => filesOf(fleet).map((file) => ({ ...file, text: edit(file.text) }));

async function sceneOf(fleet, edit) {
  const world = await memoryWorld({ files: edited(fleet, edit), minutesPerHost: HOST_TIME / MINUTE });
  return { world, ...(await planOn(world, edited(upgraded(fleet), edit))) };
}

test('InPlace groups are gated and started whole, and wipe nothing', async () => {
  const fleet = { ...site([{ name: 'web', count: 6 }]), hosts: hostsOf({ cp: 1, web: 6 }) };
  const inPlace = (text) =>
    text.replace(/type: RollingUpdate\n +rollingUpdate:\n( +max\w+: \d\n)+/g, 'type: InPlace\n');
  const { world, apply } = await sceneOf(fleet, inPlace);
  const asked = new Set();
  const gate = async ({ host }) => ({ passed: asked.add(host).size > 0 });

  const first = await apply({ gate, deadline: world.clock.now() + 2 * HOST_TIME });
  expect([first.outcome, [...asked]]).toEqual(['parked', ['cp-01']]);
  expect(first.message).toContain('the whole group needs about');
  const leavingAt = (moment) => {
    const leave = new AbortController();
    const onEvent = ({ type, step, message = '' }) =>
      type === moment && step.endsWith('web/rollout') && !message.includes('gate') && leave.abort();
    return apply({ gate, leave: leave.signal, onEvent });
  };
  expect((await leavingAt('step-started')).message).toMatch(/No further node is drained.*web is held/s);
  const second = await leavingAt('step-progress');
  expect(second.message).toContain('This has no brakes, so it runs to its end: prod/workers/web/rollout');
  expect(await apply({ gate })).toMatchObject({ outcome: 'done' });
  expect([asked.size, world.log.wiped, marksIn(world.api.objects())]).toEqual([7, [], []]);
  expect((await planOn(world, edited(upgraded(fleet), inPlace))).plan.steps).toEqual([]);
});

const autoscaled = (text) =>
  text.replace('- name: web\n', '- name: web\n      autoscalingConfiguration: {minCount: 1, maxCount: 6}\n');

test.each([5, 2])('an autoscaler that takes a rolling group to %i is no departure', async (replicas) => {
  const fleet = { ...site([{ name: 'web', count: 4 }]), hosts: hostsOf({ cp: 2, web: 7 }) };
  const world = await memoryWorld({ files: edited(fleet, autoscaled), minutesPerHost: HOST_TIME / MINUTE });
  const group = { namespace: 'eksa-system', name: 'prod-web' };
  await world.faults.autoscale(group, 4);
  await world.clock.sleep(HOUR);
  const { apply } = await planOn(world, edited(upgraded(fleet), autoscaled));
  const resize = ({ type, phase, group: name }) =>
    type === 'host' && name === 'web' && phase === 'released' && world.faults.autoscale(group, replicas);
  const { outcome, message } = await apply({ onEvent: resize });
  expect(outcome, message).toBe('done');
  expect(world.log.groups.get('eksa-system/prod-web').machines).toBe(replicas);
});

test("a retired host does not pass for an autoscaler's surplus, and waits at its brake for the gate", async () => {
  const fleet = { ...site([{ name: 'web', count: 3 }]), hosts: hostsOf({ cp: 2, web: 5 }) };
  const world = await memoryWorld({ files: edited(fleet, autoscaled), minutesPerHost: HOST_TIME / MINUTE });
  const group = { namespace: 'eksa-system', name: 'prod-web' };
  await world.faults.autoscale(group, 3);
  await world.clock.sleep(HOUR);
  // With somebody else's annotation there, refit could not tell the Machine by a mark of its own.
  const retired = world.api.objects(Kind.machine).find(({ spec }) => spec.providerID.endsWith('/web-01'));
  const patch = { metadata: { annotations: { [Annotation.deleteMachine]: 'true' } } };
  await world.api.write({ verb: 'patch', ref: refTo(retired), patch });
  const smaller = { ...fleet, hosts: fleet.hosts.filter(({ name }) => name !== 'web-01') };
  const { apply } = await planOn(world, edited(smaller, autoscaled), { pruneHardware: true });

  let isDeleted = false;
  const api = intercepting(world.api, async (call, write) => {
    const result = await call();
    if (write?.verb === 'delete' && write.ref.kind === 'Machine') {
      isDeleted = true;
      await world.faults.autoscale(group, 2);
    }
    return result;
  });
  const { message } = await apply({ api, gate: async () => ({ passed: !isDeleted }), gateTimeout: MINUTE });
  expect([message, world.log.drained]).toEqual([expect.stringContaining('did not pass for web-01'), []]);
  expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
  expect([world.log.drained, marksIn(world.api.objects())]).toEqual([['web-01'], []]);
});

test('the removal of an autoscaled group waits for the gate', async () => {
  const web = { name: 'web', count: 2 };
  const db = { name: 'db', count: 1 };
  const fleet = site([web, db]);
  const world = await memoryWorld({ files: edited(fleet, autoscaled), minutesPerHost: HOST_TIME / MINUTE });
  await world.faults.autoscale({ namespace: 'eksa-system', name: 'prod-web' }, 2);
  await world.clock.sleep(HOUR);
  const { apply } = await planOn(world, filesOf({ ...site([db]), hosts: fleet.hosts }));

  const { message } = await apply({ gate: async () => ({ passed: false }), gateTimeout: MINUTE });
  expect([message, world.log.drained]).toEqual([expect.stringContaining('did not pass for web-0'), []]);
  expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
  expect(world.log.drained.toSorted()).toEqual(['web-01', 'web-02']);
});

test("EKS Anywhere's controller is woken, and not left to its back-off", async () => {
  const s = await scene({
    ...site([{ name: 'web', count: 1 }]),
    hosts: hostsOf({ cp: 2, web: 2, other: 1 }),
  });
  let diedAt = Number.POSITIVE_INFINITY;
  const kill = s.meanwhile(
    () => s.world.log.wiped.length > 0,
    () => {
      diedAt = s.world.clock.now();
      s.world.faults.killBmc('other-01');
    },
  );
  const mend = s.meanwhile(
    () => s.world.clock.now() > diedAt + 25 * MINUTE,
    () => s.world.faults.repair(),
  );
  const sleep = (milliseconds) => kill.sleep(milliseconds).then(() => mend.sleep(0));
  expect(await s.apply({ clock: { ...kill, sleep } })).toMatchObject({ outcome: 'done' });
  expect(s.events).toContainEqual(
    expect.objectContaining({ message: expect.stringMatching(/controller, which reports/) }),
  );
  expect(s.world.log.events.find(({ host }) => host === 'web-02').at).toBeLessThan(diedAt + 29 * MINUTE);
  expect((await s.world.api.get(PROD)).metadata.annotations).not.toHaveProperty(['refit.dev/wake']);
});

test("a removed group's hosts are all marked at once, and go one at a time", async () => {
  const both = site([
    { name: 'web', count: 1 },
    { name: 'old', count: 3 },
  ]);
  const s = await scene(both, { ...site([{ name: 'web', count: 1 }]), hosts: both.hosts });
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
  const order = s.world.log.events.filter(({ type }) => type !== 'marked').map(({ type }) => type);
  expect(order).toEqual(['drained', 'gone', 'drained', 'gone', 'drained', 'gone']);
});

test('the removal of a group parks between two of its hosts', async () => {
  const kept = { name: 'web', count: 1 };
  const both = site([kept, { name: 'old', count: 2 }]);
  const s = await scene(both, { ...site([kept]), hosts: both.hosts });
  const park = new AbortController();
  const clock = s.meanwhile(
    () => s.drainedOf('old').length === 1,
    () => park.abort(),
  );
  expect(await s.apply({ clock, park: park.signal, hostTimeout: 5 * MINUTE })).toMatchObject({
    outcome: 'parked',
  });
  await s.world.clock.sleep(HOUR);
  expect(s.drainedOf('old')).toHaveLength(1);
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
});

test('a group that shrinks while it rolls may build its new machines on the hosts that left', async () => {
  const imageOf = (name) => `https://example.com/${name}-1-33.gz`;
  const fleet = (count, image) => ({
    ...site([{ name: 'web', count, surge: 2, image: imageOf(image) }]),
    hosts: hostsOf({ cp: 2, web: 6 }),
  });
  const s = await scene(fleet(4, 'old'), fleet(2, 'new'));
  // As an earlier plan would leave it, with the new image written and the group held.
  const held = { metadata: { annotations: { 'cluster.x-k8s.io/paused': 'true', 'refit.dev/hold': '' } } };
  await s.patch(refTo(s.group('web').object), held);
  await s.patch(
    { ...PROD, ...EksaKind.machineConfig, name: 'prod-web' },
    { spec: { osImageURL: imageOf('new') } },
  );
  await s.world.clock.sleep(MINUTE);
  const { plan, apply } = await planOn(s.world, filesOf(fleet(2, 'new')));
  expect(plan.steps.filter(isNodeStep).map(({ round }) => round)).toEqual([1, 1]);
  const { outcome, message } = await apply({ hostTimeout: 5 * MINUTE });
  expect(outcome, message).toBe('done');
  expect(s.drainedOf('web').sort()).toEqual(['web-01', 'web-02', 'web-03', 'web-04']);
});

test('a pause that somebody else sets during the run is never lifted', async () => {
  const s = await scene(site([{ name: 'web', count: 3 }]));
  const ref = refTo(s.group('web').object);
  const pause = () => s.patch(ref, { metadata: { annotations: { 'cluster.x-k8s.io/paused': 'on call' } } });
  const clock = s.meanwhile(() => s.drainedOf('web').length === 1, pause);
  const { outcome, message } = await s.apply({ clock, hostTimeout: 10 * MINUTE });
  expect([outcome, s.group('web').object.metadata.annotations['cluster.x-k8s.io/paused']]).toEqual([
    'halted',
    'on call',
  ]);
  expect(message).toContain('somebody else has paused the group');
});
