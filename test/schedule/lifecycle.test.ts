import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { EKSA_NAMESPACE, Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { isBlocked } from '../../src/plan/plan.js';
import { MINUTE } from '../../src/support/duration.js';
import { type FleetSketch, hostsOf, upgraded } from '../support/fleet-files.js';
import { liveFleet } from '../support/fleet-runs.js';
import { planOn } from '../support/operator.js';
import { tightChanges, withMissingSpares } from '../support/random-fleets.js';
import { memoryWorld } from '../support/world.js';
import { errorsOf, inPlace, messagesOf, precedes, stepOf } from './plans.js';

const prune = { pruneHardware: true };
const sized = (count: number, pool = 'w'): FleetSketch => ({
  clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups: [{ name: 'w', count, pool }] }],
  hosts: hostsOf({ cp: 2, w: 5, next: 3 }),
});
const without = (fleet: FleetSketch, host: string) => ({
  ...fleet,
  hosts: fleet.hosts.filter(({ name }) => name !== host),
});
const read = (world, kind, name: string) => world.api.get({ ...kind, namespace: EKSA_NAMESPACE, name });

/** Applies the plan, and holds it to its word: no host wiped that it does not name, and nothing left to do. */
async function carryOut(world, desired: FleetSketch, options = {}, made?) {
  const plan = made ?? (await world.plan(desired, options));
  expect(errorsOf(plan)).toEqual([]);
  const { outcome, message, minutes } = await world.apply(plan, desired);
  expect(outcome, message).toBe('done');
  expect(plan.steps.flatMap((step) => step.mayWipe ?? [])).toEqual(expect.arrayContaining(world.log.wiped));
  expect((await world.plan(desired, options)).steps).toEqual([]);
  return { plan, minutes };
}

describe('hardware, from plan to an empty plan', () => {
  it('scales down by the very host whose row was deleted', async () => {
    const world = await liveFleet(sized(3));
    await carryOut(world, without(sized(2), 'w-02'));
    expect(world.log.drained).toEqual(['w-02']);
    expect(await read(world, TinkerbellKind.hardware, 'w-02')).toBeDefined();
  });

  it('scales down by an unhealthy host before a healthy one', async () => {
    const world = await liveFleet(sized(3));
    world.faults.failNode('w-01');
    await world.clock.sleep(MINUTE);
    expect(stepOf(await world.plan(sized(2)), 'prod/workers/w/scale').hosts).toEqual(['w-01']);
  });

  it.each([
    ['a scale-down', sized(2)],
    ['an upgrade', upgraded(sized(3))],
    ['nothing else', sized(3)],
  ])('prunes a host in use along with %s', async (_, desired) => {
    const world = await liveFleet(sized(3));
    await carryOut(world, without(desired, 'w-01'), prune);
    expect(world.log.drained).toContain('w-01');
    expect(world.log.wiped).not.toContain('w-01');
    expect(await read(world, TinkerbellKind.hardware, 'w-01')).toBeUndefined();
    expect(await read(world, TinkerbellKind.bmc, 'bmc-w-01')).toBeUndefined();
    expect(await read(world, Kind.secret, 'bmc-w-01-auth')).toBeUndefined();
  });

  it('blocks on a dead BMC, and removes its dead host once the row is gone', async () => {
    const world = await liveFleet(sized(3));
    world.faults.killBmc('w-02');
    world.faults.failNode('w-02');
    await world.clock.sleep(MINUTE);
    expect(messagesOf(await world.plan(sized(2)), 'bmc-unreachable')).toEqual([
      expect.stringContaining('w-02'),
    ]);

    const { plan } = await carryOut(world, without(sized(2), 'w-02'), prune);
    expect(messagesOf(plan, 'host-not-powered-off')).toHaveLength(1);
    expect(await read(world, TinkerbellKind.bmc, 'bmc-w-02')).toBeUndefined();
  });

  it('frees a Machine that is stuck on a failed power-off', async () => {
    const world = await liveFleet(sized(3));
    world.faults.killBmc('w-02');
    world.faults.failNode('w-02');
    await world.clock.sleep(60 * MINUTE);
    const { plan } = await carryOut(world, without(sized(3), 'w-02'), prune);
    expect(stepOf(plan, 'hardware/fence').writes.map(({ object }) => object.kind)).toEqual([
      'Hardware',
      'Machine',
      'Job',
    ]);
    expect(await read(world, TinkerbellKind.hardware, 'w-02')).toBeUndefined();
  });

  it('keeps a dead host out of the pool without deleting it, until a later plan prunes it', async () => {
    const world = await liveFleet(sized(3));
    world.faults.killBmc('w-02');
    await world.clock.sleep(MINUTE);
    const desired = without(sized(2), 'w-02');
    await carryOut(world, desired);
    expect((await read(world, TinkerbellKind.hardware, 'w-02')).metadata.labels?.type).toBeUndefined();
    await carryOut(world, desired, prune);
    expect(await read(world, TinkerbellKind.bmc, 'bmc-w-02')).toBeUndefined();
  });

  it('takes a fenced host back when its row returns', async () => {
    const world = await liveFleet(sized(3));
    world.faults.killBmc('w-02');
    await world.clock.sleep(MINUTE);
    await carryOut(world, without(sized(2), 'w-02'));
    world.faults.repair();
    await carryOut(world, sized(2));
    expect(await read(world, TinkerbellKind.hardware, 'w-02')).toMatchObject({
      metadata: { labels: { type: 'w' } },
      spec: { bmcRef: { name: 'bmc-w-02' } },
    });
    expect(JSON.stringify(await read(world, TinkerbellKind.bmc, 'bmc-w-02'))).not.toContain(
      'skip-contact-check',
    );
  });

  it('rotates a password and edits a row of a host in use, and keeps what the CSV cannot say', async () => {
    const world = await liveFleet(sized(3));
    const before = await read(world, TinkerbellKind.hardware, 'w-01');
    const edit = { password: 'second-password', addressesOf: 'elsewhere' };
    await carryOut(world, { clusters: [], hosts: [{ name: 'w-01', labels: 'type=w', ...edit }] });
    expect(atob((await read(world, Kind.secret, 'bmc-w-01-auth')).data.password)).toBe('second-password');
    const { spec, metadata } = await read(world, TinkerbellKind.hardware, 'w-01');
    expect(spec.interfaces[0].dhcp.mac).not.toBe(before.spec.interfaces[0].dhcp.mac);
    expect(spec.metadata.instance.id).toBe(spec.interfaces[0].dhcp.mac);
    expect(spec.interfaces[0].netboot).toEqual(before.spec.interfaces[0].netboot);
    expect([spec.userData, metadata.labels]).toEqual([before.spec.userData, before.metadata.labels]);
    expect(world.log.events).toEqual([]);
  });

  it('moves a group to the hosts of another selector', async () => {
    const world = await liveFleet(sized(3));
    await carryOut(world, sized(3, 'next'));
    expect(world.log.wiped.toSorted()).toEqual(['next-01', 'next-02', 'next-03']);
  });
});

