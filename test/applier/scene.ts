import { EksaKind } from '../../src/kube/kinds.js';
import { findGroup } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import type { SimulationOptions } from '../../src/simulator/simulation.js';
import { MINUTE } from '../../src/support/duration.js';
import { type FleetSketch, filesOf, type GroupSketch, hostsOf, upgraded } from '../support/fleet-files.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';

export const HOST_TIME = 2 * MINUTE;
export const inSystem = (kind: { group: string; kind: string }, name: string) => ({
  ...kind,
  namespace: 'eksa-system',
  name,
});
export const PROD = { ...EksaKind.cluster, namespace: 'default', name: 'prod' };

/** One cluster with one control-plane node unless told otherwise, and one spare for each unit of surge. */
export function site(groups: GroupSketch[], controlPlane = 1, policy = {}): FleetSketch {
  const pools = Object.fromEntries(groups.map(({ name, count, surge = 1 }) => [name, count + surge]));
  return {
    clusters: [{ name: 'prod', controlPlane: { count: controlPlane }, groups }],
    hosts: hostsOf({ cp: controlPlane + 1, ...pools }),
    policy: { minutesPerHost: HOST_TIME / MINUTE, ...policy },
  };
}

export async function scene(
  current: FleetSketch,
  desired = upgraded(current),
  options: SimulationOptions = {},
) {
  const world = await memoryWorld({
    files: filesOf(current),
    minutesPerHost: HOST_TIME / MINUTE,
    ...options,
  });
  const fleet = () => readFleet(world.api.objects());
  const group = (name?: string) => {
    const found = findGroup(fleet().clusters.get('eksa-system/prod'), {
      role: name ? 'worker' : 'control-plane',
      group: name,
    });
    if (!found) throw new Error(`no group ${name}`);
    return found;
  };
  return {
    world,
    ...(await planOn(world, filesOf(desired))),
    fleet,
    group,
    patch: (ref, patch) => world.api.write({ verb: 'patch', ref, patch }),
    drainedOf: (pool: string) => world.log.drained.filter((host) => host.startsWith(`${pool}-`)),
    /** A clock that does something once, between two turns, as soon as `when` holds. */
    meanwhile(when: () => boolean, act: () => unknown) {
      let isDone = false;
      return {
        now: world.clock.now,
        async sleep(milliseconds: number) {
          await world.clock.sleep(milliseconds);
          if (isDone || !when()) return;
          isDone = true;
          await act();
          await world.clock.sleep(0);
        },
      };
    },
  };
}
