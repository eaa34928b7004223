// Mirrors `text/template/parse/lex.go` in Go.
import { TemplateError, Undecided } from './faults.js';

const PATTERNS = {
  space: /[ \t\r\n]+/y,
  string: /"(?:[^"\\\n]|\\.)*"|`[^`]*`/y,
  number: /[-+]?(?:\d|\.\d)(?:[eEpP][-+]|[\w.])*/y,
  field: /\.[\p{L}\p{Nd}_]*/uy,
  variable: /\$[\p{L}\p{Nd}_]*/uy,
  word: /[\p{L}\p{Nd}_]+/uy,
  mark: /:=|[=|(),]/y,
};

export interface Token {
  /** `end` closes an action. The text before an action's first token may be empty, and is never left out. */
  type: keyof typeof PATTERNS | 'text' | 'end';
  text: string;
  line: number;
}

const TYPES = Object.keys(PATTERNS) as (keyof typeof PATTERNS)[];
const BLANK = /[ \t\r\n]/;
const TRIM_LEFT = /-[ \t\r\n]/y;
const ACTION_END = /[ \t\r\n]-\}\}[ \t\r\n]*|\}\}/y;
/** The last blank before `-}}` belongs to that. */
const TRIM_RIGHT = /-\}\}/y;
const AFTER_NAME = /[ \t\r\n.,|:()]|\}\}|$/y;

export function tokensOf(source: string): Token[] {
  const tokens: Token[] = [];
  let [at, line] = [0, 1];
  const peek = (pattern: RegExp, from = at) => {
    pattern.lastIndex = from;
    return pattern.exec(source)?.[0];
  };
  const skip = (length: number) => {
    for (const end = at + length; at < end; at++) if (source[at] === '\n') line++;
  };
  const fail = (message: string) => Object.assign(new TemplateError(message), { line });

  const skipComment = () => {
    const close = source.indexOf('*/', at + 2);
    const end = close < 0 ? undefined : peek(ACTION_END, close + 2);
    if (end === undefined) throw fail('a comment must end with */}}');
    skip(close + 2 + end.length - at);
  };

  const nextInAction = (): Token => {
    const end = peek(ACTION_END);
    if (end !== undefined) return { type: 'end', text: end, line };
    for (const type of TYPES) {
      const text = peek(PATTERNS[type]);
      if (text === undefined) continue;
      const after = at + text.length;
      if (type === 'space' && peek(TRIM_RIGHT, after)) return { type, text: text.slice(0, -1), line };
      if (['field', 'variable', 'word'].includes(type) && peek(AFTER_NAME, after) === undefined)
        throw fail('a name can hold only letters, digits and "_". Read any other with index');
      return { type, text, line };
    }
    if (source[at] === "'") throw new Undecided('has a character constant, which refit does not evaluate');
    throw fail(at < source.length ? 'an action has a stray character or quote' : 'an action lacks its }}');
  };

  while (at < source.length) {
    const open = source.indexOf('{{', at);
    const trims = open >= 0 && peek(TRIM_LEFT, open + 2) !== undefined;
    let end = open < 0 ? source.length : open;
    while (trims && end > at && BLANK.test(source.charAt(end - 1))) end--;
    tokens.push({ type: 'text', text: source.slice(at, end), line });
    if (open < 0) break;
    skip(open + (trims ? 4 : 2) - at);
    if (source.startsWith('/*', at)) skipComment();
    else {
      do {
        const token = nextInAction();
        tokens.push(token);
        skip(token.text.length);
      } while (tokens.at(-1)?.type !== 'end');
    }
  }
  return tokens;
}

const ESCAPES: Record<string, string> = {
  a: '\x07',
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
  '\\': '\\',
  '"': '"',
};

/** See `Unquote` in `strconv`. */
export function stringOf({ text }: Token): string {
  const body = text.slice(1, -1);
  if (text.startsWith('`')) return body.replaceAll('\r', '');
  return body.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-7]{3}|.)/g, (_, code: string) => {
    const simple = ESCAPES[code];
    if (simple !== undefined) return simple;
    if (code.length === 1) throw new TemplateError('a string has an unknown escape. Double its backslash');
    const point = /^\d/.test(code) ? Number.parseInt(code, 8) : Number.parseInt(code.slice(1), 16);
    if (point < (/^u/i.test(code) ? 0xd800 : 0x80)) return String.fromCodePoint(point);
    throw new Undecided('has an escape that refit does not evaluate');
  });
}

/** An integer is a bigint. See `newNumber` in `parse/node.go`. */
export function numberOf({ text }: Token): bigint | number {
  if (/^[-+]?(0|[1-9]\d{0,14})$/.test(text)) return BigInt(text);
  if (/^0[0-7]{1,14}$/.test(text)) return BigInt(`0o${text}`);
  if (/^[-+]?(\d{1,15}\.\d*|\.\d+|\d{1,15}(\.\d*)?[eE][-+]?\d\d?)$/.test(text)) return Number(text);
  throw new Undecided('has a number that refit does not evaluate');
}
