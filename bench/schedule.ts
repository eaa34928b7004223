import { cpus } from 'node:os';
import fc from 'fast-check';
import { snapshotFrom } from '../src/observe/files.js';
import { isBlocked, type Plan } from '../src/plan/plan.js';
import { DEFAULT_POLICY } from '../src/plan/policy.js';
import { isNodeStep } from '../src/plan/step-traits.js';
import { makePlan } from '../src/planner/planner.js';
import { groupBy, sum } from '../src/support/collections.js';
import { formatDuration, MINUTE, SECOND } from '../src/support/duration.js';
import {
  type ClusterSketch,
  type FleetSketch,
  type GroupSketch,
  hostsOf,
  inputsOf,
  upgraded,
} from '../test/support/fleet-files.js';
import { liveFleet } from '../test/support/fleet-runs.js';
import { upgrades } from '../test/support/random-fleets.js';

const SEED = 1;
const CASES = Number(process.argv[2] ?? 200);
const REHEARSALS = Number(process.argv[3] ?? 10);
const POLL_INTERVAL = 15 * SECOND;
const { minutesPerHost } = DEFAULT_POLICY;

function planUpgrade(fleet: FleetSketch): Plan {
  const inputs = inputsOf(upgraded(fleet));
  const plan = makePlan(inputs.desired, snapshotFrom(inputsOf(fleet), inputs));
  if (isBlocked(plan)) throw new Error(JSON.stringify(plan.findings));
  return plan;
}

/**
 * No order of one cluster's workers can beat this. Each replacement occupies one lane for one host's turn,
 * and a lane is a spare or a node that may be unavailable. Turns are whole where every lane is a spare.
 */
function workersLowerBound({ clusters, hosts = [] }: FleetSketch): number {
  const turns = (groups: GroupSketch[], spares: number) => {
    const unavailable = sum(groups.map((group) => group.unavailable ?? 0));
    const exact = sum(groups.map(({ count }) => count)) / (spares + unavailable);
    return unavailable === 0 ? Math.ceil(exact) : exact;
  };
  const groups = clusters.flatMap((cluster) => cluster.groups);
  const ofPools = [...groupBy(groups, ({ pool }) => pool)].map(([pool, sharing]) => {
    const size = hosts.filter(({ labels }) => labels === `type=${pool}`).length;
    return turns(sharing, size - sum(sharing.map(({ count }) => count)));
  });
  return Math.max(...ofPools, ...groups.map((group) => turns([group], group.surge ?? 1))) * minutesPerHost;
}

/**
 * The best that any order of a pool's groups achieves, when each starts only once its whole surge is free and
 * keeps it to its end. Every order is tried, which a few groups allow.
 */
function workersBestOrder({ steps, forecast }: Plan): number {
  const minutesOf = new Map(forecast.timeline.map(({ step, start, end }) => [step, end - start]));
  const rollouts = steps.filter(isNodeStep).filter(({ role }) => role === 'worker');
  const byPool = groupBy(rollouts, ({ pool }) => JSON.stringify(pool?.selector));
  const ofPools = [...byPool.values()].map((sharing) => {
    const jobs = sharing.map(({ id, pool }) => ({
      minutes: minutesOf.get(id) ?? 0,
      spares: pool?.needed ?? 0,
    }));
    return bestEnd(jobs, Array(sharing[0]?.pool?.free).fill(0));
  });
  return Math.max(...ofPools);
}

/** `freeAt` is when each spare is next free, earliest first. */
function bestEnd(jobs: { minutes: number; spares: number }[], freeAt: number[]): number {
  if (jobs.length === 0) return 0;
  const ends = jobs.map(({ minutes, spares }, index) => {
    const end = (freeAt[spares - 1] ?? 0) + minutes;
    const next = [...freeAt.slice(spares), ...Array(spares).fill(end)].sort((a, b) => a - b);
    return Math.max(end, bestEnd(jobs.toSpliced(index, 1), next));
  });
  return Math.min(...ends);
}

function report(title: string, shares: number[]): void {
  const percent = (share: number) => `${(share * 100).toFixed(1)}%`;
  const within = shares.filter((share) => share <= 0.1).length;
  console.log(
    `${title}: mean ${percent(sum(shares) / shares.length)}, worst ${percent(Math.max(...shares))}, ` +
      `${within} of ${shares.length} within 10%`,
  );
}

function randomFleets(numRuns: number): FleetSketch[] {
  return fc.sample(upgrades, { seed: SEED, numRuns, unbiased: true }).map(({ current }) => current);
}

