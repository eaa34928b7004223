import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { Kind } from '../../src/kube/kinds.js';
import { fleetText, shop, shopNames, writeShops } from '../sites/shops.js';
import { hasServerTools } from '../support/api-server.js';
import { filesOf } from '../support/fleet-files.js';
import { realWorld } from '../support/world.js';
import { desk, marksOn } from './support.js';

const until = (condition) => vi.waitUntil(condition, { timeout: 180_000, interval: 20 });

test.skipIf(!hasServerTools)(
  'three sites finish, though the run is killed, a server goes away, and one is left to a Job',
  async () => {
    const minutesPerHost = 0.2 / 60;
    const shops = shopNames(3).map((name) => ({ ...shop(name), policy: { minutesPerHost } }));
    const worlds = await Promise.all(
      shops.map(async (each) => {
        const world = await realWorld({ files: filesOf(each), minutesPerHost });
        onTestFinished(world.stop);
        return world;
      }),
    );
    const [canary, flaky, last] = worlds;
    const { cwd, run, start } = desk(canary);
    writeShops(cwd, shops);
    const describeFleet = (kubeconfigs) => {
      const sites = shopNames(3).map((name, index) => ({
        name,
        files: [`sites/${name}`],
        kubeconfig: kubeconfigs[index].kubeconfig,
      }));
      writeFileSync(join(cwd, 'fleet.yaml'), fleetText(sites, { parallel: 1 }));
    };
    const outcomesOf = async (command) =>
      JSON.parse((await run(`fleet ${command} plans -o json`)).stdout).sites.map(({ outcome }) => outcome);

    describeFleet([canary, flaky, flaky]);
    expect(await run('fleet plan fleet.yaml')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('reach the same management cluster'),
    });
    describeFleet(worlds);
    expect(await run('fleet plan fleet.yaml --out plans')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('3 sites alike'),
    });
    expect(await outcomesOf('verify')).toEqual(['holds', 'holds', 'holds']);

    const apply = (...more) =>
      start('fleet apply plans --auto-approve --gate', 'echo $REFIT_SITE $REFIT_HOST >> gated', ...more);
    const killed = apply();
    await until(() => canary.log.drained.length > 0);
    killed.child.kill('SIGKILL');
    await killed.result;
    // Saves half a minute of waiting for the dead run's lock.
    const lease = { ...Kind.lease, namespace: 'refit-system', name: 'refit' };
    await canary.api.write({ verb: 'patch', ref: lease, patch: { spec: { leaseDurationSeconds: 1 } } });
    expect(await outcomesOf('status')).toEqual(['crashed', 'not-started', 'not-started']);

    const resumed = apply();
    await until(() => flaky.log.drained.length > 0);
    await flaky.restart(async () => {
      await until(() => /shop-002 .*Trying again/.test(resumed.output.stderr));
      expect(await outcomesOf('status')).toEqual(['done', 'unknown', 'not-started']);
      resumed.child.kill('SIGINT');
    });
    expect((await resumed.result).code, resumed.output.stderr).toBe(5);
    expect(last.log.events).toEqual([]);

    // No kubelet runs here, so the Job's arguments are run as its service account.
    await last.kubectl(['apply', '-f', 'deploy/rbac.yaml', '-f', 'deploy/job.yaml']);
    const token = (await last.kubectl(['create', 'token', 'refit-apply', '-n', 'refit-system'])).trim();
    const account = join(cwd, 'account');
    writeFileSync(
      account,
      readFileSync(last.kubeconfig, 'utf8').replace(/"token":\s*"[^"]*"|token: \S+/, `"token": "${token}"`),
    );
    const [{ args }] = parse(readFileSync('deploy/job.yaml', 'utf8')).spec.template.spec.containers;
    const mounted = (arg) =>
      arg.replace('/change/plan.json', 'plans/shop-003.json').replace('/change', 'sites/shop-003');
    const watching = start('fleet status plans --watch 1s');
    const job = await run(`${args.map(mounted).join(' ')} --kubeconfig account`);
    expect(job.code, job.stderr).toBe(0);

    const finished = await apply().result;
    expect(finished.code, finished.stderr).toBe(0);
    expect(await watching.result).toMatchObject({ code: 0, stdout: expect.stringMatching(/3 done\.\n$/) });
    for (const world of worlds) expect([world.log.drained.length, await marksOn(world)]).toEqual([2, []]);
    const gated = new Set(readFileSync(join(cwd, 'gated'), 'utf8').trim().split('\n'));
    expect([...gated].sort()).toEqual(
      shopNames(2).flatMap((name) => [`${name} ${name}-cp-01`, `${name} ${name}-web-01`]),
    );
  },
);
