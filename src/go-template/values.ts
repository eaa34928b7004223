import { isObject, type Json } from '../support/json.js';
import { checkNesting, checkSize, Undecided } from './faults.js';
import { Version } from './semver.js';

/** A text of which nothing is known, except that it is not empty. */
export const OPAQUE = Symbol('opaque');

/**
 * A value as Go has it. A bigint is an integer and a number is a float64, as every number from JSON is. `undefined` is
 * what a missing key gives, and `null` is a nil that a map or a list holds.
 */
export type Value =
  | undefined
  | null
  | boolean
  | string
  | number
  | bigint
  | Value[]
  | Map<string, Value>
  | Version
  | typeof OPAQUE;

export function fromJson(json: Json, isOpaque: (text: string) => boolean): Value {
  if (typeof json === 'string') return isOpaque(json) ? OPAQUE : json;
  if (Array.isArray(json)) return json.map((item) => fromJson(item, isOpaque));
  if (!isObject(json)) return json;
  const members = new Map<string, Value>();
  for (const [key, member] of Object.entries(json))
    if (member !== undefined) members.set(key, fromJson(member, isOpaque));
  return members;
}

export const unknownText = () => new Undecided('reads a value that refit does not know');

export const isNil = (value: Value) => value === undefined || value === null;

/** The name of its `reflect.Kind`, except that all integers are `int`. */
export function kindOf(value: Value) {
  if (value === OPAQUE) throw unknownText();
  if (isNil(value)) return 'invalid';
  if (Array.isArray(value)) return 'slice';
  if (value instanceof Map) return 'map';
  if (value instanceof Version) return 'ptr';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  return typeof value === 'bigint' ? 'int' : 'float64';
}

export function isTrue(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return value instanceof Map ? value.size > 0 : Boolean(value);
}

/** Go orders texts by their bytes. */
export const compareTexts = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));

export const sortedEntries = (map: Map<string, Value>) => [...map].sort(([a], [b]) => compareTexts(a, b));

/** Its characters and items, at every depth. A value that is over the limits is refused before it has all been seen. */
export function sizeOf(value: Value, depth = 0): number {
  if (typeof value === 'string') return value.length + 1;
  if (!Array.isArray(value) && !(value instanceof Map)) return 1;
  checkNesting(depth);
  let size = 1;
  for (const [key, member] of value.entries()) {
    size += sizeOf(key) + sizeOf(member, depth + 1);
    checkSize(size);
  }
  return size;
}
