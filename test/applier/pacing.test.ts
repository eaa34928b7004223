import { describe, expect, test } from 'vitest';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';
import { marksIn, POLL_INTERVAL, planOn } from '../support/operator.js';
import { HOST_TIME, inSystem, scene, site } from './scene.js';

const WEB = site([{ name: 'web', count: 4 }]);
const firstWorkerDrain = (s) => () => s.drainedOf('web').length > 0;

describe('brakes', () => {
  test('once refit has left, no further node is drained', async () => {
    const s = await scene(site([{ name: 'web', count: 4, surge: 2, unavailable: 1 }]));
    const leave = new AbortController();
    const result = await s.apply({
      leave: leave.signal,
      clock: s.meanwhile(firstWorkerDrain(s), () => leave.abort()),
    });
    expect(result.outcome).toBe('interrupted');
    await s.world.clock.sleep(5 * HOUR);
    expect(s.drainedOf('web')).toHaveLength(1);
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
  });

  test('the first host goes alone, so a bad image costs one node and one wipe', async () => {
    const s = await scene(site([{ name: 'web', count: 4, surge: 0, unavailable: 3 }]));
    const clock = s.meanwhile(
      () => s.drainedOf('cp').length > 0,
      () => s.world.faults.breakImage('1-34'),
    );
    const { outcome, message } = await s.apply({ clock });
    await s.world.clock.sleep(5 * HOUR);
    expect(outcome).toBe('halted');
    expect(s.drainedOf('web')).toHaveLength(1);
    expect(s.world.log.wiped.filter((host) => host.startsWith('web'))).toHaveLength(1);
    expect(message).toMatch(/HOST +MACHINE +PROGRESS +BMC +NODE +LIKELY CAUSE/);
    expect(message).toMatch(/web-0\d +prod-web-\S+ \w+ +SUCCESS +reachable +none +the image is written, but/);
  });

  test('with no surge, the second host waits until the first replacement has stayed healthy', async () => {
    const s = await scene(site([{ name: 'web', count: 2, surge: 0, unavailable: 1 }]));
    await s.apply();
    const times = (wanted) =>
      s.world.log.events
        .filter(({ type, host }) => type === wanted && host.startsWith('web'))
        .map(({ at }) => at);
    expect(times('drained')[1] - times('ready')[0]).toBeGreaterThanOrEqual(2 * POLL_INTERVAL);
  });

  test('the policy caps the hosts that are down at once', async () => {
    const groups = ['a', 'b', 'c'].map((name) => ({ name, count: 2, surge: 0, unavailable: 2 }));
    const s = await scene(site(groups, 1, { maxHostsDown: 2 }));
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
    let [down, most] = [0, 0];
    for (const { type, group } of s.world.log.events.filter(({ group }) => group !== 'eksa-system/prod')) {
      down += { drained: 1, ready: -1 }[type] ?? 0;
      most = Math.max(most, down);
      expect(down, group).toBeLessThanOrEqual(2);
    }
    expect(most).toBe(2);
  });

  test.each([1, 0])('groups on one pool start one claim at a time, with maxSurge %i', async (surge) => {
    const groups = ['a', 'b', 'c'].map((name) => ({
      name,
      count: 1,
      pool: 'w',
      surge,
      unavailable: 1 - surge,
    }));
    const s = await scene({ ...site(groups), hosts: hostsOf({ cp: 2, w: 6 }) });
    s.world.faults.raceClaims();
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
    const starts = s.world.log.events
      .filter(({ type, host }) => type === 'wiped' && host.startsWith('w-'))
      .map(({ at }) => at);
    expect(new Set(starts).size).toBe(3);
    expect(Math.max(...starts) - Math.min(...starts)).toBeLessThan(2 * HOST_TIME);
  });
});

