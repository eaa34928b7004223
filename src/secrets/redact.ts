import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, keyOf, refTo, splitApiVersion } from '../kube/objects.js';
import { concealedSpec } from '../model/provider-settings.js';
import { ITEM_KEYS } from '../support/fields.js';
import { isObject, type Json, type JsonObject, mapMembers, textAt } from '../support/json.js';
import { ACTION } from '../support/templated-yaml.js';
import { blanked, type Hider, isPlaceholder, REDACTED } from './placeholders.js';
import {
  FREE_TEXT,
  KNOWN,
  type Place,
  PUBLIC,
  placeAlong,
  placeOfKind,
  placeOfPointer,
  UNKNOWN,
} from './places.js';
import { isHarmless, isWorthALook, redactWithin, withoutQuotations, withoutUrlSecrets } from './text.js';
import { hideAroundActions, hideBetweenValues, stretchesOf } from './yaml.js';

/** Gives the applier the real value of a hidden text in the user's files. */
export type SecretSource = (source: string, path: string) => string | undefined;

/** The source of a CSV row's BMC credentials. Its paths are those of a Secret: `data.username`, `data.password`. */
export function hostSource(hostname: string): string {
  return `host/${hostname}`;
}

/** The source of the secrets in one of the user's documents. */
export function documentSource(object: KubeObject): string {
  return keyOf(object);
}

/** Keeps nothing, so it is for text that is only shown. */
const BLANKS: Hider = { hide: () => REDACTED };

/** Hides text by its place. Putting the texts back restores a spec exactly. */
export function redact(object: KubeObject, hider: Hider = BLANKS): KubeObject {
  const redacted = redactAt(placeOfKind(refTo(object)), object, hider);
  // A provider's flags are compared one by one, so they have their own way of being hidden.
  const isProvider = object.metadata.labels?.['cluster.x-k8s.io/provider'] && isType(object, Kind.deployment);
  return isProvider ? { ...redacted, spec: concealedSpec(object) } : redacted;
}

/** Redacts a part of an object, such as a patch, or a chart's values. */
export function redactAt<Value extends Json>(place: Place, value: Value, hider: Hider = BLANKS): Value {
  // Only strings are replaced, and by strings, so the shape is the one that came in.
  return redactValue(value, place, hider, false) as Value;
}

/**
 * Copies only what it changes: a fleet is tens of thousands of objects, and most of each holds no secret. It is one
 * function because V8 spends longer on inlining several that call each other than the walk takes.
 */
function redactValue(value: Json, place: Place, hider: Hider, isItem: boolean): Json {
  if (place === PUBLIC) return value;
  if (typeof value === 'string') return redactText(value, place, hider);
  if (typeof value !== 'object' || value === null) return value;

  if (Array.isArray(value)) {
    let items: Json[] | undefined;
    for (let index = 0; index < value.length; index++) {
      const item = value[index] ?? null;
      const redacted = redactValue(item, place, hider, true);
      if (redacted === item) continue;
      items ??= [...value];
      items[index] = redacted;
    }
    return items ?? value;
  }
  if (isItem && typeof value.op === 'string' && place === KNOWN) return redactPatch(value, hider);
  if (isItem && value.type === 'TopologyReconciled' && typeof value.message === 'string')
    return { ...value, message: redactMessage(withoutQuotations(value.message)) };

  let members: JsonObject | undefined;
  for (const field in value) {
    const member = value[field] ?? null;
    // Field paths go by an item's name, so that must be the same on both sides of the redaction.
    if (isItem && typeof member === 'string' && ITEM_KEYS.includes(field)) continue;
    const key =
      (field === 'value' || field === 'schema') && typeof value.name === 'string' ? value.name : field;
    const redacted =
      field === 'openAPIV3Schema'
        ? mapSchemaValues(member, (example, path) => redactAt(placeAlong(place, path), example, hider))
        : redactValue(member, place.at(key), hider, false);
    if (redacted === member) continue;
    members ??= { ...value };
    members[field] = redacted;
  }
  return members ?? value;
}

/** Maps the defaults and examples in a variable's schema, each with the properties that lead to it. */
export function mapSchemaValues(
  schema: Json,
  map: (value: Json, path: string[]) => Json,
  path: string[] = [],
): Json {
  if (!isObject(schema)) return schema;
  return mapMembers(schema, (member, key) => {
    if (key === 'default' || key === 'example') return map(member, path);
    if (key !== 'properties' || !isObject(member)) return mapSchemaValues(member, map, path);
    return mapMembers(member, (property, name) => mapSchemaValues(property, map, [...path, name]));
  });
}

