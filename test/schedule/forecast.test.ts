import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fewestTicks, TICKS_PER_HOST } from '../../bench/schedule/exact.js';
import { applyPlan } from '../../src/applier/apply.js';
import { plan as planFiles } from '../../src/engine/plan.js';
import { type GroupSketch, hostsOf, upgraded } from '../support/fleet-files.js';
import { liveFleet } from '../support/fleet-runs.js';
import { upgrades } from '../support/random-fleets.js';
import { planUpgrade, rehearsedMinutes, rehearsedWindows } from './rehearsals.js';

/** A control plane of one, and groups that share a pool with this many spares. */
function sharing(spares: number, sketches: Omit<GroupSketch, 'pool'>[], policy?: object) {
  const groups = sketches.map((group) => ({ ...group, pool: 'p' }));
  const p = groups.reduce((hosts, { count }) => hosts + count, spares);
  return {
    clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups }],
    hosts: hostsOf({ cp: 2, p }),
    policy,
  };
}

const startsOf = ({ forecast }) =>
  forecast.timeline.flatMap(({ step, start }) => {
    const [, group] = /workers\/(.*)\/rollout/.exec(step) ?? [];
    return group ? [[group, start]] : [];
  });

async function expectAsForecast(plan) {
  expect(Math.abs(plan.forecast.minutes / (await rehearsedMinutes(plan)) - 1)).toBeLessThan(0.05);
  expect(await rehearsedWindows(plan)).toBe(plan.forecast.windows);
}

describe('the order of groups that share spares', () => {
  const groups = [
    { name: 'long', count: 4 },
    { name: 'wide', count: 3, surge: 2 },
  ];

  it("starts the next group on the spare that another's last host does not need", async () => {
    const plan = planUpgrade(sharing(2, groups));
    expect(startsOf(plan)).toEqual([
      ['wide', 20],
      ['long', 40],
    ]);
    expect(plan.forecast.minutes).toBe(120);
    await expectAsForecast(plan);
  });

  it("is the policy's, even where that is slower, and no later group overtakes", async () => {
    const plan = planUpgrade(
      sharing(2, [...groups, { name: 'small', count: 1 }], { groupOrder: ['long', 'wide'] }),
    );
    expect(startsOf(plan)).toEqual([
      ['long', 20],
      ['wide', 100],
      ['small', 120],
    ]);
    expect(await rehearsedMinutes(plan)).toBeCloseTo(140, -1);
  });

  it('is as short as an exact search allows, for groups that surge', () => {
    const group = fc.record({ count: fc.integer({ min: 1, max: 5 }), surge: fc.integer({ min: 1, max: 3 }) });
    for (const drawn of fc.sample(fc.array(group, { minLength: 2, maxLength: 3 }), {
      seed: 1,
      numRuns: 12,
    })) {
      const rollouts = drawn.map((each, index) => ({ ...each, name: `g${index}`, unavailable: 0 }));
      const { minutes } = planUpgrade(sharing(3, rollouts)).forecast;
      const ticks = (minutes / 20 - 1) * TICKS_PER_HOST;
      expect(fewestTicks(rollouts, 3, ticks + 3)).toBe(ticks);
    }
  });

  it('finishes a named group before the next takes its slot', async () => {
    const paces = ['apps', 'disks'].map((name) => ({ name, count: 2, surge: 0, unavailable: 1 }));
    const fleet = sharing(1, paces, { groupOrder: ['disks', 'apps'], maxHostsDown: 1 });
    const world = await liveFleet(fleet, 1000);
    const plan = await world.plan(upgraded(fleet));
    const { minutes } = await world.apply(plan, upgraded(fleet));
    const drained = world.log.events
      .filter(({ type }) => type === 'drained')
      .map(({ group }) => group.split('-').at(-1));
    expect(drained.slice(1)).toEqual(['disks', 'disks', 'apps', 'apps']);
    expect(minutes).toBeCloseTo(plan.forecast.minutes, -1);
  });
});

describe('the forecast has the duration and the windows of the rehearsal', () => {
  it('for clusters that share spares under a cap', async () => {
    await expectAsForecast(
      await planFiles({ files: ['examples/fleet/desired'], current: ['examples/fleet/current'] }),
    );
  });

  it('for work that would end just as its window does', async () => {
    const plan = planUpgrade(sharing(1, [{ name: 'w', count: 2 }], { window: '1h' }));
    expect(plan.forecast).toMatchObject({ minutes: 60, windows: 2 });
    await expectAsForecast(plan);
  });

  it('for random fleets', async () => {
    for (const { current } of fc.sample(upgrades, { seed: 2, numRuns: 3, unbiased: true }))
      await expectAsForecast(planUpgrade(current));
  });
});

it('scales down by the full number while an earlier scale-down waits at its brake', async () => {
  const sized = (count: number) => ({
    ...sharing(1, [{ name: 'w', count }]),
    hosts: hostsOf({ cp: 2, p: 4 }),
  });
  const world = await liveFleet(sized(3));
  const { api, clock } = world;
  const refusing = { gate: async () => ({ passed: false }), gateTimeout: 5000 };
  expect(await applyPlan(await world.plan(sized(2)), { api, clock, ...refusing })).toMatchObject({
    outcome: 'halted',
  });
  const plan = await world.plan(sized(1));
  expect(plan.steps.find(({ kind }) => kind === 'nodes.scale')).toMatchObject({ hosts: ['p-02', 'p-03'] });
  expect(await applyPlan(plan, { api, clock, gate: false })).toMatchObject({ outcome: 'done' });
  expect(world.log.drained.toSorted()).toEqual(['p-02', 'p-03']);
});
