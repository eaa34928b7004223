import { Kind, TinkerbellKind } from '../../../kube/kinds.js';
import type { KubeObject } from '../../../kube/objects.js';
import { belongsTo, LEGACY_BMC_CRD } from '../../../model/stack.js';
import { objectsIn, type Release } from '../../../observe/helm-releases.js';
import type { Run } from '../../handler.js';

/** Deleting one of these deletes everything in it. */
const CONTAINERS = [Kind.crd, Kind.namespace];

/** A chart may give a namespace even to these, and helm ignores it. */
export function isAmong(objects: KubeObject[], live: KubeObject): boolean {
  return objects.some(({ kind, metadata }) => kind === live.kind && metadata.name === live.metadata.name);
}

/**
 * The live CRDs and namespaces that helm must not delete with a release. Its latest manifest does not name them
 * all: after a failed upgrade, helm goes by the manifest before.
 */
export async function containersOf(release: Release, run: Run): Promise<KubeObject[]> {
  const stored = objectsIn(release.manifest);
  const lists = await Promise.all(CONTAINERS.map((type) => run.api.list(type, { metadataOnly: true })));
  const owned = lists.flat().filter((live) => belongsTo(live, release) || isAmong(stored, live));
  const others = owned.filter(({ metadata }) => metadata.name !== LEGACY_BMC_CRD);
  return others.length < owned.length && (await isLegacyBmcCrdSpent(run)) ? others : owned;
}

/** The legacy chart of v0.19 has this CRD and its last version does not. Empty, it may go a few steps early. */
async function isLegacyBmcCrdSpent({ api, plan }: Run): Promise<boolean> {
  const isPlanned = plan.steps.some((step) => step.kind === 'crd.delete' && step.crd === LEGACY_BMC_CRD);
  return isPlanned && (await api.list(TinkerbellKind.legacyBmc, { metadataOnly: true })).length === 0;
}
