import { memoized } from './memoized.js';

export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

/** JSON's types, as a message names them. */
export const TYPE_NAMES = {
  string: 'text',
  number: 'a number',
  boolean: 'true or false',
  object: 'a mapping',
  array: 'a list',
};

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const keysIn = memoized((path) => path.split('.'));

/** The value at a dotted path written in the source, such as `status.nodeRef.name` or `spec.disks.0`. */
export function valueAt(root: Json | undefined, path: string): Json | undefined {
  let value = root;
  for (const key of keysIn(path)) {
    if (Array.isArray(value)) value = value[Number(key)];
    else if (isObject(value)) value = value[key];
    else return undefined;
  }
  return value;
}

/** Go writes an unset string as `""`, so that counts as absent. */
export function textAt(root: Json | undefined, path: string): string | undefined {
  const value = valueAt(root, path);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function numberAt(root: Json | undefined, path: string): number | undefined {
  const value = valueAt(root, path);
  return typeof value === 'number' ? value : undefined;
}

export function objectAt(root: Json | undefined, path: string): JsonObject | undefined {
  const value = valueAt(root, path);
  return isObject(value) ? value : undefined;
}

export function listAt(root: Json | undefined, path: string): Json[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
}

export function objectsAt(root: Json | undefined, path: string): JsonObject[] {
  return listAt(root, path).filter(isObject);
}

export function textsAt(root: Json | undefined, path: string): string[] {
  return listAt(root, path).filter((item) => typeof item === 'string');
}

/** Labels or annotations, with every value as text. */
export function textMap(value: Json | undefined): Record<string, string> | undefined {
  if (!isObject(value)) return undefined;
  return Object.fromEntries(Object.entries(value).map(([key, text]) => [key, String(text)]));
}

/** `nested('a.b', 1)` is `{a: {b: 1}}`. */
export function nested(path: string, value: Json): JsonObject {
  const [key = '', ...rest] = path.split('.');
  return { [key]: rest.length === 0 ? value : nested(rest.join('.'), value) };
}

/** A copy with `value` at a dotted path, or without that field if it is undefined. List items go by index. */
export function withValue<Root extends JsonObject>(root: Root, path: string, value: Json | undefined): Root {
  if (value === undefined && valueAt(root, path) === undefined) return root;
  const set = (node: Json | undefined, [key, ...rest]: string[]): Json | undefined => {
    if (key === undefined) return value;
    if (Array.isArray(node))
      return node.map((item, at) => (`${at}` === key ? (set(item, rest) ?? null) : item));
    const members = isObject(node) ? { ...node } : {};
    members[key] = set(members[key], rest);
    if (members[key] === undefined) delete members[key];
    return members;
  };
  return set(root, path.split('.')) as Root;
}

export function mapMembers(object: JsonObject, map: (member: Json, key: string) => Json): JsonObject {
  const members = Object.entries(object);
  return Object.fromEntries(
    members.map(([key, member]) => [key, member === undefined ? member : map(member, key)]),
  );
}

export function keysOfBoth(a: JsonObject, b: JsonObject): string[] {
  return [...new Set([...Object.keys(a), ...Object.keys(b)])];
}

/** Equality as JSON sees it: key order and undefined members do not count. */
export function sameJson(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  }
  if (!isObject(a) || !isObject(b)) return false;
  return (
    Object.keys(a).every((key) => sameJson(a[key], b[key])) &&
    Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
  );
}

/** RFC 7386. Neither argument is changed. */
export function applyMergePatch(target: Json | undefined, patch: JsonObject): JsonObject {
  // Not a spread: V8 gives such a copy a hidden class of its own once it gains a key.
  const result: JsonObject = Object.assign({}, isObject(target) ? target : undefined);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = isObject(value) ? applyMergePatch(result[key], value) : value;
  }
  return result;
}

/** The RFC 7386 patch that turns `before` into `after`. */
export function mergePatchBetween(before: JsonObject, after: JsonObject): JsonObject {
  const patch: JsonObject = {};
  for (const key of keysOfBoth(before, after)) {
    const [old, next] = [before[key], after[key]];
    if (sameJson(old, next)) continue;
    patch[key] = isObject(old) && isObject(next) ? mergePatchBetween(old, next) : (next ?? null);
  }
  return patch;
}
