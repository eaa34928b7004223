import { isObject, type Json, type JsonObject } from '../support/json.js';

/** Replaces hidden text. Without an id it says nothing about the text, not even whether it has changed. */
export const REDACTED = '(secret)';

/**
 * With an id, as `(secret)<id>`, it stands for one text: equal texts have equal ids, so ordinary diffs see every edit.
 * While planning the id is `~` and a salted hash, in a saved snapshot a keyed digest, and in a plan a number.
 */
export const PLACEHOLDER = /\(secret\)(?:<(~?[0-9a-f]+)>)?/g;

const WHOLE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);

export const placeholderOf = (id: string | number) => `${REDACTED}<${id}>`;
export const idOf = (placeholder: string) => placeholder.slice(REDACTED.length + 1, -1);
export const isPlaceholder = (text: string) => text.startsWith(REDACTED) && WHOLE_PLACEHOLDER.test(text);

/** A placeholder from a saved snapshot cannot be compared with one from the files. */
export const isUncomparable = (placeholder: string) => !idOf(placeholder).startsWith('~');

/** Replaces a text with a placeholder. */
export interface Hider {
  hide(text: string): string;
  /** Redacted workflows by their text. Every machine of a group has a copy of one, and parsing it is slow. */
  readonly workflows?: Map<string, string>;
}

/** Keeps the texts behind the placeholders that it gave out. */
export interface HiddenTexts extends Hider {
  textOf(placeholder: string): string | undefined;
}

/**
 * Passes every string through `map`, and copies only what that changes: a fleet is tens of thousands of objects, and
 * most hold no placeholder.
 */
export function mapStrings<Value extends Json>(
  value: Value,
  map: (text: string) => string,
  keysOf: (object: JsonObject) => string[] = Object.keys,
): Value {
  const visit = (node: Json | undefined): Json | undefined => {
    if (typeof node === 'string') return map(node);
    if (Array.isArray(node)) {
      const items = node.map((item) => visit(item) ?? null);
      return items.every((item, index) => item === node[index]) ? node : items;
    }
    if (!isObject(node)) return node;
    let members: JsonObject | undefined;
    for (const key of keysOf(node)) {
      const member = visit(node[key]);
      if (member === node[key]) continue;
      members ??= { ...node };
      members[key] = member;
    }
    return members ?? node;
  };
  // Only strings are replaced, and by strings, so the shape is the one that came in.
  return visit(value) as Value;
}

export function replacePlaceholders(text: string, replace: (placeholder: string) => string): string {
  return text.includes(REDACTED) ? text.replace(PLACEHOLDER, (placeholder) => replace(placeholder)) : text;
}

function mapPlaceholders<Value extends Json>(value: Value, map: (placeholder: string) => string): Value {
  return mapStrings(value, (text) => replacePlaceholders(text, map));
}

export function placeholdersIn(value: Json | undefined): Set<string> {
  const found = new Set<string>();
  mapPlaceholders(value ?? null, (placeholder) => {
    found.add(placeholder);
    return placeholder;
  });
  return found;
}

/** Removes the ids from all placeholders, which makes the value the same in every run. */
export function blanked<Value extends Json>(value: Value): Value {
  return mapPlaceholders(value, () => REDACTED);
}

/** Puts the hidden text back, where one of the keepers has it. */
export function unhidden<Value extends Json>(value: Value, ...keepers: (HiddenTexts | undefined)[]): Value {
  return mapPlaceholders(value, (placeholder) => textBehind(placeholder, keepers) ?? placeholder);
}

export function textBehind(placeholder: string, keepers: (HiddenTexts | undefined)[]): string | undefined {
  return keepers.reduce<string | undefined>((text, keeper) => text ?? keeper?.textOf(placeholder), undefined);
}
