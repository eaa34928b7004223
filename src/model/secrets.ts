import { Annotation } from '../kube/names.js';
import { type KubeObject, keyOf } from '../kube/objects.js';
import { mapTexts, textsOf } from '../support/fields.js';
import type { Json, JsonObject } from '../support/json.js';
import { memoized } from '../support/memoized.js';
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

/** What is left of a string. The holder's name is its `name`, or else the key that leads to it. */
type Rule = (text: string, holder: JsonObject, holderName: string) => string;

const hide = (text: string) => (isHarmless(text) ? text : REDACTED);

function hideIf(isSecret: (holder: JsonObject, holderName: string) => boolean): Rule {
  return (text, holder, holderName) => (isSecret(holder, holderName) ? hide(text) : redactWithin(text));
}

const RULES = new Map<string, Rule>([
  ['userData', hide],
  ['userdata', hide],
  ['vendorData', hide],
  // A kubeadm file.
  ['content', hideIf((holder) => 'path' in holder)],
  // An argument, an environment or topology variable, or a JSON patch that sets a secret.
  ['value', hideIf((holder, name) => isSecretName(name) || setsSecret(holder))],
  // A variable's schema in a class.
  ['default', hideIf((_, name) => isSecretName(name))],
  ['example', hideIf((_, name) => isSecretName(name))],
  // A patch in a class.
  ['template', (text, _, name) => redactWithin(name === 'valueFrom' ? redactFileContents(text) : text)],
  [Annotation.lastApplied, redactLastApplied],
]);

const ruleFor = memoized((key): Rule => {
  // refit's own marks list the names of fields, and never their values.
  if (key.startsWith('refit.dev/')) return (text) => text;
  return RULES.get(key) ?? (isSecretName(key) ? hide : redactWithin);
});

const SCHEMA_KEYS = new Set(['schema', 'openAPIV3Schema']);

/** Labels choose hosts and field sets describe ownership. Neither holds a secret, whatever its keys are called. */
const NEVER_SECRET = new Set(['labels', 'matchLabels', 'hardwareSelector', 'managedFields']);

function setsSecret({ op, path }: JsonObject): boolean {
  const field =
    typeof op === 'string' && typeof path === 'string' ? path.slice(path.lastIndexOf('/') + 1) : '';
  return field === 'content' || isSecretName(field);
}

function redactLastApplied(text: string): string {
  try {
    return JSON.stringify(redact(JSON.parse(text)));
  } catch {
    return REDACTED;
  }
}

/**
 * Copies only what it changes: a fleet is tens of thousands of objects, and most of each holds no secret. It is one
 * function because V8 spends longer on inlining several that call each other than the walk takes.
 */
function redactValue(value: Json, key: string, holder: JsonObject, holderName: string): Json {
  if (typeof value === 'string') return ruleFor(key)(value, holder, holderName);
  if (typeof value !== 'object' || value === null || NEVER_SECRET.has(key)) return value;
  if (key === 'value' && isSecretName(holderName)) return mapTexts(value, () => REDACTED);

  if (Array.isArray(value)) {
    let items: Json[] | undefined;
    for (let index = 0; index < value.length; index++) {
      const item = value[index] ?? null;
      const redacted = followsSecretFlag(value, index)
        ? REDACTED
        : redactValue(item, key, holder, holderName);
      if (redacted === item) continue;
      items ??= [...value];
      items[index] = redacted;
    }
    return items ?? value;
  }

  const name = typeof value.name === 'string' ? value.name : SCHEMA_KEYS.has(key) ? holderName : key;
  let members = value;
  for (const field in value) {
    const member = value[field] ?? null;
    const redacted = redactValue(member, field, value, name);
    if (redacted !== member) members = { ...members, [field]: redacted };
  }
  return members;
}

function followsSecretFlag(words: Json[], index: number): boolean {
  const word = words[index];
  if (index === 0 || typeof word !== 'string' || word.startsWith('-')) return false;
  const flag = words[index - 1];
  return typeof flag === 'string' && /^--[\w-]+$/.test(flag) && isSecretName(flag);
}

export function redact(object: KubeObject): KubeObject {
  return redactFields(object, object.kind);
}

/** For what is less than an object, such as a patch or a chart's values. */
export function redactFields<Fields extends JsonObject>(fields: Fields, kind?: string): Fields {
  // Only strings are replaced, and by strings, so the shape is the one that came in.
  const redacted = redactValue(fields, '', {}, '') as Fields;
  if (kind !== 'Secret') return redacted;
  const hideAll = (value: Json) => mapTexts(value, (text) => text && REDACTED);
  const { data, stringData } = fields;
  return {
    ...redacted,
    ...(data && { data: hideAll(data) }),
    ...(stringData && { stringData: hideAll(stringData) }),
  };
}

/** The paths in a redacted value at which something was taken out. */
export function redactedPaths(value: Json, path = ''): string[] {
  return [...textsOf(value, path)].filter(([, text]) => text.includes(REDACTED)).map(([at]) => at);
}

/** Each mark as a plain `(secret)`, which is the same in every run. */
export function blanked<Value extends Json>(value: Value): Value {
  return mapTexts(value, (text) => text.replace(/(?<=\(secret\))<~?[0-9a-f]+>/g, ''));
}
