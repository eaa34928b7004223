import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Response } from 'undici';
import * as z from 'zod';
import { dispatcherFor } from '../repository/proxy.js';
import { SECOND } from '../support/duration.js';
import { messageOf, RefitError } from '../support/errors.js';
import { annotate, given, optional, readEnvironment } from './runner.js';

export const COMMENT_FILE = 'plan.md';

/** GitHub allows 65,536 characters in a comment. This leaves room for the marker and the link. */
export const COMMENT_LIMIT = 64_000;

const PAGE_SIZE = 100;
const DEADLINE = 30 * SECOND;
const FORBIDDEN = 403;

const userSchema = z.object({ login: z.string(), type: z.string() });
const commentsSchema = z.array(
  z.object({ id: z.number(), body: z.string().default(''), user: userSchema.nullable() }),
);

type Request = (method: string, path: string, body?: object) => Promise<Response>;

/** Creates or updates the pull request's comment for this `name`. */
export async function commentStep(): Promise<boolean> {
  const inputs = readEnvironment({
    INPUT_TOKEN: given,
    INPUT_NAME: given.max(200),
    GITHUB_API_URL: given,
    GITHUB_REPOSITORY: given,
    PULL_REQUEST: given.regex(/^\d+$/),
    PLAN_FOLDER: given,
    PLAN_URL: optional,
  });
  const request = await client(inputs.GITHUB_API_URL, inputs.INPUT_TOKEN);
  const issues = `/repos/${inputs.GITHUB_REPOSITORY}/issues`;
  const comments = `${issues}/${inputs.PULL_REQUEST}/comments`;
  const marker = `<!-- refit: ${encodeURIComponent(inputs.INPUT_NAME)} -->\n`;
  const link = inputs.PLAN_URL ? `\n[Download the plan and its printable page](${inputs.PLAN_URL})\n` : '';
  const body = marker + truncate(await readFile(join(inputs.PLAN_FOLDER, COMMENT_FILE), 'utf8')) + link;

  const id = await findComment(request, comments, marker);
  const response = await (id === undefined
    ? request('POST', comments, { body })
    : request('PATCH', `${issues}/comments/${id}`, { body }));
  // A pull request from a fork has a read-only token. That must not fail the job.
  if (response.status === FORBIDDEN) {
    annotate(
      'warning',
      'GitHub refused the comment: it needs pull-requests: write. The plan is in the job summary.',
    );
  } else await bodyOf(response);
  return true;
}

/** `renderMarkdown` never drops findings, so its text can still be longer than GitHub accepts. */
function truncate(markdown: string): string {
  if (markdown.length <= COMMENT_LIMIT) return markdown;
  const whole = markdown.slice(0, markdown.lastIndexOf('\n', COMMENT_LIMIT));
  return `${whole}\n\n> **There are more findings than a comment can hold.** The uploaded plan has them all.\n`;
}

/**
 * Finds our earlier comment by its marker and its author, since anyone can paste the marker. An app's token,
 * such as the workflow's own, gets a 403 from `/user` and posts as a bot.
 */
async function findComment(request: Request, path: string, marker: string): Promise<number | undefined> {
  const answer = await request('GET', '/user');
  const self = answer.status === FORBIDDEN ? undefined : userSchema.parse(await bodyOf(answer));
  for (let page = 1; ; page++) {
    const comments = commentsSchema.parse(
      await bodyOf(await request('GET', `${path}?per_page=${PAGE_SIZE}&page=${page}`)),
    );
    const own = comments.find(
      ({ body, user }) =>
        body.startsWith(marker.trim()) && (self ? user?.login === self.login : user?.type === 'Bot'),
    );
    if (own || comments.length < PAGE_SIZE) return own?.id;
  }
}

async function client(url: string, token: string): Promise<Request> {
  const { fetch, dispatcher } = await dispatcherFor(new URL(url), process.env);
  const headers = {
    accept: 'application/vnd.github+json',
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
  };
  return (method, path, body) =>
    fetch(url + path, {
      method,
      headers,
      dispatcher,
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(DEADLINE),
    }).catch((error) => {
      throw new RefitError('no-connection', `Could not reach ${url}: ${messageOf(error.cause ?? error)}`);
    });
}

async function bodyOf(response: Response): Promise<unknown> {
  if (response.ok) return response.json();
  throw new RefitError(
    'request-failed',
    `GitHub answered ${response.status} for ${new URL(response.url).pathname}.`,
  );
}
