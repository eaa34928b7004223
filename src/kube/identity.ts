import * as z from 'zod';
import { failedWith, type KubeApi, type KubeReader } from './api.js';
import { Kind } from './kinds.js';

const reviewSchema = z.object({ status: z.object({ userInfo: z.object({ username: z.string().min(1) }) }) });

/** Identifies a cluster by the uid of `kube-system`, which stays the same when its address or name changes. */
export async function clusterIdentity(reader: KubeReader): Promise<string | undefined> {
  return (await reader.get({ ...Kind.namespace, name: 'kube-system' }))?.metadata.uid;
}

/** The caller's user name, as in `kubectl auth whoami`. Undefined on servers before 1.28. Stores nothing. */
export async function whoAmI(api: KubeApi): Promise<string | undefined> {
  const object = {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'SelfSubjectReview',
    metadata: { name: '' },
  };
  try {
    const review = await api.write({ verb: 'create', object, dryRun: true });
    return reviewSchema.safeParse(review).data?.status.userInfo.username;
  } catch (error) {
    if (failedWith(error, 'not-found', 'forbidden', 'invalid')) return undefined;
    throw error;
  }
}
