// Mirrors the functions of Masterminds/sprig 3.3 that classes use. A piped value is the last argument.
import { hash } from 'node:crypto';
import { RE2JS, RE2JSException } from 're2js';
import { fixed, variadic } from './builtins.js';
import { checkSize, TemplateError, Undecided } from './faults.js';
import { print, quote, toJson } from './format.js';
import { semverCompare, Version } from './semver.js';
import { compareTexts, isNil, isTrue, kindOf, type Value } from './values.js';

const unsupported = (what: string) => new Undecided(`${what}, which refit does not evaluate`);

/** Go counts bytes, and has its own tables of cases and blanks. */
function ascii(text: string): string {
  if (/[^\0-\x7f]/.test(text)) throw unsupported('cuts or converts a text that is not ASCII');
  return text;
}

const present = (values: Value[]) => values.filter((value) => !isNil(value));
const textsOf = (value: Value) => present(Array.isArray(value) ? value : [value]).map(print);

function join(texts: string[], separator: string): string {
  checkSize(texts.length * separator.length);
  return texts.join(separator);
}

const split = (separator: string, text: string) => (separator === '' ? [...text] : text.split(separator));

function repeat(count: bigint, text: string): string {
  if (count < 0) throw new TemplateError('the count is negative');
  checkSize(Number(count) * text.length);
  return text.repeat(Number(count));
}

function indent(width: bigint, text: string): string {
  const padding = repeat(width, ' ');
  return padding + join(text.split('\n'), `\n${padding}`);
}

function trim(cut: string, text: string): string {
  const [unwanted, characters] = [new Set(cut), [...text]];
  const isKept = (character: string) => !unwanted.has(character);
  return characters.slice(characters.findIndex(isKept), characters.findLastIndex(isKept) + 1).join('');
}

const TEXT = {
  quote: variadic([], 'any', (...values) => textsOf(values).map(quote).join(' ')),
  squote: variadic([], 'any', (...values) =>
    textsOf(values)
      .map((text) => `'${text}'`)
      .join(' '),
  ),
  cat: variadic([], 'any', (...values) => textsOf(values).join(' ')),
  toString: fixed(['any'], print),
  toJson: fixed(['any'], (value) => toJson(value)),
  toRawJson: fixed(['any'], (value) => toJson(value, true)),
  upper: fixed(['string'], (text) => ascii(text).toUpperCase()),
  lower: fixed(['string'], (text) => ascii(text).toLowerCase()),
  trim: fixed(['string'], (text) => ascii(text).trim()),
  trimAll: fixed(['string', 'string'], trim),
  trimPrefix: fixed(['string', 'string'], (cut, text) => text.slice(text.startsWith(cut) ? cut.length : 0)),
  trimSuffix: fixed(['string', 'string'], (cut, text) =>
    text.slice(0, text.length - (text.endsWith(cut) ? cut.length : 0)),
  ),
  trunc: fixed(['int', 'string'], (count, text) =>
    count < 0 ? ascii(text).slice(Number(count)) : ascii(text).slice(0, Number(count)),
  ),
  contains: fixed(['string', 'string'], (part, text) => text.includes(part)),
  hasPrefix: fixed(['string', 'string'], (part, text) => text.startsWith(part)),
  hasSuffix: fixed(['string', 'string'], (part, text) => text.endsWith(part)),
  replace: fixed(['string', 'string', 'string'], (old, next, text) =>
    join(old === '' ? ['', ...text, ''] : text.split(old), next),
  ),
  repeat: fixed(['int', 'string'], repeat),
  indent: fixed(['int', 'string'], indent),
  nindent: fixed(['int', 'string'], (width, text) => `\n${indent(width, text)}`),
  join: fixed(['string', 'any'], (separator, list) => join(textsOf(list), separator)),
  splitList: fixed(['string', 'string'], split),
  b64enc: fixed(['string'], (text) => Buffer.from(text).toString('base64')),
  b64dec: fixed(['string'], (text) => {
    const decoded = Buffer.from(text, 'base64').toString();
    if (Buffer.from(decoded).toString('base64') === text) return decoded;
    throw unsupported('decodes what is not plain base64 of a text');
  }),
  sha1sum: fixed(['string'], (text) => hash('sha1', text)),
  sha256sum: fixed(['string'], (text) => hash('sha256', text)),
};

