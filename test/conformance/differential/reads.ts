import type { KubeApi } from '../../../src/kube/api.js';

/** The server's answers, by request. */
export type Reads = Record<string, unknown>;

/**
 * Answers each read as it was first answered. Every edit starts from the same cluster, so that is read once, and can
 * be planned against again without a server. Writes go to the server.
 */
export function remembering(reads: Reads, live: () => Promise<KubeApi>, scope = ''): KubeApi {
  const read =
    (method: string) =>
    async (...request: unknown[]) => {
      const key = `${scope}${method}${JSON.stringify(request)}`;
      if (!(key in reads)) reads[key] = (await (await live())[method](...request)) ?? null;
      return reads[key] ?? undefined;
    };
  const list = read('list');
  return {
    list,
    get: read('get'),
    discover: read('discover'),
    async *pages(type, options) {
      yield await list(type, options);
    },
    workload: async (cluster) =>
      remembering(reads, async () => (await live()).workload(cluster), `${cluster.name}:`),
    write: async (write) => (await live()).write(write),
  } as KubeApi;
}
