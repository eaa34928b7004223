import semver from 'semver';
import { type Json, type JsonObject, valueAt } from '../../../support/json.js';

type Value = Json | undefined;

const isTrue = (value: Value) =>
  Boolean(value) && (typeof value !== 'object' || Object.keys(value ?? {}).length > 0);
const textOf = (value: Value) => (typeof value === 'object' ? JSON.stringify(value) : String(value ?? ''));

const TOKEN = /"[^"]*"|[()|]|[^\s()|]+/g;

const FUNCTIONS = new Map<string, (...values: Value[]) => Value>([
  ['eq', (a, ...others) => others.includes(a)],
  ['ne', (a, b) => a !== b],
  ['not', (a) => !isTrue(a)],
  ['empty', (a) => !isTrue(a)],
  ['and', (...values) => values.every(isTrue)],
  ['or', (...values) => values.find(isTrue)],
  ['default', (fallback, value) => (isTrue(value) ? value : fallback)],
  ['quote', (value) => JSON.stringify(textOf(value))],
  ['replace', (old, next, text) => textOf(text).replaceAll(textOf(old), textOf(next))],
  [
    'semverCompare',
    (range, version) =>
      semver.satisfies(semver.coerce(textOf(version)) ?? '', textOf(range).replace(/-0\b/g, '')),
  ],
]);

/** Takes tokens up to the end of one pipeline. A function that is not known passes its last argument on. */
function pipeline(tokens: string[], values: JsonObject): Value {
  let piped: Value[] = [];
  let name: string | undefined;
  let operands: Value[] = [];
  const call = () => {
    const all = [...operands, ...piped];
    piped = [(FUNCTIONS.get(name ?? '') ?? (() => all.at(-1)))(...all)];
    [name, operands] = [undefined, []];
  };
  for (let token = tokens.shift(); token !== undefined && token !== ')'; token = tokens.shift()) {
    if (token === '|') call();
    else if (token === '(') operands.push(pipeline(tokens, values));
    else if (token.startsWith('"')) operands.push(token.slice(1, -1));
    else if (/^\$?\./.test(token)) operands.push(valueAt(values, token.replace(/^\$?\./, '')));
    else if (/^(true|false|0|[1-9]\d*)$/.test(token)) operands.push(JSON.parse(token));
    else name = token;
  }
  call();
  return piped[0];
}

/**
 * Expands the part of Go's templates that classes commonly use: values, pipes, a few functions and `if`. A loop's body
 * runs once.
 */
export function expandTemplate(template: string, values: JsonObject): string {
  const pieces = template
    .replace(/\s*\{\{- /g, '{{ ')
    .replace(/ -\}\}\s*/g, ' }}')
    .split(/\{\{(.*?)\}\}/s);
  const branches: { open: boolean; taken: boolean }[] = [];
  let output = '';
  for (const [index, piece] of pieces.entries()) {
    const isWriting = branches.every(({ open }) => open);
    // Text and actions alternate.
    if (index % 2 === 0) {
      if (isWriting) output += piece;
      continue;
    }
    const tokens = [...(piece.match(TOKEN) ?? [])];
    const [keyword = '', ...rest] = tokens;
    if (keyword === 'end') {
      branches.pop();
    } else if (keyword === 'else') {
      const taken = branches.pop()?.taken ?? false;
      const open = !taken && (rest.length === 0 || isTrue(pipeline(rest.slice(1), values)));
      branches.push({ open, taken: taken || open });
    } else if (['if', 'with', 'range'].includes(keyword)) {
      const open = isTrue(pipeline(rest, values));
      branches.push({ open, taken: open });
    } else if (isWriting) {
      output += textOf(pipeline(tokens, values));
    }
  }
  return output;
}
