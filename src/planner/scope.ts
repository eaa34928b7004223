import { generationOf } from '../api/conversion.js';
import type { ClusterApiVersion } from '../api/versions.js';
import { Kind } from '../kube/kinds.js';
import { isType, keyOf, type ObjectRef, objectKey, objectName, type ResourceType } from '../kube/objects.js';
import { type Document, keysOf } from '../model/desired.js';
import type { GitOpsTool } from '../model/gitops.js';
import type { FindingPlace } from '../plan/finding.js';
import { perObject } from '../support/memoized.js';
import type { PlanContext } from './context.js';

/** The context in which a manager plans. */
export interface Scope extends PlanContext {
  documentFor(ref: ObjectRef | undefined): Document | undefined;
  /** Unknown on a management cluster that has no Cluster yet. */
  generation?: ClusterApiVersion;
  /** The tool that will make the writes, which can then carry nothing of refit's own. */
  gitOps?: GitOpsTool;
}

export function scopeOf(context: PlanContext): Scope {
  const [sample] = [Kind.cluster, Kind.clusterClass].flatMap((kind) => context.fleet.objects.ofType(kind));
  return {
    ...context,
    documentFor: (ref) => documentFor(context, ref),
    generation: sample && generationOf(sample),
  };
}

const byKey = perObject(
  (documents: Document[]) => new Map(documents.map((each) => [keyOf(each.object), each])),
);

export function documentFor({ desired: { documents } }: PlanContext, ref: ObjectRef | undefined) {
  return ref && byKey(documents).get(objectKey(ref));
}

export function documentsOf(context: PlanContext, ...kinds: ResourceType[]): Document[] {
  return context.desired.documents.filter(({ object }) => kinds.some((kind) => isType(object, kind)));
}

/** Where a finding points: at a dotted path of a document, with list items by index. */
export function placeIn(document: Document | undefined, path = '', cluster?: string): FindingPlace {
  return {
    cluster,
    object: document && objectName(document.object),
    location: document?.locate(keysOf(path)),
  };
}
