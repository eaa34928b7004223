import { type KubeObject, keyOf, objectKey } from '../kube/objects.js';
import { type Cluster, clusterKey, groupsOf } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import type { Machine } from '../model/machine.js';
import type { Snapshot } from '../model/snapshot.js';
import type { Plan } from '../plan/plan.js';
import { isDefined } from '../support/collections.js';
import type { PlanContext } from './context.js';

/** The snapshot without the clusters that the plan leaves alone, which in a large fleet is nearly all of it. */
export function observedBy(
  plan: Pick<Plan, 'clusters' | 'steps'>,
  { snapshot, fleet }: PlanContext,
): Snapshot {
  const planned = new Set(plan.clusters.map(clusterKey));
  const managers = new Set([...planned].map((key) => fleet.clusters.get(key)?.source?.managementCluster));
  const written = new Set(plan.steps.flatMap((step) => step.writes).map((write) => objectKey(write.object)));
  const bystanders = [...fleet.clusters.values()]
    .filter((cluster) => !planned.has(clusterKey(cluster)) && !managers.has(cluster.name))
    .map((cluster) => partsOf(cluster, fleet))
    .filter((parts) => !parts.some((part) => written.has(keyOf(part))));
  const dropped = new Set(bystanders.flat());
  return {
    ...snapshot,
    objects: snapshot.objects.filter((object) => !dropped.has(object)),
    secretDifferences: {},
    schemas: undefined,
    workloads: Object.fromEntries(Object.entries(snapshot.workloads).filter(([key]) => planned.has(key))),
  };
}

/** Its own objects, and those of the hosts that it runs on. */
function partsOf(cluster: Cluster, fleet: Fleet): KubeObject[] {
  const ofMachine = ({ object, infrastructure, host }: Machine) => {
    const { object: hardware, bmc } = fleet.hosts.get(host ?? '') ?? {};
    return [object, infrastructure, hardware, bmc?.object, fleet.objects.get(bmc?.credentials)];
  };
  const ofGroups = groupsOf(cluster).flatMap(({ object, machineSets, machines }) => [
    object,
    ...machineSets.map((set) => set.object),
    ...machines.flatMap(ofMachine),
  ]);
  return [cluster.object, cluster.source?.object, ...ofGroups].filter(isDefined);
}
