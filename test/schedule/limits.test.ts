import { describe, expect, test } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { rehearse } from '../../src/engine/rehearse.js';
import { TinkerbellKind } from '../../src/kube/kinds.js';
import { refTo, typeKey } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan } from '../../src/planner/planner.js';
import { MINUTE } from '../../src/support/duration.js';
import { HOST_TIME, scene, site } from '../applier/scene.js';
import { filesOf, hostsOf, inputsOf, upgraded } from '../support/fleet-files.js';
import { planOn } from '../support/operator.js';

const GROUPS = [
  { name: 'db', count: 4, surge: 0, unavailable: 2 },
  { name: 'web', count: 4, surge: 0, unavailable: 2 },
];

function siteWith(policy, labelOf = (_name: string) => '') {
  const sketch = site(GROUPS, 1, policy);
  const hosts = sketch.hosts.map((host) => ({
    ...host,
    labels: [host.labels, labelOf(host.name)].filter(Boolean).join('|'),
  }));
  return { ...sketch, hosts };
}

const messagesOf = ({ findings }, code) =>
  findings.filter((each) => each.code === code).map(({ message }) => message);

describe('protect', () => {
  const labelled = (name) => (name === 'db-03' ? 'role=primary' : '');

  test.each([
    ['db-02', 'would drain db-02'],
    ['role=primary', 'would drain db-03'],
    ['cp-02', 'could claim and wipe cp-02'],
  ])('%s blocks a plan that touches it', async (name, message) => {
    const { plan } = await scene(siteWith({ protect: [name] }, labelled));
    expect(plan.findings.filter(({ severity }) => severity === 'error')).toMatchObject([
      {
        code: 'host-protected',
        message: expect.stringContaining(message),
        location: { file: 'policy.yaml' },
      },
    ]);
  });

  test("a Machine's or a Node's name protects its host", async () => {
    const s = await scene(siteWith({}));
    const { name, node, host } = s.group('db').machines[0];
    for (const protect of [[name], [node]]) {
      const { plan } = await planOn(s.world, filesOf(upgraded(siteWith({ protect }))));
      expect(messagesOf(plan, 'host-protected')).toEqual([expect.stringContaining(`would drain ${host}`)]);
      expect(messagesOf(plan, 'policy-unknown-name')).toEqual([]);
    }
  });

  const shrunk = (sketch) => ({
    ...sketch,
    clusters: site([{ ...GROUPS[0], count: 3 }, GROUPS[1]]).clusters,
  });

  test('a scale-down takes another host', async () => {
    const sketch = siteWith({ protect: ['db-04'] });
    const s = await scene(sketch, shrunk(sketch));
    expect([(await s.apply()).outcome, s.world.log.drained]).toEqual(['done', ['db-03']]);
  });

  test('labels that may not be read block a scale-down', async () => {
    const sketch = siteWith({ protect: ['role=primary'] }, labelled);
    const { world } = await scene(sketch);
    const inputs = inputsOf({ ...shrunk(sketch), hosts: undefined });
    const seen = await observeCluster(world.api, inputs);
    const objects = seen.objects.filter(({ kind }) => kind !== 'Hardware');
    const { findings } = makePlan(inputs.desired, {
      ...seen,
      objects,
      unreadable: [typeKey(TinkerbellKind.hardware)],
    });
    expect(findings).toContainEqual(expect.objectContaining({ code: 'host-protected', severity: 'error' }));
  });

  test('a label still protects in the plan that takes it off', async () => {
    const policy = { protect: ['role=primary'] };
    const { plan } = await scene(siteWith(policy, labelled), upgraded(siteWith(policy)));
    expect(messagesOf(plan, 'host-protected')).toHaveLength(1);
  });

  test('other hosts can be rebuilt, until one is given the label', async () => {
    const sketch = siteWith({ protect: ['role=primary', 'db-99'] }, labelled);
    const s = await scene(sketch);
    const { plan, apply } = await planOn(s.world, filesOf(sketch), { replace: ['web-01'] });
    expect(messagesOf(plan, 'policy-unknown-name')).toEqual([expect.stringContaining('names db-99,')]);
    expect((await verifyPlan(plan, { api: s.world.api })).problems).toEqual([]);
    await s.patch(refTo(s.fleet().hosts.get('web-01').object), { metadata: { labels: { role: 'primary' } } });
    expect((await apply()).message).toContain('web-01: expected a host that the policy does not protect');
  });
});

describe('maxHostsWiped', () => {
  test.each([
    [9, []],
    [8, [expect.stringContaining('could wipe 9 hosts')]],
  ])('%i, in a plan that builds 9 machines', async (maxHostsWiped, messages) => {
    expect(messagesOf((await scene(siteWith({ maxHostsWiped }))).plan, 'too-many-wiped')).toEqual(messages);
  });

  test('spares that the plan could choose, and does not need, do not count', async () => {
    const sketch = site([{ name: 'web', count: 2 }], 1, { maxHostsWiped: 3 });
    const s = await scene({ ...sketch, hosts: hostsOf({ cp: 2, web: 32 }) });
    expect(new Set(s.plan.steps.flatMap(({ mayWipe = [] }) => mayWipe)).size).toBeGreaterThan(30);
    expect([(await s.apply()).outcome, s.world.log.wiped.length]).toEqual(['done', 3]);
  });
});

