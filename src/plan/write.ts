import * as z from 'zod';
import { type KubeObject, type ObjectRef, refTo } from '../kube/objects.js';
import { jsonObjectSchema, objectRefSchema } from '../model/snapshot.js';
import { placeholdersIn, REDACTED } from '../secrets/placeholders.js';
import { diffFields, textsOf } from '../support/fields.js';
import { type JsonObject, objectAt } from '../support/json.js';

export const clusterIdSchema = z.object({ namespace: z.string(), name: z.string() });

/** A control plane has no `group`. */
export const groupId = { role: z.enum(['control-plane', 'worker']), group: z.string().optional() };

/**
 * One change to one object. Views draw their diff from it and apply makes exactly that diff, on the live
 * object, so fields that it does not mention are kept. It is stale once the object is neither before nor after.
 */
export const objectWriteSchema = z.object({
  object: objectRefSchema,
  /** The part of the object that matters, such as `{spec}`. Null when it does not exist yet. */
  before: jsonObjectSchema.nullable(),
  /** Null when it is deleted. */
  after: jsonObjectSchema.nullable(),
  /** `before` is the whole of the spec, so even an added field makes the write stale. */
  exact: z.boolean().optional(),
  /** For a new object that takes another's place, which views compare it with, and which has its unchanged hidden text. */
  succeeds: z.object({ name: z.string(), spec: jsonObjectSchema }).optional(),
  /** Hidden text that is new, and is read from the user's files at apply. The rest is taken from the cluster. */
  secrets: z.object({ source: z.string(), paths: z.array(z.string()) }).optional(),
});

export type ObjectWrite = z.infer<typeof objectWriteSchema>;

/** Where a write's new hidden text comes from. */
interface SecretOrigin {
  source: string;
}

/** The paths in `after` of hidden text that is not among what `before` holds. */
export function newSecretPaths(before: JsonObject, after: JsonObject): string[] {
  if (placeholdersIn(after).size === 0) return [];
  // Text in a Secret's data, or behind a `(secret)` with no id, can be reused only at the same path.
  const [held, old] = [placeholdersIn({ ...before, data: undefined }), textsOf(before)];
  const isNew = (placeholder: string) => placeholder === REDACTED || !held.has(placeholder);
  return [...textsOf(after)]
    .filter(([path, text]) => old.get(path) !== text && [...placeholdersIn(text)].some(isNew))
    .map(([path]) => path)
    .sort();
}

function secretsOf(before: JsonObject, after: JsonObject, origin?: SecretOrigin): ObjectWrite['secrets'] {
  const paths = origin ? newSecretPaths(before, after) : [];
  return origin && paths.length > 0 ? { source: origin.source, paths } : undefined;
}

export function creation(object: KubeObject, origin?: SecretOrigin): ObjectWrite {
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = object;
  const { labels, annotations } = metadata;
  const after = labels || annotations ? { metadata: { labels, annotations }, ...content } : content;
  return { object: refTo(object), before: null, after, secrets: secretsOf({}, after, origin) };
}

/** Returns undefined if nothing changes. */
export function update(
  live: KubeObject,
  change: { before: JsonObject; after: JsonObject; exact?: boolean },
  origin?: SecretOrigin,
): ObjectWrite | undefined {
  if (diffFields(change.before, change.after).length === 0) return undefined;
  return { object: refTo(live), ...change, secrets: secretsOf(change.before, change.after, origin) };
}

/** `before` is what the object must still hold, so that a different one of that name is not deleted. */
export function deletion(live: KubeObject, before: JsonObject = {}): ObjectWrite {
  return { object: refTo(live), before, after: null };
}

/** The object that a creation makes. */
export function asObject(
  { group, version, kind, namespace, name }: ObjectRef,
  content: JsonObject,
): KubeObject {
  const apiVersion = group === '' ? `${version}` : `${group}/${version}`;
  return { ...content, apiVersion, kind, metadata: { ...objectAt(content, 'metadata'), namespace, name } };
}
