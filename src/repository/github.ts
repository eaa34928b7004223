import * as z from 'zod';
import { RefitError } from '../support/errors.js';
import { download, publicUrl } from './http.js';
import type { Network } from './network.js';
import type { Source } from './source.js';

const RELEASE_PATH = /^\/(?<project>[^/]+\/[^/]+)\/releases\/(?:download\/)?[^/]+\/(?<file>[^/]+)$/;
const MAX_PAGES = 50;

const releasesSchema = z.array(z.object({ tag_name: z.string(), draft: z.boolean().optional() }));
const releaseSchema = z.object({ assets: z.array(z.object({ id: z.number(), name: z.string() })) });

/**
 * Reads `https://github.com/<owner>/<repo>/releases/<latest or tag>/<components file>`. API URLs are never
 * taken from a response, so the token is sent only to GitHub's API.
 */
export function githubSource(url: URL, secret: string | undefined, network: Network): Source | undefined {
  const { project, file: componentsFile } = RELEASE_PATH.exec(url.pathname)?.groups ?? {};
  if (!project || !componentsFile) return undefined;
  const token = { name: 'GITHUB_TOKEN', value: secret };
  const apiUrl = (path: string) => new URL(`https://api.github.com/repos/${project}/releases${path}`);
  const locate = (version: string, file: string) =>
    `https://github.com/${project}/releases/download/${encodeURIComponent(version)}/${encodeURIComponent(file)}`;

  async function getJson<Body>(path: string, schema: z.ZodType<Body>) {
    const reply = await download(apiUrl(path), network, { token, accept: 'application/vnd.github+json' });
    if (!reply) return undefined;
    try {
      const hasMore = /rel="next"/.test(reply.links);
      return { body: schema.parse(JSON.parse(reply.bytes.toString())), hasMore };
    } catch {
      throw new RefitError('request-failed', `${publicUrl(apiUrl(path))} did not answer as GitHub does.`);
    }
  }

  async function tags(): Promise<string[]> {
    const found: string[] = [];
    for (let page = 1; page <= MAX_PAGES; page++) {
      const reply = await getJson(`?per_page=100&page=${page}`, releasesSchema);
      if (!reply) {
        const message = `GitHub has no repository ${project}. If it is private, ${token.name} must give access.`;
        throw new RefitError('bad-input', message);
      }
      found.push(...reply.body.filter((release) => !release.draft).map((release) => release.tag_name));
      if (!reply.hasMore) return found;
    }
    throw new RefitError('request-failed', `${project} has more than ${MAX_PAGES} pages of releases.`);
  }

  /** A private repository's assets are served only by the API. */
  async function readPrivate(version: string, file: string) {
    const release = await getJson(`/tags/${encodeURIComponent(version)}`, releaseSchema);
    const asset = release?.body.assets.find(({ name }) => name === file);
    const accept = 'application/octet-stream';
    return asset && download(apiUrl(`/assets/${asset.id}`), network, { token, accept });
  }

  async function read(version: string, file: string) {
    const reply = await download(new URL(locate(version, file)), network);
    return (reply ?? (secret ? await readPrivate(version, file) : undefined))?.bytes;
  }

  return { componentsFile, locate, tags, read };
}
