// How Go's `fmt`, `strconv` and `encoding/json` write values.
import { checkSize, Undecided } from './faults.js';
import { isNil, OPAQUE, sortedEntries, unknownText, type Value } from './values.js';

/** From a million up a float has an exponent, as in `1e+06`. */
function printFloat(value: number): string {
  if (!Number.isFinite(value)) throw new Undecided('prints a number that is not finite');
  const [digits, power] = value.toExponential().split('e');
  const exponent = Number(power);
  if (exponent >= -4 && exponent < 6) return Object.is(value, -0) ? '-0' : String(value);
  return `${digits}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
}

/** As `%v`. */
export function print(value: Value): string {
  if (value === OPAQUE) throw unknownText();
  if (isNil(value)) return '<nil>';
  if (Array.isArray(value)) return `[${value.map(print).join(' ')}]`;
  if (value instanceof Map) {
    const members = sortedEntries(value).map(([key, member]) => `${key}:${print(member)}`);
    return `map[${members.join(' ')}]`;
  }
  return typeof value === 'number' ? printFloat(value) : String(value);
}

const hex = (character: string, width: number) =>
  (character.codePointAt(0) ?? 0).toString(16).padStart(width, '0');

/** As `%q`. */
export function quote(text: string): string {
  const escaped = text.replace(/["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, (character) => {
    const letter = 'abfnrtv"\\'['\x07\b\f\n\r\t\v"\\'.indexOf(character)];
    if (letter) return `\\${letter}`;
    if (character < '\x80') return `\\x${hex(character, 2)}`;
    return character.length > 1 ? `\\U${hex(character, 8)}` : `\\u${hex(character, 4)}`;
  });
  return `"${escaped}"`;
}

/** Unless it is `raw`, what has a meaning in HTML is escaped. */
export function toJson(value: Value, raw = false): string {
  if (value === OPAQUE) throw unknownText();
  if (isNil(value)) return 'null';
  if (Array.isArray(value)) return `[${value.map((item) => toJson(item, raw)).join(',')}]`;
  if (value instanceof Map) {
    const members = sortedEntries(value).map((entry) => entry.map((each) => toJson(each, raw)).join(':'));
    return `{${members.join(',')}}`;
  }
  if (typeof value !== 'string' && typeof value !== 'object') return String(value);
  const escaped = raw ? /[\u2028\u2029]/g : /[<>&\u2028\u2029]/g;
  return JSON.stringify(String(value)).replace(escaped, (character) => `\\u${hex(character, 4)}`);
}

const TYPE_NAMES: Record<string, string> = { number: 'float64', string: 'string', boolean: 'bool' };

const unsupported = () => new Undecided('calls printf in a way that refit does not evaluate');

function printAs(verb: string, precision: string | undefined, value: Value): string {
  if (verb === 'f' && typeof value === 'number' && Number.isSafeInteger(value))
    return value.toFixed(Number(precision ?? 6));
  if (precision !== undefined) throw unsupported();
  if (verb === 'v' || (verb === 's' && typeof value === 'string')) return print(value);
  if (verb === 'q' && typeof value === 'string') return quote(value);
  if ((verb === 'd' && typeof value === 'bigint') || (verb === 't' && typeof value === 'boolean'))
    return String(value);
  if (!'sdt'.includes(verb)) throw unsupported();
  // The wrong verb is no error. `%d` of a variable, which is a float, is the usual one.
  if (isNil(value)) return `%!${verb}(<nil>)`;
  const type = TYPE_NAMES[typeof value];
  if (!type) throw unsupported();
  return `%!${verb}(${type}=${print(value)})`;
}

export function printf(format: string, ...values: Value[]): string {
  let size = 0;
  const text = format.replace(
    /%%|%(0(?=[1-9]))?([1-9]\d?)?(?:\.(\d))?(.?)/gs,
    (
      all,
      zero: string | undefined,
      width: string | undefined,
      precision: string | undefined,
      verb: string,
    ) => {
      if (all === '%%') return '%';
      if (values.length === 0 || verb === '') throw unsupported();
      const value = values.shift();
      const printed = printAs(verb, precision, value);
      if (width && (typeof value === 'object' || !/^\w[\w.]*$/.test(printed))) throw unsupported();
      const padded = printed.padStart(Number(width ?? 0), zero ?? ' ');
      size += padded.length;
      checkSize(size);
      return padded;
    },
  );
  if (values.length > 0) throw unsupported();
  return text;
}
