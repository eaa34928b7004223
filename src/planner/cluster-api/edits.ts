import { Kind } from '../../kube/kinds.js';
import {
  isType,
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  objectName,
  refTo,
} from '../../kube/objects.js';
import type { ClusterApiVersion } from '../../model/api-versions.js';
import { generationOf, goDuration, inGeneration } from '../../model/conversion.js';
import type { Document } from '../../model/desired.js';
import { fieldsOf } from '../../model/field-record.js';
import { Mark } from '../../model/marks.js';
import { documentSource, redactedPaths } from '../../model/secrets.js';
import type { Finding, FindingPlace } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import { isDefined, unique } from '../../support/collections.js';
import { parseDuration, SECOND } from '../../support/duration.js';
import { isWithin, mapTexts } from '../../support/fields.js';
import { type JsonObject, objectAt, sameJson } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { DURATION_FIELD, mergeFile } from './merge.js';

/** The planning context, with the user's documents at hand. */
export interface Scope extends PlanContext {
  documentFor(ref: ObjectRef | undefined): Document | undefined;
  /** Unknown on a management cluster that has no Cluster yet. */
  generation?: ClusterApiVersion;
  /** Flux will make the writes, so they can carry nothing of refit's own. */
  gitOps?: boolean;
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

export function documentsOf(context: PlanContext, ...kinds: { group: string; kind: string }[]): Document[] {
  return context.desired.documents.filter(({ object }) => kinds.some((kind) => isType(object, kind)));
}

/** Where a finding points: at a dotted path of a document, with list items by index. */
export function placeIn(document: Document | undefined, path = '', cluster?: string): FindingPlace {
  const keys = path.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));
  return {
    cluster,
    object: document && objectName(refTo(document.object)),
    location: document?.locate(path === '' ? [] : keys),
  };
}

/** One of the user's documents, set against the object that it describes. */
export interface Edit {
  document: Document;
  /** The document in the cluster's generation. */
  file: KubeObject;
  live?: KubeObject;
  /** The object once the document is applied. */
  next: KubeObject;
  /** Paths in `file`. Absent when its secrets could not be compared. */
  changedSecrets?: string[];
}

export function editOf(
  scope: Scope,
  document: Document,
  live = scope.fleet.objects.get(refTo(document.object)),
): Edit {
  const file = asStored(inGeneration(document.object, live ? generationOf(live) : scope.generation));
  if (!live) return { document, file, next: file, changedSecrets: [] };
  return {
    document,
    file,
    live,
    next: mergeFile(live, file),
    changedSecrets: changedSecrets(scope, file, live),
  };
}

const VERSION_FIELD = /^spec\.(template\.spec\.|topology\.)?version$/;
const USER_DATA = /\.(variables|patches)\b|xtraArgs/;

/** Spelt as the webhooks will spell it, so that what is written can be found there afterwards. */
function asStored(file: KubeObject): KubeObject {
  if (!generationOf(file)) return file;
  return mapTexts(file, (text, path) => {
    if (VERSION_FIELD.test(path)) return text.replace(/^(?=\d)/, 'v');
    const isDuration = path.startsWith('spec.') && DURATION_FIELD.test(path) && !USER_DATA.test(path);
    const milliseconds = isDuration ? parseDuration(text) : undefined;
    return milliseconds === undefined || milliseconds % SECOND ? text : goDuration(milliseconds / SECOND);
  });
}

function changedSecrets({ snapshot }: Scope, file: KubeObject, live: KubeObject): string[] | undefined {
  if (redactedPaths(file.spec ?? null).length === 0) return [];
  return snapshot.secretDifferences[keyOf(live)]?.filter((path) => isWithin(path, 'spec'));
}

function sourceOf({ document }: Edit): string {
  return document.fetched?.secretSource ?? documentSource(document.object);
}

function withRecord(scope: Scope, edit: Edit, object: KubeObject): KubeObject {
  if (scope.gitOps) return object;
  const annotations = { ...object.metadata.annotations, [Mark.fields]: JSON.stringify(fieldsOf(edit.file)) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function creationOf(scope: Scope, edit: Edit, object = edit.next): ObjectWrite {
  const { apiVersion, kind, metadata, spec } = withRecord(scope, edit, object);
  return creation({ apiVersion, kind, metadata, spec }, { source: sourceOf(edit) });
}

interface Transition {
  from?: KubeObject;
  to: KubeObject;
  /** Only scales: the file's other edits come in another write. */
  scalesOnly?: boolean;
  /** Fields of the spec that others change as they please, such as an autoscaler's replicas. */
  volatile?: string[];
}

/** The write that takes the edited object from one state to the next, if they differ. */
export function writeOf(
  scope: Scope,
  edit: Edit,
  transition: Transition = { from: edit.live, to: edit.next },
): ObjectWrite | undefined {
  const { from, to, scalesOnly, volatile = [] } = transition;
  if (!from) return creationOf(scope, edit, to);
  const origin = {
    source: sourceOf(edit),
    changed: scalesOnly ? [] : edit.changedSecrets,
  };
  const writeTo = (object: KubeObject) =>
    update(from, { before: partOf(from, object, volatile), after: partOf(object, from, volatile) }, origin);
  const write = writeTo(to);
  return write && !scalesOnly ? writeTo(withRecord(scope, edit, to)) : write;
}

/** The spec, and those labels and annotations that the other state does not share. */
function partOf(object: KubeObject, other: KubeObject, volatile: string[]): JsonObject {
  const maps = (['labels', 'annotations'] as const).flatMap((map) => {
    const [own = {}, others = {}] = [object.metadata[map], other.metadata[map]];
    if (sameJson(own, others)) return [];
    return [[map, Object.fromEntries(Object.entries(own).filter(([key, text]) => others[key] !== text))]];
  });
  const spec = Object.entries(objectAt(object, 'spec') ?? {}).filter(([key]) => !volatile.includes(key));
  return { ...(maps.length > 0 && { metadata: Object.fromEntries(maps) }), spec: Object.fromEntries(spec) };
}

/** The plan rests on these objects without writing them, so it is stale once their specs change. */
export function unchanged({ fleet }: Scope, objects: (KubeObject | undefined)[]): Precondition[] {
  const live = objects.map((object) => object && fleet.objects.get(refTo(object))).filter(isDefined);
  return unique(live).map((object) => ({
    check: 'content',
    object: refTo(object),
    expected: { spec: object.spec },
  }));
}

/** Several groups may share an object, which is written once. */
export function distinctWrites(writes: (ObjectWrite | undefined)[]): ObjectWrite[] {
  const byKey = new Map(
    writes.flatMap((write) => (write ? [[objectKey(write.object), write] as const] : [])),
  );
  return [...byKey.values()];
}

/** Groups that share a template or a version would each report its faults. */
export function distinctFindings(findings: Finding[]): Finding[] {
  return [...new Map(findings.map((finding) => [JSON.stringify(finding), finding])).values()];
}

/** A copy with one field set. The path is dotted, with list items by index. */
export function withField<Value extends JsonObject>(
  object: Value,
  path: string,
  value: JsonObject[string],
): Value {
  const copy = structuredClone(object);
  const keys = path.split('.');
  const last = keys.pop() ?? '';
  // Every container on the way is an object or a list, and both take text keys.
  const parent = keys.reduce<JsonObject>((node, key) => {
    node[key] ??= {};
    return node[key] as JsonObject;
  }, copy);
  parent[last] = value;
  return copy;
}
