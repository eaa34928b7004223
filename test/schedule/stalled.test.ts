// An edit that somebody made with no spare goes on by itself as soon as a plan supplies one.

import { describe, expect, onTestFinished, test } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { rehearse } from '../../src/index.js';
import { EksaKind, Kind } from '../../src/kube/kinds.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { withValue } from '../../src/support/json.js';
import { inSystem, PROD, site } from '../applier/scene.js';
import { Site, workers } from '../cluster-api/site.js';
import { desk, marksOn } from '../e2e/support.js';
import { hasServerTools } from '../support/api-server.js';
import { filesOf, hostsOf, imageFor } from '../support/fleet-files.js';
import { marksIn, planOn } from '../support/operator.js';
import { memoryWorld, realWorld } from '../support/world.js';
import { errorsOf, hostDocuments } from './plans.js';

const patch = ({ api }, ref, fields) => api.write({ verb: 'patch', ref, patch: fields });
const rolled = (plan) => plan.steps.filter(({ kind }) => kind === 'nodes.rollout').map(({ id }) => id);
const refusing = { gate: async () => ({ passed: false }), gateTimeout: 2 * MINUTE };
const STALE = { message: expect.stringContaining('expected no edit to wait for hardware') };

/** Nothing is drained while the run is away after its first step, nor past a gate. */
async function expectPaced(world, { plan, apply }) {
  expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
  const leave = new AbortController();
  const onEvent = ({ type }) => type === 'step-done' && leave.abort();
  expect(await apply({ leave: leave.signal, onEvent })).toMatchObject({ outcome: 'interrupted' });
  await world.clock.sleep(HOUR);
  expect(await apply(refusing)).toMatchObject({ outcome: 'halted' });
  expect(world.log.drained).toEqual([]);
  expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
  expect(marksIn(world.api.objects())).toEqual([]);
}

describe('an edit that EKS Anywhere has not rendered', () => {
  const fleet = site([{ name: 'w', count: 1 }]);
  const tight = { ...fleet, hosts: hostsOf({ cp: 1, w: 1 }) };
  const inventory = (hosts) => filesOf({ clusters: [], hosts });
  const DATACENTER = { ...EksaKind.datacenterConfig, namespace: 'default', name: 'prod' };
  const NEW_IMAGE = { spec: { osImageURL: imageFor('1.33').replace('.gz', '-b.gz') } };
  const BOTH = ['prod/control-plane/rollout', 'prod/workers/w/rollout'];
  const worldOf = (sketch) => memoryWorld({ files: filesOf(sketch), minutesPerHost: 1 });
  const stall = (world, edit = NEW_IMAGE) =>
    patch(world, DATACENTER, edit).then(() => world.clock.sleep(MINUTE));

  test('is paced when the spares come as YAML', async () => {
    const world = await worldOf(tight);
    await stall(world);
    const planned = await planOn(world, [hostDocuments(fleet)]);
    expect(rolled(planned.plan)).toEqual(BOTH);
    await expectPaced(world, planned);
  });

  test('stops a plan that was made while the cluster was paused', async () => {
    const world = await worldOf(tight);
    await stall(world);
    const pause = (paused) => patch(world, inSystem(Kind.cluster, 'prod'), { spec: { paused } });
    await pause(true);
    const { plan } = await planOn(world, inventory(fleet.hosts));
    expect([errorsOf(plan), rolled(plan), (await verifyPlan(plan, world)).problems]).toEqual([[], [], []]);
    await pause(false);
    expect((await verifyPlan(plan, world)).problems).toMatchObject([STALE]);
  });

  test('does not stop an earlier plan for other pools', async () => {
    const world = await worldOf(tight);
    const { apply } = await planOn(world, inventory(hostsOf({ gpu: 1 })));
    await stall(world);
    expect([(await apply()).outcome, world.log.events]).toEqual(['done', []]);
  });

  test('may be started if it moves no host, until it is edited again', async () => {
    const world = await worldOf(fleet);
    await world.faults.killBmc('w-02');
    await world.clock.sleep(10 * MINUTE);
    await stall(world, { spec: { loadBalancerInterface: 'eth1' } });
    const hosts = fleet.hosts.map((host) => (host.name === 'w-02' ? { ...host, password: 'new' } : host));
    const files = filesOf({ ...fleet, hosts }).map(({ file, text }) => ({
      file,
      text: text.replace('  tinkerbellIP:', '  loadBalancerInterface: eth1\n$&'),
    }));
    const { plan } = await planOn(world, files);
    expect([errorsOf(plan), plan.steps.map(({ id }) => id)]).toEqual([[], ['hardware/update']]);
    expect((await verifyPlan(plan, world)).problems).toEqual([]);
    await stall(world);
    expect((await verifyPlan(plan, world)).problems).toMatchObject([STALE]);
  });

  test.skipIf(!hasServerTools)(
    'is paced on a real API server, from a CSV alone',
    async () => {
      const world = await realWorld({ files: filesOf(tight) });
      onTestFinished(world.stop);
      const { run } = desk(world, inventory(fleet.hosts));
      expect((await run('plan -z hardware.csv --out early.json')).code).toBe(0);
      await patch(world, DATACENTER, NEW_IMAGE);
      const failure = async () => (await world.api.list(EksaKind.cluster))[0].status.failureReason;
      await expect.poll(failure, { timeout: 30_000 }).toBe('HardwareInvalid');
      expect((await run('apply early.json --auto-approve')).code).toBe(4);

      expect((await run('plan -z hardware.csv --out plan.json')).code).toBe(0);
      const halted = await run('apply plan.json --auto-approve --gate false --gate-timeout 1s');
      expect([halted.code, world.log.drained], halted.stdout + halted.stderr).toEqual([1, []]);
      const done = await run('apply plan.json --auto-approve --no-gate');
      expect([done.code, world.log.drained], done.stdout + done.stderr).toEqual([0, ['cp-01', 'w-01']]);
      expect(await marksOn(world)).toEqual([]);
    },
    180_000,
  );
});