const LONGEST_PATTERN = 256;

/** RE2 takes time in proportion to the text and the compiled pattern, where JavaScript's own can take for ever. */
function compile(pattern: string, text: string): RE2JS {
  if (pattern.length > LONGEST_PATTERN) throw unsupported('has a very long pattern');
  try {
    const compiled = RE2JS.compile(pattern);
    checkSize(compiled.programSize() * (text.length + 1));
    return compiled;
  } catch (error) {
    throw error instanceof RE2JSException ? unsupported('has a faulty pattern') : error;
  }
}

/** See `replaceAll` and `expand` in Go's `regexp`. `$1x` is the group of that name, and so nothing. */
function replaceMatches(pattern: string, text: string, replacement: string, expands = true): string {
  // Each search can read all the rest of the text.
  if (text.length > 4096) throw unsupported('replaces matches in a very long text');
  const compiled = compile(pattern, text);
  const matcher = compiled.matcher(text);
  const group = (name: string) => {
    const index = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : compiled.namedGroups()[name];
    return (typeof index === 'number' && index <= compiled.groupCount() && matcher.group(index)) || '';
  };
  let [result, end] = ['', -1];
  while (matcher.find()) {
    // An empty match just after another does not count.
    if (matcher.end() === end) continue;
    checkSize(result.length + replacement.length * (matcher.end() - matcher.start() + 1));
    const expanded = expands
      ? replacement.replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, (_, braced?: string, bare?: string) =>
          (braced ?? bare) ? group(braced ?? bare ?? '') : '$',
        )
      : replacement;
    result += text.slice(Math.max(end, 0), matcher.start()) + expanded;
    end = matcher.end();
  }
  return result + text.slice(Math.max(end, 0));
}

const PATTERNS = {
  regexMatch: fixed(['string', 'string'], (pattern, text) => compile(pattern, text).matcher(text).find()),
  regexFind: fixed(['string', 'string'], (pattern, text) => {
    const matcher = compile(pattern, text).matcher(text);
    return matcher.find() ? matcher.group() : '';
  }),
  regexReplaceAll: fixed(['string', 'string', 'string'], replaceMatches),
  regexReplaceAllLiteral: fixed(['string', 'string', 'string'], (...texts) =>
    replaceMatches(...texts, false),
  ),
  semver: fixed(['string'], (text) => new Version(text)),
  semverCompare: fixed(['string', 'string'], semverCompare),
};

/** Sprig makes 0 of what is not a number. */
function integerOf(value: Value): bigint {
  if (typeof value === 'bigint' || typeof value === 'boolean') return BigInt(value);
  if (typeof value === 'number' && Number.isSafeInteger(Math.trunc(value))) return BigInt(Math.trunc(value));
  if (typeof value === 'string' && /^-?(0|[1-9]\d{0,14})$/.test(value)) return BigInt(value);
  if (typeof value !== 'object' && /\d/.test(print(value))) throw unsupported('converts an unusual number');
  return 0n;
}

function arithmetic(operate: (a: bigint, b: bigint) => bigint) {
  return (...values: Value[]) => values.map(integerOf).reduce((a, b) => BigInt.asIntN(64, operate(a, b)));
}

function divisor(value: bigint): bigint {
  if (value === 0n) throw new TemplateError('it divides by zero');
  return value;
}

const add = arithmetic((a, b) => a + b);
const subtract = arithmetic((a, b) => a - b);
const multiply = arithmetic((a, b) => a * b);
const divide = arithmetic((a, b) => a / divisor(b));
const remainder = arithmetic((a, b) => a % divisor(b));
const largest = arithmetic((a, b) => (a - b > 0 ? a : b));
const smallest = arithmetic((a, b) => (a - b < 0 ? a : b));

