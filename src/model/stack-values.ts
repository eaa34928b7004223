import { blanked, REDACTED } from '../secrets/placeholders.js';
import { UNKNOWN } from '../secrets/places.js';
import { isFreeText, redactAt } from '../secrets/redact.js';
import { isHarmless, isSecretName, redactWithin, withoutUrlSecrets } from '../secrets/text.js';
import { mapTexts, textsOf } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';

/** A chart has no schema, so everything under a name that contains one of these is hidden. */
const SUSPECT = /passw|secret|token|credential|username|(?:api|access|private|host|ssh|tls)[._-]?key/i;

/** A list item's name appears in its own path, so it is not hidden just because that path matches `SUSPECT`. */
const ITEM_NAME = /\]\.(name|path|class)$/;

/** Values that refit sets, and whose names alone would not keep them readable. */
const SETTING = /(\.(url|scheme|backend)|(Osie|Upstream)URL|AddrPort)$/;

const ARGUMENT = /^(-{0,2}[\w.-]{1,64}=)(.+)$/;

/** The kernel arguments that follow from the cluster's spec, the mirror's login aside. */
const ADDRESS_ARGUMENT = /^(insecure_registries|HTTPS?_PROXY|NO_PROXY)=$/;

/** Redacts a kernel argument or a URL, the same way wherever it is in the values. */
export function redactArgument(text: string): string {
  const [, name = '', value = text] = ARGUMENT.exec(text) ?? [];
  const isAddress = name === '' ? /^\w+:\/\/\S+$/.test(text) : ADDRESS_ARGUMENT.test(name);
  if (isAddress) return name + redactWithin(withoutUrlSecrets(blanked(value)));
  const isHidden = SUSPECT.test(name) ? !isHarmless(value) : isFreeText(value, UNKNOWN.at(name.slice(0, -1)));
  // Base64 can end in `=`, and what comes before that is not a name.
  return isHidden ? `${value.startsWith('=') ? '' : name}${REDACTED}` : name + withoutUrlSecrets(value);
}

/** YAML reads an unquoted password of digits as a number. */
function withoutSecretNumbers(values: JsonObject): JsonObject {
  const hide = (key: string, value: unknown) =>
    typeof value === 'number' && isSecretName(key) ? REDACTED : value;
  return JSON.parse(JSON.stringify(values, hide));
}

/** Redacts a chart's values like a kind that refit does not know, except that an argument keeps its name. */
export function redactValues(values: JsonObject): JsonObject {
  const given = blanked(withoutSecretNumbers(values));
  const byPlace = textsOf(redactAt(UNKNOWN, given));
  return mapTexts(given, (text, path) => {
    if (ITEM_NAME.test(path) || isHarmless(text)) return text;
    if (SUSPECT.test(path)) return REDACTED;
    if (/[aA]rgs\[\d+\]$/.test(path)) return redactArgument(text);
    if (SETTING.test(path)) return redactWithin(withoutUrlSecrets(text));
    return isFreeText(text, UNKNOWN) ? (byPlace.get(path) ?? REDACTED) : text;
  });
}
