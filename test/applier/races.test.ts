import { describe, expect, test } from 'vitest';
import { previewAbandonment } from '../../src/applier/abandon.js';
import { parkRuns } from '../../src/applier/park.js';
import { readStatus } from '../../src/applier/status.js';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { classSpec, Site, topology } from '../cluster-api/site.js';
import { filesOf, upgraded } from '../support/fleet-files.js';
import { intercepting, marksIn, POLL_INTERVAL, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { inSystem, PROD, scene, site } from './scene.js';

const web = (count) => site([{ name: 'web', count }]);
const pause = (value) => ({ metadata: { annotations: { 'cluster.x-k8s.io/paused': value } } });

/** Time passes, and no controller gets to run. */
function laggingClock(world, onSleep = (_lag: number) => {}) {
  let lag = 0;
  return {
    now: () => world.clock.now() + lag,
    async sleep(milliseconds) {
      lag += milliseconds;
      onSleep(lag);
    },
  };
}

function parkingAfter(suffix) {
  const park = new AbortController();
  const onEvent = ({ type, step }) => type === 'step-done' && step.endsWith(suffix) && park.abort();
  return { park: park.signal, onEvent };
}

test('a topology controller that lags is not taken to have found nothing to do', async () => {
  const opaque = (each) =>
    Object.assign(classSpec(each).patches[0], { enabledIf: '{{ ne .workerImage "" }}' });
  const world = await memoryWorld({ files: new Site('cluster-class').edit(opaque).files });
  const image = (each) =>
    Object.assign(topology(each), { variables: [{ name: 'workerImage', value: 'node:next' }] });
  const { apply } = await planOn(world, new Site('cluster-class').edit(opaque, image).files);
  const clock = laggingClock(world);
  expect(await apply({ clock, hostTimeout: 5 * MINUTE })).toMatchObject({ outcome: 'halted' });
  await world.clock.sleep(HOUR);
  expect(world.log.drained).toEqual([]);
});

test('park keeps the holds of a cluster whose class was edited, though that has not been rendered yet', async () => {
  const world = await memoryWorld({ files: new Site('cluster-class').files });
  const { apply } = await planOn(world, new Site('cluster-class', 'desired').files);
  let isDead = false;
  const api = intercepting(world.api, (call, write) => {
    if (isDead) return Promise.reject(new Error('killed'));
    isDead = write?.ref?.kind === 'ClusterClass' && !write.dryRun;
    return call();
  });
  await expect(apply({ api })).rejects.toThrow('killed');
  await parkRuns({ api: world.api, clock: laggingClock(world), pollInterval: POLL_INTERVAL });
  await world.clock.sleep(HOUR);
  expect(world.log.events).toEqual([]);
});

test('status names the clusters that an edit to their class has left held, though they have no steps', async () => {
  const world = await memoryWorld({ files: new Site('cluster-class').files });
  const variable = { name: 'unused', required: false, schema: { openAPIV3Schema: { type: 'string' } } };
  const { apply } = await planOn(
    world,
    new Site('cluster-class').edit((each) => classSpec(each).variables.push(variable)).files,
  );
  const leave = new AbortController();
  await apply({ leave: leave.signal, onEvent: ({ type }) => type === 'step-started' && leave.abort() });
  const [{ cautions }] = (await readStatus(world.api, world.clock)).journals;
  expect(cautions).toContainEqual(expect.stringContaining('shop: the control plane is held'));
});

describe("parked while EKS Anywhere's controller is away, which comes back with other templates", () => {
  const withImage = (name) => site([{ name: 'web', count: 2, image: `https://example.com/${name}-1-33.gz` }]);

  async function parkedAndUpgraded(desired) {
    const s = await scene({ ...withImage('old'), hosts: web(3).hosts }, { ...desired, hosts: web(3).hosts });
    const park = new AbortController();
    const clock = laggingClock(s.world, (lag) => lag > 2 * MINUTE && park.abort());
    const result = await s.apply({ clock, park: park.signal });
    s.world.faults.upgradeEksaController();
    await s.world.clock.sleep(HOUR);
    return { ...result, log: s.world.log };
  }

  test('a control plane that was released on its silence is still braked', async () => {
    const { outcome, message, log } = await parkedAndUpgraded(withImage('new'));
    expect([outcome, log.drained]).toEqual(['parked', []]);
    expect(message).toContain('brakes stay on in control plane');
  });

  test('a control plane is not released while the Cluster shows that it has not been read', async () => {
    const desired = withImage('new');
    desired.clusters[0].groups[0].surge = 2;
    const { outcome, log } = await parkedAndUpgraded(desired);
    expect([outcome, log.events]).toEqual(['parked', []]);
  });
});

test('parking keeps the brakes of a group that somebody else has paused', async () => {
  const s = await scene(web(3));
  const deployment = inSystem(Kind.machineDeployment, 'prod-web');
  const park = new AbortController();
  const clock = s.meanwhile(
    () => s.drainedOf('web').length === 1,
    () => s.patch(deployment, pause('on call')).then(() => park.abort()),
  );
  expect(await s.apply({ clock, park: park.signal })).toMatchObject({ outcome: 'parked' });
  await s.patch(deployment, pause(null));
  await s.world.clock.sleep(HOUR);
  expect(s.drainedOf('web')).toHaveLength(1);
});

test('parking keeps the brakes of a MachineSet that has yet to pick its machine', async () => {
  const s = await scene(web(3));
  const [
    {
      object: { metadata },
    },
  ] = s.group('web').machineSets;
  const old = { ...Kind.machineSet, namespace: metadata.namespace, name: metadata.name };
  const park = new AbortController();
  const lagging = s.meanwhile(
    () => s.group('web').machineSets.length > 1,
    () => s.patch(old, pause('')),
  );
  const sleep = async (milliseconds) => {
    await lagging.sleep(milliseconds);
    if ((await s.world.api.get(old)).spec.replicas === 2) park.abort();
  };
  await s.apply({ clock: { ...lagging, sleep }, park: park.signal, hostTimeout: 5 * MINUTE });
  await s.patch(old, pause(null));
  await s.world.clock.sleep(HOUR);
  expect([park.signal.aborted, s.drainedOf('web')]).toEqual([true, []]);
});

test('a plan that stands down does not release the scale-down that it inherited', async () => {
  const s = await scene(web(4), { ...web(2), hosts: web(4).hosts });
  await s.apply(parkingAfter('spec'));
  await s.world.clock.sleep(HOUR);
  await s.patch(PROD, { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'site' } } });
  const next = await planOn(s.world, filesOf({ ...web(3), hosts: web(4).hosts }));
  expect(await next.apply({ mergeTimeout: MINUTE })).toMatchObject({ outcome: 'parked' });
  await s.world.clock.sleep(HOUR);
  expect(s.world.log.drained).toEqual([]);
});

