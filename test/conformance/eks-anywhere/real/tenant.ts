import type { KubeApi, ListOptions } from '../../../../src/kube/api.js';
import { EKSA_NAMESPACE } from '../../../../src/kube/kinds.js';
import type { KubeObject, ResourceType } from '../../../../src/kube/objects.js';
import { tenantOf } from '../../real/tenant.js';

/** All that is made for a cluster or its hosts has the cluster's name in its own. */
export const belongsTo = (cluster: string, { metadata }: KubeObject) =>
  [cluster, undefined].includes(/lab\d+/.exec(metadata.name)?.[0]);

/** The API server as if it held only this cluster: its specs in a namespace of its name, and its share of `eksa-system`. */
export function clusterTenantOf(api: KubeApi, cluster: string): KubeApi {
  const tenant = tenantOf(api, cluster);
  async function list(type: ResourceType, options: ListOptions = {}): Promise<KubeObject[]> {
    const namespaces = options.namespace ? [options.namespace] : [cluster, EKSA_NAMESPACE];
    const lists = await Promise.all(namespaces.map((namespace) => tenant.list(type, { ...options, namespace })));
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
