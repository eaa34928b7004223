import { describe, expect, test } from 'vitest';
import { abandonRuns, previewAbandonment } from '../../src/applier/abandon.js';
import { parkRuns } from '../../src/applier/park.js';
import { readStatus } from '../../src/applier/status.js';
import { Kind } from '../../src/kube/kinds.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { filesOf, hostsOf, imageFor, upgraded } from '../support/fleet-files.js';
import { marksIn, POLL_INTERVAL, planOn } from '../support/operator.js';
import { HOST_TIME, scene, site } from './scene.js';

const STRATEGIES = [
  [1, 0],
  [2, 0],
  [0, 1],
  [0, 2],
  [1, 2],
  [2, 1],
];
const healthy = (group) => group.machines.filter((machine) => machine.healthy).length;
const optionsOf = ({ world }) => ({ api: world.api, clock: world.clock, pollInterval: POLL_INTERVAL });

describe.each(STRATEGIES)('surge %i, unavailable %i', (surge, unavailable) => {
  const SITE = site([{ name: 'web', count: 10, surge, unavailable }]);

  test('each window ends in time and at full strength, and the last finishes the plan', async () => {
    const s = await scene(SITE);
    let windows = 0;
    for (let outcome = 'parked'; outcome === 'parked' && windows < 12; windows++) {
      const deadline = s.world.clock.now() + 3 * HOST_TIME;
      ({ outcome } = await s.apply({ deadline }));
      expect(s.world.log.events.at(-1).at).toBeLessThanOrEqual(deadline);
      const events = s.world.log.events.length;
      await s.world.clock.sleep(20 * HOUR);
      expect(s.world.log.events).toHaveLength(events);
      expect(s.world.log.groups.get('eksa-system/prod-web').available).toBeGreaterThanOrEqual(10);
      expect(s.group().held).toBe(false);
    }
    expect(windows).toBeGreaterThan(1);
    expect(s.drainedOf('web')).toHaveLength(10);
    expect(marksIn(s.world.api.objects())).toEqual([]);
  });

  test('Ctrl-C parks at full strength and drains no more, and park then lifts the last brakes', async () => {
    const s = await scene(SITE);
    const park = new AbortController();
    let drained: string[] = [];
    const clock = s.meanwhile(
      () => s.drainedOf('web').length >= 3,
      () => {
        drained = s.drainedOf('web');
        park.abort();
      },
    );
    const { outcome, message } = await s.apply({ park: park.signal, clock });
    expect([outcome, s.group('web').held, s.drainedOf('web')]).toEqual(['parked', true, drained]);
    expect(s.world.log.groups.get('eksa-system/prod-web').available).toBeGreaterThanOrEqual(10);
    await parkRuns(optionsOf(s));
    expect(healthy(s.group('web'))).toBeGreaterThanOrEqual(10);
    expect(marksIn(s.world.api.objects()).filter((mark) => mark.endsWith('/refit'))).toEqual([]);
    expect(message).toContain('A held group does not scale');
  });
});

test('no spec is written whose control plane cannot finish in the window', async () => {
  const s = await scene(site([{ name: 'web', count: 1 }], 3));
  const { outcome, message } = await s.apply({ deadline: s.world.clock.now() + 2 * HOST_TIME });
  expect([outcome, s.group().version, marksIn(s.world.api.objects())]).toEqual([
    'parked',
    expect.stringContaining('1.33'),
    [],
  ]);
  expect(message).toContain('needs about 6m of a window');
});

test('measured host times overrule the policy', async () => {
  const s = await scene(site([{ name: 'web', count: 6 }]), undefined, { minutesPerHost: 10 });
  const deadline = s.world.clock.now() + 37 * MINUTE;
  expect(await s.apply({ deadline })).toMatchObject({ outcome: 'parked' });
  expect(s.world.log.events.at(-1).at).toBeLessThanOrEqual(deadline);
  expect(s.drainedOf('web')).toHaveLength(2);
});

