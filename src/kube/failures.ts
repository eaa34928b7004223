import { placeOfKind, UNKNOWN } from '../secrets/places.js';
import { redactMessage, secretsAt } from '../secrets/redact.js';
import { maskSecrets } from '../secrets/text.js';
import { type JsonObject, objectsAt, textAt } from '../support/json.js';
import { KubeError, type KubeFailure } from './api.js';
import { KNOWN_KINDS } from './kinds.js';
import type { Response } from './transport.js';

/** What a request carried. */
export interface Content {
  kind?: string;
  sent?: JsonObject;
  /** The object that it was about, where that is more than was sent. */
  stored?: JsonObject;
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

/** Servers and webhooks quote what they object to, be it what was sent or the stored object around it. */
export function withoutSecrets(message: string, { kind, sent = {}, stored = {} }: Content): string {
  const type = KNOWN_KINDS.find((known) => known.kind === kind);
  const spellings = secretsAt(type ? placeOfKind(type) : UNKNOWN, [sent, stored])
    // A script may be quoted by the line, and a Secret's data decoded.
    .flatMap((text) => [text, ...linesOf(text), ...(kind === 'Secret' ? [decoded(text)] : [])])
    .map((secret) => (secret.length < 4 ? `"${secret}"` : secret));
  return redactMessage(maskSecrets(message, spellings));
}

const decoded = (text: string) => Buffer.from(text, 'base64').toString();

function linesOf(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.trim().replace(/^(["'])(.*)\1$/, '$2'))
    .filter((line) => line.length >= 8);
}
