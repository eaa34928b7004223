import { textAt } from '../support/json.js';
import { failedWith, type KubeApi, type KubeReader } from './api.js';
import { Kind } from './kinds.js';

/** The uid of `kube-system`, which lasts as long as the cluster does, whatever its address or name. */
export async function clusterIdentity(reader: KubeReader): Promise<string | undefined> {
  return (await reader.get({ ...Kind.namespace, name: 'kube-system' }))?.metadata.uid;
}

/** The name that the server knows the caller by. Servers before 1.28 do not say. Nothing is stored. */
export async function whoAmI(api: KubeApi): Promise<string | undefined> {
  const object = {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'SelfSubjectReview',
    metadata: { name: '' },
  };
  try {
    return textAt(await api.write({ verb: 'create', object, dryRun: true }), 'status.userInfo.username');
  } catch (error) {
    if (failedWith(error, 'not-found', 'forbidden', 'invalid')) return undefined;
    throw error;
  }
}