test('Ctrl-C while a replacement joins says so, and starts no drain', async () => {
  const s = await scene(site([{ name: 'web', count: 3 }]));
  const park = new AbortController();
  const clock = s.meanwhile(
    () => s.world.log.wiped.includes('web-04'),
    () => park.abort(),
  );
  expect(await s.apply({ park: park.signal, clock })).toMatchObject({ outcome: 'parked' });
  expect([s.group('web').machines.length, s.drainedOf('web').length, s.world.log.wiped]).toEqual([
    4,
    0,
    ['cp-02', 'web-04'],
  ]);
  expect(s.events.map(({ message }) => message)).toContain(
    'No further drain starts in prod web. Still moving: building web-04.',
  );
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
});

test('a control plane is never parked halfway, and says so at once', async () => {
  const s = await scene(site([{ name: 'web', count: 2 }], 3));
  const park = new AbortController();
  await s.apply({
    park: park.signal,
    clock: s.meanwhile(
      () => s.world.log.wiped.length > 0,
      () => park.abort(),
    ),
  });
  expect([s.drainedOf('cp').length, s.drainedOf('web').length, s.group().held]).toEqual([3, 0, false]);
  const said = s.events.findIndex(({ message }) => message?.includes('runs to its end first'));
  expect(s.events.slice(0, said).filter(({ phase }) => phase === 'ready')).toEqual([]);
});

test('parking does not lift a brake that the gate has refused', async () => {
  const s = await scene(site([{ name: 'web', count: 3 }]));
  const park = new AbortController();
  const gate = async ({ group }) => {
    if (group === 'web') park.abort();
    return { passed: group !== 'web' };
  };
  const { outcome, message } = await s.apply({ gate, park: park.signal });
  await s.world.clock.sleep(HOUR);
  expect([outcome, s.drainedOf('web')]).toEqual(['parked', []]);
  expect(message).toMatch(/stopped at a brake: web-0\d/);
});

