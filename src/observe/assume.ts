import type { KubeObject } from '../kube/objects.js';
import { MANAGERS } from '../managers/registry.js';
import { groupsOf } from '../model/cluster.js';
import { readFleet } from '../model/fleet.js';
import { Objects } from '../model/objects.js';
import { populate } from './assumed-machines.js';

/**
 * What the controllers would have made of the clusters for which `known` has only a spec, if all went well.
 * An object that comes back under a key of `known` replaces it.
 */
export function assumeHealthy(known: readonly KubeObject[]): KubeObject[] {
  const objects = new Objects(known);
  const rendered = MANAGERS.flatMap((manager) => manager.assume?.(objects) ?? []);

  const fleet = readFleet([...known, ...rendered]);
  const spares = new Set([...fleet.hosts.values()].filter((host) => !host.owner));
  const machines = [...fleet.clusters.values()]
    .filter((cluster) => groupsOf(cluster).every((group) => group.machines.length === 0))
    .flatMap((cluster) =>
      groupsOf(cluster).flatMap((group) => populate(cluster, group, fleet.objects, spares)),
    );
  return [...rendered, ...machines];
}
