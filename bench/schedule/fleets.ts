import fc from 'fast-check';
import { groupBy, sum } from '../../src/support/collections.js';
import { type ClusterSketch, type FleetSketch, hostsOf } from '../../test/support/fleet-files.js';
import { upgrades } from '../../test/support/random-fleets.js';

export const SEED = 1;

export function randomFleets(): FleetSketch[] {
  const numRuns = Number(process.env.REFIT_RANDOM_FLEETS ?? 200);
  return fc.sample(upgrades, { seed: SEED, numRuns, unbiased: true }).map(({ current }) => current);
}

/** One cluster of six groups on three pools. Only the groups' sizes grow with it, so its rollout grows as much. */
export function oneCluster(hosts: 60 | 600): ClusterSketch[] {
  const scaled = (count: number) => (count * hosts) / 60;
  const groups = [
    { name: 'web', count: scaled(21) - 3, pool: 'general', surge: 3 },
    { name: 'batch', count: scaled(12), pool: 'general', surge: 2 },
    { name: 'cache', count: scaled(6), pool: 'general', surge: 1 },
    { name: 'train', count: scaled(8), pool: 'gpu', surge: 1 },
    { name: 'infer', count: scaled(4), pool: 'gpu', surge: 1 },
    { name: 'storage', count: scaled(9), pool: 'storage', surge: 1 },
  ];
  return [{ name: 'prod', groups }];
}

/** 200 clusters of 9 hosts, of which each four share their pools. */
export function manyClusters(): ClusterSketch[] {
  return Array.from({ length: 200 }, (_, index) => {
    const site = Math.floor(index / 4);
    return {
      name: `edge-${index}`,
      controlPlane: { pool: `cp${site}` },
      groups: [
        { name: 'general', count: 4, pool: `general${site}`, surge: 2 },
        { name: 'gpu', count: 2, pool: `gpu${site}` },
      ],
    };
  });
}

/** With the spares that `sparesFor` gives each pool, from the surges of the groups that share it. */
export function stocked(clusters: ClusterSketch[], sparesFor = (surges: number[]) => Math.max(...surges)) {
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
