import { failedWith, type KubeApi } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { HOME_NAMESPACE } from '../model/plan-marks.js';

export async function ensureHome(api: KubeApi): Promise<void> {
  if (await api.get({ ...Kind.namespace, name: HOME_NAMESPACE })) return;
  const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: HOME_NAMESPACE } };
  await api.write({ verb: 'create', object }).catch((error) => {
    if (!failedWith(error, 'conflict')) throw error;
  });
}
