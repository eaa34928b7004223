// Mirrors `text/template/funcs.go` in Go.
import { TemplateError, Undecided } from './faults.js';
import { print, printf } from './format.js';
import { compareTexts, isNil, isTrue, kindOf, type Value } from './values.js';

interface Types {
  any: Value;
  string: string;
  int: bigint;
  bool: boolean;
  map: Map<string, Value>;
}

export type Parameter = keyof Types;

export interface TemplateFunction {
  parameters: readonly Parameter[];
  /** The type of any further arguments. */
  rest?: Parameter;
  call: (...values: never) => Value;
}

type Arguments<List extends readonly Parameter[]> = { [Index in keyof List]: Types[List[Index]] };

/** The caller checks the arguments against `parameters`. */
export function fixed<const List extends readonly Parameter[]>(
  parameters: List,
  call: (...values: Arguments<List>) => Value,
): TemplateFunction {
  return { parameters, call };
}

export function variadic<const List extends readonly Parameter[], Rest extends Parameter>(
  parameters: List,
  rest: Rest,
  call: (...values: [...Arguments<List>, ...Types[Rest][]]) => Value,
): TemplateFunction {
  return { parameters, rest, call };
}

function mismatch(a: Value, b: Value): TemplateError {
  const kinds = [kindOf(a), kindOf(b)];
  const hint = kinds.includes('int') && kinds.includes('float64') ? '. A variable is a float, like 3.0' : '';
  return new TemplateError(`it cannot compare ${kinds.join(' with ')}${hint}`);
}

function equals(a: Value, b: Value): boolean {
  const [kind, other] = [kindOf(a), kindOf(b)];
  if (isNil(a) || isNil(b)) return kind === other;
  if (kind !== other || kind === 'map' || kind === 'slice') throw mismatch(a, b);
  return a === b;
}

function isLess(a: Value, b: Value): boolean {
  if (typeof a === 'string' && typeof b === 'string') return compareTexts(a, b) < 0;
  if (typeof a === 'number' && typeof b === 'number') return a < b;
  if (typeof a === 'bigint' && typeof b === 'bigint') return a < b;
  throw mismatch(a, b);
}

function lengthOf(value: Value): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (Array.isArray(value)) return value.length;
  if (value instanceof Map) return value.size;
  throw new TemplateError(`${isNil(value) ? 'a missing value' : `a ${kindOf(value)}`} has no length`);
}

function itemOf(holder: Value, key: Value): Value {
  const [kind, keyKind] = [kindOf(holder), kindOf(key)];
  if (kind === 'string') throw new Undecided('reads a byte of a text, which refit does not evaluate');
  if (holder instanceof Map && typeof key === 'string') return holder.get(key);
  if (!Array.isArray(holder) || typeof key !== 'bigint')
    throw new TemplateError(isNil(holder) ? 'its value is missing' : `a ${kind} has no ${keyKind} index`);
  if (key < 0 || key >= holder.length) throw new TemplateError('the index is out of range');
  return holder[Number(key)];
}

function index(holder: Value, ...keys: Value[]): Value {
  if (isNil(holder)) throw new TemplateError('its value is missing');
  return keys.reduce(itemOf, holder);
}

/** A space goes between two values only if neither is text. */
function printAll(...values: Value[]): string {
  const isApart = (at: number) =>
    at > 0 && typeof values[at] !== 'string' && typeof values[at - 1] !== 'string';
  return values.map((value, at) => `${isApart(at) ? ' ' : ''}${print(value)}`).join('');
}

/** Without `and` and `or`, which evaluate their arguments only as far as they must. */
export const BUILTINS = {
  not: fixed(['any'], (value) => !isTrue(value)),
  eq: variadic(['any', 'any'], 'any', (a, ...others) => others.some((b) => equals(a, b))),
  ne: fixed(['any', 'any'], (a, b) => !equals(a, b)),
  lt: fixed(['any', 'any'], isLess),
  le: fixed(['any', 'any'], (a, b) => isLess(a, b) || a === b),
  gt: fixed(['any', 'any'], (a, b) => !isLess(a, b) && a !== b),
  ge: fixed(['any', 'any'], (a, b) => !isLess(a, b)),
  len: fixed(['any'], (value) => BigInt(lengthOf(value))),
  index: variadic(['any'], 'any', index),
  print: variadic([], 'any', printAll),
  println: variadic([], 'any', (...values) => `${values.map(print).join(' ')}\n`),
  printf: variadic(['string'], 'any', printf),
};
