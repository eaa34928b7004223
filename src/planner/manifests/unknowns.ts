import { digestOfJson } from '../../plan/digest.js';
import type { Certainty } from '../../plan/steps/base.js';
import { mapStrings, placeholdersIn } from '../../secrets/placeholders.js';
import { type FieldChange, textsOf } from '../../support/fields.js';
import { isObject, type Json, type JsonObject, sameJson, valueAt } from '../../support/json.js';

/**
 * refit does not run Go templates or call extensions. Where a patch needs one, the value becomes a token made
 * from all that it could depend on: equal tokens mean no change, and different ones a possible change.
 */
const TOKEN = '\0unknown:';

export const tokenFor = (...inputs: (Json | undefined)[]) =>
  `${TOKEN}${digestOfJson(inputs.map((input) => input ?? null))}`;

export const isToken = (value: unknown) => typeof value === 'string' && value.startsWith(TOKEN);

export function isUncertain(value: Json | undefined): boolean {
  return value !== undefined && [...textsOf(value).values()].some(isToken);
}

export function isKnown({ before, after }: FieldChange): boolean {
  return !isUncertain(before) && !isUncertain(after);
}

/** Puts hidden text back, for a comparison that shows none of it. */
export type Reveal = (value: Json) => Json;

/**
 * Whether two values really differ. A patch can move a text from a place that shows it to one that hides it, and a
 * saved snapshot's hidden text cannot be compared with any.
 */
export function certaintyOf(change: FieldChange, reveal: Reveal): Certainty | undefined {
  const { before, after } = change;
  if (!isKnown(change)) return 'possible';
  if (before === undefined || after === undefined) return 'certain';
  const [old, next] = [reveal(before), reveal(after)];
  if (sameJson(old, next)) return undefined;
  const shapeOf = (value: Json) => mapStrings(value, () => '');
  return placeholdersIn([old, next]).size > 0 && sameJson(shapeOf(old), shapeOf(next))
    ? 'possible'
    : 'certain';
}

/** As `valueAt`, except that a token on the way stands for all that lies under it. */
export function renderedAt(root: Json | undefined, path: string): Json | undefined {
  return path.split('.').reduce((node, key) => (isToken(node) ? node : valueAt(node, key)), root);
}

/** Whether a Go template hands all its variables to something, as `$` or as a lone dot outside `range` and `with`. */
function takesAllVariables(text: string): boolean {
  // For each open block, whether the dot means something narrower inside it.
  const narrowed: boolean[] = [];
  for (const [, action = ''] of text.matchAll(/\{\{-?(.*?)-?\}\}/gs)) {
    const [keyword = '', ...rest] = action.trim().split(/[\s()|]+/);
    if (keyword === 'else' || keyword === 'end') narrowed.pop();
    const words = [keyword, ...rest];
    if (words.includes('$') || (words.includes('.') && !narrowed.includes(true))) return true;
    if (keyword === 'range' || keyword === 'with') narrowed.push(true);
    if (['if', 'else', 'define', 'block'].includes(keyword)) narrowed.push(false);
  }
  return false;
}

/** A built-in variable, and the key where it is read as `index .builtin.cluster.metadata.labels "site"`. */
const BUILTIN = /(\bindex\s+\$?)?\.(builtin(?:\.\w+)*)(?:\s+"([^"\\]*)")?/g;

/** What a Go template comes to: a token of its text, and of the variables that it mentions. */
export function tokenOfTemplate(text: string, variables: JsonObject): string {
  if (takesAllVariables(text)) return tokenFor(text, variables);
  const { builtin: _builtin, ...own } = variables;
  const words = new Set(text.split(/[^\w-]+/));
  const builtins = [...text.matchAll(BUILTIN)].map(([, index, path = '', key]) => {
    const value = valueAt(variables, path);
    return index && key !== undefined && isObject(value) ? value[key] : value;
  });
  return tokenFor(
    text,
    ...builtins,
    Object.fromEntries(Object.entries(own).filter(([name]) => words.has(name))),
  );
}
