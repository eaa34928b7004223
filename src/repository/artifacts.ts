import pLimit from 'p-limit';
import type { Response } from 'undici';
import * as z from 'zod';
import type { Variables } from '../inputs/variables.js';
import type { Plan } from '../plan/plan.js';
import type { Artifact, MirrorAccess } from '../plan/steps/base.js';
import { REDACTED } from '../secrets/placeholders.js';
import { SECOND } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import { parseImage } from '../support/image.js';
import { causeOf } from './http.js';
import { dispatcherFor } from './proxy.js';

/** `unknown`: it was asked for, and no clear answer came. `unasked`: refit has no way to ask. */
export type ArtifactCheck = Artifact & {
  status: 'found' | 'missing' | 'unknown' | 'unasked';
  detail?: string;
};
type Answer = Pick<ArtifactCheck, 'status' | 'detail'>;

export interface MirrorOptions {
  mirrors?: Plan['mirrors'];
  /** It is sent only to a mirror that is set to `authenticate`. */
  login?: { username: string; password: string };
  /** The environment that names the proxies. */
  env: Variables;
}

const AT_ONCE = 8;
const TIMEOUT = 15 * SECOND;
const MANIFESTS = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(',');

const tokenSchema = z.object({ token: z.string(), access_token: z.string() }).partial().catch({});

/** Asks whether each is there, and downloads none. */
export function checkArtifacts(
  artifacts: readonly Artifact[],
  options: MirrorOptions,
): Promise<ArtifactCheck[]> {
  return pLimit(AT_ONCE).map(artifacts, async (artifact) => {
    try {
      const answer =
        artifact.type === 'file' ? askForFile(artifact, options) : askRegistry(artifact, options);
      return { ...artifact, ...(await answer) };
    } catch (error) {
      if (error instanceof RefitError) throw error;
      return { ...artifact, status: 'unknown' as const, detail: causeOf(error, TIMEOUT) };
    }
  });
}

type Request = { method?: 'HEAD' | 'GET'; headers?: Record<string, string>; access?: MirrorAccess };

/** Gives what `read` makes of the response. The rest of its body is never read. */
async function request<Result>(
  url: URL,
  { method = 'HEAD', headers, access }: Request,
  { env }: MirrorOptions,
  read: (response: Response) => Result,
): Promise<Awaited<Result>> {
  const { fetch, dispatcher } = await dispatcherFor(url, env, access);
  try {
    const signal = AbortSignal.timeout(TIMEOUT);
    return await read(
      await fetch(url, { method, headers: { 'user-agent': 'refit', ...headers }, dispatcher, signal }),
    );
  } finally {
    await dispatcher.destroy();
  }
}

const headOf = ({ status, headers }: Response) => ({
  status,
  challenge: headers.get('www-authenticate') ?? '',
});

function answerOf({ status }: { status: number }): Answer {
  if (status < 300) return { status: 'found' };
  return { status: status === 404 || status === 410 ? 'missing' : 'unknown', detail: `HTTP ${status}` };
}

async function askForFile({ reference }: Artifact, options: MirrorOptions): Promise<Answer> {
  if (reference.includes(REDACTED))
    return { status: 'unasked', detail: 'its URL holds a secret, which the plan does not' };
  if (!/^https?:/i.test(reference) || !URL.canParse(reference))
    return { status: 'unasked', detail: 'it is not an HTTP URL' };
  const url = new URL(reference);
  const answer = answerOf(await request(url, {}, options, headOf));
  // Some servers, and the signed URLs that others redirect to, allow only GET.
  const firstByte = { method: 'GET', headers: { range: 'bytes=0-0' } } as const;
  return answer.status === 'unknown' ? answerOf(await request(url, firstByte, options, headOf)) : answer;
}

/** As a container runtime reads a reference. Helm stores a chart's `+` as `_`. */
function manifestUrlOf(reference: string): URL | undefined {
  const image = parseImage(reference.replace(/^oci:\/\//, '').replaceAll('+', '_'));
  if (!image) return undefined;
  const parts = image.repository?.split('/') ?? [];
  const [host, ...path] = /[.:]|^localhost$/.test(parts[0] ?? '') ? parts : ['docker.io', ...parts];
  const isHub = host === 'docker.io';
  const repository = [...(isHub && path.length === 0 ? ['library'] : path), image.name].join('/');
  const version = image.digest ?? image.tag ?? 'latest';
  return new URL(`https://${isHub ? 'registry-1.docker.io' : host}/v2/${repository}/manifests/${version}`);
}

/** See "Checking if content exists in the registry" in the OCI distribution specification. */
async function askRegistry(
  { reference, mirror = reference }: Artifact,
  options: MirrorOptions,
): Promise<Answer> {
  const url = manifestUrlOf(mirror);
  if (!url) return { status: 'unasked', detail: 'it is not a reference to a registry' };
  const access = options.mirrors?.[`${url.hostname}:${url.port || 443}`];
  const ask = (headers?: Request['headers']) =>
    request(url, { headers: { accept: MANIFESTS, ...headers }, access }, options, headOf);
  const first = await ask();
  if (first.status !== 401) return answerOf(first);
  const authorization = await authorize(first.challenge, url, access, options);
  const second = authorization ? await ask({ authorization }) : first;
  if (second.status !== 401 && second.status !== 403) return answerOf(second);
  const advice = access?.authenticate
    ? 'check REGISTRY_USERNAME and REGISTRY_PASSWORD'
    : 'it is private, or not there';
  return { status: 'unknown', detail: `access is denied: ${advice}` };
}

/** A registry wants the login itself, or a token from the service that its challenge names. */
async function authorize(
  challenge: string,
  registry: URL,
  access: MirrorAccess | undefined,
  options: MirrorOptions,
) {
  const { login } = options;
  const basic =
    access?.authenticate && login
      ? `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`
      : undefined;
  if (!/^bearer /i.test(challenge)) return basic;
  const { realm = '', ...query } = Object.fromEntries(
    [...challenge.matchAll(/\b(realm|service|scope)="([^"]*)"/g)].map(([, name = '', value = '']) => [
      name,
      value,
    ]),
  );
  if (!realm.startsWith('https://')) return undefined;
  const url = new URL(realm);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  // Neither the login nor the mirror's trust goes to another host.
  const own =
    url.hostname === registry.hostname
      ? { access, headers: basic ? { authorization: basic } : undefined }
      : {};
  const body = await request(url, { method: 'GET', ...own }, options, (response) =>
    response.ok ? response.json() : undefined,
  );
  const { access_token: oauthToken, token = oauthToken } = tokenSchema.parse(body);
  return token && `Bearer ${token}`;
}
