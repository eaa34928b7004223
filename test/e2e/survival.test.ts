import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Kind } from '../../src/kube/kinds.js';
import { hasServerTools } from '../support/api-server.js';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';
import { realWorld } from '../support/world.js';
import { desk, marksOn } from './support.js';

const APPLY = 'apply plan.json --auto-approve';
const until = (condition) => vi.waitUntil(condition, { timeout: 120_000, interval: 20 });

let world;
afterEach(() => world?.stop());

async function planned(group, secondsPerHost = 0.2) {
  const minutesPerHost = secondsPerHost / 60;
  const site = {
    clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups: [{ name: 'web', ...group }] }],
    hosts: hostsOf({ cp: 2, web: group.count + 1 }),
    policy: { minutesPerHost },
  };
  world = await realWorld({ files: filesOf(site), minutesPerHost });
  const operator = desk(world, filesOf(upgraded(site)));
  const { code, stdout } = await operator.run('plan -f . --out plan.json');
  expect(code, stdout).toBe(0);
  return operator;
}

async function expectFinished(operator, hosts) {
  expect([world.log.drained.length, world.log.wiped.length, await marksOn(world)]).toEqual([
    hosts,
    hosts,
    [],
  ]);
  expect(await operator.run('plan -f . --detailed-exitcode')).toMatchObject({ code: 0 });
}

describe.skipIf(!hasServerTools)('on a real API server', () => {
  test('apply rides out a restart of the server, and a second apply is kept out meanwhile', async () => {
    const operator = await planned({ count: 3 });
    const runs = [0, 1].map(() => operator.start(`${APPLY} --lock-timeout 0s`));
    const loser = await Promise.race(runs.map(({ result }) => result));
    expect([loser.code, loser.stderr]).toEqual([1, expect.stringContaining('holds the lock')]);

    const winner = runs.find(({ child }) => child.exitCode === null);
    await until(() => world.log.drained.length > 0);
    await world.restart(() => until(() => winner.output.stderr.includes('Trying again')));
    expect((await winner.result).code, winner.output.stderr).toBe(0);
    await expectFinished(operator, 4);
  });

  test('killed again and again, it ends as a clean run would', async () => {
    const operator = await planned({ count: 3, surge: 0, unavailable: 1 });
    const moments = [
      async () => (await marksOn(world)).length > 0,
      () => world.log.wiped.length > 0,
      () => world.log.drained.length === 2,
      () => world.log.drained.length === 4,
    ];
    for (const [index, moment] of moments.entries()) {
      const { child, result } = operator.start(APPLY);
      await until(moment);
      child.kill('SIGKILL');
      expect((await result).code).toBeNull();
      // The first lease is left to lapse. Shortening the others saves half a minute each.
      const lease = { ...Kind.lease, namespace: 'refit-system', name: 'refit' };
      if (index > 0)
        await world.api.write({
          verb: 'patch',
          ref: lease,
          patch: { spec: { leaseDurationSeconds: 1 } },
        });
    }
    expect((await operator.run('status')).stdout).toMatch(/prod: crashed.*next .*refit apply/s);
    const last = await operator.run(APPLY);
    expect(last.code, last.stderr).toBe(0);
    await expectFinished(operator, 4);
  });

  test('one plan is carried over three windows, from two machines', async () => {
    const operator = await planned({ count: 8 }, 1);
    const elsewhere = desk(world);
    copyFileSync(join(operator.cwd, 'plan.json'), join(elsewhere.cwd, 'plan.json'));
    const expectParked = async ({ code, stdout, stderr }) => {
      expect(code, stderr).toBe(5);
      expect(stdout).toContain('Run the same command to carry on');
      expect(world.log.groups.get('eksa-system/prod-web').available).toBeGreaterThanOrEqual(8);
    };

    const first = operator.start(APPLY);
    await until(() => world.log.drained.length >= 2);
    first.child.kill('SIGINT');
    await expectParked(await first.result);
    expect((await elsewhere.run('status')).stdout).toMatch(/prod: parked.*held +web/s);

    await expectParked(await elsewhere.run(`${APPLY} --window 8s`));
    expect(await operator.run(`${APPLY} --window 1h`)).toMatchObject({ code: 0 });
    await expectFinished(operator, 9);
  });

  test('SIGTERM leaves with the brakes on, park tidies up, and abandon hands the rest to the controllers', async () => {
    const operator = await planned({ count: 5 }, 1);
    const run = operator.start(APPLY);
    await until(() => world.log.drained.length >= 2);
    run.child.kill('SIGTERM');
    expect(await run.result).toMatchObject({ code: 1, stderr: expect.stringContaining('brakes on') });
    await world.runUntilIdle();
    expect(world.log.drained).toHaveLength(2);

    expect(await operator.run('park')).toMatchObject({ code: 0, stdout: expect.stringContaining('Parked') });
    // Seals, and the marks of original Machines, outlast parking and stop nothing.
    expect((await marksOn(world)).filter((mark) => !/\/(seal|original)$/.test(mark)).sort()).toEqual([
      'MachineDeployment/prod-web cluster.x-k8s.io/paused',
      'MachineDeployment/prod-web refit.dev/hold',
    ]);
    expect(await operator.run('abandon')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('will be replaced'),
    });
    expect(await operator.run('abandon --auto-approve')).toMatchObject({ code: 0 });
    await until(() => world.log.drained.length === 6);
    expect(await marksOn(world)).toEqual([]);
  });
});
