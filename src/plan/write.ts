import * as z from 'zod';
import { type KubeObject, refTo } from '../kube/objects.js';
import { redactedPaths } from '../model/secrets.js';
import { jsonObjectSchema } from '../model/snapshot.js';
import { unique } from '../support/collections.js';
import { diffFields } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';

export const objectRefSchema = z.object({
  group: z.string(),
  version: z.string().optional(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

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
  /** For a new object that takes another's place, so that views can show what is new in it. Apply ignores it. */
  succeeds: z.object({ name: z.string(), spec: jsonObjectSchema }).optional(),
  /** Redacted values to be read from the user's files at apply. The others stay as they are live. */
  secrets: z.object({ source: z.string(), paths: z.array(z.string()) }).optional(),
});

export type ObjectWrite = z.infer<typeof objectWriteSchema>;

/** Where a write's secrets come from, and which of those already live have changed. */
export interface SecretOrigin {
  source: string;
  changed?: readonly string[];
}

function secretsOf(before: JsonObject, after: JsonObject, origin?: SecretOrigin): ObjectWrite['secrets'] {
  if (!origin) return undefined;
  const arriving = diffFields(before, after).flatMap((change) =>
    redactedPaths(change.after ?? null, change.path),
  );
  const paths = unique([...arriving, ...(origin.changed ?? [])]).sort();
  return paths.length > 0 ? { source: origin.source, paths } : undefined;
}

export function creation(object: KubeObject, origin?: SecretOrigin): ObjectWrite {
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = object;
  const { labels, annotations } = metadata;
  const after = labels || annotations ? { metadata: { labels, annotations }, ...content } : content;
  return { object: refTo(object), before: null, after, secrets: secretsOf({}, after, origin) };
}

/** Nothing when there is nothing to change. */
export function update(
  live: KubeObject,
  change: { before: JsonObject; after: JsonObject; exact?: boolean },
  origin?: SecretOrigin,
): ObjectWrite | undefined {
  const secrets = secretsOf(change.before, change.after, origin);
  if (!secrets && diffFields(change.before, change.after).length === 0) return undefined;
  return { object: refTo(live), ...change, secrets };
}

/** `before` is what must still be true of the object for it to be the one that was meant. */
export function deletion(live: KubeObject, before: JsonObject = {}): ObjectWrite {
  return { object: refTo(live), before, after: null };
}
