import pLimit from 'p-limit';
import { clusterView } from '../api/cluster-api.js';
import { profileOf } from '../control-planes/registry.js';
import type { KubeReader } from '../kube/api.js';
import { type KubeObject, keyOf, objectKey } from '../kube/objects.js';
import { type Cluster, clusterKey, groupsOf, isUnrendered } from '../model/cluster.js';
import { classOf, slotsOf } from '../model/cluster-class.js';
import type { Desired } from '../model/desired.js';
import { type Fleet, readFleet } from '../model/fleet.js';
import type { Snapshot, Workload } from '../model/snapshot.js';
import type { Hider } from '../secrets/placeholders.js';
import { groupBy, isDefined, sortedBy } from '../support/collections.js';
import { messageOf } from '../support/errors.js';
import { applyMergePatch } from '../support/json.js';
import { observeDrains } from './drains.js';

/** Each has an API server of its own, and one that is down takes seconds to give up on. */
export const CLUSTERS_AT_ONCE = 50;
/** Their kubeconfigs all come from one server, where a few connections that are open serve them soonest. */
const KUBECONFIGS_AT_ONCE = 6;
/** A control-plane Node can be read twice, each time with other labels. */
function merged(objects: readonly KubeObject[]): KubeObject[] {
  return [...groupBy(sortedBy(objects, keyOf), keyOf).values()].map((copies) =>
    copies.reduce((first, other) => applyMergePatch(first, other) as KubeObject),
  );
}

/** Never fails. A denial or a timeout makes the cluster unreachable, so what is absent here is truly absent. */
async function observeWorkload(
  cluster: Cluster,
  reach: () => Promise<KubeReader>,
  hider: Hider,
): Promise<Workload> {
  try {
    const workload = await reach();
    const [own = [], drains] = await Promise.all([
      profileOf(clusterView.read(cluster.object).controlPlane)?.observeWorkload?.(workload, hider),
      observeDrains(workload).then(
        (objects): Workload => ({ objects, storageRead: true }),
        (error): Workload => ({ objects: [], drainsUnread: messageOf(error) }),
      ),
    ]);
    return { ...drains, objects: merged([...own, ...drains.objects]) };
  } catch (error) {
    return { unreachable: messageOf(error), objects: [] };
  }
}

/** The keys of the objects whose edit can reach the cluster. */
function sourcesOf(cluster: Cluster, { objects }: Fleet): string[] {
  const { object, source } = cluster;
  const groups = groupsOf(cluster);
  const clusterClass = objects.get(classOf(object));
  const referred = [
    ...groups.flatMap((group) => [group.infrastructureTemplate, group.bootstrapTemplate]),
    ...(source?.configs ?? []),
    ...(clusterClass ? slotsOf(clusterClass).map((slot) => slot.template) : []),
  ];
  const own = [object, source?.object, clusterClass, ...groups.map((group) => group.object)];
  return [...own.filter(isDefined).map(keyOf), ...referred.filter(isDefined).map(objectKey)];
}

/** The clusters that the files describe or reach, or all of them when there are no files. New spares reach a stalled edit. */
export async function observeWorkloads(
  api: KubeReader,
  objects: readonly KubeObject[],
  hider: Hider,
  desired?: Desired,
): Promise<Snapshot['workloads']> {
  const fleet = readFleet(objects);
  const described = new Set(desired?.documents.map(({ object }) => keyOf(object)));
  const clusters = [...fleet.clusters.values()].filter(
    (cluster) =>
      !desired || isUnrendered(cluster) || sourcesOf(cluster, fleet).some((key) => described.has(key)),
  );
  const inTurn = pLimit(KUBECONFIGS_AT_ONCE);
  const observe = (cluster: Cluster) =>
    observeWorkload(cluster, () => inTurn(() => api.workload(cluster)), hider);
  const entries = await pLimit(CLUSTERS_AT_ONCE).map(
    clusters,
    async (cluster) => [clusterKey(cluster), await observe(cluster)] as const,
  );
  return Object.fromEntries(entries);
}
