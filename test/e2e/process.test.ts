// One rollout is carried through these tests in order. Its gate lets a worker go only when a test says so.

import { spawn } from 'node:child_process';
import { sign } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { readJournals } from '../../src/applier/journal/stored.js';
import { Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { hasServerTools } from '../support/api-server.js';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';
import { isAlive } from '../support/processes.js';
import { realWorld } from '../support/world.js';
import { desk, marksOn } from './support.js';

const APPLY = 'apply plan.json --auto-approve';
const GATE = ['--gate', 'PASSWORD=hunter2 ./gate.sh --login hunter2'];
const GATE_SCRIPT = `#!/bin/sh
[ "$REFIT_GROUP" = control-plane ] && exit 0
trap '' TERM
sleep 600 &
echo $! > pid.new && mv pid.new pid
until rm pass 2>/dev/null; do sleep 0.1; done
`;
const LEASE = { ...Kind.lease, namespace: 'refit-system', name: 'refit' };
const HELD = 'MachineDeployment/prod-web refit.dev/hold';
const until = (condition) => vi.waitUntil(condition, { timeout: 120_000, interval: 50 });

let world;
let operator;
const path = (name) => join(operator.cwd, name);
const drainedWorkers = () => world.log.drained.filter((host) => host.startsWith('web-')).length;

/** Waits until the gate is asked about a worker, and gives the id of a process that the gate started. */
async function atGate() {
  await until(() => existsSync(path('pid')));
  const pid = Number(readFileSync(path('pid'), 'utf8'));
  rmSync(path('pid'));
  return pid;
}

/** Runs apply at the end of a shell command. */
function startUnder(command) {
  const args = [process.execPath, resolve('bin/refit.js'), ...APPLY.split(' '), ...GATE];
  const env = { ...process.env, KUBECONFIG: world.kubeconfig };
  const child = spawn('sh', ['-c', command, 'sh', ...args], { cwd: operator.cwd, env });
  child.stderr.resume();
  return { child, code: once(child, 'exit').then(([code]) => code) };
}

async function expectLeftSafely(gate) {
  expect(await marksOn(world)).toContain(HELD);
  expect([await world.api.get(LEASE), isAlive(gate)]).toEqual([undefined, false]);
}

describe.skipIf(!hasServerTools)('the process of a run', () => {
  beforeAll(async () => {
    const minutesPerHost = 0.5 / 60;
    const site = {
      clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups: [{ name: 'web', count: 3 }] }],
      hosts: hostsOf({ cp: 2, web: 4 }),
      policy: { minutesPerHost },
    };
    world = await realWorld({ files: filesOf(site), minutesPerHost });
    operator = desk(world, filesOf(upgraded(site)));
    expect(await operator.run('plan -f . --out plan.json')).toMatchObject({ code: 0 });
    writeFileSync(path('gate.sh'), GATE_SCRIPT, { mode: 0o755 });
  }, 180_000);
  afterAll(() => world?.stop());

  test('a gate that is not found, or a full log, fails before the first write', async () => {
    const stderr = expect.stringContaining('./gone.sh is not found');
    expect(await operator.run(APPLY, '--gate', './gone.sh')).toMatchObject({ code: 1, stderr });
    if (existsSync('/dev/full')) expect(await startUnder('exec "$@" >/dev/full').code).toBe(1);
    expect(await world.api.get({ ...Kind.namespace, name: 'refit-system' })).toBeUndefined();
  });

  test('Ctrl-C says at once that a control plane must finish', async () => {
    world.faults.slowHost('cp-02', 6);
    const { child, output, result } = operator.start(APPLY, ...GATE);
    await until(() => world.log.wiped.length > 0);
    child.kill('SIGINT');
    await until(() => /control.plane.* (runs to its end|must finish)/.test(output.stderr));
    expect(world.log.drained).toEqual([]);
    expect([(await result).code, world.log.drained]).toEqual([5, ['cp-01']]);
  });

  test.each(['SIGTERM', 'SIGHUP'])(
    '%s holds the workers, and ends the gate before the lock goes',
    async (signal) => {
      const { child, result } = operator.start(APPLY, ...GATE);
      const gate = await atGate();
      child.kill(signal);
      await until(async () => !(await world.api.get(LEASE)));
      await expectLeftSafely(gate);
      expect(await result).toMatchObject({ code: 1, stderr: expect.stringContaining('web is held') });
    },
  );

  test('status names the gate without its secrets, and park does not go on without it', async () => {
    const { stdout } = await operator.run('status');
    expect(stdout).toMatch(/gate +\.\/gate\.sh \.\.\.\n.*next .*refit park --gate/s);
    const stored = [await readJournals(world.api), await world.api.list(KubeadmKind.controlPlane)];
    expect(JSON.stringify([stdout, stored])).not.toContain('hunter2');
    expect(await operator.run('park')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--no-gate'),
    });
    expect([drainedWorkers(), existsSync(path('pid'))]).toEqual([0, false]);
  });

  test('a run halts while its token can still hold the workers', async () => {
    const everything = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
    const config = JSON.parse(readFileSync(await world.kubeconfigFor('night-shift', everything), 'utf8'));
    const [header, claims] = config.users[0].user.token.split('.');
    const key = readFileSync(join(dirname(world.kubeconfig), 'accounts.key'));
    const issue = (seconds) => {
      const exp = Math.floor(Date.now() / 1000) + seconds;
      const body = JSON.stringify({ ...JSON.parse(Buffer.from(claims, 'base64url').toString()), exp });
      const signed = `${header}.${Buffer.from(body).toString('base64url')}`;
      const signature = sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' });
      writeFileSync(path('token.new'), `${signed}.${signature.toString('base64url')}`);
      renameSync(path('token.new'), path('token'));
    };
    issue(3600);
    config.users[0].user = { tokenFile: path('token') };
    writeFileSync(path('config'), JSON.stringify(config));

    const { result } = operator.start(`${APPLY} --kubeconfig config`, ...GATE);
    const gate = await atGate();
    issue(60);
    expect(await result).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/credentials .* expire at/),
    });
    await expectLeftSafely(gate);
  });

  test('a log that fills halts the run', async () => {
    const { code } = startUnder('ulimit -f 64; exec "$@" >>log 2>&1');
    await atGate();
    appendFileSync(path('log'), ' '.repeat(2 ** 16));
    writeFileSync(path('pass'), '');
    expect(await code).toBe(1);
    const [{ record }] = await readJournals(world.api);
    const message = expect.stringContaining('The output cannot be written');
    expect(record.runs.at(-1)).toMatchObject({ outcome: 'halted', message });
    expect([await world.api.get(LEASE), await marksOn(world)]).toEqual([
      undefined,
      expect.arrayContaining([HELD]),
    ]);
    rmSync(path('pid'), { force: true });
  });

  test('under nohup it outlives its terminal, and after SIGKILL status says that claims are open', async () => {
    const { child, code } = startUnder('exec nohup "$@" >/dev/null');
    const gate = await atGate();
    child.stderr.destroy();
    child.kill('SIGHUP');
    expect((await operator.run('status')).stdout).toMatch(/holds the lock.*prod: running/s);
    expect(child.exitCode).toBeNull();

    child.kill('SIGKILL');
    await code;
    await until(() => !isAlive(gate));
    const { stdout } = await operator.run('status');
    expect(stdout).toMatch(/prod: crashed.*claims are still open in web.*next +refit park --gate/s);
    await world.api.write({ verb: 'patch', ref: LEASE, patch: { spec: { leaseDurationSeconds: 1 } } });
  });

  test('Ctrl-C while a replacement joins says what is moving, and drains no further host', async () => {
    const { child, result } = operator.start(APPLY, ...GATE);
    await atGate();
    const [wiped, drained] = [world.log.wiped.length, drainedWorkers()];
    for (const host of hostsOf({ web: 4 })) world.faults.slowHost(host.name, 10);
    writeFileSync(path('pass'), '');
    await until(() => world.log.wiped.length > wiped);
    writeFileSync(path('pass'), '');
    child.kill('SIGINT');
    const { code, stderr } = await result;
    expect([code, drainedWorkers()], stderr).toEqual([5, drained + 1]);
    expect(stderr).toMatch(new RegExp(`Parking: .*\\n(.*\\n)*.* [!i] .*${world.log.wiped.at(-1)}`));
    world.faults.repair();
  });

  test('the gate is remembered without the journal, until --no-gate finishes the plan', async () => {
    for (const each of await world.api.list(Kind.configMap, { namespace: 'refit-system' }))
      await world.api.write({ verb: 'delete', ref: refTo(each) });
    expect((await operator.run('status')).stdout).toMatch(/prod: .*gate +\.\/gate\.sh/s);
    expect(await operator.run(APPLY)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--no-gate'),
    });
    const { code, stderr } = await operator.run(`${APPLY} --no-gate`);
    expect([code, drainedWorkers(), await marksOn(world)], stderr).toEqual([0, 3, []]);
  });
});
