import { generationOf } from '../../api/conversion.js';
import { Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectName, refTo, typeKey } from '../../kube/objects.js';
import { configsOf, SOURCE_APIS } from '../../managers/registry.js';
import type { Document } from '../../model/desired.js';
import { Objects } from '../../model/objects.js';
import { referencesOf } from '../../model/references.js';
import { asStored } from '../../model/stored.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { groupBy } from '../../support/collections.js';
import { diffFields, uncovered } from '../../support/fields.js';
import type { JsonObject } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import { inVersionOf } from '../manifests/edits.js';
import { mergeFile } from '../manifests/merge.js';
import { documentFor, documentsOf, placeIn } from '../scope.js';

const CLUSTER_API_ROOTS = [Kind.cluster, Kind.clusterClass, Kind.machineDeployment, Kind.machinePool];

/** What a cluster of any manager, a group or a class refers to. */
export function partsOf(object: KubeObject, objects: Objects): ObjectRef[] {
  return configsOf(object, objects) ?? referencesOf(object);
}

/** The documents that describe a cluster, a group or a class, and all that those refer to. A planner compares each whole. */
export function clusterDocuments(context: PlanContext): Set<Document> {
  const objects = new Objects([
    ...context.fleet.objects.all,
    ...context.desired.documents.map(({ object }) => object),
  ]);
  const referred = (object: KubeObject) =>
    partsOf(object, objects).flatMap((ref) => documentFor(context, ref) ?? []);
  const found = new Set([
    ...documentsOf(context, ...SOURCE_APIS.map(({ kind }) => kind), ...CLUSTER_API_ROOTS),
    ...context.fleet.objects.ofType(Kind.cluster).flatMap(referred),
  ]);
  // Iterating over a Set also visits the items that are added meanwhile.
  for (const { object } of found) for (const document of referred(object)) found.add(document);
  return found;
}

const byType = (documents: Iterable<Document>) => groupBy(documents, ({ object }) => typeKey(refTo(object)));

export function checkReadable({ snapshot }: PlanContext, documents: Iterable<Document>): Finding[] {
  return [...byType(documents)]
    .filter(([type]) => snapshot.unreadable.includes(type))
    .map(([type, [first]]) => {
      const message = `${type} could not be read, so the files cannot be compared with it. Grant list access and plan again.`;
      return blocker('kind-unreadable', message, placeIn(first));
    });
}

/** The kinds that refit writes when something refers to them. */
const REFERRED_TYPE =
  /((Machine|MachinePool|Config|Cluster|ControlPlane)Template|ControlPlane|Cluster)\.\w+\.cluster\.x-k8s\.io$/;
const isReferred = (type: string) =>
  REFERRED_TYPE.test(type) || SOURCE_APIS.some(({ kind }) => type.endsWith(`Config.${kind.group}`));

/** Names each document that refit does not write, unless it is known to match. */
export function warnNotWritten(context: PlanContext, documents: readonly Document[]): Finding[] {
  const results = groupBy(documents, (document) => compareWithLive(document, context));
  return (['differs', 'unknown'] as const).flatMap((result) =>
    [...byType(results.get(result) ?? [])].map(([type, alike]) => {
      const names = listOf(alike.map(({ object }) => objectName(object)).sort());
      const why = isReferred(type)
        ? 'no cluster, group or class in the files refers to that'
        : 'refit does not manage that kind. Apply it with kubectl';
      const state = result === 'differs' ? 'Different in the files' : 'New in the files, or not compared';
      const message = `${state}: ${names}. That is left as it is, since ${why}.`;
      return warning('document-ignored', message, placeIn(alike[0]));
    }),
  );
}

function compareWithLive({ object }: Document, { fleet }: PlanContext) {
  const live = fleet.objects.get(refTo(object));
  if (!live) return 'unknown';
  const file = inVersionOf(live, object);
  const merged = mergeFile(live, asStored(file), false);
  // Cluster API's own kinds have two spellings, which only the merge can compare.
  const [old, next] = [contentOf(live), contentOf(generationOf(file) ? merged : file)];
  // A server adds defaults, but not to an old spec file, nor to a ConfigMap's or a Secret's entries.
  const isOldFile = live.metadata.uid === undefined;
  const changes = [
    ...uncovered(old, next),
    ...diffFields(live.spec, file.spec && merged.spec),
    ...(isOldFile ? uncovered(next, { ...old, metadata: undefined }) : uncovered(file.data, live.data)),
  ];
  return changes.length > 0 ? 'differs' : 'matches';
}

function contentOf({ apiVersion: _version, status: _status, metadata, ...content }: KubeObject): JsonObject {
  return { ...content, metadata: { labels: metadata.labels, annotations: metadata.annotations } };
}