describe('a schedule, from plan to an empty plan', () => {
  it('has groups take turns with one spare, in about the time forecast', async () => {
    const groups = ['a', 'b', 'c'].map((name) => ({ name, count: 3, pool: 'w' }));
    const fleet = { clusters: [{ name: 'prod', groups }], hosts: hostsOf({ cp: 4, w: 10 }) };
    const { plan, minutes } = await carryOut(await liveFleet(fleet), upgraded(fleet));
    expect(Math.abs(plan.forecast.minutes / minutes - 1)).toBeLessThan(0.1);
  });

  it('finishes the canary before it touches another cluster', async () => {
    const clusters = [2, 1, 2].map((count, index) => ({
      name: `edge-${index}`,
      controlPlane: { count: 1 },
      groups: [{ name: 'w', count }],
    }));
    const fleet = { clusters, hosts: hostsOf({ cp: 4, w: 6 }) };
    const world = await liveFleet(fleet);
    await carryOut(world, upgraded(fleet));
    const isCanary = world.log.events.map(({ group }) => group.includes('edge-1'));
    expect(isCanary.lastIndexOf(true)).toBeLessThan(isCanary.indexOf(false));
  });

  it('keeps to a cap on hosts down, in about the time forecast', async () => {
    const groups = ['a', 'b'].map((name) => ({ name, count: 3, surge: 0, unavailable: 2 }));
    const fleet = {
      clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups }],
      hosts: hostsOf({ cp: 2, a: 3, b: 3 }),
    };
    const world = await liveFleet(fleet);
    const { plan, minutes } = await carryOut(world, { ...upgraded(fleet), policy: { maxHostsDown: 1 } });
    const turns = world.log.events.filter(
      ({ group, type }) => /-[ab]$/.test(group) && ['drained', 'ready'].includes(type),
    );
    expect(turns.map(({ type }) => type)).toEqual(Array(6).fill(['drained', 'ready']).flat());
    expect(Math.abs(plan.forecast.minutes / minutes - 1)).toBeLessThan(0.1);
  });

  it('upgrades in place within the one window that was forecast', async () => {
    const [current, desired] = [sized(4), upgraded(sized(4))].map((fleet) =>
      inPlace({ ...fleet, policy: { window: '45m' } }),
    );
    const world = await memoryWorld({ files: current });
    const { plan, apply } = await planOn(world, desired);
    expect(plan.forecast.windows).toBe(1);
    const { outcome, message } = await apply({ deadline: world.clock.now() + 45 * MINUTE });
    expect(outcome, message).toBe('done');
  });

  it('takes the only spare back from a machine that never joined, to repair its group', async () => {
    const withImage = (image?: string) => ({
      clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups: [{ name: 'w', count: 2, image }] }],
      hosts: hostsOf({ cp: 2, w: 3 }),
    });
    const [good, bad] = ['good', 'bad'].map((name) =>
      withImage(`https://images.example.com/${name}-1-33.gz`),
    );
    const world = await liveFleet(good, 2 * MINUTE);
    world.faults.breakImage('bad-1-33');
    expect((await world.apply(await world.plan(bad), bad)).outcome).toBe('halted');

    const { plan } = await carryOut(world, good);
    expect(stepOf(plan, 'prod/workers/w/discard').hosts).toEqual(['w-03']);
    expect(precedes(plan, 'prod/workers/w/discard', 'prod/spec')).toBe(true);
  });

  it('never runs out of hosts, given just the spares that it asks for', { timeout: 3_600_000 }, async () => {
    const numRuns = Number(process.env.REFIT_RANDOM_FLEETS ?? 12);
    let applied = 0;
    const property = fc.asyncProperty(tightChanges, async ({ current, desired: wanted, ...options }) => {
      const world = await liveFleet(current, 2 * MINUTE);
      const desired = withMissingSpares(wanted, await world.plan(wanted, options));
      const plan = await world.plan(desired, options);
      if (isBlocked(plan)) return;
      const limited = await world.plan(
        { ...desired, policy: { ...desired.policy, maxHostsWiped: 0 } },
        options,
      );
      const [, counted = 0] = /could wipe (\d+)/.exec(errorsOf(limited).join()) ?? [];
      await carryOut(world, desired, options, plan);
      expect(new Set(world.log.wiped).size).toBeLessThanOrEqual(Number(counted));
      applied += 1;
    });
    await fc.assert(property, { seed: 1, numRuns, unbiased: true, endOnFailure: true });
    expect(applied).toBeGreaterThan(numRuns / 2);
  });
});

