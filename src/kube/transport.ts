import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { formatDuration, SECOND } from '../support/duration.js';
import { messageOf } from '../support/errors.js';
import { isObject, type JsonObject } from '../support/json.js';
import { KubeError } from './api.js';
import { Credentials, type Login } from './credentials.js';
import type { Target } from './kubeconfig.js';

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  accept?: string;
  body?: JsonObject;
  contentType?: string;
  dryRun?: boolean;
  /** Applied to the response's text before it is parsed. */
  beforeParse?: (json: string) => string;
}

/** Accepting this gives a successful answer's text as `body.text`. */
export const PLAIN_TEXT = 'text/plain';

export interface Response {
  status: number;
  /** Absent when the body is not a JSON object, as from a proxy or an unknown path. */
  body?: JsonObject;
  warnings: string[];
  retryAfter?: number;
}

export interface RetryPolicy {
  /** The time limit for a request and all its retries, in milliseconds. A read's starts again as its answer arrives. */
  deadline: number;
  /** The pause before each retry, unless the server asks for a longer one. */
  pauses: readonly number[];
}

interface Deadline {
  signal: AbortSignal;
  /** Called for each part of an answer. */
  onData(): void;
}

/** Sends JSON requests to one server. Retries a request only if that cannot apply a write twice. */
export class Transport {
  readonly #target: Target;
  readonly #retries: RetryPolicy;
  readonly #credentials: Credentials;

  constructor(target: Target, retries: RetryPolicy) {
    this.#target = target;
    this.#retries = retries;
    this.#credentials = new Credentials(target);
  }

  /** Has no deadline, because a person may be logging in through a browser. */
  async logIn(): Promise<void> {
    await this.#credentials.current();
  }

  credentialsExpiry(): Promise<number | undefined> {
    return this.#credentials.expiry();
  }

  /** Returns the last response, whatever its status. Throws if the last attempt got none. */
  async send(request: Request): Promise<Response> {
    const { deadline, pauses } = this.#retries;
    const end = performance.now() + deadline;
    const expiry = new AbortController();
    const timer = setTimeout(() => expiry.abort(), deadline);
    // A long list may take its time over a slow link. A write may not, since the lock relies on its end.
    const onData = () => void (request.method === 'GET' && timer.refresh());
    try {
      for (let attempt = 0; ; attempt++) {
        const outcome = await this.#attempt(request, { signal: expiry.signal, onData });
        const asked = outcome instanceof Error ? 0 : (outcome.retryAfter ?? 0);
        const pause = Math.max(pauses[attempt] ?? Number.POSITIVE_INFINITY, asked);
        if (canRetry(request, outcome) && performance.now() + pause < end) await sleep(pause);
        else if (outcome instanceof Error) throw this.#noAnswer(outcome, expiry.signal);
        else return outcome;
      }
    } finally {
      clearTimeout(timer);
    }
  }

  async #attempt(request: Request, deadline: Deadline, renewed = false): Promise<Response | Error> {
    const login = await unlessAborted(this.#credentials.current(), deadline.signal);
    if (!login) return new Error('the exec plugin is still running');
    try {
      const response = await this.#exchange(request, login, deadline);
      if (response.status !== 401 || renewed) return response;
    } catch (error) {
      // Close the idle connections too. If the server's address has moved to another node, they are all dead.
      for (const socket of Object.values(login.agent.freeSockets).flat()) socket?.destroy();
      return error instanceof Error ? error : new Error(messageOf(error));
    }
    this.#credentials.reject(login);
    return this.#attempt(request, deadline, true);
  }

  async #exchange(request: Request, login: Login, { signal, onData }: Deadline): Promise<Response> {
    const { server, cluster } = this.#target;
    const payload = request.body && Buffer.from(JSON.stringify(request.body));
    const headers = {
      ...login.headers,
      'User-Agent': 'refit',
      Accept: request.accept ?? 'application/json',
      'Accept-Encoding': cluster['disable-compression'] ? 'identity' : 'gzip',
      ...(payload && {
        'Content-Type': request.contentType ?? 'application/json',
        'Content-Length': payload.length,
      }),
    };
    const open = server.protocol === 'http:' ? httpRequest : httpsRequest;
    const incoming = new Promise<IncomingMessage>((resolve, reject) => {
      const options = { ...login, method: request.method, headers, signal };
      open(addressOf(server, request), options, resolve).on('error', reject).end(payload);
    });
    // A request ignores its abort signal while it waits for a proxy's tunnel, so watch the signal here too.
    const response = await unlessAborted(
      incoming.then((message) => readResponse(message, request, onData)),
      signal,
    );
    if (!response) throw new Error('no answer');
    return response;
  }

  #noAnswer(error: NodeJS.ErrnoException, expiry: AbortSignal): KubeError {
    const reason = expiry.aborted
      ? `no answer within ${formatDuration(this.#retries.deadline)}`
      : error.message || error.code;
    return new KubeError(
      'unavailable',
      `Cannot reach the API server at ${this.#target.server.host}: ${reason}`,
    );
  }
}

function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = () => resolve(undefined);
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp));
  });
}

function addressOf(server: URL, { path, query = {} }: Request): URL {
  const address = new URL(`${server.origin}${server.pathname.replace(/\/$/, '')}${path}`);
  for (const [key, value] of Object.entries(query)) if (value) address.searchParams.set(key, value);
  return address;
}

/** Large chunks are faster, because zlib waits for the main thread after each. Only long lists are compressed. */
const IN_LARGE_CHUNKS = { chunkSize: 4 * 2 ** 20 };

async function readResponse(
  message: IncomingMessage,
  { accept, beforeParse = (json) => json }: Request,
  onData: () => void,
): Promise<Response> {
  const chunks: Buffer[] = [];
  for await (const chunk of message) {
    chunks.push(chunk);
    onData();
  }
  const received = Buffer.concat(chunks);
  const isCompressed = message.headers['content-encoding'] === 'gzip';
  const content = isCompressed ? await promisify(gunzip)(received, IN_LARGE_CHUNKS) : received;
  // API warnings have the code 299. See `rest/warnings.go` in client-go.
  const warnings = [...(message.headers.warning ?? '').matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)];
  const isText = accept?.startsWith(PLAIN_TEXT) && message.statusCode === 200;
  return {
    status: message.statusCode ?? 0,
    body: isText ? { text: content.toString() } : parseObject(beforeParse(content.toString())),
    warnings: warnings.map(([, text = '']) => text.replace(/\\(.)/g, '$1')),
    retryAfter: Number(message.headers['retry-after']) * SECOND || undefined,
  };
}

function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

const NEVER_CONNECTED = ['ECONNREFUSED', 'EAI_AGAIN'];
const CONNECTION_LOST = ['ECONNRESET', 'EPIPE', 'ETIMEDOUT', 'EHOSTUNREACH', 'ENETUNREACH'];

/** A write is repeated only when the server certainly did not act on it. */
function canRetry(request: Request, outcome: Response | NodeJS.ErrnoException): boolean {
  const isReadOnly = request.method === 'GET' || request.dryRun === true;
  if (outcome instanceof Error) {
    const { code = '' } = outcome;
    return NEVER_CONNECTED.includes(code) || (isReadOnly && CONNECTION_LOST.includes(code));
  }
  // A dry run is not retried after a 500, which server-side apply also returns for invalid content.
  const isTransient = outcome.status > 500 || (outcome.status === 500 && request.method === 'GET');
  return outcome.status === 429 || (isReadOnly && isTransient);
}
