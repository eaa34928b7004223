import { isObject, type Json, type JsonObject, keysOfBoth, sameJson } from './json.js';

/**
 * A path looks like `spec.workerNodeGroupConfigurations[gpu].count`. List items are keyed by name if they all have
 * one, so that an insertion does not change the paths of the others. Otherwise they are keyed by index.
 */
export interface FieldChange {
  path: string;
  before?: Json;
  after?: Json;
}

type Maybe = Json | undefined;

export const ITEM_KEYS = ['name', 'path', 'class'];

function itemNames(list: Json[]): string[] | undefined {
  for (const key of ITEM_KEYS) {
    const names = list.map((item) => (isObject(item) ? item[key] : undefined));
    if (names.every((name) => typeof name === 'string') && new Set(names).size === names.length) return names;
  }
  return undefined;
}

function itemsByKey(list: Json[]): Map<string, Json> {
  const names = itemNames(list);
  return new Map(list.map((item, index) => [names?.[index] ?? String(index), item]));
}

/** Whether two lists are best compared item by item. Otherwise one replaces the other whole. */
function arePaired(before: Json[], after: Json[]): boolean {
  const [old, next] = [itemNames(before), itemNames(after)];
  if (!old && !next) return before.length === after.length && [...before, ...after].every(isObject);
  if (!old || !next) return false;
  const kept = (names: string[], others: string[]) => names.filter((name) => others.includes(name));
  return sameJson(kept(old, next), kept(next, old));
}

const child = (path: string, key: string) => (path === '' ? key : `${path}.${key}`);

/** Whether `path` is `ancestor` or lies under it. */
export function isWithin(path: string, ancestor: string): boolean {
  return path === ancestor || path.startsWith(`${ancestor}.`) || path.startsWith(`${ancestor}[`);
}

export function diffFields(before: Maybe, after: Maybe, path = ''): FieldChange[] {
  if (sameJson(before, after)) return [];
  if (isObject(before) && isObject(after)) {
    return keysOfBoth(before, after)
      .sort()
      .flatMap((key) => diffFields(before[key], after[key], child(path, key)));
  }
  if (Array.isArray(before) && Array.isArray(after) && arePaired(before, after)) {
    const [old, next] = [itemsByKey(before), itemsByKey(after)];
    const keys = new Set([...old.keys(), ...next.keys()]);
    return [...keys].flatMap((key) => diffFields(old.get(key), next.get(key), `${path}[${key}]`));
  }
  return [{ path, before, after }];
}

/** Applies to `live` the changes from `before` to `after`, and keeps everything else in it. */
export function rebase(live: Maybe, before: Maybe, after: Maybe): Maybe {
  if (sameJson(before, after)) return live;
  if (isObject(live) && isObject(after)) {
    const old = isObject(before) ? before : {};
    const result: JsonObject = { ...live };
    for (const key of keysOfBoth(old, after)) result[key] = rebase(live[key], old[key], after[key]);
    return result;
  }
  if (Array.isArray(live) && Array.isArray(before) && Array.isArray(after) && arePaired(before, after)) {
    const [current, old] = [itemsByKey(live), itemsByKey(before)];
    return [...itemsByKey(after)].map(([key, item]) => rebase(current.get(key), old.get(key), item) ?? item);
  }
  return after;
}

/** Go leaves these out when it writes an object back. */
function isZero(value: Maybe): boolean {
  return !value || (typeof value === 'object' && Object.values(value).every(isZero));
}

/** The fields of `expected` that `live` lacks or contradicts. Extra fields in `live` are assumed to be defaults. */
export function uncovered(live: Maybe, expected: Maybe, path = ''): FieldChange[] {
  if (expected === undefined || expected === live || (live === undefined && isZero(expected))) return [];
  if (isObject(expected) && isObject(live)) {
    return Object.keys(expected).flatMap((key) => uncovered(live[key], expected[key], child(path, key)));
  }
  if (Array.isArray(expected) && Array.isArray(live) && expected.length === live.length) {
    return [...itemsByKey(expected)].flatMap(([key, item], index) =>
      uncovered(live[index], item, `${path}[${key}]`),
    );
  }
  return [{ path, before: expected, after: live }];
}

/** A copy of `value` with every string passed through `map`. */
export function mapTexts<Value extends Json>(
  value: Value,
  map: (text: string, path: string) => string,
  path = '',
): Value {
  const visit = (node: Json, at: string): Json => {
    if (typeof node === 'string') return map(node, at);
    if (Array.isArray(node)) return [...itemsByKey(node)].map(([key, item]) => visit(item, `${at}[${key}]`));
    if (!isObject(node)) return node;
    const members = Object.entries(node).filter(
      (member): member is [string, Json] => member[1] !== undefined,
    );
    return Object.fromEntries(members.map(([key, member]) => [key, visit(member, child(at, key))]));
  };
  // Only strings are replaced, and by strings, so the shape is the one that came in.
  return visit(value, path) as Value;
}

/** Every string in `value`, by its path. */
export function textsOf(value: Json, path = ''): Map<string, string> {
  const texts = new Map<string, string>();
  const visit = (node: Maybe, at: string): void => {
    if (typeof node === 'string') texts.set(at, node);
    else if (Array.isArray(node)) for (const [key, item] of itemsByKey(node)) visit(item, `${at}[${key}]`);
    else if (isObject(node)) for (const key of Object.keys(node)) visit(node[key], child(at, key));
  };
  visit(value, path);
  return texts;
}

/** Whether a value counts as unset. In the path, a list's items are written `[]`. */
export type IsUnset = (value: Json, path: string) => boolean;

/** A copy without the members, at any depth, that are unset. A list keeps all its items. */
export function withoutMembers<Value extends Json>(value: Value, isUnset: IsUnset, path = ''): Value {
  const visit = (node: Json, at: string): Json => {
    if (Array.isArray(node)) return node.map((item) => visit(item, `${at}[]`));
    if (!isObject(node)) return node;
    const members = Object.entries(node).flatMap(([key, member]) => {
      if (member === undefined) return [];
      const kept = visit(member, child(at, key));
      return isUnset(kept, child(at, key)) ? [] : [[key, kept]];
    });
    return Object.fromEntries(members);
  };
  // Only optional members are taken out, so the shape is the one that came in.
  return visit(value, path) as Value;
}

/** `workers.machineDeployments.1.class` as Kubernetes writes it in its errors: `workers.machineDeployments[1].class`. */
export function withBrackets(path: string): string {
  return path.replace(/\.(\d+)(?=\.|$)/g, '[$1]');
}
