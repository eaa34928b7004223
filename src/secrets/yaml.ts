import { isMap, isScalar, isSeq, type ParsedNode } from 'yaml';
import { ACTION, parseTemplated } from '../support/templated-yaml.js';
import { FREE_TEXT, type Place } from './places.js';

/** A part of a YAML text. Joining the sources of all its stretches gives the text back. */
interface Stretch {
  source: string;
  /** Only a value has one. Keys, punctuation and comments do not. */
  place?: Place;
  /** Without its quotes. */
  value: string;
}

/** Splits YAML at the place `start` into values and the text between them. Text after a syntax error is free text. */
export function stretchesOf(text: string, start: Place, tries = 3): Stretch[] {
  const { contents, errors } = parseTemplated(text);
  if (errors[0]) {
    const sound = tries > 0 ? text.lastIndexOf('\n', errors[0].pos[0] - 1) + 1 : 0;
    const rest = { source: text.slice(sound), place: FREE_TEXT, value: text };
    return [...(sound > 0 ? stretchesOf(text.slice(0, sound), start, tries - 1) : []), rest];
  }
  const stretches: Stretch[] = [];
  let at = 0;
  const cutAt = (end: number, place?: Place, value?: string) => {
    const source = text.slice(at, end);
    const isWritten = value === undefined || source.includes('{{');
    stretches.push({ source, place, value: isWritten ? source.replace(/^(["'])(.*)\1$/s, '$2') : value });
    at = end;
  };
  const visit = (node: ParsedNode | null, place: Place): void => {
    // Free text is not really YAML: `echo a: b` parses as a mapping, and `*a`, `&a` and `!a` as alias, anchor and tag.
    const isFree = place === FREE_TEXT && node !== null && !isSeq(node);
    if (isScalar(node) || isFree) {
      const [start, to] = node.range;
      const marks = isFree && (node.tag || node.anchor) ? text.slice(at, start).search(/(?<!\S)[!&]/) : -1;
      const from = marks < 0 ? start : at + marks;
      cutAt(from);
      const end = from + text.slice(from, to).trimEnd().length;
      cutAt(end, place, isScalar(node) && marks < 0 ? String(node.value).trim() : undefined);
    } else if (isSeq(node)) {
      for (const item of node.items) visit(item, place);
    } else if (isMap(node)) {
      const name: unknown = node.get('name');
      for (const { key, value } of node.items) {
        const field = isScalar(key) ? String(key.value) : '';
        visit(value, place.at(field === 'value' && typeof name === 'string' ? name : field));
      }
    }
  };
  visit(contents, start);
  cutAt(text.length);
  return stretches;
}

type Hide = (text: string) => string;

/** What makes a line a list item, a quoted string or the start of a block, and then the rest of it. */
const LINE = /^(\s*(?:- +)*(?:[|>][-+\d]*$|["'])?)(.*?)(["']?\s*)$/;

const AROUND_ACTIONS = new RegExp(`(${ACTION.source})`);

/** Hides free text line by line, and leaves its indentation and its actions, which name the variables. */
export function hideAroundActions(text: string, hide: Hide): string {
  const hideLine = (line: string) => {
    const [, lead = '', body = line, tail = ''] = LINE.exec(line) ?? [];
    return body === '' ? line : `${lead}${hide(body)}${tail}`;
  };
  return text
    .split(AROUND_ACTIONS)
    .map((piece, index) => (index % 2 ? hideInAction(piece, hide) : piece.replace(/.+/g, hideLine)))
    .join('');
}

const KEYS_STRING_OR_COMMENT =
  /(\bindex\s+[$.\w]+(?:\s+"[^"\\]*")+)|("|`)((?:\\.|[^\\])*?)\2|\/\*([\s\S]*?)(?=\*\/)/g;

/** Hides an action's strings, which could be written out. Those of a condition or an `index` cannot, so they stay. */
function hideInAction(action: string, hide: Hide): string {
  if (/^\{\{-?\s*(if|else if)\b/.test(action) && !/\bdefault\b/.test(action)) return action;
  return action.replace(KEYS_STRING_OR_COMMENT, (whole, keys, quote, string, comment) => {
    if (keys || !/\w/.test(whole)) return whole;
    return quote ? `${quote}${hide(string)}${quote}` : `/*${hide(comment)}`;
  });
}

const COMMENT_OR_ACTION = new RegExp(`${ACTION.source}|(?<=(?:^|\\s)#).+`, 'g');

/** Between the values, only comments and the strings of actions are free text. */
export function hideBetweenValues(source: string, hide: Hide): string {
  return source.replace(COMMENT_OR_ACTION, (found) => hideAroundActions(found, hide));
}
