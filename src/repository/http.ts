import type { Response } from 'undici';
import { formatDuration, MINUTE, SECOND } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import type { Network } from './network.js';
import { dispatcherFor } from './proxy.js';

interface Download {
  accept?: string;
  /** The variable that holds a bearer token for this host, and its value if it is set. */
  token?: { name: string; value?: string };
}

export const MAX_FILE_BYTES = 64 * 2 ** 20;
const TIMEOUT = 2 * MINUTE;
const LONGEST_PAUSE = MINUTE;
const ATTEMPTS = 3;

/** The URL without its user, password and query, any of which may be secret. */
export function publicUrl({ origin, pathname }: URL): string {
  return origin + pathname;
}

function headersOf({ accept = '*/*', token }: Download): Record<string, string> {
  const headers = { accept, 'user-agent': 'refit' };
  const value = token?.value?.trim();
  if (!token || !value) return headers;
  // Checked here, because fetch would quote the invalid token in its error.
  if (/[^\x21-\x7e]/.test(value)) {
    throw new RefitError('bad-input', `${token.name} holds a space or a character that no token has.`);
  }
  return { ...headers, authorization: `Bearer ${value}` };
}

async function readBody(response: Response, url: URL): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) throw new RefitError('bad-input', `${publicUrl(url)} is larger than 64 MiB.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** How long a rate limit lasts, from GitHub's or GitLab's headers. Undefined if the response is not rate-limited. */
function rateLimitOf({ status, headers }: Response, now: number): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  const header = (name: string) => headers.get(`x-${name}`) ?? headers.get(name) ?? '';
  if (/^\d+$/.test(header('retry-after'))) return Number(header('retry-after')) * SECOND;
  if (header('ratelimit-remaining') === '0' && /^\d+$/.test(header('ratelimit-reset'))) {
    return Math.max(SECOND, Number(header('ratelimit-reset')) * SECOND - now);
  }
  return status === 429 ? LONGEST_PAUSE : undefined;
}

type Failure = { problem: string; retryIn?: number };

/** Describes a failed response. Its body is left out, because a server may echo the token. */
function failureOf(response: Response, { token }: Download, now: number): Failure {
  const { status } = response;
  const limit = rateLimitOf(response, now);
  if (limit !== undefined) {
    const remedy = token && !token.value ? `; set ${token.name} for a higher one` : '';
    return { problem: `the rate limit is used up for ${formatDuration(limit)}${remedy}`, retryIn: limit };
  }
  if (token && (status === 401 || status === 403)) {
    const remedy = token.value ? `check that ${token.name} is valid and may read it` : `set ${token.name}`;
    return { problem: `access is denied (HTTP ${status}); ${remedy}` };
  }
  return { problem: `HTTP ${status}`, retryIn: status >= 500 ? SECOND : undefined };
}

export function causeOf(error: unknown, timeout = TIMEOUT): string {
  if (!(error instanceof Error)) return 'no answer';
  if (error.name === 'TimeoutError') return `no answer within ${formatDuration(timeout)}`;
  return error.cause instanceof Error && 'code' in error.cause ? String(error.cause.code) : 'no answer';
}

interface Reply {
  bytes: Buffer;
  /** The `Link` header. */
  links: string;
}

async function attempt(url: URL, options: Download, network: Network): Promise<Reply | Failure | undefined> {
  const [target, headers] = [network.route(url), headersOf(options)];
  const { fetch, dispatcher } = await dispatcherFor(target, network.env ?? {});
  try {
    // fetch drops the token when a redirect leads to another origin, as downloads of release assets do.
    const response = await fetch(target, {
      headers,
      dispatcher,
      signal: AbortSignal.timeout(TIMEOUT),
    });
    if (response.ok)
      return { bytes: await readBody(response, url), links: response.headers.get('link') ?? '' };
    await response.body?.cancel();
    return response.status === 404 ? undefined : failureOf(response, options, network.clock.now());
  } catch (error) {
    if (error instanceof RefitError) throw error;
    return { problem: causeOf(error), retryIn: SECOND };
  } finally {
    await dispatcher.destroy();
  }
}

/** Returns undefined for a 404. Retries after network errors, server errors and short rate limits. */
export async function download(
  url: URL,
  network: Network,
  options: Download = {},
): Promise<Reply | undefined> {
  if (url.username || url.password) {
    throw new RefitError('bad-input', `The URL of ${publicUrl(url)} must not hold a user or a password.`);
  }
  for (let attempts = 1; ; attempts++) {
    const result = await attempt(url, options, network);
    if (!result || 'bytes' in result) return result;
    if (result.retryIn === undefined || result.retryIn > LONGEST_PAUSE || attempts === ATTEMPTS) {
      throw new RefitError('no-connection', `Cannot fetch ${publicUrl(url)}: ${result.problem}.`);
    }
    await network.clock.sleep(result.retryIn);
  }
}
