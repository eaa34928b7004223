import type { KubeApi, ListOptions } from '../../../../src/kube/api.js';
import { EKSA_NAMESPACE, Kind, KubeadmKind, TinkerbellKind } from '../../../../src/kube/kinds.js';
import { Label } from '../../../../src/kube/names.js';
import { type KubeObject, type ResourceType, typeKey } from '../../../../src/kube/objects.js';
import { tenantOf } from '../../real/tenant.js';

/** All that is made for a cluster or its hosts has the cluster's name in its own. */
export const belongsTo = (cluster: string, { metadata }: KubeObject) =>
  [cluster, undefined].includes(/lab\d+/.exec(metadata.name)?.[0]);

const { machine, machineSet, machineDeployment } = Kind;
/** The server leaves out other clusters' objects of these kinds, which are the heaviest that a run polls. */
const CLUSTER_LABELS = new Map<string, string>([
  ...[machine, machineSet, machineDeployment, KubeadmKind.controlPlane, TinkerbellKind.machine].map(
    (type) => [typeKey(type), Label.cluster] as const,
  ),
  [typeKey(TinkerbellKind.hardware), 'cluster'],
]);

/** The API server as if it held only this cluster: its specs in a namespace of its name, and its share of `eksa-system`. */
export function clusterTenantOf(api: KubeApi, cluster: string): KubeApi {
  const tenant = tenantOf(api, cluster);
  const homesOf = ({ group }: ResourceType) =>
    /x-k8s|tinkerbell/.test(group) ? [EKSA_NAMESPACE] : [cluster, EKSA_NAMESPACE];
  async function list(type: ResourceType, options: ListOptions = {}): Promise<KubeObject[]> {
    const namespaces = options.namespace ? [options.namespace] : homesOf(type);
    const label = CLUSTER_LABELS.get(typeKey(type));
    const labelSelector =
      [options.labelSelector, label && `${label}=${cluster}`].filter(Boolean).join() || undefined;
    const lists = await Promise.all(
      namespaces.map((namespace) => tenant.list(type, { ...options, namespace, labelSelector })),
    );
    const byUid = new Map(lists.flat().map((object) => [object.metadata.uid, object]));
    return [...byUid.values()].filter((object) => belongsTo(cluster, object));
  }
  return {
    ...tenant,
    list,
    async *pages(type, options) {
      yield await list(type, options);
    },
  };
}
