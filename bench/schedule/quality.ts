import { DEFAULT_POLICY } from '../../src/plan/policy.js';
import { groupBy, sum } from '../../src/support/collections.js';
import { formatDuration, MINUTE } from '../../src/support/duration.js';
import { planUpgrade } from '../../test/schedule/rehearsals.js';
import type { ClusterSketch, FleetSketch } from '../../test/support/fleet-files.js';
import { type Figure, inPercent, mean } from '../speed/measure.js';
import { fewestTicks, type Rollout, TICKS_PER_HOST } from './exact.js';
import { manyClusters, oneCluster, randomFleets, stocked } from './fleets.js';

const { minutesPerHost } = DEFAULT_POLICY;
const TICK = minutesPerHost / TICKS_PER_HOST;
/** Its three hosts go one by one, before any worker. */
const CONTROL_PLANE = 3 * minutesPerHost;
const TOLERANCE = 0.2;

type Pool = { rollouts: Rollout[]; spares: number };

function poolsOf({ clusters, hosts = [] }: FleetSketch): Pool[] {
  const groups = clusters.flatMap((cluster) => cluster.groups);
  return [...groupBy(groups, ({ pool }) => pool)].map(([pool, sharing]) => ({
    rollouts: sharing.map(({ count, surge = 1, unavailable = 0 }) => ({ count, surge, unavailable })),
    spares:
      hosts.filter(({ labels }) => labels === `type=${pool}`).length - sum(sharing.map(({ count }) => count)),
  }));
}

/**
 * No schedule can beat this. Each replacement occupies one lane for one host's turn, and a lane is a spare or a node
 * that may be unavailable. Turns are whole where every lane is a spare.
 */
function lowerBound(pools: Pool[]): number {
  const turns = ({ rollouts, spares }: Pool) => {
    const unavailable = sum(rollouts.map((rollout) => rollout.unavailable));
    const exact = sum(rollouts.map(({ count }) => count)) / (spares + unavailable);
    return unavailable === 0 ? Math.ceil(exact) : exact;
  };
  const alone = pools.flatMap(({ rollouts }) =>
    rollouts.map((each) => ({ rollouts: [each], spares: each.surge })),
  );
  return CONTROL_PLANE + Math.max(...[...pools, ...alone].map(turns)) * minutesPerHost;
}

/** The duration of the shortest safe schedule, given that there is one of `minutes`. */
function shortest(pools: Pool[], minutes: number, isInterruptible = false): number {
  const ticks = pools.map(({ rollouts, spares }) =>
    fewestTicks(
      rollouts.map((each) => ({ ...each, isInterruptible })),
      spares,
      (minutes - CONTROL_PLANE) / TICK,
    ),
  );
  return CONTROL_PLANE + Math.max(...ticks) * TICK;
}

function againstLowerBound(): Figure[] {
  const cases = randomFleets()
    .map((fleet) => {
      const [pools, { minutes }] = [poolsOf(fleet), planUpgrade(fleet).forecast];
      return { pools, minutes, excess: minutes / lowerBound(pools) - 1 };
    })
    .sort((a, b) => b.excess - a.excess);
  const [worst] = cases;
  const far = cases.filter(({ excess }) => excess > TOLERANCE);
  const best = far.filter(({ pools, minutes }) => shortest(pools, minutes) === minutes);
  const interrupted = shortest(worst.pools, worst.minutes, true);
  return [
    {
      what: `schedule of ${cases.length} random fleets, over the bound`,
      measured: `${inPercent(mean(cases.map(({ excess }) => excess)))} on average, ${inPercent(worst.excess)} at worst`,
    },
    {
      what: `  of the ${far.length} that are over 20%`,
      measured: `${best.length} are the shortest, by exact search`,
      target: { text: 'all', isMet: best.length === far.length },
    },
    {
      what: '  the worst, if groups were held between hosts',
      measured: `${inPercent(interrupted / lowerBound(worst.pools) - 1)} over the bound`,
    },
  ];
}

function besideSimplerWays(title: string, clusters: ClusterSketch[]): Figure[] {
  const [fewest, most] = [stocked(clusters), stocked(clusters, sum)];
  const together = planUpgrade({ ...most, policy: { waves: [clusters.map(({ name }) => name)] } }).forecast;
  const ways = [
    [`${title}, all groups at once`, most, together.minutes],
    ['  one group at a time', fewest, sum(together.timeline.map(({ start, end }) => end - start))],
    ['  refit, with the fewest spares', fewest, planUpgrade(fewest).forecast.minutes],
    ['  refit, with a spare for every surge', most, planUpgrade(most).forecast.minutes],
  ] as const;
  return ways.map(([what, { spares }, minutes]) => ({
    what,
    measured: `${spares} spares, ${formatDuration(minutes * MINUTE)}`,
  }));
}

export async function scheduleQuality(): Promise<Figure[]> {
  return [
    ...againstLowerBound(),
    ...besideSimplerWays('60 hosts', oneCluster(60)),
    ...besideSimplerWays('200 clusters', manyClusters()),
  ];
}
