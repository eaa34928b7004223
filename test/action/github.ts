import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const BOT = { login: 'github-actions[bot]', type: 'Bot' };

/** A stand-in for the comments of one pull request. A workflow's own token has no user, and posts as a bot. */
export async function startGitHub({ user = undefined, readOnly = false } = {}) {
  const comments = [];
  const answer = (method, { pathname, searchParams }, sent) => {
    if (pathname === '/user') return user ? [200, user] : [403, {}];
    if (method !== 'GET' && readOnly) return [403, {}];
    if (sent?.body.length > 65_536) return [422, {}];
    const edited = comments.find(({ id }) => pathname === `/repos/acme/metal/issues/comments/${id}`);
    if (edited && method === 'PATCH') return [200, Object.assign(edited, sent)];
    if (pathname !== '/repos/acme/metal/issues/7/comments') return [404, {}];
    if (method === 'POST')
      return [201, { id: comments.push({ id: comments.length + 1, user: user ?? BOT, ...sent }) }];
    const size = Math.min(100, Number(searchParams.get('per_page') ?? 30));
    const page = Number(searchParams.get('page') ?? 1);
    return [200, comments.slice((page - 1) * size, page * size)];
  };
  const server = createServer(async (request, response) => {
    const sent = await text(request);
    const [status, body] =
      request.headers.authorization === 'Bearer test-token'
        ? answer(
            request.method,
            new URL(request.url, 'http://localhost'),
            sent ? JSON.parse(sent) : undefined,
          )
        : [401, {}];
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, comments, stop: () => server.close() };
}
