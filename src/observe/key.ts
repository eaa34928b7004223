import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import { KEY_CRDS } from '../secrets/key.js';

/** The CRDs whose uid can be the key, without their schemas. */
export async function readKeyCrds(api: KubeReader): Promise<KubeObject[]> {
  const read = (name: string) =>
    api.list(Kind.crd, { fieldSelector: `metadata.name=${name}`, metadataOnly: true });
  return (await Promise.all(KEY_CRDS.map((name) => unlessForbidden(read(name), () => [])))).flat();
}
