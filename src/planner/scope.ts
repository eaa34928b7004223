import { generationOf } from '../api/conversion.js';
import type { ClusterApiVersion } from '../api/versions.js';
import { Kind } from '../kube/kinds.js';
import { isType, keyOf, type ObjectRef, objectKey, objectName, type ResourceType } from '../kube/objects.js';
import type { Document, DocumentPath } from '../model/desired.js';
import type { GitOpsTool } from '../model/gitops.js';
import type { FindingPlace } from '../plan/finding.js';
import type { PlanContext } from './context.js';

/** The planning context, with the user's documents at hand. */
export interface Scope extends PlanContext {
  documentFor(ref: ObjectRef | undefined): Document | undefined;
  /** Unknown on a management cluster that has no Cluster yet. */
  generation?: ClusterApiVersion;
  /** The tool that will make the writes, which can then carry nothing of refit's own. */
  gitOps?: GitOpsTool;
}

export function scopeOf(context: PlanContext): Scope {
  const documents = new Map(context.desired.documents.map((document) => [keyOf(document.object), document]));
  const [sample] = [Kind.cluster, Kind.clusterClass].flatMap((kind) => context.fleet.objects.ofType(kind));
  return {
    ...context,
    documentFor: (ref) => ref && documents.get(objectKey(ref)),
    generation: sample && generationOf(sample),
  };
}

export function documentsOf(context: PlanContext, ...kinds: ResourceType[]): Document[] {
  return context.desired.documents.filter(({ object }) => kinds.some((kind) => isType(object, kind)));
}

/** A dotted path as a document's, with list items by index. */
export function keysOf(path: string): DocumentPath {
  return path === '' ? [] : path.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));
}

/** Where a finding points: at a dotted path of a document, with list items by index. */
export function placeIn(document: Document | undefined, path = '', cluster?: string): FindingPlace {
  return {
    cluster,
    object: document && objectName(document.object),
    location: document?.locate(keysOf(path)),
  };
}