test('a step that was finished does not drain again for an edit made between windows', async () => {
  const s = await scene(web(2));
  await s.apply(parkingAfter('control-plane/rollout'));
  await s.patch(PROD, { spec: { controlPlaneConfiguration: { certSans: ['late.example.com'] } } });
  await s.world.clock.sleep(MINUTE);
  expect(await s.apply()).toMatchObject({
    outcome: 'stale',
    message: expect.stringContaining('outdated again'),
  });
  expect(s.world.log.drained).toEqual(['cp-01']);
});

test('a group that is edited while it is parked does not have its new machines replaced again', async () => {
  const s = await scene(web(3));
  const park = new AbortController();
  const clock = s.meanwhile(
    () => s.drainedOf('web').length === 1,
    () => park.abort(),
  );
  await s.apply({ clock, park: park.signal });
  const drained = s.drainedOf('web');
  await s.patch(inSystem(Kind.machineDeployment, 'prod-web'), {
    spec: { template: { spec: { failureDomain: 'b' } } },
  });
  expect(await s.apply()).toMatchObject({
    outcome: 'stale',
    message: expect.stringMatching(/web-04.* outdated again/),
  });
  expect(s.drainedOf('web')).toEqual(drained);
});

test("pressure on a node does not overrule the gate's refusal", async () => {
  const s = await scene(web(2));
  const marked = () => s.group('web').machines.find(({ deleting }) => deleting);
  const press = () => {
    const { object } = marked();
    const conditions = object.status.conditions.map((each) =>
      each.type === 'NodeHealthy' ? { ...each, status: 'False' } : each,
    );
    return s.world.api.write({
      verb: 'patch',
      ref: refTo(object),
      subresource: 'status',
      patch: { status: { conditions } },
    });
  };
  const gate = async ({ group }) => ({ passed: group !== 'web' });
  const { outcome } = await s.apply({ clock: s.meanwhile(marked, press), gate, gateTimeout: 3 * MINUTE });
  expect([outcome, s.drainedOf('web')]).toEqual(['halted', []]);
});

