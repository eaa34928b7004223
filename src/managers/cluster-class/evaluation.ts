import { readOutput } from '../../go-template/output.js';
import { expand } from '../../go-template/template.js';
import { isToken, tokenFor, tokenOfTemplate } from '../../planner/manifests/unknowns.js';
import { type HiddenTexts, placeholdersIn, unhidden } from '../../secrets/placeholders.js';
import type { Place } from '../../secrets/places.js';
import { redactAt } from '../../secrets/redact.js';
import { isObject, type Json, type JsonObject, mapMembers } from '../../support/json.js';
import { memoized, perObject } from '../../support/memoized.js';

/** What a patch's Go template gives. Where refit cannot tell, the value is a token. */
export interface Evaluation {
  value: Json;
  /** Why it is a token. It completes "the template ...". */
  doubt?: string;
  /** What the controller fails on. It completes "a template that ...". */
  failure?: { problem: string; isCertain: boolean };
}

/** The clusters of a class mostly get the same outputs, and reading YAML is slow. */
const readerFor = perObject((_: HiddenTexts) => memoized((text) => ({ value: readOutput(text) })));

const isOpaque = (text: string) => isToken(text) || placeholdersIn(text).size > 0;

function evaluateInClear(template: string, variables: JsonObject, texts: HiddenTexts): Evaluation {
  const unknown = (rest: Omit<Evaluation, 'value'>) => ({
    value: tokenOfTemplate(template, variables),
    ...rest,
  });
  const source = unhidden(template, texts);
  if (isOpaque(source)) return unknown({ doubt: 'has hidden text, which a snapshot lacks' });
  const result = expand(source, unhidden(variables, texts), isOpaque);
  if (result.is === 'undecided') return unknown({ doubt: result.why });
  if (result.is === 'failed')
    return unknown({ failure: { problem: `fails at ${result.problem}`, isCertain: true } });
  const { value } = readerFor(texts)(result.text);
  if (value !== undefined) return { value };
  return unknown({ failure: { problem: 'does not seem to write valid YAML', isCertain: false } });
}

/** Only the boolean `true` enables a patch. See `patchIsEnabled` in upstream's `json_patch_generator.go`. */
export function evaluateCondition(template: string, variables: JsonObject, texts: HiddenTexts): Evaluation {
  const result = evaluateInClear(template, variables, texts);
  return isToken(result.value) ? result : { value: result.value === true };
}

/**
 * Runs the template twice: with its hidden text, for the true result, and with placeholders. A part of the result is
 * readable only if the second run gives it too. So whatever a template does to a secret, the outcome stays hidden.
 */
export function evaluateValue(
  template: string,
  variables: JsonObject,
  place: Place,
  texts: HiddenTexts,
): Evaluation {
  const result = evaluateInClear(template, variables, texts);
  if (isToken(result.value)) return result;
  const blind = expand(template, variables);
  const shown = blind.is === 'text' ? readerFor(texts)(blind.text).value : undefined;
  const placed = redactAt(place, result.value, texts);
  return { value: concealed(result.value, { shown, placed }, { texts, template }) };
}

/** `shown` comes from the run with placeholders. `placed` is the true value, less what its place hides. */
type Views = { shown: Json | undefined; placed: Json | undefined };

function concealed(value: Json, views: Views, source: { texts: HiddenTexts; template: string }): Json {
  const { shown, placed } = views;
  const { texts, template } = source;
  const within = (key: string | number): Views => ({
    shown: partOf(shown, key),
    placed: partOf(placed, key),
  });
  if (typeof value === 'string') {
    if (placed !== undefined && (shown === value || shown === placed)) return placed;
    const isPassedOn = placed === value && typeof shown === 'string' && unhidden(shown, texts) === value;
    return isPassedOn ? shown : value && texts.hide(value);
  }
  if (Array.isArray(value)) return value.map((item, index) => concealed(item, within(index), source));
  const isReadable = (key: string) => partOf(shown, key) !== undefined || template.includes(`${key}:`);
  if (isObject(value) && Object.keys(value).every(isReadable))
    return mapMembers(value, (member, key) => concealed(member, within(key), source));
  // Only text can be hidden. A number or a key that comes from a secret becomes unknown.
  const isHarmless = value === shown || value === null || typeof value === 'boolean';
  return isHarmless ? value : tokenFor(texts.hide(JSON.stringify(value)));
}

function partOf(whole: Json | undefined, key: string | number): Json | undefined {
  if (Array.isArray(whole)) return typeof key === 'number' ? whole[key] : undefined;
  return isObject(whole) && Object.hasOwn(whole, key) ? whole[key] : undefined;
}