describe('a rollout whose first new machine waits for a host', () => {
  const VERSION = 'v1.33.4';
  const edited = new Site('cluster-api').edit((each) => {
    workers(each).template.spec.version = VERSION;
  });
  const csv = edited.files.slice(1);
  const worldOf = () => {
    const tight = new Site('cluster-api');
    tight.csv = tight.csv.replace(/^w-04,.*\n/m, '');
    return memoryWorld({ files: tight.files, minutesPerHost: 1 });
  };
  async function stall(world) {
    const ref = { ...Kind.machineDeployment, namespace: 'metal', name: 'edge-workers' };
    await patch(world, ref, { spec: { template: { spec: { version: VERSION } } } });
    await world.clock.sleep(MINUTE);
    return world;
  }

  test("blocks a plan that adds one, and is paced once the cluster's file is given", async () => {
    const world = await stall(await worldOf());
    expect(errorsOf((await planOn(world, csv)).plan)).toEqual([
      expect.stringMatching(/^edit-stalled: .* edge .*hardware\/add/),
    ]);
    await expectPaced(world, await planOn(world, edited.files));
    expect(world.log.drained.toSorted()).toEqual(['w-01', 'w-02', 'w-03']);
  });

  test('can be taken back with no spare', async () => {
    const world = await stall(await worldOf());
    const { apply } = await planOn(world, new Site('cluster-api').files.slice(0, 1));
    expect([(await apply()).outcome, world.log.drained]).toEqual(['done', []]);
    expect(marksIn(world.api.objects())).toEqual([]);
  });

  test.each(['controlPlaneConfiguration', 'workerNodeGroupConfigurations.0'])(
    'is paced under EKS Anywhere too, whose count of spares passes over %s.kubeletConfiguration',
    async (group) => {
      const fleet = site([{ name: 'w', count: 2 }]);
      const hosts = hostsOf({ cp: 1, w: 2 });
      const world = await memoryWorld({ files: filesOf({ ...fleet, hosts }), minutesPerHost: 1 });
      const kubelet = { kind: 'KubeletConfiguration', maxPods: 50 };
      const object = withValue(await world.api.get(PROD), `spec.${group}.kubeletConfiguration`, kubelet);
      await world.api.write({ verb: 'replace', object });
      await world.clock.sleep(MINUTE);
      const { apiVersion, kind, spec } = object;
      const text = JSON.stringify({ apiVersion, kind, metadata: { name: 'prod' }, spec });
      const inventory = filesOf({ ...fleet, clusters: [] });
      const alone = (await planOn(world, inventory)).plan;
      expect([...errorsOf(alone), ...rolled(alone)]).not.toEqual([]);
      await expectPaced(world, await planOn(world, [...inventory, { file: 'prod.yaml', text }]));
    },
  );

  test('makes an earlier plan that adds one stale', async () => {
    const world = await worldOf();
    const { apply } = await planOn(world, csv);
    await stall(world);
    expect(await apply()).toMatchObject({ outcome: 'stale', ...STALE });
  });
});
