import { describe, expect, test } from 'vitest';
import { readMachine } from '../../src/applier/rollout/read.js';
import { refTo } from '../../src/kube/objects.js';
import { NO_OWNER } from '../../src/model/mark-owner.js';
import * as rollout from '../../src/rollout/groups.js';
import { sortedBy } from '../../src/support/collections.js';
import { MINUTE } from '../../src/support/duration.js';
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
