// One site's change from adoption to the change board's report, on two real API servers. Ceph and the chat are stand-ins.

import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { hasServerTools } from '../support/api-server.js';
import { writeFakeCeph } from '../support/ceph.js';
import { filesOf } from '../support/fleet-files.js';
import { findTool } from '../support/tools.js';
import { realWorld } from '../support/world.js';
import { desk, marksOn } from './support.js';

const RACKS = {
  'cp-01': 'r1',
  'cp-02': 'r2',
  'gpu-01': 'r1',
  'gpu-02': 'r2',
  'ceph-01': 'r3',
  'ceph-02': 'r4',
};
const SITE = {
  clusters: [
    {
      name: 'prod',
      controlPlane: { count: 1 },
      groups: [
        { name: 'gpu', count: 1 },
        { name: 'ceph', count: 2, surge: 0, unavailable: 1 },
      ],
    },
  ],
  hosts: Object.entries(RACKS).map(([name, rack]) => ({
    name,
    labels: `type=${name.slice(0, -3)}|rack=${rack}`,
  })),
};

const hook = (name) => resolve('examples/hooks', name);
const HOOKS = [
  '--gate',
  hook('ceph-gate.sh'),
  '--after-host',
  hook('ceph-after-host.sh'),
  '--notify',
  `[ $REFIT_EVENT != run-ended ] || ${hook('chat.mjs')}`,
];

