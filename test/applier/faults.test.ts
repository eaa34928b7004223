import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KubeError } from '../../src/kube/api.js';
import { TinkerbellKind } from '../../src/kube/kinds.js';
import { isBlocked } from '../../src/plan/plan.js';
import { MINUTE } from '../../src/support/duration.js';
import { RefitError } from '../../src/support/errors.js';
import { filesOf, hostsOf } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { tightChanges } from '../support/random-fleets.js';
import { memoryWorld } from '../support/world.js';
import { scene, site } from './scene.js';

const RUNS = Number(process.env.REFIT_PROPERTY_RUNS ?? 30);

const group = fc.record({
  count: fc.integer({ min: 1, max: 4 }),
  pool: fc.constantFrom('a', 'b'),
  pace: fc.constantFrom([1, 0], [2, 0], [0, 1], [0, 2], [2, 1]),
  growth: fc.constantFrom(0, 0, 1, -1),
});

const cases = fc.record({
  groups: fc.array(group, { minLength: 1, maxLength: 3 }),
  controlPlane: fc.constantFrom(1, 3),
  upgrades: fc.constantFrom(true, true, false),
  /** By the number of the request that they hit. The client has already given up retrying a 429 or a 500. */
  requestFaults: fc.array(fc.tuple(fc.nat(1500), fc.constantFrom('409', '429', '500', 'lost response')), {
    maxLength: 60,
    size: 'max',
  }),
  writeFaults: fc.array(fc.tuple(fc.nat(150), fc.constantFrom('409', '500', 'lost response')), {
    maxLength: 30,
    size: 'max',
  }),
  hostFault: fc.option(
    fc.record({ kind: fc.constantFrom('killBmc', 'neverBoot'), host: fc.nat(), afterEvents: fc.nat(15) }),
  ),
});

function sketchOf({ groups, controlPlane, upgrades }, isDesired) {
  const sketched = groups.map(({ count, pool, pace: [surge, unavailable], growth }, index) => ({
    name: `g${index}`,
    count: isDesired ? Math.max(1, count + growth) : count,
    pool,
    surge,
    unavailable,
  }));
  const size = (name) =>
    groups.filter(({ pool }) => pool === name).reduce((hosts, { count }) => hosts + count, 2);
  const fleet = {
    ...site(sketched, controlPlane),
    hosts: hostsOf({ cp: controlPlane + 1, a: size('a'), b: size('b') }),
  };
  fleet.clusters[0].version = isDesired && upgrades ? '1.34' : '1.33';
  return fleet;
}

function faulty(api, { requestFaults, writeFaults }) {
  const [byRequest, byWrite] = [new Map(requestFaults), new Map(writeFaults)];
  let [requests, writes] = [0, 0];
  return intercepting(api, async (call, write) => {
    const fault = byRequest.get(requests++) ?? (write && byWrite.get(writes++));
    if (!fault || (fault === '409' && !write)) return call();
    if (fault === 'lost response') await call();
    throw new KubeError(fault === '409' ? 'conflict' : 'unavailable', fault);
  });
}

