import * as z from 'zod';
import { placeOfKind, UNKNOWN } from '../secrets/places.js';
import { redactMessage, secretsAt } from '../secrets/redact.js';
import { maskSecrets } from '../secrets/text.js';
import type { JsonObject } from '../support/json.js';
import { KubeError, type KubeFailure } from './api.js';
import { KNOWN_KINDS } from './kinds.js';
import type { Response } from './transport.js';

/** The objects whose secrets a server's message may quote. */
export interface Content {
  kind?: string;
  sent?: JsonObject;
  /** The stored object, which has more in it than a patch does. */
  stored?: JsonObject;
}

interface Attempt extends Content {
  /** Completes "Cannot ...", as in `patch Secret/x in default`. */
  action: string;
}

const causeSchema = z.object({ field: z.string(), reason: z.string() }).partial();

/** The `Status` that an API server sends with an error. Any other body, such as a proxy's, reads as empty. */
const statusSchema = z
  .object({
    message: z.string(),
    metadata: z.object({ continue: z.string() }).partial(),
    details: z.object({ name: z.string(), causes: z.array(causeSchema) }).partial(),
  })
  .partial()
  .catch({});

export function statusOf({ body }: Response): z.infer<typeof statusSchema> {
  return statusSchema.parse(body);
}

/** Failures that are classified by their message, because their status code is misleading. */
const BY_MESSAGE: [RegExp, KubeFailure][] = [
  [
    /failed to create typed patch object|admission webhook ".*" denied the request|ValidatingAdmissionPolicy '.*' .*denied request/,
    'invalid',
  ],
  // The object was deleted and made again, so the guard on its uid failed.
  [/metadata\.uid: Invalid value/, 'conflict'],
];

const BY_STATUS: Record<number, KubeFailure> = {
  401: 'unauthenticated',
  403: 'forbidden',
  404: 'not-found',
  408: 'unavailable',
  409: 'conflict',
  410: 'unavailable',
  429: 'unavailable',
};

/** Parses the body of a successful response. For any other, throws an error whose message holds no secret. */
export function parseBody<Body>(response: Response, schema: z.ZodType<Body>, attempt: Attempt): Body {
  const { status, body } = response;
  const parsed = status < 300 ? schema.safeParse(body, { jitless: true }) : undefined;
  if (parsed?.success) return parsed.data;
  const message =
    statusOf(response).message || `the answer (HTTP ${status}) is not one from a Kubernetes API server`;
  const failure =
    BY_MESSAGE.find(([pattern]) => pattern.test(message))?.[1] ??
    BY_STATUS[status] ??
    (status >= 400 && status < 500 ? 'invalid' : 'unavailable');
  const reason =
    attempt.kind === 'Secret' && failure === 'invalid'
      ? fieldsAtFault(response)
      : withoutSecrets(message, attempt);
  const advice = status === 401 ? '. The credentials in the kubeconfig are wrong or have expired.' : '';
  throw new KubeError(failure, `Cannot ${attempt.action}: ${reason}${advice}`);
}

function fieldsAtFault(response: Response): string {
  const causes = statusOf(response).details?.causes?.filter(({ field }) => field) ?? [];
  const fields = causes.map(({ field, reason }) => ` ${field}: ${reason}.`).join('');
  return `the server refused it. Its message is withheld because it may quote the Secret.${fields}`;
}

/** Masks secrets in a server's or a webhook's message, which may quote the request or the stored object. */
export function withoutSecrets(message: string, { kind, sent = {}, stored = {} }: Content): string {
  const type = KNOWN_KINDS.find((known) => known.kind === kind);
  const spellings = secretsAt(type ? placeOfKind(type) : UNKNOWN, [sent, stored])
    // The message may quote one line of a script, or a Secret's data after decoding it.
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