test('a spare that is claimed between two readings halts the run, by name', async () => {
  const s = await scene(web(2));
  const arrive = async () => {
    const { apiVersion, kind, spec } = await s.world.api.get(inSystem(TinkerbellKind.hardware, 'web-01'));
    const metadata = { name: 'web-00', namespace: 'eksa-system', labels: { type: 'web' } };
    await s.world.api.write({ verb: 'create', object: { apiVersion, kind, metadata, spec } });
    await s.world.clock.sleep(MINUTE);
  };
  const { outcome, message } = await s.apply({
    clock: s.meanwhile(() => s.drainedOf('web').length === 1, arrive),
  });
  expect(outcome).toBe('halted');
  expect(message).toMatch(/web-00. That host was claimed, and so wiped/);
});

test('a finished plan leaves alone whatever has happened since', async () => {
  const s = await scene(web(2), undefined, { healthChecks: false });
  await s.apply();
  s.world.faults.failNode(s.group('web').machines[0].host);
  await s.world.clock.sleep(MINUTE);
  expect(await s.apply()).toMatchObject({
    outcome: 'done',
    message: expect.stringContaining('Nothing to do'),
  });
});

test('park needs no secrets to undo a run that died before its first spec', async () => {
  const s = await scene(web(2));
  const licensed = filesOf(upgraded(web(2))).map((file) => ({
    ...file,
    text: file.text.replace('  kubernetesVersion:', '  licenseToken: token\n  kubernetesVersion:'),
  }));
  let isDead = false;
  const api = intercepting(s.world.api, (call, write) => {
    isDead ||= write?.patch?.spec !== undefined && !write.dryRun;
    return isDead ? Promise.reject(new Error('killed')) : call();
  });
  await expect((await planOn(s.world, licensed)).apply({ api })).rejects.toThrow('killed');
  expect(marksIn(s.world.api.objects())).not.toEqual([]);
  await parkRuns({ api: s.world.api, clock: s.world.clock, pollInterval: POLL_INTERVAL });
  expect(marksIn(s.world.api.objects())).toEqual([]);
});

test('a label with an empty value is written', async () => {
  const labelled = web(2);
  labelled.hosts.at(-1).labels += '|gpu=';
  const s = await scene(web(2), labelled);
  await s.apply();
  expect(s.fleet().hosts.get('web-03').labels).toEqual({ type: 'web', gpu: '' });
});

test('abandon names the hosts of a group whose removal is parked', async () => {
  const both = site([
    { name: 'web', count: 1 },
    { name: 'old', count: 1 },
  ]);
  const s = await scene(both, { ...web(1), hosts: both.hosts });
  await s.apply(parkingAfter('spec'));
  await s.world.clock.sleep(HOUR);
  expect((await previewAbandonment(s.world.api))[0].consequences).toEqual([
    'old: it is being removed, so old-01 will be drained at once.',
  ]);
});
