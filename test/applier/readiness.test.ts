import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { writePlan } from '../../src/plan/file.js';
import { makePlan } from '../../src/planner/planner.js';
import { HOUR } from '../../src/support/duration.js';
import { hasServerTools } from '../support/api-server.js';
import { refit } from '../support/cli.js';
import { filesOf, inputsOf, upgraded } from '../support/fleet-files.js';
import { intercepting, planOn } from '../support/operator.js';
import { realWorld } from '../support/world.js';
import { scene, site } from './scene.js';

const SITE = site(
  [
    { name: 'web', count: 2 },
    { name: 'db', count: 1 },
  ],
  3,
);

/** Of a plan that rebuilds these. The controllers stand still, so a status that is patched stays. */
async function readiness(replace: string[], harm: (s) => unknown, workload = {}) {
  const s = await scene(SITE);
  const { plan } = await planOn(s.world, [], { replace });
  const machineOn = (host) =>
    [s.group(), s.group('web'), s.group('db')]
      .flatMap(({ machines }) => machines)
      .find((each) => each.host === host);
  const setStatus = (object, status) =>
    s.world.api.write({ verb: 'patch', ref: refTo(object), subresource: 'status', patch: { status } });
  const store = s.world.api.workloadStore('eksa-system/prod');
  await harm({ ...s, machineOn, setStatus, store });
  const api = {
    ...intercepting(s.world.api, (call) => call()),
    workload: async () => ({ ...intercepting(store, (call) => call()), ...workload }),
  };
  const found = await verifyPlan(plan, { api, clock: s.world.clock });
  expect(found.problems).toEqual([]);
  return found.readiness.map(({ severity, code, message }) => `${severity} ${code} ${message}`);
}

const failing =
  (...hosts) =>
  ({ world }) =>
    Promise.all(hosts.map(world.faults.failNode)).then(() => world.clock.sleep(0));
const withEtcdDown =
  (...hosts) =>
  async ({ machineOn, setStatus }) => {
    for (const { object } of hosts.map(machineOn)) {
      const conditions = object.status.conditions.map((each) =>
        each.type === 'EtcdMemberHealthy' ? { ...each, status: 'False', message: 'alarm NOSPACE' } : each,
      );
      await setStatus(object, { conditions });
    }
  };
const expiringIn =
  (hours, hosts = ['cp-01']) =>
  async ({ machineOn, setStatus, world }) => {
    const certificatesExpiryDate = new Date(world.clock.now() + hours * HOUR).toISOString();
    for (const host of hosts) await setStatus(machineOn(host).object, { certificatesExpiryDate });
  };
const budgetOn =
  (host) =>
  ({ machineOn, store }) =>
    store.load([
      {
        apiVersion: 'policy/v1',
        kind: 'PodDisruptionBudget',
        metadata: { name: 'one', namespace: 'db' },
        spec: { selector: {} },
        status: { disruptionsAllowed: 0 },
      },
      {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'pg', namespace: 'db' },
        spec: { nodeName: machineOn(host).node },
        status: { phase: 'Running' },
      },
    ]);

