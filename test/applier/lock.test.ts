import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { pack, readJournals, writeJournal } from '../../src/applier/journal/stored.js';
import { Lock, lockHolder } from '../../src/applier/lock.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind } from '../../src/kube/kinds.js';
import { HOUR, MINUTE, SECOND } from '../../src/support/duration.js';
import { applyMergePatch } from '../../src/support/json.js';
import { intercepting } from '../support/operator.js';
import { PROD, scene, site } from './scene.js';

const SITE = site([{ name: 'web', count: 2 }]);
const LEASE = { ...Kind.lease, namespace: 'refit-system', name: 'refit' };

test("a live run's lock refuses another, and a dead run's lapses by itself", async () => {
  const s = await scene(SITE);
  await new Lock(s.world.api, s.world.clock, 'night shift').acquire(0);
  await expect(s.apply({ lockTimeout: 10_000 })).rejects.toMatchObject({
    code: 'lock-held',
    message: expect.stringContaining('night shift'),
  });
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
  expect(await s.world.api.get(LEASE)).toBeUndefined();
});

test('a run that waited for the lock leaves the journal of the one that finished the plan', async () => {
  const s = await scene(SITE);
  const first = new Lock(s.world.api, s.world.clock, 'night shift');
  await first.acquire(0);
  const finishPlan = () => first.release().then(() => s.apply({ operator: 'night shift' }));
  const { message } = await s.apply({ clock: s.meanwhile(() => true, finishPlan) });
  expect(message).toContain('Nothing to do');
  expect((await readJournals(s.world.api))[0].record.runs).toMatchObject([{ operator: 'night shift' }]);
});

test('a run that has lost its lock writes nothing more', async () => {
  const s = await scene(SITE);
  const later = [];
  let isLost = false;
  const api = intercepting(s.world.api, (call, write) => {
    if (isLost && write) later.push(write);
    return call();
  });
  const usurp = async () => {
    await new Lock(s.world.api, s.world.clock, 'day shift').acquire(MINUTE);
    isLost = true;
  };
  const { outcome, message } = await s.apply({
    api,
    clock: s.meanwhile(() => s.world.log.wiped.length > 0, usurp),
  });
  expect([outcome, later]).toEqual(['halted', []]);
  expect(message).toContain('lost the lock to day shift');
});

const skewed = (clock, by) => ({ now: () => clock.now() + by, sleep: clock.sleep });

test.each([MINUTE, -MINUTE, HOUR])(
  'a live run keeps its lock from one whose clock differs by %d ms',
  async (by) => {
    const { api, clock } = (await scene(SITE)).world;
    const first = new Lock(api, clock, 'night shift');
    await first.acquire(0);
    const renewing = { ...skewed(clock, by), sleep: (time) => clock.sleep(time).then(() => first.keep()) };
    await expect(new Lock(api, renewing, 'day shift').acquire(2 * MINUTE)).rejects.toMatchObject({
      code: 'lock-held',
    });
  },
);

test.each([HOUR, -HOUR])(
  "a dead run's lock is taken after 30 seconds, with a clock that differs by %d ms",
  async (by) => {
    const { api, clock } = (await scene(SITE)).world;
    await new Lock(api, skewed(clock, by), 'night shift').acquire(0);
    expect(await lockHolder(api, clock)).toEqual({
      name: expect.stringContaining('night shift'),
      isSilent: true,
    });
    const start = clock.now();
    await new Lock(api, clock, 'day shift').acquire(MINUTE);
    expect(clock.now() - start).toBe(30 * SECOND);
  },
);

test('a run that was suspended reads the cluster again before it writes', async () => {
  const { api, clock } = (await scene(SITE)).world;
  const lock = new Lock(api, clock, 'night shift');
  await lock.acquire(0);
  const write = () => lock.guard(api).write({ verb: 'patch', ref: PROD, patch: {} });
  await clock.sleep(HOUR);
  await expect(write()).rejects.toMatchObject({ failure: 'conflict' });
  await clock.sleep(HOUR);
  await lock.keep();
  await expect(write()).resolves.toBeDefined();
});

test('an outage longer than the lease is ridden out', async () => {
  const s = await scene(SITE);
  let backAt = 0;
  const api = intercepting(s.world.api, (call) =>
    s.world.clock.now() < backAt
      ? Promise.reject(new KubeError('unavailable', 'The server is away.'))
      : call(),
  );
  const goAway = () => {
    backAt = s.world.clock.now() + 8 * MINUTE;
  };
  const clock = s.meanwhile(() => s.world.log.drained.length > 0, goAway);
  expect(await s.apply({ api, clock })).toMatchObject({ outcome: 'done' });
  expect(s.events.filter(({ type }) => type === 'notice').map(({ message }) => message)).toEqual([
    'The server is away. Trying again.',
    'The API server answers again.',
  ]);
});

test('a journal of 10,000 hosts with long names is stored whole, within the size of a ConfigMap', async () => {
  const s = await scene(SITE);
  await s.apply();
  const [{ cluster, plan, record }] = await readJournals(s.world.api);
  const hosts = Array.from({ length: 10_000 }, () => `${randomBytes(8).toString('hex')}.rack.example.com`);
  const at = (minutes) =>
    new Date(Date.UTC(2027, 0, 1) + minutes * MINUTE + ((minutes * 7919) % 1000)).toISOString();
  const times = (offset) =>
    hosts.map((host, index) => ({
      host,
      startedAt: at(index * 20 + offset),
      finishedAt: at(index * 20 + offset + 9),
    }));
  const mac = () => randomBytes(6).toString('hex').match(/../g).join(':');
  const large = {
    ...plan,
    servers: Object.fromEntries(hosts.map((host) => [host, { macs: [mac()], disks: ['/dev/sda'] }])),
    steps: plan.steps.map((step) => ('mayWipe' in step ? { ...step, hosts, mayWipe: hosts } : step)),
  };
  const steps = [{ ...record.steps[0], hosts: times(0), wiped: times(5) }];
  await writeJournal(s.world.api, { cluster, record: { ...record, steps } }, pack(large));

  const [{ binaryData }] = await s.world.api.list(Kind.configMap, { namespace: 'refit-system' });
  expect(
    Buffer.byteLength(binaryData.plan, 'base64') + Buffer.byteLength(binaryData.record, 'base64'),
  ).toBeLessThan(2 ** 20);
  expect((await readJournals(s.world.api))[0].record.steps).toEqual(steps);
});

test.each([
  ['of a later format', { data: { formatVersion: '2' } }, 'was written by a later refit'],
  ['that is damaged', { binaryData: { record: 'AAAA' } }, 'is damaged'],
])('a journal %s is refused by name', async (_name, damage, message) => {
  const frozen = JSON.parse(readFileSync('plans/formats/1/journal.json', 'utf8'));
  await expect(readJournals({ list: async () => [applyMergePatch(frozen, damage)] })).rejects.toThrow(
    `refit-system/journal.eksa-system.prod ${message}`,
  );
});
