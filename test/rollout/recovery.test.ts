// What a run does when a controller will not move, or moves for ever.

import { describe, expect, onTestFinished, test } from 'vitest';
import { rehearse } from '../../src/index.js';
import { refTo } from '../../src/kube/objects.js';
import { isBlocked } from '../../src/plan/plan.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { scene, site } from '../applier/scene.js';
import { GENERATIONS, Site, set, workerTemplate } from '../cluster-api/site.js';
import { give, staging } from '../cluster-class/site.js';
import { desk, marksOn } from '../e2e/support.js';
import { errorsOf } from '../schedule/plans.js';
import { hasServerTools } from '../support/api-server.js';
import { filesOf, hostsOf, imageFor } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { memoryWorld, realWorld } from '../support/world.js';

const hostTimeout = 5 * MINUTE;
const IMAGE = imageFor('1.33');
const withBadImage = (files) =>
  files.map((file) => ({ ...file, text: file.text.replace(IMAGE, `${IMAGE}.bad`) }));

/** A clock that fails a run which is still waiting after an hour. */
function impatient({ clock }) {
  const limit = clock.now() + HOUR;
  async function sleep(milliseconds) {
    expect(clock.now(), 'the run is still waiting').toBeLessThan(limit);
    await clock.sleep(milliseconds);
  }
  return { now: clock.now, sleep };
}

/** Plans and applies the files, which leaves nothing to do and no mark. Gives the plan. */
async function converge(world, files) {
  const { plan, apply } = await planOn(world, files);
  expect(errorsOf(plan)).toEqual([]);
  const { outcome, message } = await apply({ clock: impatient(world) });
  expect(outcome, message).toBe('done');
  expect([marksIn(world.api.objects()), (await planOn(world, files)).plan.steps]).toEqual([[], []]);
  return plan;
}

describe('the revert of a control-plane image that never joins', () => {
  const fleetOf = (count, spares) => ({
    ...site([{ name: 'web', count: 1 }], count),
    hosts: hostsOf({ cp: count + spares, web: 2 }),
  });

  test.each([
    [3, 1, 'v1beta2'],
    [3, 2, 'v1beta1'],
    [1, 1, 'v1beta2'],
  ])(
    "frees the stuck Machine's host, with %i Machines and %i spare in %s",
    async (count, spares, clusterApi) => {
      const good = filesOf(fleetOf(count, spares));
      const world = await memoryWorld({ files: good, minutesPerHost: 2, clusterApi });
      world.faults.breakImage('.bad');
      const bad = await planOn(world, withBadImage(good));
      expect(await bad.apply({ hostTimeout })).toMatchObject({ outcome: 'halted' });
      expect(await rehearse((await planOn(world, good)).plan)).toMatchObject({ outcome: 'done' });

      const { steps } = await converge(world, good);
      const discarded = steps.flatMap(({ kind, hosts }) => (kind === 'nodes.discard' ? hosts : []));
      expect(discarded).toEqual([`cp-0${count + 1}`]);
      expect(world.log.groups.get('eksa-system/prod').fewestAvailable).toBe(count);
    },
  );

  test('replaces no other Machine on plain Cluster API', async () => {
    const good = new Site('cluster-api');
    const template = (each) => each.get('TinkerbellMachineTemplate', 'edge-control-plane').spec.template.spec;
    const bad = new Site('cluster-api').edit(set(template, { imageLookupOSVersion: 'broken' }));
    const world = await memoryWorld({ files: good.files, minutesPerHost: 2 });
    world.faults.breakImage('broken');
    expect(await (await planOn(world, bad.files)).apply({ hostTimeout })).toMatchObject({
      outcome: 'halted',
    });
    await converge(world, good.files);
    expect([world.log.wiped, world.log.drained]).toEqual([['cp-04'], []]);
  });

  test.skipIf(!hasServerTools)('recovers on a real API server', async () => {
    const good = filesOf(fleetOf(1, 1));
    const world = await realWorld({ files: good });
    onTestFinished(world.stop);
    world.faults.breakImage('.bad');
    async function planAndApply(files, timeout) {
      const { run } = desk(world, files);
      const planned = await run('plan -f prod.yaml -z hardware.csv --out plan.json');
      expect(planned.code, planned.stdout + planned.stderr).toBe(0);
      return run('apply plan.json --auto-approve --host-timeout', timeout);
    }
    expect((await planAndApply(withBadImage(good), '8s')).code).toBe(1);
    const reverted = await planAndApply(good, '5m');
    expect(reverted.code, reverted.stdout + reverted.stderr).toBe(0);
    expect([await marksOn(world), world.log.groups.get('eksa-system/prod').fewestAvailable]).toEqual([[], 1]);
  });
});

describe.each(['failNode', 'silenceNode'])(
  'a control-plane Machine at its brake, and %s on another',
  (fault) => {
    async function deadlocked() {
      const s = await scene(site([{ name: 'web', count: 1 }], 3));
      const old = () => s.group().machines.filter(({ upToDate }) => !upToDate);
      const second = () => old().find(({ deleting }) => !deleting);
      const clock = s.meanwhile(
        () => old().some(({ deleting }) => deleting),
        () => s.world.faults[fault](second().host),
      );
      return { ...s, second, clock };
    }

    test('heals and goes on, and etcd keeps its quorum', async () => {
      const s = await deadlocked();
      const { outcome, message } = await s.apply({ clock: s.clock });
      expect(outcome, message).toBe('done');
      expect(s.world.log.groups.get('eksa-system/prod').fewestAvailable).toBe(2);
      expect(marksIn(s.world.api.objects())).toEqual([]);
    });

    test('goes on too after the operator has deleted the failed Machine', async () => {
      const s = await deadlocked();
      const leave = new AbortController();
      const failed = () =>
        s.group().machines.find((each) => each.node && !each.healthy && !each.deleting && !each.upToDate);
      const sleep = (milliseconds) => s.clock.sleep(milliseconds).then(() => failed() && leave.abort());
      await s.apply({ clock: { ...s.clock, sleep }, leave: leave.signal });
      await s.world.clock.sleep(MINUTE);
      await s.world.api.write({ verb: 'delete', ref: refTo(failed().object) });
      const { outcome, message } = await s.apply();
      expect(outcome, message).toBe('done');
    });
  },
);

