import { failedWith, type KubeApi } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';

/** Where the lock and the journals live. Both are built-in kinds, which work while webhooks are down. */
export const HOME_NAMESPACE = 'refit-system';

export async function ensureHome(api: KubeApi): Promise<void> {
  if (await api.get({ ...Kind.namespace, name: HOME_NAMESPACE })) return;
  const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: HOME_NAMESPACE } };
  await api.write({ verb: 'create', object }).catch((error) => {
    if (!failedWith(error, 'conflict')) throw error;
  });
}
