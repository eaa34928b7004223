import { CONTROL_PLANE_ENDPOINT } from '../../api/cluster-api.js';
import { generationOf, inGeneration } from '../../api/conversion.js';
import { profileOf } from '../../control-planes/registry.js';
import { type KubeObject, keyOf, objectKey, objectName, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import type { GitOpsTool } from '../../model/gitops.js';
import { Mark } from '../../model/marks.js';
import { withoutSteering } from '../../model/steering.js';
import { asStored } from '../../model/stored.js';
import { UPSTREAMS } from '../../model/upstreams.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import { documentSource } from '../../secrets/redact.js';
import { isDefined, unique, uniqueBy } from '../../support/collections.js';
import { diffFields, type FieldChange } from '../../support/fields.js';
import { type JsonObject, objectAt, sameJson, textAt, valueAt, withValue } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { placeIn, type Scope } from '../scope.js';
import { fieldsOf, lastAppliedTo } from './field-record.js';
import { mergeFile } from './merge.js';
import { leavesOf } from './triggers.js';

/** One of the user's documents, compared with the object that it describes. */
export interface Edit {
  document: Document;
  /** The document in the cluster's generation. */
  file: KubeObject;
  live?: KubeObject;
  /** The object once the document is applied. */
  next: KubeObject;
  /**
   * The file is in another API version of a provider's kind than `live`, and has other fields. `next` then keeps
   * the live spec. `shared` are the changes to fields that both have.
   */
  uncompared?: { changes: FieldChange[]; shared: FieldChange[] };
  /** The tool that makes the write, if refit does not. */
  gitOps?: GitOpsTool;
  /** Its write leaves the record of the file's fields as it is. */
  keepsRecord?: boolean;
}

/** A provider's object in the API version of the live one, where refit can convert it. */
export function inVersionOf(live: KubeObject | undefined, file: KubeObject): KubeObject {
  if (!live || live.apiVersion === file.apiVersion) return file;
  const { version = '' } = refTo(live);
  return UPSTREAMS.map(({ inVersion }) => inVersion?.(file, version)).find(isDefined) ?? file;
}

export function editOf(
  scope: Scope,
  document: Document,
  stored = scope.fleet.objects.get(refTo(document.object)),
): Edit {
  const live = stored && withoutSteering(stored);
  const written = inVersionOf(live, asStored(document.object));
  const file = inGeneration(written, live ? generationOf(live) : scope.generation);
  const { gitOps } = scope;
  if (!live) return { document, file, next: file, gitOps };
  const next = asRewritten(scope, live, mergeFile(live, written, Boolean(gitOps)));
  const edit = { document, file, live, next, gitOps };
  return file.apiVersion === live.apiVersion ? edit : acrossVersions(edit, live);
}

/** A control plane's controller may undo an edit. Only what outlasts that is a change, and it is written as it will stay. */
function asRewritten({ fleet }: Scope, live: KubeObject, next: KubeObject): KubeObject {
  const { rewrites } = profileOf(live) ?? {};
  if (!rewrites) return next;
  const cluster = [...fleet.clusters.values()].find(
    ({ controlPlane }) => controlPlane && keyOf(controlPlane.object) === keyOf(live),
  );
  const endpoint = textAt(cluster?.object, CONTROL_PLANE_ENDPOINT.field);
  if (!endpoint) return next;
  const before = rewrites(live, endpoint);
  return Object.entries(rewrites(next, endpoint)).reduce(
    (object, [path, value]) =>
      withValue(object, path, sameJson(value, before[path]) ? valueAt(live, path) : value),
    next,
  );
}

/** A provider may rename fields between its API versions, so a field that only one side has need not be an edit. */
function acrossVersions(edit: Edit, live: KubeObject): Edit {
  const { file, next } = edit;
  const changes = diffFields(live.spec, next.spec, 'spec').flatMap(leavesOf);
  const isShared = ({ before, after }: FieldChange) => before !== undefined && after !== undefined;
  if (changes.every(isShared)) return edit;
  const lastApplied = lastAppliedTo(live);
  const isAsApplied = lastApplied?.apiVersion === file.apiVersion && sameJson(lastApplied.spec, file.spec);
  const shared = changes.filter(isShared);
  const uncompared = isAsApplied && shared.length === 0 ? undefined : { changes, shared };
  return { ...edit, next: { ...next, spec: live.spec }, uncompared };
}

/** What the edit changes in the spec. */
export function changesOf({ live, next }: Edit): FieldChange[] {
  return live ? diffFields(live.spec, next.spec, 'spec') : [];
}

export function versionsUncompared({ document, file, live, uncompared }: Edit): Finding[] {
  if (!live || !uncompared) return [];
  const paths = unique([...uncompared.shared, ...uncompared.changes].map(({ path }) => path));
  const message = `${objectName(file)} is ${file.apiVersion} in the files and ${live.apiVersion} in the cluster. refit cannot compare the two, which differ in ${listOf(paths, 4)}, and does not write it. Write the file in the cluster's version.`;
  // The rest of the plan would be made for a control plane that stays as it is.
  const losesEdit = profileOf(live)?.kind.kind === live.kind && uncompared.shared.length > 0;
  return [(losesEdit ? blocker : warning)('api-versions-differ', message, placeIn(document, 'apiVersion'))];
}

function sourceOf({ document }: Edit): string {
  return document.fetched?.secretSource ?? documentSource(document.object);
}

/** The object with the annotation that records which fields its file sets. */
export function withRecord(edit: Edit, object: KubeObject): KubeObject {
  if (edit.gitOps || edit.keepsRecord) return object;
  const annotations = { ...object.metadata.annotations, [Mark.fields]: JSON.stringify(fieldsOf(edit.file)) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function creationOf(edit: Edit, object = edit.next): ObjectWrite {
  const { apiVersion, kind, metadata, spec } = withRecord(edit, object);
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
  edit: Edit,
  transition: Transition = { from: edit.live, to: edit.next },
): ObjectWrite | undefined {
  const { from, to, scalesOnly, volatile = [] } = transition;
  if (!from) return creationOf(edit, to);
  const origin = { source: sourceOf(edit) };
  const writeTo = (object: KubeObject) =>
    update(from, { before: partOf(from, object, volatile), after: partOf(object, from, volatile) }, origin);
  const write = writeTo(to);
  return write && !scalesOnly ? writeTo(withRecord(edit, to)) : write;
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

/** Several groups may share an object, which is written once. */
export function distinctWrites(writes: (ObjectWrite | undefined)[]): ObjectWrite[] {
  return uniqueBy(writes.filter(isDefined), ({ object }) => objectKey(object));
}

/** Names the object that a new one replaces, so that views can show the difference between the two. */
export function succeeding(old: KubeObject | undefined): ObjectWrite['succeeds'] {
  return old && { name: old.metadata.name, spec: objectAt(old, 'spec') ?? {} };
}
