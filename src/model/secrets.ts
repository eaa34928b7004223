import { type KubeObject, keyOf } from '../kube/objects.js';
import { mapTexts, textsOf } from '../support/fields.js';
import type { Json } from '../support/json.js';

/** Stands wherever a secret stood. It says nothing about the value, not even its length. */
export const REDACTED = '(secret)';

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

const SECRET_PATHS = [
  /^(data|stringData)\./,
  /^spec\.(userData|vendorData|licenseToken)$/,
  /\.files\[.*\]\.content$/,
  /\.passwd$/,
];

const URL_CREDENTIALS = /(\b[a-z][a-z0-9+.-]{1,15}:\/\/)[^\s/]+@/gi;

function redactText(text: string, path: string): string {
  if (text !== '' && SECRET_PATHS.some((pattern) => pattern.test(path))) return REDACTED;
  return text.replace(URL_CREDENTIALS, `$1${REDACTED}@`);
}

export function redact(object: KubeObject): KubeObject {
  return mapTexts(object, redactText);
}

/** The paths in a redacted value at which something was taken out. */
export function redactedPaths(value: Json, path = ''): string[] {
  return [...textsOf(value, path)].filter(([, text]) => text.includes(REDACTED)).map(([at]) => at);
}