describe('a spare that is lost before the window', () => {
  const problemsWithout = async (host: string, current: FleetSketch, desired: FleetSketch) => {
    const world = await liveFleet(current);
    const plan = await world.plan(desired);
    expect([errorsOf(plan), (await verifyPlan(plan, world)).problems]).toEqual([[], []]);
    await world.api.write({
      verb: 'delete',
      ref: { ...TinkerbellKind.hardware, namespace: EKSA_NAMESPACE, name: host },
    });
    return (await verifyPlan(plan, world)).problems.map(({ message }) => message);
  };

  it('fails verification when each cluster would have enough alone, but not all of them', async () => {
    const fleet = (count: number) => ({
      clusters: ['a', 'b'].map((name) => ({
        name,
        controlPlane: { count: 1 },
        groups: [{ name: 'w', count }],
      })),
      hosts: hostsOf({ cp: 2, w: 4 }),
    });
    expect(await problemsWithout('w-04', fleet(1), fleet(2))).toEqual([
      'type=w: expected 2 free spares, found 1',
    ]);
  });

  it("fails verification when only the controller's gate wants it", async () => {
    const fleet = {
      clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups: [{ name: 'w', count: 1, surge: 2 }] }],
      hosts: hostsOf({ cp: 2, w: 3 }),
    };
    expect(await problemsWithout('w-03', fleet, upgraded(fleet))).toEqual([
      'type=w: expected 2 free spares, found 1',
    ]);
  });
});

describe("while another cluster's machine waits for a host", () => {
  const cluster = (name: string, count: number) => ({
    name,
    manager: 'a',
    controlPlane: { count: 1 },
    groups: [{ name: 'w', count }],
  });

  it.each([
    ['a new row', 'w-04', { clusters: [], hosts: hostsOf({ cp: 2, w: 4 }) }],
    ['a scale-down', 'w-02', { clusters: [cluster('a', 1)] }],
  ])('%s says that %s may be wiped', async (_edit, host, desired) => {
    const world = await liveFleet({
      clusters: [cluster('a', 2), cluster('b', 1)],
      hosts: hostsOf({ cp: 2, w: 3 }),
    });
    await world.faults.autoscale({ namespace: EKSA_NAMESPACE, name: 'b-w' }, 2);
    await world.clock.sleep(MINUTE);
    const { plan } = await carryOut(world, desired);
    await world.clock.sleep(30 * MINUTE);
    expect(new Set(world.log.wiped)).toEqual(new Set([host]));
    expect(plan.steps.flatMap((step) => step.mayWipe ?? [])).toEqual([host]);
    expect(messagesOf(plan, 'host-awaited')).toEqual([expect.stringContaining(host)]);
  });
});
