import { describe, expect, test } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { Site } from '../cluster-api/site.js';
import { filesOf, hostsOf, inputsOf, upgraded } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { HOST_TIME, inSystem, scene, site } from './scene.js';

const plain = site([{ name: 'web', count: 4 }], 3);
const RACK = ['cp-02', 'web-02', 'web-03', 'web-05'];
const SITE = {
  ...plain,
  hosts: plain.hosts.map((host) =>
    RACK.includes(host.name) ? { ...host, labels: `${host.labels}|rack=r4` } : host,
  ),
};

async function replacing(replace: string[], files = [], current = SITE) {
  const s = await scene(current);
  return { ...s, ...(await planOn(s.world, files, { replace })) };
}

const errorsOf = ({ findings }) => findings.filter(({ severity }) => severity === 'error');
const replaceSteps = ({ steps }) => steps.filter(({ kind }) => kind === 'nodes.replace');

describe('a rack', () => {
  test('each of its nodes goes once, behind the gate, and no other', async () => {
    const s = await replacing(['rack=r4', 'web-02']);
    expect(s.plan.steps).toMatchObject([
      { kind: 'nodes.replace', role: 'control-plane', hosts: ['cp-02'], mayWipe: ['cp-02', 'cp-04'] },
      {
        kind: 'nodes.replace',
        group: 'web',
        hosts: ['web-02', 'web-03'],
        mayWipe: ['web-02', 'web-03', 'web-05'],
      },
    ]);
    expect(s.plan.findings).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('has two members') }),
    );
    const gated = new Set();
    const gate = async ({ host }) => ({ passed: gated.add(host) && !s.world.log.drained.includes(host) });
    expect(await s.apply({ gate })).toMatchObject({ outcome: 'done' });
    expect(s.world.log.drained.toSorted()).toEqual(['cp-02', 'web-02', 'web-03']);
    expect([...gated]).toEqual(s.world.log.drained);
    expect(s.world.log.groups.get('eksa-system/prod-web')).toMatchObject({
      fewestAvailable: 3,
      available: 4,
    });
    expect(marksIn(s.world.api.objects())).toEqual([]);

    expect(await s.apply()).toMatchObject({ outcome: 'done' });
    expect(s.world.log.drained).toHaveLength(3);
    const again = await planOn(s.world, [], { replace: ['rack=r4', 'web-02'] });
    expect(await again.apply()).toMatchObject({ outcome: 'done' });
    expect(s.world.log.drained).toHaveLength(6);
  });

  test('no Machine is deleted while the gate refuses', async () => {
    const s = await replacing(['web-02']);
    const result = await s.apply({ gate: async () => ({ passed: false }), gateTimeout: MINUTE });
    expect([result.outcome, s.world.log.events]).toEqual(['halted', []]);
  });

  test('it parks at full strength, and carries on without its journal', async () => {
    const s = await replacing(['type=web'], filesOf({ clusters: [], policy: SITE.policy }));
    const deadline = s.world.clock.now() + 2 * HOST_TIME;
    expect(await s.apply({ deadline })).toMatchObject({ outcome: 'parked' });
    await s.world.clock.sleep(20 * HOUR);
    expect(s.world.log.events.at(-1).at).toBeLessThanOrEqual(deadline);
    expect([s.world.log.drained.length, s.world.log.groups.get('eksa-system/prod-web').available]).toEqual([
      1, 4,
    ]);
    for (const journal of s.world.api
      .objects(Kind.configMap)
      .filter(({ metadata }) => metadata.name.startsWith('refit')))
      await s.world.api.write({ verb: 'delete', ref: refTo(journal) });
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
    expect(s.world.log.drained.toSorted()).toEqual(['web-01', 'web-02', 'web-03', 'web-04']);
  });
});

test("a group's only node is rebuilt, after a warning", async () => {
  const s = await replacing(['web-01'], [], site([{ name: 'web', count: 1 }]));
  expect(s.plan.findings).toContainEqual(expect.objectContaining({ code: 'replace-only-node' }));
  expect([(await s.apply()).outcome, s.world.log.drained]).toEqual(['done', ['web-01']]);
});

test('from old files, a policy alone drops no cluster if the plan is a rebuild', () => {
  const { desired } = inputsOf({ clusters: [], policy: SITE.policy });
  const isLeftAlone = (replace) =>
    makePlan(desired, snapshotFrom(inputsOf(SITE)), { replace }).findings.some(
      ({ code }) => code === 'cluster-left-alone',
    );
  expect([isLeftAlone(['web-02']), isLeftAlone([])]).toEqual([false, true]);
});

test('a dead node is replaced', async () => {
  const s = await scene(SITE);
  s.world.faults.silenceNode('web-03');
  await s.world.clock.sleep(0);
  const { apply } = await planOn(s.world, [], { replace: ['web-03'] });
  expect([(await apply()).outcome, s.world.log.wiped]).toEqual(['done', ['web-03']]);
});