describe('ways out', () => {
  const SITE = site([{ name: 'web', count: 5, surge: 0, unavailable: 1 }]);

  async function interrupted() {
    const s = await scene(SITE);
    const leave = new AbortController();
    await s.apply({
      leave: leave.signal,
      clock: s.meanwhile(
        () => s.drainedOf('web').length === 2,
        () => leave.abort(),
      ),
    });
    await s.world.clock.sleep(HOUR);
    return s;
  }

  test('status shows what is done, moving and held, and park tidies up without the plan', async () => {
    const s = await interrupted();
    expect((await readStatus(s.world.api, s.world.clock)).journals).toMatchObject([
      {
        cluster: 'prod',
        state: 'interrupted',
        operator: 'tester',
        digest: s.plan.digest,
        held: ['web'],
      },
    ]);
    expect(await parkRuns(optionsOf(s))).toMatchObject([{ outcome: 'parked' }]);
    expect(healthy(s.group('web'))).toBe(5);
    const [journal] = (await readStatus(s.world.api, s.world.clock)).journals;
    expect(journal).toMatchObject({ state: 'parked', moving: [], held: ['web'], brakes: 0 });
    expect(journal.steps.at(-1)).toMatchObject({ state: 'started', hostsDone: 2, hostsPlanned: 5 });
    const { outcome, record } = await s.apply();
    expect([outcome, record.runs.map((run) => run.outcome)]).toEqual([
      'done',
      ['interrupted', 'parked', 'done'],
    ]);
  });

  test('abandon says what will roll, and then it does', async () => {
    const s = await interrupted();
    const preview = await previewAbandonment(s.world.api);
    expect(preview[0].consequences).toEqual([expect.stringMatching(/web-0\d and web-0\d will be replaced/)]);
    await abandonRuns(preview, optionsOf(s));
    expect(marksIn(s.world.api.objects())).toEqual([]);
    await s.world.clock.sleep(HOUR);
    expect(s.drainedOf('web')).toHaveLength(5);
    expect((await readStatus(s.world.api, s.world.clock)).journals[0].state).toBe('abandoned');
  });

  test('abandon finds the marks when the journal is gone', async () => {
    const s = await interrupted();
    const ref = { ...Kind.configMap, namespace: 'refit-system', name: 'journal.eksa-system.prod' };
    await s.world.api.write({ verb: 'delete', ref });
    await abandonRuns(await previewAbandonment(s.world.api), optionsOf(s));
    expect(marksIn(s.world.api.objects())).toEqual([]);
  });

  test('a misspelt cluster is refused, and not found to be at rest', async () => {
    const s = await scene(SITE);
    await expect(parkRuns(optionsOf(s), ['prdo'])).rejects.toThrow('There is no cluster called prdo.');
    await expect(previewAbandonment(s.world.api, ['prod', 'prdo'])).rejects.toThrow('prdo');
  });

  test('a plan carries on without its files once its new passwords are written', async () => {
    const small = site([{ name: 'web', count: 1 }]);
    const hosts = small.hosts.map((host) => ({ ...host, password: 'second-password' }));
    const s = await scene(small, { ...upgraded(small), hosts });
    expect(await s.apply({ deadline: s.world.clock.now() + 1.5 * HOST_TIME })).toMatchObject({
      outcome: 'parked',
    });
    expect(await s.apply({ secrets: undefined })).toMatchObject({ outcome: 'done' });
  });

  test('a new plan from the same files takes over, and drains only what is left', async () => {
    const s = await interrupted();
    const next = await planOn(s.world, filesOf(upgraded(SITE)));
    expect(next.plan.steps.flatMap((step) => step.hosts ?? [])).toHaveLength(3);
    expect(await next.apply()).toMatchObject({ outcome: 'done' });
    expect([s.drainedOf('web').length, marksIn(s.world.api.objects())]).toEqual([5, []]);
  });

  test('a new plan that takes the marks over takes the journal too, though it parks before any step', async () => {
    const s = await interrupted();
    await parkRuns(optionsOf(s));
    const next = await planOn(s.world, filesOf(upgraded(SITE)));
    await next.apply({ park: AbortSignal.abort() });
    expect(await parkRuns(optionsOf(s))).toMatchObject([
      { outcome: 'parked', record: { digest: next.plan.digest } },
    ]);
  });

  test('a plan that reverts a bad image frees the only spare, and the plan it replaced is then stale', async () => {
    const web = { ...site([{ name: 'web', count: 2 }]), hosts: hostsOf({ cp: 2, web: 3 }) };
    const s = await scene(web, web);
    const broken = filesOf(web).map((file) => ({
      ...file,
      text: file.text.replace(imageFor('1.33'), `${imageFor('1.33')}.bad`),
    }));
    const bad = await planOn(s.world, broken);
    const clock = s.meanwhile(
      () => s.drainedOf('cp').length > 0,
      () => s.world.faults.breakImage('.bad'),
    );
    expect(await bad.apply({ clock, hostTimeout: 10 * MINUTE })).toMatchObject({ outcome: 'halted' });

    const revert = await planOn(s.world, filesOf(web));
    expect(revert.plan.findings.filter(({ severity }) => severity === 'error')).toEqual([]);
    const result = await revert.apply();
    expect(result.outcome, result.message).toBe('done');
    expect([healthy(s.group('web')), s.group('web').infrastructureTemplate.name]).toEqual([2, 'prod-web-3']);
    expect(marksIn(s.world.api.objects())).toEqual([]);
    const again = await bad.apply({ hostTimeout: 10 * MINUTE });
    expect([again.outcome, marksIn(s.world.api.objects())], again.message).toEqual(['stale', []]);
  });
});

test('a plan with no steps for a parked cluster says that it is still held', async () => {
  const SITE = site([{ name: 'web', count: 6 }]);
  const s = await scene(SITE);
  const inventory = filesOf(SITE).filter(({ file }) => file.endsWith('.csv'));
  const codesFor = async (files) => (await planOn(s.world, files)).plan.findings.map(({ code }) => code);
  expect(await codesFor(inventory)).not.toContain('marks-left');
  const deadline = s.world.clock.now() + 3 * HOST_TIME;
  expect(await s.apply({ deadline })).toMatchObject({ outcome: 'parked' });
  expect(await codesFor(inventory)).toContain('marks-left');
  expect(await codesFor(filesOf(upgraded(SITE)))).not.toContain('marks-left');
});