function againstLowerBound(fleets: FleetSketch[]): void {
  const controlPlane = 3 * minutesPerHost;
  const cases = fleets.map((fleet) => {
    const plan = planUpgrade(fleet);
    return {
      forecast: plan.forecast.minutes,
      bound: controlPlane + workersLowerBound(fleet),
      best: controlPlane + workersBestOrder(plan),
    };
  });
  report(
    'Forecast over the lower bound',
    cases.map(({ forecast, bound }) => forecast / bound - 1),
  );
  report(
    'The same, for the workers alone',
    cases.map(({ forecast, bound }) => (forecast - controlPlane) / (bound - controlPlane) - 1),
  );
  report(
    'Forecast over the best order of the groups',
    cases.map(({ forecast, best }) => forecast / best - 1),
  );
}

async function againstRehearsal(fleets: FleetSketch[]): Promise<void> {
  const errors: number[] = [];
  for (const fleet of fleets) {
    const world = await liveFleet(fleet, POLL_INTERVAL);
    const plan = await world.plan(upgraded(fleet));
    const { outcome, message, minutes } = await world.apply(plan, upgraded(fleet));
    if (outcome !== 'done') throw new Error(message);
    errors.push(Math.abs(plan.forecast.minutes / minutes - 1));
  }
  report('Forecast against the rehearsal', errors);
}

/** With the spares that `sparesFor` gives each pool, from the surges of the groups that share it. */
function stocked(
  clusters: ClusterSketch[],
  sparesFor: (surges: number[]) => number,
): FleetSketch & { spares: number } {
  const groups = clusters.flatMap((each) => [{ name: 'cp', count: 3, ...each.controlPlane }, ...each.groups]);
  const pools = [...groupBy(groups, ({ name, pool = name }) => String(pool))].map(([pool, sharing]) => ({
    pool,
    used: sum(sharing.map(({ count }) => count)),
    spares: sparesFor(sharing.map(({ surge = 1 }) => surge)),
  }));
  return {
    clusters,
    hosts: hostsOf(Object.fromEntries(pools.map(({ pool, used, spares }) => [pool, used + spares]))),
    spares: sum(pools.map(({ spares }) => spares)),
  };
}

function compare(title: string, clusters: ClusterSketch[]): void {
  const [fewest, most] = [stocked(clusters, (surges) => Math.max(...surges)), stocked(clusters, sum)];
  const together = planUpgrade({ ...most, policy: { waves: [clusters.map(({ name }) => name)] } }).forecast;
  const rows = [
    ['All groups at once', most.spares, together.minutes],
    ['One group at a time', fewest.spares, sum(together.timeline.map(({ start, end }) => end - start))],
    ['refit, with the fewest spares', fewest.spares, planUpgrade(fewest).forecast.minutes],
    ['refit, with a spare for every surge', most.spares, planUpgrade(most).forecast.minutes],
  ] as const;
  console.log(`\n| ${title} | Spares | Duration |\n|---|--:|--:|`);
  for (const [way, spares, minutes] of rows)
    console.log(`| ${way} | ${spares} | ${formatDuration(minutes * MINUTE)} |`);
}

const sixtyHosts = [
  {
    name: 'prod',
    groups: [
      { name: 'web', count: 18, pool: 'general', surge: 3 },
      { name: 'batch', count: 12, pool: 'general', surge: 2 },
      { name: 'cache', count: 6, pool: 'general', surge: 1 },
      { name: 'train', count: 8, pool: 'gpu', surge: 1 },
      { name: 'infer', count: 4, pool: 'gpu', surge: 1 },
      { name: 'storage', count: 9, pool: 'storage', surge: 1 },
    ],
  },
];

/** 200 clusters, of which each four share their pools. */
function sites(general: number, gpu: number): ClusterSketch[] {
  return Array.from({ length: 200 }, (_, index) => {
    const site = Math.floor(index / 4);
    return {
      name: `edge-${index}`,
      controlPlane: { pool: `cp${site}` },
      groups: [
        { name: 'general', count: general, pool: `general${site}`, surge: 2 },
        { name: 'gpu', count: gpu, pool: `gpu${site}` },
      ],
    };
  });
}

function planningTime(): void {
  const fleet = stocked(sites(36, 10), (surges) => Math.max(...surges));
  const inputs = inputsOf(upgraded(fleet));
  const snapshot = snapshotFrom(inputsOf(fleet), inputs);
  const start = process.cpuUsage();
  const { steps } = makePlan(inputs.desired, snapshot);
  const { user, system } = process.cpuUsage(start);
  const seconds = ((user + system) / 1e6).toFixed(1);
  console.log(
    `\nPlanning ${fleet.hosts?.length} hosts in 200 clusters: ${steps.length} steps in ${seconds} s of CPU`,
  );
}

console.log(`${cpus().length} x ${cpus()[0]?.model}, Node ${process.version}, seed ${SEED}\n`);
againstLowerBound(randomFleets(CASES));
await againstRehearsal(randomFleets(REHEARSALS));
compare('60 hosts in one cluster', sixtyHosts);
compare('200 clusters of 9 hosts', sites(4, 2));
planningTime();
