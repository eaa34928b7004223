import fc from 'fast-check';
import type { Plan } from '../../src/plan/plan.js';
import { type FleetSketch, type GroupSketch, hostsOf, upgraded } from './fleet-files.js';

export interface FleetChange {
  current: FleetSketch;
  desired: FleetSketch;
  pruneHardware?: boolean;
}

const POOLS = ['a', 'b', 'c'];
const between = (min: number, max: number) =>
  fc.constantFrom(...Array.from({ length: max - min + 1 }, (_, index) => min + index));
const total = (groups: GroupSketch[]) => groups.reduce((hosts, { count }) => hosts + count, 0);

const strategy = fc.constantFrom(
  ...[1, 1, 2, 2, 3].map((surge) => ({ surge, unavailable: 0 })),
  { surge: 0, unavailable: 1 },
  { surge: 1, unavailable: 1 },
);

/** One cluster of 2 to 6 groups on up to 3 pools, each pool with its largest surge in spares and up to 3 more. */
export const upgrades: fc.Arbitrary<FleetChange> = fc
  .record({
    groups: fc.array(fc.tuple(between(3, 12), fc.constantFrom(...POOLS), strategy), {
      minLength: 2,
      maxLength: 6,
      size: 'max',
    }),
    extra: fc.tuple(...POOLS.map(() => between(0, 3))),
  })
  .map(({ groups: drawn, extra }) => {
    const groups = drawn.map(([count, pool, pace], index) => ({ name: `g${index}`, count, pool, ...pace }));
    const sizes = POOLS.map((pool, index) => {
      const sharing = groups.filter((group) => group.pool === pool);
      return [pool, total(sharing) + Math.max(0, ...sharing.map(({ surge }) => surge)) + extra[index]];
    });
    const current = {
      clusters: [{ name: 'prod', groups }],
      hosts: hostsOf({ cp: 4, ...Object.fromEntries(sizes) }),
    };
    return { current, desired: upgraded(current) };
  });

const eitherPool = { matchExpressions: [{ key: 'type', operator: 'In', values: ['a', 'b'] }] };

const groupChange = fc.record({
  count: between(1, 3),
  pool: fc.constantFrom<GroupSketch['pool']>('a', 'a', 'b', 'b', eitherPool),
  pace: strategy,
  growth: fc.constantFrom(0, 0, 0, 1, -1),
  movesTo: fc.constantFrom(undefined, undefined, undefined, undefined, 'a', 'b'),
});

/** Up to 3 clusters that upgrade, scale, change selectors and lose a host all at once, on overlapping pools with few spares. */
export const tightChanges: fc.Arbitrary<FleetChange> = fc
  .record({
    clusters: fc.array(
      fc.record({ groups: fc.array(groupChange, { minLength: 1, maxLength: 2 }), upgrades: fc.boolean() }),
      {
        minLength: 1,
        maxLength: 3,
      },
    ),
    spares: fc.record({ a: between(0, 3), b: between(0, 3) }),
    pruned: fc.constantFrom(undefined, undefined, 'a-01', 'b-01'),
    oneWave: fc.boolean(),
  })
  .map(({ clusters, spares, pruned, oneWave }) => {
    const sketch = (isDesired: boolean) =>
      clusters.map(({ groups, upgrades }, index) => ({
        name: `c${index}`,
        version: isDesired && upgrades ? '1.34' : '1.33',
        controlPlane: { count: 1 },
        groups: groups.map(({ count, pool, pace, growth, movesTo }, number) => ({
          name: `g${number}`,
          count: isDesired ? Math.max(1, count + growth) : count,
          pool: (isDesired && movesTo) || pool,
          ...pace,
        })),
      }));
    const groups = sketch(false).flatMap((cluster) => cluster.groups);
    const onB = total(groups.filter(({ pool }) => pool === 'b'));
    const hosts = hostsOf({ cp: clusters.length + 1, a: total(groups) - onB + spares.a, b: onB + spares.b });
    const policy = oneWave ? { waves: [clusters.map((_, index) => `c${index}`)] } : undefined;
    return {
      current: { clusters: sketch(false), hosts },
      desired: { clusters: sketch(true), hosts: hosts.filter(({ name }) => name !== pruned), policy },
      pruneHardware: pruned !== undefined,
    };
  });

/** Adds the hosts that a plan of `tightChanges` says are missing, and not one more. */
export function withMissingSpares(fleet: FleetSketch, { forecast }: Plan): FleetSketch {
  const missing = (selector: string) =>
    Math.max(
      0,
      ...forecast.pools
        .filter((pool) => pool.selector === selector)
        .map(({ needed, spares }) => needed - spares.length),
    );
  const b = missing('type=b');
  const a = Math.max(missing('type=a'), missing('type in (a,b)') - b);
  const added = hostsOf({ cp: missing('type=cp'), a, b }).map((host) => ({
    ...host,
    name: `new-${host.name}`,
  }));
  return { ...fleet, hosts: [...(fleet.hosts ?? []), ...added] };
}