describe('never more than the plan', () => {
  test('a spare that appears during the run halts it before it can be claimed', async () => {
    const s = await scene({ ...WEB, hosts: hostsOf({ cp: 2, web: 5, other: 1 }) });
    const relabel = () =>
      s.patch(inSystem(TinkerbellKind.hardware, 'other-01'), { metadata: { labels: { type: 'web' } } });
    const { outcome, message } = await s.apply({
      clock: s.meanwhile(() => s.world.log.wiped.includes('web-05'), relabel),
    });
    await s.world.clock.sleep(HOUR);
    expect([outcome, s.group('web').held]).toEqual(['halted', true]);
    expect(message).toContain('could claim and wipe other-01');
    expect(s.world.log.wiped).not.toContain('other-01');
  });

  test('a template that the plan did not predict halts it before any machine moves', async () => {
    const s = await scene(WEB, { ...site([{ name: 'web', count: 5 }]), hosts: WEB.hosts });
    s.world.faults.upgradeEksaController();
    const { outcome, message } = await s.apply();
    await s.world.clock.sleep(HOUR);
    expect(outcome).toBe('halted');
    expect(message).toMatch(/control plane is not what the plan predicted/);
    expect(message).toMatch(/control plane is held, and cannot heal/);
    expect(s.world.log.events).toEqual([]);
  });

  test('a healthy machine that somebody deletes is stopped at its brake, and a new plan takes it from there', async () => {
    const two = site([
      { name: 'web', count: 2 },
      { name: 'db', count: 2 },
    ]);
    const grown = {
      ...site([
        { name: 'web', count: 3 },
        { name: 'db', count: 2 },
      ]),
      hosts: two.hosts,
    };
    const s = await scene(two, grown);
    const remove = () => s.world.api.write({ verb: 'delete', ref: refTo(s.group('db').machines[0].object) });
    const { outcome, message } = await s.apply({
      clock: s.meanwhile(() => s.world.log.wiped.length > 0, remove),
    });
    expect([outcome, s.world.log.drained]).toEqual(['halted', []]);
    expect(message).toMatch(/db-0\d got marked for deletion/);
    await s.world.clock.sleep(HOUR);
    expect(await (await planOn(s.world, filesOf(grown))).apply()).toMatchObject({ outcome: 'done' });
    expect(s.drainedOf('db')).toHaveLength(1);
    expect(marksIn(s.world.api.objects())).toEqual([]);
  });

  describe('a new machine that somebody deletes, on a host that the plan has drained once', () => {
    async function deleting(before = (_s) => {}) {
      const s = await scene(WEB, undefined, { healthChecks: false });
      const rebuilt = () =>
        s.group('web').machines.find(({ host, healthy }) => healthy && s.drainedOf('web')[0] === host);
      const remove = async () => {
        const { object } = rebuilt();
        await before(s);
        await s.world.api.write({ verb: 'delete', ref: refTo(object) });
      };
      const { outcome } = await s.apply({ clock: s.meanwhile(rebuilt, remove) });
      const [first, ...later] = s.drainedOf('web');
      return { outcome, isDrainedAgain: later.includes(first) };
    }

    test('halts it if the machine is healthy', async () => {
      expect(await deleting()).toEqual({ outcome: 'halted', isDrainedAgain: false });
    });

    test('is replaced if it has failed', async () => {
      const fail = (s) => s.world.faults.silenceNode(s.drainedOf('web')[0]) ?? s.world.clock.sleep(MINUTE);
      expect(await deleting(fail)).toEqual({ outcome: 'done', isDrainedAgain: true });
    });
  });

  test('a fresh machine that is already outdated halts it', async () => {
    const s = await scene(WEB);
    const edit = () =>
      s.patch(inSystem(Kind.machineDeployment, 'prod-web'), {
        spec: { template: { spec: { failureDomain: 'b' } } },
      });
    const { outcome, message } = await s.apply({ clock: s.meanwhile(firstWorkerDrain(s), edit) });
    expect(outcome).toBe('halted');
    expect(message).toContain('already outdated');
  });

  test('two machines on one host halt it', async () => {
    const groups = ['a', 'b'].map((name) => ({ name, count: 1, pool: 'w' }));
    const hosts = hostsOf({ cp: 2, web: 1, w: 2 });
    const web = { name: 'web', count: 1 };
    // New groups cannot be held, so these two ask for a host in the same instant.
    const s = await scene({ ...site([web]), hosts }, { ...site([web, ...groups]), hosts });
    s.world.faults.raceClaims();
    const { outcome, message } = await s.apply();
    expect(outcome).toBe('halted');
    expect(message).toMatch(/have all claimed w-0\d/);
  });

  test('remediation is let through, and is no departure', async () => {
    const s = await scene(site([{ name: 'web', count: 8 }], 3));
    const fail = () => s.world.faults.failNode(s.group().machines[0].host);
    expect(await s.apply({ clock: s.meanwhile(firstWorkerDrain(s), fail) })).toMatchObject({
      outcome: 'done',
    });
    expect(s.events).toContainEqual(
      expect.objectContaining({ message: expect.stringMatching(/has failed, so its brake was lifted/) }),
    );
  });
});