describe('a manager that fails', () => {
  test.each(GENERATIONS)(
    "halts with the topology controller's reason in %s, and the revert runs",
    async (clusterApi) => {
      const world = await memoryWorld({ files: staging().files, minutesPerHost: 1, clusterApi });
      world.faults.failTopology('node:next', 'the image extension refused the request');
      const { apply } = await planOn(
        world,
        staging(give('workerImage', 'images.example.com/node:next')).files,
      );
      expect(await apply({ clock: impatient(world), hostTimeout })).toMatchObject({
        outcome: 'halted',
        message: expect.stringContaining('the image extension refused the request'),
      });
      await converge(world, staging().files);
      expect(world.log.events).toEqual([]);
    },
  );

  test.each([
    ['before-writing', 'an image', withBadImage],
    ['after-writing', 'an image', withBadImage],
    [
      'after-writing',
      'an edit that moves no host',
      (files) =>
        files.map((file) => ({
          ...file,
          text: file.text.replace('  tinkerbellIP:', '  loadBalancerInterface: eth.bad\n$&'),
        })),
    ],
  ])('halts when EKS Anywhere fails every pass %s over %s, and the revert runs', async (when, _, spoil) => {
    const good = filesOf(site([{ name: 'web', count: 1 }]));
    const world = await memoryWorld({ files: good, minutesPerHost: 2 });
    world.faults.failEksaPass('.bad', when);
    const { apply } = await planOn(world, spoil(good));
    expect(await apply({ clock: impatient(world), hostTimeout })).toMatchObject({
      outcome: 'halted',
      message: expect.stringMatching(/EKS Anywhere|eksa-controller/),
    });
    await converge(world, good);
  });
});

test.each(GENERATIONS)(
  'a controller that keeps deleting new Machines halts the run at the second in %s, naming the field',
  async (clusterApi) => {
    const world = await memoryWorld({ files: new Site('cluster-api').files, minutesPerHost: 2, clusterApi });
    world.faults.rewriteMachineSets();
    const desired = new Site('cluster-api').edit(set(workerTemplate, { imageLookupOSVersion: '24.04' }));
    const { outcome, message } = await (await planOn(world, desired.files)).apply({
      clock: impatient(world),
    });
    await world.clock.sleep(HOUR);
    expect([outcome, message]).toEqual(['halted', expect.stringMatching(/failure ?domain/i)]);
    expect(world.log.wiped.length).toBeLessThanOrEqual(2);
    expect(world.log.drained).toEqual([]);
  },
);

test('a controller that makes MachineSets faster than their Machines appear halts the run too', async () => {
  const world = await memoryWorld({ files: new Site('cluster-api').files, minutesPerHost: 2 });
  world.faults.rewriteMachineSets();
  const desired = new Site('cluster-api').edit(set(workerTemplate, { imageLookupOSVersion: '24.04' }));
  const isSeen = ({ spec }) => spec?.failureDomain === undefined;
  const api = intercepting(world.api, async (call) => {
    const result = await call();
    return Array.isArray(result) ? result.filter(isSeen) : result;
  });
  const { outcome, message } = await (await planOn(world, desired.files)).apply({
    api,
    clock: impatient(world),
  });
  expect([outcome, message]).toEqual(['halted', expect.stringMatching(/one MachineSet .* Failure domain/)]);
});

describe('a discarded Machine whose Node has come to serve', () => {
  /** The revert of an image whose Node never became ready. That Machine, on web-03, is waiting at its brake. */
  async function discarding(policy = {}) {
    const good = filesOf(site([{ name: 'web', count: 2 }], 1, policy));
    const world = await memoryWorld({ files: good, minutesPerHost: 2, healthChecks: false });
    const onEvent = ({ type, step }) =>
      type === 'step-done' && step.endsWith('control-plane/rollout') && world.faults.breakNetworking('.bad');
    await (await planOn(world, withBadImage(good))).apply({ onEvent, hostTimeout });
    world.log.reset();
    const revert = await planOn(world, good);
    expect(isBlocked(revert.plan)).toBe(false);
    return { world, ...revert };
  }

  /** A gate that passes, by which time web-03 is ready and the Node on web-01 has failed. */
  const slowGate = (world) => async () => {
    if (world.log.drained.length === 0) {
      world.faults.repair();
      await world.clock.sleep(MINUTE);
      world.faults.failNode('web-01');
      await world.clock.sleep(MINUTE);
    }
    return { passed: true };
  };

  test('is not drained while its group needs it', async () => {
    const { world, apply } = await discarding();
    const { outcome } = await apply({ gate: slowGate(world), hostTimeout, clock: impatient(world) });
    expect(world.log.drained[0], outcome).not.toBe('web-03');
    expect(world.log.groups.get('eksa-system/prod-web').fewestAvailable).toBe(2);
  });
});
