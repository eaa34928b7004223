import { generationOf, inGeneration } from '../../api/conversion.js';
import { rulesFor } from '../../control-planes/planners.js';
import { Kind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { annotationOf, Mark, parseMark } from '../../model/marks.js';
import { jsonObjectSchema } from '../../model/snapshot.js';
import { isDefined } from '../../support/collections.js';
import { ITEM_KEYS } from '../../support/fields.js';
import {
  applyMergePatch,
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  textAt,
} from '../../support/json.js';

/**
 * Which fields of an object the user's file set: the file's shape, with `0` for every value but the names of
 * list items. It tells a field that the user has since removed from one that somebody else set, and can hold
 * no secret.
 */
type FieldRecord = JsonObject;

/** Field managers that write a whole file, unlike a controller, `kubectl edit` or `kubectl scale`. */
const FILE_MANAGER =
  /^(kubectl(-create|-replace|-client-side-apply)?|helm|(kustomize|helm|argocd)-controller)$/;

/** The key that names each item of a list, if one does. */
export function itemKeyOf(list: readonly Json[]): string | undefined {
  return ITEM_KEYS.find((key) => {
    const names = list.map((item) => textAt(item, key));
    return !names.includes(undefined) && new Set(names).size === names.length;
  });
}

export function shapeOf(value: Json | undefined, keptKey?: string): Json {
  if (Array.isArray(value)) {
    const key = itemKeyOf(value);
    return value.every(isObject) ? value.map((item) => shapeOf(item, key)) : 0;
  }
  if (!isObject(value)) return 0;
  const members = Object.entries(value).filter(([, member]) => member !== undefined && member !== null);
  return Object.fromEntries(
    members.map(([key, member]) => [key, key === keptKey ? member : shapeOf(member)]),
  );
}

export function fieldsOf(file: JsonObject): FieldRecord {
  const part = (path: string) => shapeOf(objectAt(file, path) ?? {});
  return {
    apiVersion: file.apiVersion,
    metadata: { labels: part('metadata.labels'), annotations: part('metadata.annotations') },
    spec: part('spec'),
  };
}

const parsedObject = (text: string | undefined) => parseMark(jsonObjectSchema, text);

/** In the API server's notation `f:x` is a member, and `k:{"name":"x"}` a list item. */
function shapeOfManaged(fields: Json | undefined): Json {
  const entries = Object.entries(isObject(fields) ? fields : {});
  const marked = (prefix: string) =>
    entries
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, member]) => [key.slice(prefix.length), shapeOfManaged(member)] as const);
  const [members, items] = [marked('f:'), marked('k:')];
  if (members.length > 0) return Object.fromEntries(members);
  const named = items.map(([key, item]) => ({ ...(isObject(item) ? item : {}), ...parsedObject(key) }));
  return named.length > 0 ? named : 0;
}

/** The file as kubectl or Argo CD last applied it, client-side. Unlike a record, it has the values. */
export function lastAppliedTo(live: KubeObject): JsonObject | undefined {
  return parsedObject(annotationOf(live, Annotation.lastApplied));
}

/** Whether a tool has applied a file to the object since refit recorded its fields. */
function isAppliedSinceRecord({ metadata: { managedFields = [] } }: KubeObject): boolean {
  const recorder = managedFields.find(
    ({ fieldsV1 }) => objectAt(fieldsV1, 'f:metadata.f:annotations')?.[`f:${Mark.fields}`],
  );
  const recordedAt = Date.parse(String(recorder?.time));
  return managedFields.some(
    ({ manager, time }) => FILE_MANAGER.test(String(manager)) && Date.parse(String(time)) > recordedAt,
  );
}

/** The same as `lastAppliedTo`, unless refit has written the object since, which leaves that out of date. */
export function lastFileOf(live: KubeObject): JsonObject | undefined {
  const isCurrent = annotationOf(live, Mark.fields) === undefined || isAppliedSinceRecord(live);
  return isCurrent ? lastAppliedTo(live) : undefined;
}

function inferredFields(live: KubeObject): FieldRecord | undefined {
  const lastApplied = lastAppliedTo(live);
  if (lastApplied) return fieldsOf(lastApplied);
  const entry = live.metadata.managedFields?.findLast(
    ({ manager, operation, subresource, fieldsV1 }) =>
      !subresource &&
      FILE_MANAGER.test(String(manager)) &&
      (operation === 'Apply' || serverDefaultsOf(live)) &&
      objectAt(fieldsV1, 'f:spec'),
  );
  const shape = entry && shapeOfManaged(entry.fieldsV1);
  return isObject(shape) ? fieldsOf({ ...shape, apiVersion: entry?.apiVersion }) : undefined;
}

/**
 * The fields that the last file set, in `live`'s API version: from refit's record, else kubectl's annotation, else
 * managedFields. A GitOps tool does not update refit's record, so there it is ignored.
 */
export function recordedFields(live: KubeObject, gitOps: boolean): FieldRecord | undefined {
  const own = gitOps ? undefined : parsedObject(annotationOf(live, Mark.fields));
  const inferred = !own || isAppliedSinceRecord(live) ? inferredFields(live) : undefined;
  const [first, second] = [own, inferred].filter(isDefined).map((record) => inVersionOf(live, record));
  // The other tool knows nothing of the fields that only refit wrote, and leaves them.
  return first && applyMergePatch(first, second ?? {});
}

function inVersionOf(live: KubeObject, record: FieldRecord): FieldRecord {
  const written = { ...live, apiVersion: textAt(record, 'apiVersion') ?? live.apiVersion, spec: record.spec };
  return { ...record, spec: inGeneration(written, generationOf(live)).spec };
}

const DEPLOYMENT_DEFAULTS = {
  strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
  minReadySeconds: 0,
  revisionHistoryLimit: 1,
  progressDeadlineSeconds: 600,
};

/**
 * The defaults that the API server restores when a field is removed, in v1beta1's form. Except under server-side
 * apply, managedFields lists these as the file's too, so it is used only for kinds whose defaults are known.
 */
export function serverDefaultsOf({ kind }: KubeObject): JsonObject | undefined {
  return kind === Kind.machineDeployment.kind
    ? DEPLOYMENT_DEFAULTS
    : rulesFor({ kind }).serverDefaults?.[kind];
}