test("no control-plane node is deleted while another's etcd member is unhealthy", async () => {
  const s = await scene(SITE, SITE, { clusterApi: 'v1beta1' });
  const { apply } = await planOn(s.world, [], { replace: ['cp-01'] });
  const ailing = (object) =>
    object.kind === 'Machine' && object.spec.providerID.endsWith('cp-02')
      ? JSON.parse(
          JSON.stringify(object, (_, value) =>
            value?.type === 'EtcdMemberHealthy' ? { ...value, status: 'False' } : value,
          ),
        )
      : object;
  const api = intercepting(s.world.api, async (call) => {
    const read = await call();
    return Array.isArray(read) ? read.map(ailing) : read;
  });
  expect([(await apply({ api, hostTimeout: MINUTE })).outcome, s.world.log.events]).toEqual(['halted', []]);
});

test('where there are no hosts, a Machine is named', async () => {
  const world = await memoryWorld({ files: new Site('cluster-class').files, minutesPerHost: 1 });
  const { name } = world.api
    .objects(Kind.machine)
    .find(({ metadata }) => metadata.labels['cluster.x-k8s.io/deployment-name']).metadata;
  const { apply } = await planOn(world, [], { replace: [name] });
  expect([(await apply()).outcome, world.log.drained]).toEqual(['done', [name]]);
});

describe('beside an edit', () => {
  test('a host that an upgrade replaces gets no step of its own', async () => {
    const { plan } = await replacing(['rack=r4'], filesOf(upgraded(SITE)));
    expect([replaceSteps(plan), errorsOf(plan)]).toEqual([[], []]);
    expect(plan.findings).toContainEqual(expect.objectContaining({ code: 'replace-included' }));
  });

  test('it follows a growth, and resumes there with a Machine at its brake', async () => {
    const grown = { ...SITE, clusters: site([{ name: 'web', count: 5 }], 3).clusters };
    const s = await replacing(['web-02'], filesOf(grown));
    expect(s.plan.steps.map(({ kind }) => kind)).toEqual(['spec.update', 'nodes.scale', 'nodes.replace']);
    const gate = async () => ({ passed: !s.world.log.events.some(({ type }) => type === 'marked') });
    expect(await s.apply({ gate, gateTimeout: MINUTE })).toMatchObject({ outcome: 'halted' });
    expect(await s.apply({ gate: false })).toMatchObject({ outcome: 'done' });
    expect([s.world.log.drained, s.world.log.wiped]).toEqual([['web-02'], ['web-05', 'web-02']]);
  });

  test('an edit made after planning makes the plan stale', async () => {
    const s = await replacing(['web-02']);
    await s.patch(inSystem(Kind.machineDeployment, 'prod-web'), {
      spec: { template: { spec: { version: 'v1.33.99' } } },
    });
    expect((await verifyPlan(s.plan, { api: s.world.api })).problems).not.toEqual([]);
    expect(await s.apply()).toMatchObject({ outcome: 'stale' });
  });
});

describe('refusals', () => {
  test.each([
    ['web-09', 'no host, Machine or Node has that name'],
    ['rack=r9', 'no host has that label'],
    ['web-01,web-02', 'once for each'],
    ['web-05', 'no node runs on web-05'],
  ])('%s is an error', async (name, message) => {
    await expect(replacing([name, 'web-01'])).rejects.toMatchObject({
      code: 'usage',
      message: expect.stringContaining(message),
    });
  });

  test('a control plane of one', async () => {
    const { plan } = await replacing(['cp-01'], [], site([{ name: 'web', count: 1 }]));
    expect(errorsOf(plan)).toMatchObject([
      { code: 'replace-unsafe', message: expect.stringContaining('fewer than 3') },
    ]);
  });

  test('a cluster in mid-rollout, without its files', async () => {
    const s = await scene(SITE);
    await s.apply({ gate: async () => ({ passed: s.world.log.drained.length < 3 }), gateTimeout: MINUTE });
    const { plan } = await planOn(s.world, [], { replace: ['web-04'] });
    expect(errorsOf(plan)).toMatchObject([
      { code: 'replace-unsafe', message: expect.stringContaining('Give its files') },
    ]);
  });

  test('a host that its group could not claim again needs a spare', async () => {
    const s = await scene({ ...plain, hosts: hostsOf({ cp: 3, web: 4 }) });
    await s.patch(refTo(s.fleet().hosts.get('web-02').object), { metadata: { labels: { type: 'suspect' } } });
    const { plan } = await planOn(s.world, [], { replace: ['web-02'] });
    expect(errorsOf(plan)).toMatchObject([{ code: 'spares-short' }]);
  });
});
