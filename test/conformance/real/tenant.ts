import type { KubeApi, ListOptions } from '../../../src/kube/api.js';
import type { KubeObject } from '../../../src/kube/objects.js';
import { HOME_NAMESPACE } from '../../../src/model/plan-marks.js';

/**
 * The API server as if this namespace were all that it held, so that scenarios can share one. refit's own namespace,
 * with the lock and the journals, is given another name too.
 */
export function tenantOf(api: KubeApi, namespace: string): KubeApi {
  const home = `${namespace}-${HOME_NAMESPACE}`;
  const renamed = <Named extends { name?: string; namespace?: string }>(
    named: Named,
    from: string,
    to: string,
  ) => ({
    ...named,
    ...(named.name === from && { name: to }),
    ...(named.namespace === from && { namespace: to }),
  });
  const moved = (object: KubeObject | undefined, from: string, to: string) =>
    object && { ...object, metadata: renamed(object.metadata, from, to) };
  const back = (object: KubeObject | undefined) => moved(object, home, HOME_NAMESPACE);
  const scoped = (options: ListOptions = {}) =>
    renamed({ ...options, namespace: options.namespace ?? namespace }, HOME_NAMESPACE, home);

  return {
    discover: () => api.discover(),
    workload: (cluster) => api.workload(cluster),
    get: async (ref, options) => back(await api.get(renamed(ref, HOME_NAMESPACE, home), options)),
    list: async (type, options) => (await api.list(type, scoped(options))).map(back),
    async *pages(type, options) {
      for await (const page of api.pages(type, scoped(options))) yield page.map(back);
    },
    async write(write) {
      const target =
        'ref' in write
          ? { ref: renamed(write.ref, HOME_NAMESPACE, home) }
          : { object: moved(write.object, HOME_NAMESPACE, home) };
      return back(await api.write({ ...write, ...target }));
    },
  };
}
