import { digestOfJson } from '../../plan/digest.js';
import { type FieldChange, textsOf } from '../../support/fields.js';
import { isObject, type Json, type JsonObject, valueAt } from '../../support/json.js';

/**
 * refit calls no extension, and cannot evaluate every Go template. Where a patch needs that, the value becomes a token
 * made from all that it could depend on: equal tokens mean no change, and different ones a possible change.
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

/** The token for a Go template's output, made from its text and the variables that it mentions. */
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
