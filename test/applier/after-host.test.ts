import { expect, test } from 'vitest';
import { previewAbandonment } from '../../src/applier/abandon.js';
import { readStatus } from '../../src/applier/status.js';
import { Kind } from '../../src/kube/kinds.js';
import { renderStatus } from '../../src/render/status.js';
import { renderText } from '../../src/render/text.js';
import { MINUTE } from '../../src/support/duration.js';
import { sweep } from '../support/crash-sweep.js';
import { filesOf, upgraded } from '../support/fleet-files.js';
import { marksIn, planOn } from '../support/operator.js';
import { scene, site } from './scene.js';

const NO_SURGE = site([{ name: 'web', count: 2, surge: 0, unavailable: 1 }]);

/** A gate and an after-host command that write down what they were asked about the workers. */
function hooks(refuses = (_request) => false) {
  const calls = [];
  const note = (request, line) => request.group === 'web' && calls.at(-1) !== line && calls.push(line);
  return {
    calls,
    async gate(request) {
      note(request, `gate ${request.host}`);
      return { passed: true };
    },
    async afterHost(request) {
      note(request, `after ${request.host} > ${request.newHost}`);
      return { passed: !refuses(request), detail: 'still recovering' };
    },
    afterHostName: './ceph-after-host.sh',
  };
}

test.each([
  [1, (first) => ['web-03', first]],
  [0, (first, second) => [first, second]],
])('with surge %i it follows each host, and names its replacement', async (surge, replacementsOf) => {
  const { world, apply, drainedOf } = await scene(
    site([{ name: 'web', count: 2, surge, unavailable: 1 - surge }]),
  );
  const { calls, ...options } = hooks();
  expect(await apply(options)).toMatchObject({ outcome: 'done' });
  const drained = drainedOf('web');
  const replacements = replacementsOf(...drained);
  expect(calls).toEqual(
    drained.flatMap((host, index) => [`gate ${host}`, `after ${host} > ${replacements[index]}`]),
  );
  expect(marksIn(world.api.objects())).toEqual([]);
});

test('one that refuses stops the group, and is still owed without the journal', async () => {
  const { world, apply, drainedOf } = await scene(NO_SURGE);
  const halted = await apply({ ...hooks(({ group }) => group === 'web'), gateTimeout: 5 * MINUTE });
  expect(drainedOf('web')).toHaveLength(1);
  const [first] = drainedOf('web');
  expect(halted.cause).toBe(`The after-host command did not pass for ${first} within 5m: still recovering`);
  expect(renderStatus(await readStatus(world.api, world.clock), { color: false })).toContain(
    '--after-host <./ceph-after-host.sh>',
  );
  expect((await previewAbandonment(world.api))[0].consequences).toContain(
    `the after-host command will not be run for ${first}.`,
  );

  const journal = { ...Kind.configMap, namespace: 'refit-system', name: 'journal.eksa-system.prod' };
  await world.api.write({ verb: 'delete', ref: journal });
  await expect(apply({ gate: false })).rejects.toThrow('Give --after-host again');
  const { calls, ...options } = hooks();
  expect(await apply(options)).toMatchObject({ outcome: 'done' });
  expect(calls[0]).toBe(`after ${first} > ${first}`);
});

test('it passes for every host, with the same replacement, wherever the run is killed', async () => {
  await sweep(
    async () => {
      const { calls, ...options } = hooks();
      return { ...(await scene(NO_SURGE)), options, calls };
    },
    ({ calls }) => [...new Set(calls)],
    /refit.dev\/(owed-.*web|replacement)|owed-\w+":null/,
  );
}, 300_000);

test('Ctrl-C leaves one that refuses to the next run, which may waive it', async () => {
  const { world, apply } = await scene(NO_SURGE);
  const park = new AbortController();
  const options = hooks(({ group }) => group === 'web' && !park.abort());
  expect(await apply({ ...options, park: park.signal })).toMatchObject({
    outcome: 'parked',
    message: expect.stringMatching(/the after-host command has yet to pass for web-0\d/),
  });
  expect(await apply({ gate: false, afterHost: false })).toMatchObject({ outcome: 'done' });
  expect(marksIn(world.api.objects())).toEqual([]);
});

test('it follows the hosts of a group that is removed, which nothing replaces', async () => {
  const current = site([
    { name: 'db', count: 1 },
    { name: 'web', count: 2 },
  ]);
  const desired = { ...current, clusters: site([{ name: 'db', count: 1 }]).clusters };
  const { world, apply, drainedOf } = await scene(current, desired);
  const { calls, ...options } = hooks();
  expect(await apply(options)).toMatchObject({ outcome: 'done' });
  expect(calls).toEqual(drainedOf('web').flatMap((host) => [`gate ${host}`, `after ${host} > undefined`]));
  expect(calls).toHaveLength(4);
  expect(marksIn(world.api.objects())).toEqual([]);
});

test('the next plan prefers the times that a run measured, and says so', async () => {
  const guessed = site([{ name: 'web', count: 2 }], 1, { minutesPerHost: 30 });
  const { world, apply, plan } = await scene(guessed);
  expect(plan.policy.measured).toBeUndefined();
  await apply();
  const { plan: next } = await planOn(world, filesOf(upgraded(guessed)), { replace: ['type=web'] });
  expect(next.policy.measured).toEqual([
    { namespace: 'eksa-system', cluster: 'prod', group: 'web', minutes: 2, hosts: 2 },
  ]);
  expect(next.forecast.minutes).toBe(4);
  expect(renderText(next, { color: false, width: 100 })).toContain(
    '2m a host, as earlier runs measured, in web',
  );
});