test('under faults, wipes stay within the plan, groups stay above their floor, and the plan ends once they stop', async () => {
  let applied = 0;
  const property = fc.asyncProperty(cases, async (drawn) => {
    const [current, desired] = [sketchOf(drawn, false), sketchOf(drawn, true)];
    const s = await scene(current, desired);
    if (isBlocked(s.plan) || s.plan.steps.length === 0) return;
    applied += 1;

    const { hostFault } = drawn;
    const clock = s.meanwhile(
      () => hostFault && s.world.log.events.length >= hostFault.afterEvents,
      () => s.world.faults[hostFault.kind](current.hosts[hostFault.host % current.hosts.length].name),
    );
    const api = faulty(s.world.api, drawn);
    for (let attempt = 0, outcome; attempt < 3 && outcome === undefined; attempt++) {
      outcome = await s.apply({ api, clock, hostTimeout: 6 * MINUTE }).catch((error) => {
        if (!(error instanceof RefitError)) throw error;
      });
    }

    // What the runbook says to do: mend the hardware, delete failed power-off Jobs, and run the same command.
    s.world.faults.repair();
    for (const { metadata } of await s.world.api.list(TinkerbellKind.bmcJob)) {
      await s.world.api.write({ verb: 'delete', ref: { ...TinkerbellKind.bmcJob, ...metadata } });
    }
    await s.world.clock.sleep(10 * MINUTE);
    const { outcome, message } = await s.apply();
    expect(outcome, message).toBe('done');

    const announced = new Set(s.plan.steps.flatMap((step) => step.mayWipe ?? []));
    expect(s.world.log.wiped.filter((host) => !announced.has(host))).toEqual([]);
    for (const [index, { name, count, unavailable }] of current.clusters[0].groups.entries()) {
      const floor = Math.min(count, desired.clusters[0].groups[index].count) - unavailable;
      expect(s.world.log.groups.get(`eksa-system/prod-${name}`).fewestAvailable, name).toBeGreaterThanOrEqual(
        floor,
      );
    }
    expect(s.world.log.groups.get('eksa-system/prod').fewestAvailable).toBe(drawn.controlPlane);
    expect(marksIn(s.world.api.objects())).toEqual([]);
    expect((await planOn(s.world, filesOf(desired))).plan.steps).toEqual([]);
  });
  await fc.assert(property, {
    seed: 1933,
    numRuns: RUNS,
    endOnFailure: true,
  });
  expect(applied).toBeGreaterThan(15);
}, 900_000);

test('clusters that share few spares finish over any mix of short windows and Ctrl-Cs', async () => {
  let parks = 0;
  const stops = fc.array(
    fc.record({ by: fc.constantFrom('window', 'park', 'leave'), after: fc.integer({ min: 1, max: 6 }) }),
    { minLength: 4, maxLength: 4 },
  );
  const property = fc.asyncProperty(
    tightChanges,
    stops,
    async ({ current, desired, pruneHardware }, drawn) => {
      const world = await memoryWorld({ files: filesOf(current), minutesPerHost: 2 });
      const files = filesOf({ ...desired, policy: { ...desired.policy, minutesPerHost: 2 } });
      const { plan, apply } = await planOn(world, files, { pruneHardware });
      fc.pre(!isBlocked(plan) && plan.steps.some(({ kind }) => kind === 'nodes.rollout'));
      for (const { by, after } of drawn) {
        const [stop, at] = [new AbortController(), world.clock.now() + after * MINUTE];
        const sleep = (milliseconds) =>
          world.clock.sleep(milliseconds).then(() => world.clock.now() >= at && stop.abort());
        const { outcome, message } = await apply({
          clock: { ...world.clock, sleep },
          ...(by === 'window' ? { deadline: at } : { [by]: stop.signal }),
        });
        expect(['done', 'parked', 'interrupted'], message).toContain(outcome);
        parks += Number(outcome === 'parked');
        await world.clock.sleep(MINUTE);
        const drained = world.log.drained.length;
        await world.clock.sleep(60 * MINUTE);
        expect(world.log.drained, 'nothing is drained between runs').toHaveLength(drained);
      }
      const { outcome, message } = await apply();
      expect(outcome, message).toBe('done');
      expect(plan.steps.flatMap((step) => step.mayWipe ?? [])).toEqual(
        expect.arrayContaining(world.log.wiped),
      );
      expect([
        marksIn(world.api.objects()),
        (await planOn(world, files, { pruneHardware })).plan.steps,
      ]).toEqual([[], []]);
    },
  );
  await fc.assert(property, { seed: 77, numRuns: RUNS / 2, endOnFailure: true });
  expect(parks).toBeGreaterThan(10);
}, 900_000);
