import { maskSecrets, redactWithin } from '../model/secret-text.js';
import { REDACTED, redactFields } from '../model/secrets.js';
import { textsOf } from '../support/fields.js';
import { type JsonObject, objectsAt, textAt } from '../support/json.js';
import { KubeError, type KubeFailure } from './api.js';
import type { Response } from './transport.js';

/** What a request carried. */
interface Content {
  kind?: string;
  sent?: JsonObject;
}

interface Attempt extends Content {
  /** Completes "Cannot ...", as in `patch Secret/x in default`. */
  action: string;
}

/** Answers whose status code misleads. */
const BY_MESSAGE: [RegExp, KubeFailure][] = [
  [
    /failed to create typed patch object|admission webhook ".*" denied the request|ValidatingAdmissionPolicy '.*' .*denied request/,
    'invalid',
  ],
  // The object was deleted and made again, so the guard on its uid failed.
  [/metadata\.uid: Invalid value/, 'conflict'],
];

const BY_STATUS: Record<number, KubeFailure> = {
  401: 'forbidden',
  403: 'forbidden',
  404: 'not-found',
  408: 'unavailable',
  409: 'conflict',
  410: 'unavailable',
  429: 'unavailable',
};

/** The body of a successful answer. Any other becomes an error that is safe to print. */
export function bodyOf({ status, body }: Response, attempt: Attempt): JsonObject {
  if (status < 300 && body) return body;
  const message =
    textAt(body, 'message') ?? `the answer (HTTP ${status}) is not one from a Kubernetes API server`;
  const failure =
    BY_MESSAGE.find(([pattern]) => pattern.test(message))?.[1] ??
    BY_STATUS[status] ??
    (status >= 400 && status < 500 ? 'invalid' : 'unavailable');
  const reason =
    attempt.kind === 'Secret' && failure === 'invalid'
      ? fieldsAtFault(body)
      : withoutSecrets(message, attempt);
  const advice = status === 401 ? '. The credentials in the kubeconfig are wrong or have expired.' : '';
  throw new KubeError(failure, `Cannot ${attempt.action}: ${reason}${advice}`);
}

function fieldsAtFault(status: JsonObject | undefined): string {
  const causes = objectsAt(status, 'details.causes').filter(({ field }) => field);
  const fields = causes.map(({ field, reason }) => ` ${field}: ${reason}.`).join('');
  return `the server refused it, in words that are withheld because they may quote the Secret.${fields}`;
}

const QUOTED_STRUCTURE = /(value: )\S*?[{[].*[}\]]"?/s;
const QUOTED_FIELD = /\b(\w+)(: \w+ value: )"((?:[^"\\]|\\.)*)"/g;

/** Servers and webhooks quote what they object to, be it what was sent or the stored object around it. */
export function withoutSecrets(message: string, content: Content): string {
  const masked = maskSecrets(message, secretsIn(content))
    .replace(QUOTED_STRUCTURE, '$1(not shown)')
    .replace(QUOTED_FIELD, (whole, key, lead, value) =>
      // Beside a `path`, as in a kubeadm file, `content` counts as secret too.
      redactFields({ path: '', [key]: value })[key] === REDACTED ? `${key}${lead}"${REDACTED}"` : whole,
    );
  return redactWithin(masked);
}

/** Each text that holds a secret, and what it stands for if it is base64. */
function secretsIn({ kind, sent = {} }: Content): string[] {
  const shown = textsOf(redactFields(sent, kind));
  return [...textsOf(sent)]
    .filter(([path, text]) => shown.get(path) !== text)
    .flatMap(([, text]) => [text, Buffer.from(text, 'base64').toString()])
    .map((secret) => (secret.length < 4 ? `"${secret}"` : secret));
}
