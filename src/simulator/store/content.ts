import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import { unique } from '../../support/collections.js';
import {
  applyMergePatch,
  isObject,
  type Json,
  type JsonObject,
  objectsAt,
  sameJson,
  textsAt,
} from '../../support/json.js';

/** A deep copy without undefined members, as after a JSON round trip. */
export function transmitted<Value extends Json>(value: Value): Value {
  // Every write comes through here, and a round trip through text takes several times as long.
  if (Array.isArray(value)) return value.map(transmitted) as Value;
  if (!isObject(value)) return value;
  const copy: JsonObject = {};
  for (const key in value) if (value[key] !== undefined) copy[key] = transmitted(value[key]);
  return copy as Value;
}

/** Go cannot tell an empty value from an absent one. */
export function isEmpty(value: Json | undefined): boolean {
  return !value || (typeof value === 'object' && Object.values(value).every(isEmpty));
}

/** Whether a merge patch would leave `target` as it is. Most that controllers send would, so this copies nothing. */
export function isApplied(patch: JsonObject, target: Json | undefined): boolean {
  if (!isObject(target)) return false;
  for (const key in patch) {
    const [wanted, present] = [patch[key], target[key]];
    if (wanted === undefined) continue;
    if (!(isObject(wanted) ? isApplied(wanted, present) : sameJson(wanted ?? undefined, present)))
      return false;
  }
  return true;
}

export function patched(object: KubeObject, patch: JsonObject): KubeObject {
  // The store puts back the identity that a patch may have removed before anyone reads the result.
  return applyMergePatch(object, patch) as KubeObject;
}

/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export function timestamp(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, 'Z');
}

/**
 * For server-side apply: the patch that removes the fields which a manager no longer sets, unless another has changed
 * them since.
 */
export function abandonedFields(live: JsonObject, applied: JsonObject, next: Json | undefined): JsonObject {
  const patch: JsonObject = {};
  for (const [key, was] of Object.entries(applied)) {
    const [current, wanted] = [live[key], isObject(next) ? next[key] : undefined];
    if (wanted === undefined && sameJson(current, was)) patch[key] = null;
    else if (isObject(was) && isObject(current)) patch[key] = abandonedFields(current, was, wanted);
  }
  return patch;
}

/** A server gives every Secret a type, and moves its `stringData` into `data`. */
export function withSecretDefaults(object: KubeObject): KubeObject {
  if (!isType(object, Kind.secret)) return object;
  const typed = { ...object, type: object.type ?? 'Opaque' };
  if (!isObject(object.stringData)) return typed;
  const encoded = Object.entries(object.stringData).map(([key, text]) => [
    key,
    Buffer.from(String(text)).toString('base64'),
  ]);
  return patched(typed, { stringData: null, data: Object.fromEntries(encoded) });
}

/** A CRD keeps a list of every version that it has ever stored. */
export function withStoredVersion(object: KubeObject): KubeObject {
  if (!isType(object, Kind.crd)) return object;
  const storing = objectsAt(object, 'spec.versions').filter(({ storage }) => storage);
  const versions = [...textsAt(object, 'status.storedVersions'), ...storing.map(({ name }) => String(name))];
  return patched(object, { status: { storedVersions: unique(versions) } });
}
