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

/** Each cluster has its own API server, and one that is down takes seconds to time out. */
export const CLUSTERS_AT_ONCE = 50;
/** All kubeconfigs come from one server, so reusing a few connections is fastest. */
const KUBECONFIGS_AT_ONCE = 6;

/** Merges copies of an object. A control-plane Node can be read twice, each time with different labels. */
function merged(objects: readonly KubeObject[]): KubeObject[] {
  return [...groupBy(sortedBy(objects, keyOf), keyOf).values()].map((copies) =>
    copies.reduce((first, other) => applyMergePatch(first, other) as KubeObject),
  );
}

/** Never throws. A denial or a timeout marks the cluster as unreachable, so that it does not seem to be empty. */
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

/**
 * Reads the clusters that the files describe or affect, or all of them if there are no files. A cluster with an
 * unrendered edit is always read, because new spares can start that edit. So are the `others`, given by key.
 */
export async function observeWorkloads(
  api: KubeReader,
  objects: readonly KubeObject[],
  hider: Hider,
  desired?: Desired,
  others: readonly string[] = [],
): Promise<Snapshot['workloads']> {
  const fleet = readFleet(objects);
  const described = new Set(desired?.documents.map(({ object }) => keyOf(object)));
  const clusters = [...fleet.clusters.values()].filter(
    (cluster) =>
      !desired ||
      others.includes(clusterKey(cluster)) ||
      isUnrendered(cluster) ||
      sourcesOf(cluster, fleet).some((key) => described.has(key)),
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
