import { mapTexts } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';
import { isHarmless, isSecretName, REDACTED, redactWithin } from './secret-text.js';
import { redactFields } from './secrets.js';

/** A chart has no schema to go by, so its values are also judged by these, anywhere in a name. */
const SUSPECT = 'passw|secret|token|credential|username|(?:api|access|private|host|ssh|tls)[._-]?key';
const SUSPECT_PATH = new RegExp(SUSPECT, 'i');
const SUSPECT_ARGUMENT = new RegExp(`((?:${SUSPECT})[\\w.-]{0,64}=).+`, 'i');

/** A list item's name is part of its own path, and is no secret for being the name of one. */
const ITEM_NAME = /\]\.(name|path|class)$/;

/** A kernel argument or a URL as a plan shows it, wherever in the values it stands. */
export function redactArgument(text: string): string {
  return redactWithin(text).replace(SUSPECT_ARGUMENT, `$1${REDACTED}`);
}

/** YAML reads an unquoted password of digits as a number. */
function withoutSecretNumbers(values: JsonObject): JsonObject {
  const hide = (key: string, value: unknown) =>
    typeof value === 'number' && isSecretName(key) ? REDACTED : value;
  return JSON.parse(JSON.stringify(values, hide));
}

/** Takes out all that would be taken out of an object, and whatever else is named like a secret. */
export function redactValues(values: JsonObject): JsonObject {
  return mapTexts(redactFields(withoutSecretNumbers(values)), (text, path) => {
    const isSuspect = SUSPECT_PATH.test(path) && !ITEM_NAME.test(path) && !isHarmless(text);
    return isSuspect ? REDACTED : redactArgument(text);
  });
}
