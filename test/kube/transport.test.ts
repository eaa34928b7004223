import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { unlessForbidden } from '../../src/kube/api.js';
import { KubeClient } from '../../src/kube/client.js';
import { Kind } from '../../src/kube/kinds.js';
import { Transport } from '../../src/kube/transport.js';

const DISCOVERY = {
  '/readyz': {},
  '/api/v1': { resources: [{ name: 'nodes', kind: 'Node', namespaced: false }] },
};
const node = (name) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name } });
const ref = { ...Kind.node, name: 'n1' };

const reply =
  (status, body = {}, headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(JSON.stringify(body));
const hangUp = (response) => response.destroy();

/** A server that gives these answers in turn, and the last one from then on. */
async function serve(answers, { deadline = 60_000, discovery = DISCOVERY } = {}) {
  const seen = { requests: [], connections: 0 };
  const server = createServer((request, response) => {
    if (request.url in discovery) return reply(200, discovery[request.url])(response);
    seen.requests.push({ url: request.url, at: performance.now() });
    return (answers[seen.requests.length - 1] ?? answers.at(-1))(response);
  });
  server.on('connection', () => seen.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const target = { server: new URL(`http://127.0.0.1:${server.address().port}`), cluster: {}, user: {} };
  return { api: new KubeClient(new Transport(target, { deadline, pauses: [1, 1] }), {}), seen };
}

describe('the client against a troubled server', () => {
  it('uses one connection for requests in turn', async () => {
    const { api, seen } = await serve([reply(200, node('n1'))]);
    for (let turn = 0; turn < 20; turn++) await api.get(ref);
    expect(seen.connections).toBe(1);
  });

  it('reads a compressed answer', async () => {
    const body = gzipSync(JSON.stringify(node('n1')));
    const { api } = await serve([
      (response) => response.writeHead(200, { 'Content-Encoding': 'gzip' }).end(body),
    ]);
    expect(await api.get(ref)).toEqual(node('n1'));
  });

  it('waits as long as Retry-After asks, and then repeats even a write', async () => {
    const { api, seen } = await serve([reply(429, {}, { 'Retry-After': 1 }), reply(201, node('n1'))]);
    expect(await api.write({ verb: 'create', object: node('n1') })).toEqual(node('n1'));
    expect(seen.requests[1].at - seen.requests[0].at).toBeGreaterThan(950);
  });

  it('logs in again after a 401, but only once', async () => {
    const { api, seen } = await serve([reply(401), reply(200, node('n1')), reply(401)]);
    expect(await api.get(ref)).toEqual(node('n1'));
    await expect(api.get(ref)).rejects.toThrow(/wrong or have expired/);
    expect(seen.requests).toHaveLength(4);
  });

  it('takes a 401 for a failed login, and not for a kind that may not be read', async () => {
    const { api } = await serve([reply(401)]);
    await expect(unlessForbidden(api.list(Kind.node), () => [])).rejects.toThrow(/wrong or have expired/);
  });

  it('waits for a read for as long as it keeps arriving, and for a write only until the deadline', async () => {
    const trickle = async (response) => {
      for (let part = 0; part < 12; part++) await sleep(100, response.write(' '));
      response.end(JSON.stringify(node('n1')));
    };
    const { api } = await serve([trickle], { deadline: 1000 });
    const writing = api.write({ verb: 'create', object: node('n1') }).catch(String);
    expect(await api.get(ref)).toEqual(node('n1'));
    expect(await writing).toContain('no answer within 1s');
  });

  it('gives up when told to wait past its deadline', async () => {
    const { api, seen } = await serve([reply(429, {}, { 'Retry-After': 3600 })]);
    await expect(api.get(ref)).rejects.toMatchObject({ failure: 'unavailable' });
    expect(seen.requests).toHaveLength(1);
  });

  it.each([
    ['hangs up', hangUp],
    ['answers 503', reply(503)],
  ])('repeats a read, a few times only, and never a write, when the server %s', async (_, answer) => {
    const { api, seen } = await serve([answer]);
    await expect(api.write({ verb: 'create', object: node('n1') })).rejects.toMatchObject({
      failure: 'unavailable',
    });
    expect(seen.requests).toHaveLength(1);
    await expect(api.get(ref)).rejects.toMatchObject({ failure: 'unavailable' });
    expect(seen.requests).toHaveLength(4);
  });

  it.each([
    ['never starts', () => {}],
    ['stops half way', (response) => response.write('{"items": [')],
  ])('meets its deadline when the answer %s', async (_, answer) => {
    const { api } = await serve([answer], { deadline: 1000 });
    await expect(api.list(Kind.node)).rejects.toThrow(/no answer within 1s/);
  });

  it('goes on from a fresh token when one expires between pages', async () => {
    const { api, seen } = await serve([
      reply(200, { items: [node('a')], metadata: { continue: 'old' } }),
      reply(410, { reason: 'Expired', metadata: { continue: 'fresh' } }),
      reply(200, { items: [node('b')] }),
    ]);
    expect(await api.list(Kind.node)).toEqual([node('a'), node('b')]);
    expect(seen.requests[2].url).toContain('continue=fresh');
  });

  it('refuses JSON that is not a list, and reads null items as none', async () => {
    const { api } = await serve([reply(200, { status: 'ok' }), reply(200, { items: null })]);
    await expect(api.list(Kind.node)).rejects.toThrow(/not one from a Kubernetes API server/);
    expect(await api.list(Kind.node)).toEqual([]);
  });

  it("takes neither a proxy's page nor a server that is not ready for an empty cluster", async () => {
    for (const status of [200, 404]) {
      const { api } = await serve([(response) => response.writeHead(status).end('<html>')]);
      await expect(api.list(Kind.node)).rejects.toThrow(/not one from a Kubernetes API server/);
    }
    const { api } = await serve([reply(500), reply(500), reply(500), reply(404)], { discovery: {} });
    await expect(api.list(Kind.machine)).rejects.toThrow(/not ready/);
  });
});