describe('rackLabel', () => {
  /** At each drain, the workers that are down: drained, and with no new node of their group ready in their place. */
  function downTogether({ events }) {
    const down = [];
    return events.flatMap(({ type, host, group }) => {
      const oldest = down.findIndex((each) => each.group === group);
      if (type === 'ready' && oldest >= 0) down.splice(oldest, 1);
      if (type !== 'drained' || host.startsWith('cp')) return [];
      down.push({ host, group });
      return [down.map((each) => each.host)];
    });
  }

  test.each([
    ['racks that cross the groups', (name) => `r${Number(name.at(-1)) % 2}`, undefined],
    ['a rack for each group', (name) => name.slice(0, 2), 2],
    ['one rack', () => 'r1', 4],
  ])('%s', async (_, rackOf, together) => {
    const s = await scene(siteWith({ rackLabel: 'rack' }, (name) => `rack=${rackOf(name)}`));
    const start = s.world.clock.now();
    expect(await s.apply({ pollInterval: 1000 })).toMatchObject({ outcome: 'done' });
    const moments = downTogether(s.world.log);
    expect(moments.map((hosts) => new Set(hosts.map(rackOf)).size)).toEqual(Array(8).fill(1));
    const minutes = (s.world.clock.now() - start) / MINUTE;
    expect(minutes).toBeLessThan(s.plan.forecast.minutes * 1.25);
    if (!together) return;
    expect(Math.max(...moments.map(({ length }) => length))).toBe(together);
    expect(minutes).toBeGreaterThan(s.plan.forecast.minutes * 0.9);
  });

  test('hosts without the label go alone', async () => {
    const s = await scene(siteWith({ rackLabel: 'rack' }));
    expect(messagesOf(s.plan, 'rack-unknown')).toHaveLength(1);
    await s.apply();
    expect(downTogether(s.world.log).map(({ length }) => length)).toEqual(Array(8).fill(1));
  });
});

describe("a group's own time", () => {
  const lengthOf = ({ forecast }, id) =>
    forecast.timeline
      .filter(({ step }) => step === `prod/workers/${id}/rollout`)
      .map(({ start, end }) => end - start)[0];

  test('the forecast takes the most specific entry', async () => {
    const groups = {
      db: { minutesPerHost: 99 },
      'prod/db': { minutesPerHost: 20 },
      gpu: { minutesPerHost: 1 },
    };
    const [usual, { plan }] = [(await scene(siteWith({}))).plan, await scene(siteWith({ groups }))];
    expect([lengthOf(plan, 'db'), lengthOf(plan, 'web')]).toEqual([60, lengthOf(usual, 'web')]);
    expect(messagesOf(plan, 'policy-unknown-name')).toEqual([expect.stringContaining('groups names gpu')]);
  });

  test.each([
    ['a slow group', { db: { minutesPerHost: 55 } }, GROUPS],
    ['a slow control plane', { 'control-plane': { minutesPerHost: 55 } }, GROUPS],
    ['a slow group that is new', { gpu: { minutesPerHost: 55 } }, [...GROUPS, { name: 'gpu', count: 1 }]],
  ])('a rehearsal takes as long as the forecast, with %s', async (_, groups, wanted) => {
    const desired = site(wanted, 1, { groups });
    const current = { ...desired, clusters: site(GROUPS).clusters };
    const { plan } = await scene(current, wanted === GROUPS ? upgraded(desired) : desired);
    const times = [];
    const { outcome } = await rehearse(plan, { onEvent: ({ at }) => times.push(new Date(at).getTime()) });
    expect(outcome).toBe('done');
    expect(Math.abs((times.at(-1) - times[0]) / MINUTE / plan.forecast.minutes - 1)).toBeLessThan(0.15);
  });

  test('apply leaves a slow group for a longer window, however fast the others have been', async () => {
    const s = await scene(siteWith({ groups: { db: { minutesPerHost: 55 } } }));
    expect(await s.apply({ deadline: s.world.clock.now() + 15 * HOST_TIME })).toMatchObject({
      outcome: 'parked',
    });
    expect([s.drainedOf('web').length, s.drainedOf('db').length]).toEqual([4, 0]);
  });
});

test.each([
  [{ protect: 'db-01' }, 'spec.protect: expected a list'],
  [{ protect: ['db-01, db-02'] }, 'expected one host or label'],
  [{ maxHostsWiped: -1 }, 'expected 0 or more'],
  [{ rackLabel: 'rack=r1' }, 'expected the name of a label'],
  [{ groups: { db: { minutes: 5 } } }, 'the nearest is minutesPerHost'],
])('%j is refused', async (policy, message) => {
  expect(messagesOf((await scene(siteWith(policy))).plan, 'policy-invalid')).toContainEqual(
    expect.stringContaining(message),
  );
});
