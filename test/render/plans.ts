import { plan } from '../../src/engine/plan.js';
import { type FleetSketch, hostsOf } from '../support/fleet-files.js';

export function examplePlan(name: string) {
  return plan({ files: [`examples/${name}/desired`], current: [`examples/${name}/current`] });
}

/** Sites that are all alike, each with its own hosts, but for edge-007, which has GPUs too. */
export function edgeFleet(size: number): FleetSketch {
  const names = Array.from({ length: size }, (_, index) => `edge-${String(index + 1).padStart(3, '0')}`);
  const gpu = { name: 'gpu', count: 2 };
  return {
    clusters: names.map((name) => ({
      name,
      controlPlane: { count: 1, pool: `${name}-cp` },
      groups: [{ name: 'general', count: 2, pool: `${name}-n` }, ...(name === 'edge-007' ? [gpu] : [])],
    })),
    hosts: [
      ...names.flatMap((name) => hostsOf({ [`${name}-cp`]: 2, [`${name}-n`]: 3 })),
      ...hostsOf({ gpu: 3 }),
    ],
  };
}
