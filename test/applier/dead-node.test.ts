import { describe, expect, test } from 'vitest';
import { readMachine } from '../../src/applier/rollout/read.js';
import { refTo } from '../../src/kube/objects.js';
import { NO_OWNER } from '../../src/model/mark-owner.js';
import * as rollout from '../../src/rollout/groups.js';
import { sortedBy } from '../../src/support/collections.js';
import { MINUTE } from '../../src/support/duration.js';
import { hostsOf } from '../support/fleet-files.js';
import { marksIn } from '../support/operator.js';
import { scene, site } from './scene.js';

const isServing = (machine) => rollout.isServing(readMachine(machine, NO_OWNER, {}));

describe.each(['v1beta1', 'v1beta2'])('a Node that has fallen silent, in %s', (clusterApi) => {
  const start = () =>
    scene(site([{ name: 'web', count: 3 }]), undefined, { clusterApi, healthChecks: false });

  test('is replaced first, where its MachineSet would take a healthy one that cannot be spared', async () => {
    const s = await start();
    const { host } = sortedBy(s.group('web').machines, ({ name }) => name).at(-1);
    s.world.faults.silenceNode(host);
    await s.world.clock.sleep(MINUTE);
    expect(await s.apply({ hostTimeout: 10 * MINUTE })).toMatchObject({ outcome: 'done' });
    expect(s.drainedOf('web')[0]).toBe(host);
    expect(marksIn(s.world.api.objects())).toEqual([]);
  });

  test('is named in the halt when a healthy Machine had been marked already, and deleting it ends the wait', async () => {
    const s = await start();
    const spared = () => s.group('web').machines.find(({ deleting, upToDate }) => !deleting && !upToDate);
    const clock = s.meanwhile(
      () => s.group('web').machines.some(({ deleting }) => deleting),
      () => s.world.faults.silenceNode(spared().host),
    );
    const { message } = await s.apply({ clock, hostTimeout: 10 * MINUTE });
    expect(message).toMatch(new RegExp(`${spared().host} .* has stopped reporting`));
    await s.world.api.write({ verb: 'delete', ref: refTo(spared().object) });
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
  });

  test('does not count as serving while it waits at a brake', async () => {
    const s = await start();
    const waiting = () => s.group('web').machines.find(({ deleting }) => deleting);
    const leave = new AbortController();
    await s.apply({
      leave: leave.signal,
      clock: s.meanwhile(
        () => waiting() !== undefined,
        () => leave.abort(),
      ),
    });
    expect(isServing(waiting())).toBe(true);
    s.world.faults.silenceNode(waiting().host);
    await s.world.clock.sleep(MINUTE);
    expect(isServing(waiting())).toBe(false);
  });
});

describe('a dead Node in a group with no surge', () => {
  async function start(policy = {}) {
    const fleet = site([{ name: 'web', count: 2, surge: 0, unavailable: 1 }], 1, policy);
    const s = await scene(fleet, undefined, { healthChecks: false });
    s.world.faults.silenceNode('web-02');
    await s.world.clock.sleep(MINUTE);
    return s;
  }

  test.each([{}, { maxHostsDown: 1 }])('is the first host to go, under the policy %j', async (policy) => {
    const s = await start(policy);
    expect(await s.apply({ hostTimeout: 10 * MINUTE })).toMatchObject({ outcome: 'done' });
    expect(s.drainedOf('web')).toEqual(['web-02', 'web-01']);
  });

  test('does not keep the group from parking', async () => {
    const s = await start();
    const park = new AbortController();
    const clock = s.meanwhile(
      () => s.group('web').machines.some(({ deleting }) => deleting),
      () => park.abort(),
    );
    expect(await s.apply({ clock, park: park.signal, hostTimeout: 10 * MINUTE })).toMatchObject({
      outcome: 'parked',
    });
  });
});

describe('a scale-down, when a Node that stays has failed since the plan', () => {
  async function start(healthChecks: boolean) {
    const sized = (count) => ({ ...site([{ name: 'web', count }]), hosts: hostsOf({ cp: 2, web: 2 }) });
    const s = await scene(sized(2), sized(1), { healthChecks });
    s.world.faults.failNode('web-01');
    await s.world.clock.sleep(MINUTE);
    return s;
  }

  test('writes nothing and keeps the healthy Node, until the other is repaired', async () => {
    const s = await start(false);
    expect((await s.apply({ hostTimeout: 10 * MINUTE })).message).toContain(
      'without web-02, 0 nodes would serve, and the strategy requires 1: repair or remove web-01',
    );
    expect([s.group('web').replicas, s.drainedOf('web'), marksIn(s.world.api.objects())]).toEqual([
      2,
      [],
      [],
    ]);
    s.world.faults.repair();
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
    expect(s.drainedOf('web')).toEqual(['web-02']);
  });

  test('waits while a health check rebuilds that Node', async () => {
    const s = await start(true);
    const clock = s.meanwhile(
      () => s.drainedOf('web').includes('web-01'),
      () => s.world.faults.repair(),
    );
    const healthyAtGate = [];
    const gate = async () => {
      healthyAtGate.push(...s.group('web').machines.flatMap(({ healthy, host }) => (healthy ? host : [])));
      return { passed: true };
    };
    expect(await s.apply({ clock, gate })).toMatchObject({ outcome: 'done' });
    expect([s.drainedOf('web'), healthyAtGate]).toEqual([['web-01', 'web-02'], ['web-01']]);
  });
});