/** A patch's value is redacted according to the place that it is written to. */
function redactPatch(patch: JsonObject, hider: Hider): JsonObject {
  const place = placeOfPointer(textAt(patch, 'path') ?? '');
  return mapMembers(patch, (member, field) => {
    if (field === 'op' || field === 'path') return member;
    if (field !== 'valueFrom' || !isObject(member))
      return redactAt(field === 'value' ? place : FREE_TEXT, member, hider);
    return mapMembers(member, (source, key) =>
      key !== 'variable' && typeof source === 'string' ? redactYaml(source, place, hider) : source,
    );
  });
}

const AMOUNT =
  /^(\d{1,3}%?|(\d{1,5}(ms|[smh]))+|\d{1,5}[KMGT]i?|v?\d{1,3}(\.\d{1,3}){1,3}([/:]\d{1,5})?|:\d{1,5})$/;

/** Whether the whole text is hidden at that place. */
export function isFreeText(text: string, place: Place): boolean {
  if (place === PUBLIC) return false;
  if (place.text === 'word' && /\s/.test(text.replace(ACTION, ''))) return true;
  if (place.text !== 'word' && place.text !== 'readable') {
    return !isHarmless(text) && !(place.text === 'amount' && AMOUNT.test(text));
  }
  // Whatever the place, a text that names a secret is not left readable.
  const shown = blanked(withoutUrlSecrets(text));
  return redactWithin(shown) !== shown;
}

export function redactText(text: string, place: Place, hider: Hider): string {
  if (place.text === 'readable' && !isWorthALook(text)) return text;
  if (place.text === 'message') return redactMessage(text);
  if (place.text === 'copy') return redactCopy(text, hider);
  if (place.text === 'workflow') return redactWorkflow(text, place, hider);
  return isFreeText(text, place) ? hiding(hider)(text) : withoutUrlSecrets(text, hiding(hider));
}

const hiding = (hider: Hider) => (text: string) => (isPlaceholder(text) ? text : hider.hide(text));

function redactWorkflow(text: string, place: Place, hider: Hider): string {
  const redacted = hider.workflows?.get(text) ?? redactYaml(text, { ...place, text: 'hidden' }, hider, true);
  hider.workflows?.set(text, redacted);
  return redacted;
}

/** The result is still YAML. A class's template keeps its actions too, since they name the variables that it reads. */
function redactYaml(text: string, start: Place, hider: Hider, hidesActions = false): string {
  const hide = hiding(hider);
  const stretches = stretchesOf(text, start).map(({ source, place, value }) => {
    if (!place) return hideBetweenValues(source, hide);
    if (place.text === 'workflow') {
      const [, header = '', body = ''] = /^([|>].*\n)?([\s\S]*)$/.exec(source) ?? [];
      return hideBetweenValues(header, hide) + redactYaml(body, UNKNOWN, hider);
    }
    if (!isFreeText(value, place)) return withoutUrlSecrets(source, (part) => hideAroundActions(part, hide));
    const isWhole = value !== text && (hidesActions || !source.includes('{{'));
    return isWhole ? hide(source) : hideAroundActions(source, hide);
  });
  return stretches.join('');
}

function redactCopy(text: string, hider: Hider): string {
  try {
    const copy: JsonObject = JSON.parse(text);
    const [apiVersion, kind] = [textAt(copy, 'apiVersion'), textAt(copy, 'kind')];
    const place = apiVersion && kind ? placeOfKind({ ...splitApiVersion(apiVersion), kind }) : UNKNOWN;
    return JSON.stringify(redactAt(place, copy, hider));
  } catch {
    return REDACTED;
  }
}

const QUOTED_STRUCTURE = /(value: )\S*?[{[].*[}\]]"?/s;
const QUOTED_FIELD = /(?<![\w.[\]/-])([\w.[\]/-]+)(: \w+ value: | rendered template: )"((?:[^"\\]|\\.)*)"/g;

/** Servers, webhooks and controllers quote the values that they reject. This hides those whose place is hidden. */
export function redactMessage(message: string): string {
  if (!/ (value|template): /.test(message) && !isWorthALook(message)) return message;
  const masked = message
    .replace(QUOTED_STRUCTURE, '$1(not shown)')
    .replace(QUOTED_FIELD, (whole, field: string, lead: string, value: string) => {
      const place = placeAlong(UNKNOWN, field.split(/[.[\]]/));
      return isFreeText(value, place) ? `${field}${lead}"${REDACTED}"` : whole;
    });
  return redactWithin(withoutUrlSecrets(masked));
}

/** The texts that would be hidden. */
export function secretsAt(place: Place, value: Json): string[] {
  const secrets: string[] = [];
  redactAt(place, value, {
    hide(text) {
      secrets.push(text);
      return REDACTED;
    },
  });
  return secrets;
}