const NUMBERS = {
  int: fixed(['any'], integerOf),
  int64: fixed(['any'], integerOf),
  atoi: fixed(['string'], integerOf),
  add: variadic([], 'any', (...values) => add(0n, ...values)),
  add1: fixed(['any'], (value) => add(1n, value)),
  sub: fixed(['any', 'any'], subtract),
  mul: variadic(['any'], 'any', multiply),
  div: fixed(['any', 'any'], divide),
  mod: fixed(['any', 'any'], remainder),
  max: variadic(['any'], 'any', largest),
  min: variadic(['any'], 'any', smallest),
  until: fixed(['int'], (count) => {
    const length = Math.abs(Number(count));
    checkSize(length);
    return Array.from({ length }, (_, index) => BigInt(count < 0 ? -index : index));
  }),
};

function listOf(value: Value): Value[] {
  if (Array.isArray(value)) return value;
  throw new TemplateError(`it needs a list, and is given ${isNil(value) ? 'nothing' : `a ${kindOf(value)}`}`);
}

/** Go's deep equality tells one type of integer or list from another, and these values do not. */
function simple(value: Value): Value {
  if (['string', 'bool', 'float64', 'invalid'].includes(kindOf(value))) return value ?? null;
  throw unsupported('looks for an integer, a list or a map in a list');
}

function dict(...values: Value[]): Value {
  const map = new Map<string, Value>();
  for (let at = 0; at < values.length; at += 2)
    map.set(print(values[at]), at + 1 < values.length ? (values[at + 1] ?? null) : '');
  return map;
}

function dig(...values: Value[]): Value {
  const [fallback, root] = values.slice(-2);
  if (values.length < 3) throw new TemplateError('it needs keys, a default and a map');
  const keys = values.slice(0, -2);
  if (keys.some((key) => kindOf(key) !== 'string')) throw new TemplateError('its keys must be text');
  let found = root;
  for (const key of keys.map(print)) {
    if (!(found instanceof Map)) throw new TemplateError('it meets a value that is not a map');
    if (!found.has(key)) return fallback;
    found = found.get(key);
  }
  return found;
}

const COLLECTIONS = {
  default: variadic(['any'], 'any', (fallback, ...given) => (isTrue(given[0]) ? given[0] : fallback)),
  empty: fixed(['any'], (value) => !isTrue(value)),
  coalesce: variadic([], 'any', (...values) => values.find(isTrue)),
  ternary: fixed(['any', 'any', 'bool'], (yes, no, condition) => (condition ? yes : no)),
  fail: fixed(['string'], () => {
    throw new TemplateError('the template asks for that');
  }),
  list: variadic([], 'any', (...values) => values.map((value) => value ?? null)),
  first: fixed(['any'], (list) => listOf(list)[0]),
  last: fixed(['any'], (list) => listOf(list).at(-1)),
  append: fixed(['any', 'any'], (list, item) => [...listOf(list), item ?? null]),
  has: fixed(['any', 'any'], (item, list) => !isNil(list) && listOf(list).map(simple).includes(simple(item))),
  compact: fixed(['any'], (list) => listOf(list).filter(isTrue)),
  uniq: fixed(['any'], (list) => [...new Set(listOf(list).map(simple))]),
  sortAlpha: fixed(['any'], (list) =>
    Array.isArray(list) ? textsOf(list).sort(compareTexts) : [print(list)],
  ),
  dict: variadic([], 'any', dict),
  get: fixed(['map', 'string'], (map, key) => (map.has(key) ? map.get(key) : '')),
  hasKey: fixed(['map', 'string'], (map, key) => map.has(key)),
  dig: variadic([], 'any', dig),
};

export const SPRIG = { ...TEXT, ...PATTERNS, ...NUMBERS, ...COLLECTIONS };
