import { describe, expect, test } from 'vitest';
import { abandonRuns, previewAbandonment } from '../../src/applier/abandon.js';
import { parkRuns } from '../../src/applier/park.js';
import { readStatus } from '../../src/applier/status.js';
import { verifyPlan } from '../../src/applier/verify.js';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { filesOf, hostsOf } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { scene, site } from './scene.js';

const sized = (count, spares = 4) => ({
  ...site([{ name: 'web', count }]),
  hosts: hostsOf({ cp: 2, web: spares }),
});
const optionsOf = ({ world }) => ({ api: world.api, clock: world.clock, pollInterval: 10_000 });

async function loseJournals({ world: { api } }) {
  for (const each of await api.list(Kind.configMap, { labelSelector: 'refit.dev/journal' }))
    await api.write({ verb: 'delete', ref: refTo(each) });
}

describe.each([
  ['kept', async () => {}],
  ['lost', loseJournals],
])('with the journal %s', (_name, meanwhile) => {
  test.each([
    ['a scale-down', sized(3), sized(2)],
    ['a scale-up', sized(2), sized(3)],
    ['a new host', sized(2), sized(2, 5)],
    ['the removal of a host', sized(2, 5), sized(2)],
  ])(
    '%s does nothing while it stands, is refused once undone, and can be planned anew',
    async (_name, from, to) => {
      const s = await scene(from);
      const planFor = (fleet) => planOn(s.world, filesOf(fleet), { pruneHardware: true });
      const first = await planFor(to);
      expect((await first.apply()).message).toContain('Done');
      await meanwhile(s);
      expect((await first.apply()).message).toContain('Nothing to do');

      expect((await (await planFor(from)).apply()).message).toContain('Done');
      await meanwhile(s);
      const api = intercepting(s.world.api, (call, write) => (write ? Promise.reject(write) : call()));
      expect(await first.apply({ api })).toMatchObject({
        outcome: 'stale',
        message: expect.stringContaining('has been applied already'),
      });
      expect((await verifyPlan(first.plan, { api })).problems).not.toEqual([]);
      expect((await (await planFor(to)).apply()).message).toContain('Done');
    },
  );

  test('an unfinished plan is refused once another has taken over', async () => {
    const s = await scene(sized(3), sized(2));
    const gate = async () => ({ passed: false });
    expect(await s.apply({ gate, gateTimeout: 0 })).toMatchObject({ outcome: 'halted' });
    const other = await planOn(s.world, filesOf(sized(3)));
    await expect(other.apply()).rejects.toThrow('--no-gate');
    expect(await other.apply({ gate: false })).toMatchObject({ outcome: 'done' });
    await meanwhile(s);
    expect(await s.apply({ gate: false })).toMatchObject({
      outcome: 'stale',
      message: expect.stringContaining('has taken over'),
    });
  });

  test('a gate is remembered even where nothing is held yet, and abandoning ends the plan', async () => {
    const s = await scene(sized(3), sized(2));
    const gated = { gate: async () => ({ passed: true }), gateName: 'ceph', park: AbortSignal.abort() };
    expect(await s.apply(gated)).toMatchObject({ outcome: 'parked' });
    await meanwhile(s);
    expect((await readStatus(s.world.api, s.world.clock)).journals).toMatchObject([
      { cluster: 'prod', commands: { gate: 'ceph' }, held: [] },
    ]);
    await expect(s.apply()).rejects.toMatchObject({
      code: 'usage',
      message: expect.stringContaining('(ceph)'),
    });
    await abandonRuns(await previewAbandonment(s.world.api), optionsOf(s));
    expect(marksIn(s.world.api.objects())).toEqual([]);
    expect(await s.apply()).toMatchObject({
      outcome: 'stale',
      message: expect.stringContaining('abandoned'),
    });
    expect(await (await planOn(s.world, filesOf(sized(2)))).apply()).toMatchObject({ outcome: 'done' });
  });
});

test('park closes the claims that a crash left open, even without the journal', async () => {
  const s = await scene(sized(3));
  const api = intercepting(s.world.api, (call) =>
    s.drainedOf('web').length > 0 ? Promise.reject(new Error('killed')) : call(),
  );
  await expect(s.apply({ api })).rejects.toThrow('killed');
  await s.world.clock.sleep(HOUR);
  await loseJournals(s);
  const status = async () => (await readStatus(s.world.api, s.world.clock)).journals;
  expect(await status()).toMatchObject([{ state: 'unknown', openClaims: ['web'], shouldPark: true }]);
  expect(await parkRuns(optionsOf(s))).toMatchObject([{ outcome: 'halted' }]);
  expect(await status()).toMatchObject([{ openClaims: [], held: ['web'], shouldPark: false }]);
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
});

test('a server that is registered after a run has left is not claimed', async () => {
  const s = await scene(sized(3));
  const leave = new AbortController();
  const onEvent = ({ group, phase }) => group === 'web' && phase === 'draining' && leave.abort();
  expect(await s.apply({ leave: leave.signal, onEvent })).toMatchObject({ outcome: 'interrupted' });
  const wiped = [...s.world.log.wiped];
  const { apiVersion, kind, spec } = s.fleet().hosts.get('web-01').object;
  const metadata = { namespace: 'eksa-system', name: 'web-00', labels: { type: 'web' } };
  await s.world.api.write({ verb: 'create', object: { apiVersion, kind, metadata, spec } });
  await s.world.clock.sleep(HOUR);
  expect([s.drainedOf('web').length, s.world.log.wiped]).toEqual([1, wiped]);
});

test('a run that is told to park before it has connected drains nothing, where park finishes the swap', async () => {
  const s = await scene(sized(3));
  await s.apply({ gate: async ({ group }) => ({ passed: group !== 'web' }), gateTimeout: MINUTE });
  expect(await s.apply({ gate: false, park: AbortSignal.abort() })).toMatchObject({ outcome: 'parked' });
  expect(s.drainedOf('web')).toEqual([]);
  await parkRuns({ ...optionsOf(s), gate: false });
  expect(s.drainedOf('web')).toHaveLength(1);
});

test('a gate that cannot be run halts at its first answer', async () => {
  const s = await scene(sized(3), sized(2));
  let asked = 0;
  const gate = async () => ({ passed: asked++ > 0, isBroken: true, detail: 'ceph: not found' });
  expect((await s.apply({ gate })).message).toContain('The gate cannot be run: ceph: not found');
  expect([asked, s.world.log.drained]).toEqual([1, []]);
});