test.each([
  [
    'a node of a group that moves',
    ['web-01'],
    failing('web-02'),
    [/^error node-not-ready .*prod web: web-02/],
  ],
  ['a node of another group', ['web-01'], failing('db-01'), [/^warning node-not-ready .*db-01/]],
  ['the very node that is rebuilt', ['web-01'], failing('web-01'), []],
  ['an etcd member', ['web-01'], withEtcdDown('cp-02'), [/^error etcd-unhealthy .*cp-02.*NOSPACE/]],
  ['the etcd member that is rebuilt', ['cp-02'], withEtcdDown('cp-02'), []],
  [
    'most of etcd, though it is rebuilt',
    ['type=cp'],
    withEtcdDown('cp-01', 'cp-02'),
    [/^error etcd/, /^error etcd/],
  ],
  ['expired certificates', ['web-01'], expiringIn(-1), [/^error certificate-expired .*cp-01/]],
  ['certificates with a day left', ['web-01'], expiringIn(24), [/^warning certificate-expiring/]],
  ['a day left, on the node to be rebuilt', ['cp-01'], expiringIn(24), [/^warning certificate-expiring/]],
  ['expired certificates on the one node to be rebuilt', ['cp-01'], expiringIn(-1), []],
  [
    'expired certificates on a quorum, though it is to be rebuilt',
    ['type=cp'],
    expiringIn(-1, ['cp-01', 'cp-02']),
    Array(2).fill(/^error certificate-expired/),
  ],
  ['certificates with a month left', ['web-01'], expiringIn(720), []],
  ['a budget on a drained host', ['web-01'], budgetOn('web-01'), [/^error drain-blocked .*db\/pg on web-01/]],
  ['a budget elsewhere', ['web-01'], budgetOn('web-02'), []],
])('%s', async (_, replace, harm, expected) => {
  expect(await readiness(replace, harm)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("the workload cluster's kubeconfig has expired", async () => {
  expect(await readiness(['web-01'], () => {}, { credentialsExpiry: async () => 0 })).toEqual([
    expect.stringMatching(/^error certificate-expired .*prod-kubeconfig/),
  ]);
});

test.each([
  ['does not answer would stop the window', 'unavailable', 'error'],
  ['this role may not read would not', 'forbidden', 'warning'],
])('a workload cluster that %s', async (_, failure, severity) => {
  const list = () => Promise.reject(new KubeError(failure, 'No luck.'));
  expect(await readiness(['web-01'], () => {}, { list })).toEqual([
    expect.stringMatching(
      new RegExp(`^${severity} readiness-unchecked Not checked in prod: Nodes.* No luck`),
    ),
  ]);
});

test.skipIf(!hasServerTools)(
  'on a real API server, verify exits with 4 for a budget, and sees calls to a removed API',
  async () => {
    const small = site([{ name: 'web', count: 1 }]);
    const world = await realWorld({ files: filesOf(small), extraApis: ['networking.k8s.io/v1beta1'] });
    onTestFinished(world.stop);
    const inputs = inputsOf(upgraded(small));
    const plan = makePlan(inputs.desired, await observeCluster(world.api, inputs));
    const file = join(mkdtempSync(join(tmpdir(), 'refit-ready-')), 'plan.json');
    await writePlan(file, plan);
    const verify = (...flags) => refit(['verify', file, '--kubeconfig', world.kubeconfig, ...flags]);
    expect(await verify()).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Nothing was found that would stop the window.\n$/),
    });

    // This server removes that version in 1.37.
    await world.kubectl(['get', '--raw', '/apis/networking.k8s.io/v1beta1/servicecidrs']);
    const reaching = async (to) =>
      (await verifyPlan({ ...plan, clusters: [{ ...plan.clusters[0], to }] }, world)).readiness;
    expect(await reaching('1.36')).toEqual([]);
    expect(await reaching('1.37')).toMatchObject([
      { code: 'api-removed', message: expect.stringContaining('servicecidrs in networking.k8s.io/v1beta1') },
    ]);

    const [{ metadata: node }] = await world.api.list(Kind.node);
    await world.kubectl(['run', 'pg', '--image=pg', `--overrides={"spec":{"nodeName":"${node.name}"}}`]);
    await world.kubectl([
      'patch',
      'pod',
      'pg',
      '--subresource=status',
      '--type=merge',
      '-p',
      '{"status":{"phase":"Running"}}',
    ]);
    await world.kubectl(['create', 'pdb', 'pg', '--selector=run=pg', '--min-available=1']);
    const { code, stdout } = await verify('-o', 'json');
    expect([code, JSON.parse(stdout)]).toMatchObject([
      4,
      { holds: true, ready: false, readiness: [{ code: 'drain-blocked', cluster: 'prod' }] },
    ]);
  },
  180_000,
);
