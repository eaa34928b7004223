// How files reach a cluster without refit.
import { failedWith, type KubeWrite } from '../../src/kube/api.js';
import { Annotation } from '../../src/kube/names.js';
import { type KubeObject, keyOf, refTo } from '../../src/kube/objects.js';
import { applyMergePatch, isObject, type JsonObject, mergePatchBetween } from '../../src/support/json.js';
import type { Site } from './backend.js';

type Server = Pick<Site, 'api' | 'accepted'>;
export type Writer = (object: KubeObject, server: Server) => Promise<KubeWrite>;

const FLUX_LABELS = {
  'kustomize.toolkit.fluxcd.io/name': 'site',
  'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
};

/** Server-side apply, as kustomize-controller sends it. */
export const flux: Writer = async (object, { accepted }) => ({
  verb: 'apply',
  fieldManager: 'kustomize-controller',
  object: accepted(withMetadata(object, { labels: FLUX_LABELS })),
});

/** Client-side `kubectl apply`: a merge patch of the whole file, and of null for what it has lost since last time. */
export const kubectl: Writer = async (object, { api, accepted }) => {
  const annotations = { [Annotation.lastApplied]: JSON.stringify(object) };
  const next = accepted(withMetadata(object, { annotations }));
  const live = await api.get(refTo(next));
  if (!live) return { verb: 'create', object: next };
  const last = live.metadata.annotations?.[Annotation.lastApplied];
  const lost = last ? mergePatchBetween(accepted(JSON.parse(last)), next) : {};
  return { verb: 'patch', ref: refTo(next), patch: overlaid(lost, next) };
};

function withMetadata(object: KubeObject, metadata: JsonObject): KubeObject {
  return { ...object, metadata: applyMergePatch(object.metadata, metadata) } as KubeObject;
}

/** Unlike a merge patch, it keeps nulls. */
function overlaid(under: JsonObject, over: JsonObject): JsonObject {
  const members = Object.entries(over).map(([key, value]) => [
    key,
    isObject(value) && isObject(under[key]) ? overlaid(under[key], value) : value,
  ]);
  return { ...under, ...Object.fromEntries(members) };
}

/** Writes the manifests in order, and gives the server's refusals. */
export async function writeAll(
  objects: KubeObject[],
  writer: Writer,
  server: Server,
  dryRun = false,
): Promise<string[]> {
  const refusals: string[] = [];
  for (const object of objects.filter(({ apiVersion }) => !apiVersion.startsWith('refit.dev/'))) {
    try {
      await server.api.write({ ...(await writer(object, server)), dryRun });
    } catch (error) {
      // The server answers a failed conversion with an internal error.
      const isUnconvertible = error.message.includes('conversion webhook');
      if (!isUnconvertible && !failedWith(error, 'invalid', 'forbidden')) throw error;
      refusals.push(`${keyOf(object)}: ${error.message}`);
    }
  }
  return refusals;
}
