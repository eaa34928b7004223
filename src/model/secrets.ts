import { Annotation } from '../kube/names.js';
import { type KubeObject, keyOf } from '../kube/objects.js';
import { mapTexts, textsOf } from '../support/fields.js';
import type { Json, JsonObject } from '../support/json.js';
import { isHarmless, isSecretName, REDACTED, redactFileContents, redactWithin } from './secret-text.js';

export { REDACTED };

/** The real values behind the redacted ones in the user's files. Only `observe` and the applier see it. */
export type SecretSource = (source: string, path: string) => string | undefined;

/** The source of a CSV row's BMC credentials. Its paths are those of a Secret: `data.username`, `data.password`. */
export function hostSource(hostname: string): string {
  return `host/${hostname}`;
}

/** The source of the secrets in one of the user's documents. */
export function documentSource(object: KubeObject): string {
  return keyOf(object);
}

/** Where a string stands. */
interface Place {
  key: string;
  holder: JsonObject;
  /** What the holder is called: its `name`, or else the key that leads to it. */
  holderName: string;
}

/** Whether a string there is secret from end to end. */
function isSecretPlace({ key, holder, holderName }: Place): boolean {
  switch (key) {
    case 'userData':
    case 'userdata':
    case 'vendorData':
      return true;
    // A kubeadm file.
    case 'content':
      return 'path' in holder;
    // An argument, an environment or topology variable, or a JSON patch that sets a secret.
    case 'value':
      return isSecretName(holderName) || setsSecret(holder);
    // A variable's schema in a class.
    case 'default':
    case 'example':
      return isSecretName(holderName);
    default:
      return isSecretName(key);
  }
}

const SCHEMA_KEYS = ['schema', 'openAPIV3Schema'];

/** Labels choose hosts and field sets describe ownership. Neither holds a secret, whatever its keys are called. */
const NEVER_SECRET = new Set(['labels', 'matchLabels', 'hardwareSelector', 'managedFields']);

function setsSecret({ op, path }: JsonObject): boolean {
  const field =
    typeof op === 'string' && typeof path === 'string' ? path.slice(path.lastIndexOf('/') + 1) : '';
  return field === 'content' || isSecretName(field);
}

function redactText(text: string, place: Place): string {
  if (place.key === Annotation.lastApplied) return redactLastApplied(text);
  // refit's own marks list the names of fields, and never their values.
  if (place.key.startsWith('refit.dev/')) return text;
  if (isSecretPlace(place)) return isHarmless(text) ? text : REDACTED;
  const isPatchTemplate = place.key === 'template' && place.holderName === 'valueFrom';
  return redactWithin(isPatchTemplate ? redactFileContents(text) : text);
}

function redactLastApplied(text: string): string {
  try {
    return JSON.stringify(redact(JSON.parse(text)));
  } catch {
    return REDACTED;
  }
}

function redactValue(value: Json, place: Place): Json {
  if (typeof value === 'string') return redactText(value, place);
  if (typeof value !== 'object' || value === null || NEVER_SECRET.has(place.key)) return value;
  if (place.key === 'value' && isSecretName(place.holderName)) return mapTexts(value, () => REDACTED);
  if (!Array.isArray(value))
    return redactMembers(value, SCHEMA_KEYS.includes(place.key) ? place.holderName : place.key);
  const items = value.map((item, index) =>
    followsSecretFlag(value, index) ? REDACTED : redactValue(item, place),
  );
  return items.every((item, index) => item === value[index]) ? value : items;
}

function followsSecretFlag(words: Json[], index: number): boolean {
  const flag = words[index - 1];
  const word = words[index];
  if (typeof flag !== 'string' || typeof word !== 'string' || word.startsWith('-')) return false;
  return /^--[\w-]+$/.test(flag) && isSecretName(flag);
}

/** Copies only what it changes: a fleet is tens of thousands of objects, and most of each holds no secret. */
function redactMembers<Holder extends JsonObject>(holder: Holder, name: string): Holder {
  const holderName = typeof holder.name === 'string' ? holder.name : name;
  let result = holder;
  for (const key in holder) {
    const value = holder[key];
    if (typeof value !== 'string' && typeof value !== 'object') continue;
    const redacted = redactValue(value, { key, holder, holderName });
    if (redacted !== value) result = { ...result, [key]: redacted };
  }
  return result;
}

export function redact(object: KubeObject): KubeObject {
  return redactFields(object, object.kind);
}

/** For what is less than an object, such as a patch or a chart's values. */
export function redactFields<Fields extends JsonObject>(fields: Fields, kind?: string): Fields {
  const redacted = redactMembers(fields, '');
  if (kind !== 'Secret') return redacted;
  const hide = (value: Json) => mapTexts(value, (text) => text && REDACTED);
  const { data, stringData } = fields;
  return {
    ...redacted,
    ...(data && { data: hide(data) }),
    ...(stringData && { stringData: hide(stringData) }),
  };
}

/** The paths in a redacted value at which something was taken out. */
export function redactedPaths(value: Json, path = ''): string[] {
  return [...textsOf(value, path)].filter(([, text]) => text.includes(REDACTED)).map(([at]) => at);
}