describe('checks before each host', () => {
  test('the gate is asked about each host, and again until it passes', async () => {
    const s = await scene(site([{ name: 'web', count: 2 }]));
    const asked = [];
    const gate = async ({ cluster, group, host }) => {
      expect(s.world.log.drained.filter((drained) => drained === host)).toEqual([]);
      asked.push(`${cluster} ${group} ${host}`);
      return { passed: asked.filter((each) => each.endsWith(host)).length > 2 };
    };
    expect(await s.apply({ gate })).toMatchObject({ outcome: 'done' });
    expect([...new Set(asked)].sort()).toEqual([
      'prod control-plane cp-01',
      'prod web web-01',
      'prod web web-02',
    ]);
  });

  test('a gate that never passes halts the run, and the control plane is not released', async () => {
    const s = await scene(WEB);
    const { outcome, message } = await s.apply({
      gate: async () => ({ passed: false, detail: 'HEALTH_WARN' }),
      gateTimeout: 5 * MINUTE,
    });
    expect([outcome, s.world.log.events]).toEqual(['halted', []]);
    expect(message).toContain('The gate did not pass for cp-01 within 5m: HEALTH_WARN');
  });

  test('a gate may take longer than the host timeout, up to its own', async () => {
    const s = await scene(site([{ name: 'web', count: 1 }]));
    const healthyAt = s.world.clock.now() + 15 * MINUTE;
    const gate = async ({ group }) => ({ passed: group !== 'web' || s.world.clock.now() > healthyAt });
    expect(await s.apply({ gate, gateTimeout: HOUR, hostTimeout: 5 * MINUTE })).toMatchObject({
      outcome: 'done',
    });
  });

  describe('hosts that are marked together and go one at a time', () => {
    const kept = { name: 'web', count: 1 };
    const both = site([kept, { name: 'old', count: 2 }]);
    const removing = (options?) => scene(both, { ...site([kept]), hosts: both.hosts }, options);

    test('do not go on a pass from before the last one went', async () => {
      const s = await removing();
      const gate = async () => ({ passed: s.drainedOf('old').length === 0 });
      expect(await s.apply({ gate, gateTimeout: 3 * MINUTE })).toMatchObject({ outcome: 'halted' });
      expect(s.drainedOf('old')).toHaveLength(1);
    });

    test("do not spend their gate's time on each other's drains", async () => {
      const s = await removing({ minutesPerHost: 30 });
      const asked = new Set();
      const gate = async ({ host }) => {
        const passed = asked.has(host) && (host === 'old-01' || s.drainedOf('old').length > 0);
        asked.add(host);
        return { passed };
      };
      expect(await s.apply({ gate, gateTimeout: 2 * MINUTE })).toMatchObject({ outcome: 'done' });
    });
  });

  test('a budget that would block the drain is named, and a harmless one is not', async () => {
    const s = await scene(site([{ name: 'web', count: 1 }]));
    const budget = (name, disruptionsAllowed) => ({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name, namespace: 'db' },
      spec: { selector: { matchLabels: { app: name } } },
      status: { disruptionsAllowed },
    });
    const pod = (app) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: `${app}-0`, namespace: 'db', labels: { app } },
      spec: { nodeName: s.group('web').machines[0].node },
      status: { phase: 'Running' },
    });
    const workload = s.world.api.workloadStore('eksa-system/prod');
    workload.load([budget('postgres', 0), budget('cache', 1), pod('postgres'), pod('cache')]);

    const { plan } = await planOn(s.world, filesOf(upgraded(site([{ name: 'web', count: 1 }]))));
    const said = (code) =>
      plan.findings.filter((finding) => finding.code === code).map(({ message }) => message);
    expect(said('drain-blocked')).toEqual([
      expect.stringMatching(/db\/postgres allows no eviction and covers db\/postgres-0 on web-01/),
    ]);

    const { outcome, message } = await s.apply({ hostTimeout: 10 * MINUTE });
    expect([outcome, s.drainedOf('web')]).toEqual(['halted', []]);
    expect(message).toContain('PodDisruptionBudget db/postgres allows no eviction of db/postgres-0');
    workload.load([budget('postgres', 1)]);
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
  });

  test('a host whose BMC has died keeps its brake', async () => {
    const s = await scene(site([{ name: 'web', count: 1 }]));
    const clock = s.meanwhile(
      () => s.world.log.wiped.includes('web-02'),
      () => s.world.faults.killBmc('web-01'),
    );
    const { outcome, message } = await s.apply({ clock, hostTimeout: 10 * MINUTE });
    expect([outcome, s.drainedOf('web')]).toEqual(['halted', []]);
    expect(message).toContain('web-01 could not be powered off');
  });

  test('a control-plane host waits while etcd could not spare it', async () => {
    const s = await scene(site([{ name: 'web', count: 1 }], 3), undefined, { healthChecks: false });
    const marked = () => s.group().machines.some(({ deleting }) => deleting);
    const failTwo = () => {
      for (const { host } of s.group().machines.filter(({ deleting, upToDate }) => !deleting && !upToDate))
        s.world.faults.failNode(host);
    };
    const { outcome, message } = await s.apply({
      clock: s.meanwhile(marked, failTwo),
      hostTimeout: 10 * MINUTE,
    });
    expect([outcome, s.world.log.drained, s.group().held]).toEqual(['halted', [], false]);
    expect(message).toContain('etcd would have 1 of 3 members healthy');
  });
});