describe.skipIf(!hasServerTools || !findTool('jq') || !findTool('flock'))('a site with Ceph and GPUs', () => {
  let world;
  let evening;
  let night;
  let digest;
  let ceph;
  let address;
  const posts = [];
  const server = createServer(async (request, response) => {
    if (request.method === 'POST') posts.push((await json(request)).text);
    response.end();
  });
  const read = (name) => readFileSync(join(evening.cwd, name), 'utf8');
  const write = (name, text) => writeFileSync(join(evening.cwd, name), text);
  const setPolicy = (spec) =>
    write(
      'site/policy.yaml',
      JSON.stringify({ apiVersion: 'refit.dev/v1', kind: 'Policy', metadata: { name: 'site' }, spec }),
    );
  const expectCode = async (running, code) => {
    const result = await running;
    expect(result.code, result.stdout + result.stderr).toBe(code);
    return result;
  };

  beforeAll(async () => {
    world = await realWorld({ files: filesOf(SITE), workload: true });
    [evening, night] = [desk(world), desk(world)];
    await once(server.listen(0, '127.0.0.1'), 'listening');
    address = `http://127.0.0.1:${server.address().port}`;
    ceph = writeFakeCeph(evening.cwd, ['ceph-01', 'ceph-02']);
  });
  beforeEach(() => {
    vi.stubEnv('CHAT_WEBHOOK_URL', `${address}/chat`);
    vi.stubEnv('CEPH', ceph);
    vi.stubEnv('NO_PROXY', '127.0.0.1');
    vi.stubEnv('no_proxy', '127.0.0.1');
  });
  afterAll(() => {
    server.close();
    return world?.stop();
  });

  test('is adopted as files that hold no password, that the server accepts, and that plan nothing', async () => {
    await expectCode(evening.run('export --out site'), 0);
    expect(readdirSync(join(evening.cwd, 'site'))).toEqual(['cluster-prod.yaml', 'hardware.csv']);
    expect(read('site/hardware.csv')).not.toContain('first-password');
    await world.kubectl([
      'apply',
      '--dry-run=server',
      '--validate=strict',
      '-f',
      join(evening.cwd, 'site/cluster-prod.yaml'),
    ]);
    await expectCode(evening.run('plan -f site --detailed-exitcode'), 0);
    expect((await expectCode(evening.run('export --out site'), 1)).stderr).toContain('is not empty');
  });

  test("gets an upgrade planned, within the policy's limits", async () => {
    write(
      'site/cluster-prod.yaml',
      read('site/cluster-prod.yaml')
        .replace(/(?<=1[.-])33/g, '34')
        .replace('https://images.example.com', address),
    );
    setPolicy({ protect: ['type=gpu'], maxHostsWiped: 2 });
    const blocked = JSON.parse((await expectCode(evening.run('plan -f site -o json'), 3)).stdout);
    expect(
      blocked.findings.filter(({ severity }) => severity === 'error').map(({ message }) => message),
    ).toEqual(
      expect.arrayContaining([expect.stringContaining('gpu-01'), expect.stringContaining('maxHostsWiped')]),
    );

    setPolicy({ maxHostsWiped: 6, rackLabel: 'rack', groups: { gpu: { minutesPerHost: 55 } } });
    expect((await expectCode(evening.run('plan -f site --out plan.json'), 0)).stdout).toContain(
      '55m a host in gpu',
    );
    ({ digest } = JSON.parse(read('plan.json')));
  });

  test('is checked and drilled the day before', async () => {
    const budget = {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name: 'trainer', namespace: 'default' },
      spec: { maxUnavailable: 0, selector: { matchLabels: { app: 'trainer' } } },
    };
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'trainer', namespace: 'default', labels: { app: 'trainer' } },
      spec: { nodeName: 'gpu-01', containers: [{ name: 'trainer', image: 'trainer' }] },
    };
    for (const object of [budget, pod]) await world.workload.api.write({ verb: 'create', object });
    const ref = { group: '', kind: 'Pod', ...pod.metadata };
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    await world.workload.api.write({ verb: 'patch', ref, subresource: 'status', patch: { status } });
    expect((await expectCode(evening.run('verify plan.json'), 4)).stdout).toMatch(
      /would stop the window.*trainer/s,
    );
    await world.workload.kubectl(['delete', 'pdb,pod', 'trainer', '--force']);
    await expectCode(evening.run('verify plan.json'), 0);

    const drill = await expectCode(evening.run('apply plan.json --rehearse --fault dead-host=gpu-02'), 1);
    expect(drill.stderr).toMatch(/gpu-02 .*check netboot and DHCP/);
    expect(world.log.drained).toEqual([]);
  });

  test('halts when Ceph does not recover, with one storage host done', async () => {
    const degrade = `[ "$REFIT_GROUP" != ceph ] || echo degraded > ceph.state; ${hook('ceph-after-host.sh')}`;
    const flags = HOOKS.with(3, degrade);
    const { stderr } = await expectCode(
      evening.run('apply plan.json --auto-approve --gate-timeout 8s', ...flags),
      1,
    );
    expect(stderr).toMatch(/after-host command did not pass for ceph-0\d .*not yet active\+clean/);
    expect(world.log.drained.filter((host) => host.startsWith('ceph'))).toHaveLength(1);
    expect(posts.at(-1)).toContain('has ended as halted');
  });

  test('is finished by the next shift, which has no file', async () => {
    write('ceph.state', 'healthy');
    expect((await expectCode(night.run('resume --auto-approve --no-gate'), 1)).stderr).toContain(
      'Give --after-host again',
    );
    await expectCode(night.run(`resume --auto-approve --digest ${digest}`, ...HOOKS), 0);
    const flags = [...new Set(read('ceph.log').trim().split('\n'))];
    const drained = world.log.drained.filter((host) => host.startsWith('ceph'));
    expect(flags).toEqual(
      drained.flatMap((host) => [`set-group noout ${host}`, `unset-group noout ${host}`]),
    );
    expect(drained).toHaveLength(2);
    expect(await marksOn(world)).toEqual([]);
  });

  test('has a rack rebuilt with no edit, by the times that were measured', async () => {
    const planned = await expectCode(evening.run('plan -f site --replace rack=r3 --out rack.json'), 0);
    expect(planned.stdout).toContain('as earlier runs measured, in ceph');
    // Checked first, so that the test asks no server but its own.
    const artifacts = JSON.parse(read('rack.json')).steps.flatMap((step) => step.artifacts ?? []);
    expect(artifacts.map(({ reference }) => reference)).toEqual([`${address}/ubuntu-kube-1-34.gz`]);
    const verified = await expectCode(evening.run('verify rack.json --check-artifacts'), 0);
    expect(verified.stdout).toContain('Found 1 of 1 artifact.');

    const before = world.log.drained.length;
    await expectCode(evening.run('apply rack.json --auto-approve', ...HOOKS.slice(0, 4)), 0);
    expect(world.log.drained.slice(before)).toEqual(['ceph-01']);
    expect(read('ceph.log')).toMatch(/\nset-group noout ceph-01\nunset-group noout ceph-01\n$/);
  });

  test('is written up afterwards, from the cluster alone', async () => {
    const { plans } = JSON.parse((await night.run('history -o json')).stdout);
    expect(plans).toMatchObject([
      { outcome: 'done', hosts: { planned: 1, done: 1 } },
      { digest, outcome: 'done', runs: [{ outcome: 'halted' }, { outcome: 'done' }] },
    ]);
    const { stdout } = await expectCode(night.run(`report -o markdown --digest ${digest.slice(7, 19)}`), 0);
    expect(stdout).toMatch(/^### Run done: .* 4 of 4 hosts done.*Run 1 halted .*placement groups.*Timeline/s);
  });
});
