import { Kind } from '../../../kube/kinds.js';
import type { KubeObject } from '../../../kube/objects.js';
import { belongsTo } from '../../../model/stack.js';
import { objectsIn, type Release } from '../../../observe/helm-releases.js';
import type { Run } from '../../handler.js';

/** Deleting one of these deletes everything in it. */
const CONTAINERS = [Kind.crd, Kind.namespace];

/** A chart may give a namespace even to these, and helm ignores it. */
export function isAmong(objects: KubeObject[], live: KubeObject): boolean {
  return objects.some(({ kind, metadata }) => kind === live.kind && metadata.name === live.metadata.name);
}

/**
 * The live CRDs and namespaces that helm could delete with a release. Its latest manifest does not name them
 * all: after a failed upgrade, helm goes by the manifest before.
 */
export async function containersOf(release: Release, run: Run): Promise<KubeObject[]> {
  const stored = objectsIn(release.manifest);
  const lists = await Promise.all(CONTAINERS.map((type) => run.api.list(type, { metadataOnly: true })));
  return lists.flat().filter((live) => belongsTo(live, release) || isAmong(stored, live));
}
