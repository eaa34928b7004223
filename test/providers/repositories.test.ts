import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { readClusterctlConfig } from '../../src/observe/clusterctl.js';
import { fetchCatalog } from '../../src/repository/catalog.js';
import { openRepository } from '../../src/repository/repository.js';
import { makeSite, noNetwork } from './site.js';

const TOKEN = 'token-that-must-stay-private';
const NOW = 1_800_000_000_000;

let site;
let servers = [];
beforeEach(() => {
  site = makeSite();
});
afterEach(() => {
  site.remove();
  for (const server of servers) server.close().closeAllConnections();
  servers = [];
});

/** `answer` gives `[status, body, headers]`. */
async function serve(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url, ...request.headers });
    const [status, body = '', headers] = answer(request, requests.length) ?? [404, '{"message":"Not Found"}'];
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { origin: `http://127.0.0.1:${server.address().port}`, requests };
}

/** Sends each host's requests to its stand-in, and refuses any other. */
function networkOf(hosts) {
  const pauses = [];
  const route = (url) =>
    hosts[url.host] ? new URL(url.pathname + url.search, hosts[url.host].origin) : noNetwork.route(url);
  return { route, pauses, clock: { now: () => NOW, sleep: async (pause) => void pauses.push(pause) } };
}

async function open(url, { env = {}, network = noNetwork } = {}) {
  const path = site.write(
    'other.yaml',
    JSON.stringify({ providers: [{ name: 'x', type: 'AddonProvider', url }] }),
  );
  return openRepository(
    await readClusterctlConfig({ path, env: { HOME: site.folder, ...env }, network }),
    'addon-x',
  );
}

describe('clusterctl.yaml', () => {
  const read = (text, env = {}) =>
    readClusterctlConfig({
      path: site.write('c.yaml', text),
      env: { HOME: site.folder, ...env },
      network: noNetwork,
    });

  it('gives variables as typed, with the environment winning even when empty', async () => {
    const { variables } = await read('github-token: a\nVERSION: 1.30\nGATE: yes\nKEPT: b', { KEPT: '' });
    expect(variables).toMatchObject({ GITHUB_TOKEN: 'a', VERSION: '1.30', GATE: 'yes', KEPT: '' });
  });

  it('is looked for where clusterctl looks, and need not exist', async () => {
    const found = async () => (await readClusterctlConfig({ env: { HOME: site.folder } })).variables.WHERE;
    expect(await found()).toBeUndefined();
    site.write('.cluster-api/clusterctl.yaml', 'WHERE: home');
    expect(await found()).toBe('home');
    site.write('.config/cluster-api/clusterctl.yaml', '\ufeffWHERE: xdg\r\n');
    expect(await found()).toBe('xdg');
  });

  it("gives its variables although a provider's setting lacks one", async () => {
    expect((await read('overridesFolder: ${UNSET}/mine\nA: b')).variables.A).toBe('b');
  });

  it('can be read from a URL', async () => {
    const { origin } = await serve(() => [200, 'WHERE: web']);
    const config = await readClusterctlConfig({ path: `${origin}/c.yaml`, env: { HOME: site.folder } });
    expect(config.variables.WHERE).toBe('web');
  });

  it('is fetched through the proxy that the environment names', async () => {
    const { origin } = await serve(() => [200, 'WHERE: web']);
    const proxy = await serve(() => undefined);
    const tunnels = [];
    servers.at(-1).on('connect', (request, client) => {
      tunnels.push(request.url);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(client, connect(Number(new URL(origin).port), '127.0.0.1'), client, () => undefined);
    });
    const read = (env) =>
      readClusterctlConfig({ path: `${origin}/c.yaml`, env: { HOME: site.folder, ...env } });
    const http_proxy = new URL(proxy.origin).host;
    expect((await read({ http_proxy })).variables.WHERE).toBe('web');
    await read({ http_proxy, NO_PROXY: '127.0.0.1' });
    await read({ http_proxy, NO_PROXY: '.corp, 10.0.0.0/99, 127.0.0.0/8' });
    expect(tunnels).toEqual([new URL(origin).host]);
    await read({ http_proxy, NO_PROXY: '10.0.0.0/8,fd00::/8' });
    expect(tunnels).toHaveLength(2);
    await expect(read({ HTTP_PROXY: `http://me:${TOKEN}@[` })).rejects.toThrow(/^HTTP_PROXY must be a URL/);
  });

  it.each([
    ['a: 1\nproviders:\n- name: x\n  type: Infra\n  url: /x', /c.yaml:4: providers.0.type/],
    ['providers:\n- {name: x, type: CoreProvider, url: /x}', /c.yaml:2: .* go only together/],
    ['images:\n  all:\n    tag: 1.30', /c.yaml:3: .*in quotes/],
    ['cert-manager:\n  timeout: long', /c.yaml:2: .*such as 10m/],
    ['providers: []\rA: b\rproviders: [{}]', /c.yaml:3: providers has another value at line 1/],
    ['A: b\nPASSWORD: p\ufffdss', /c.yaml:2: .* not UTF-8/],
    ['- a list', /c.yaml:1: clusterctl configuration/],
  ])('names the line of a mistake in %j', (text, message) => expect(read(text)).rejects.toThrow(message));
});

describe('a local repository', () => {
  const core = async (options) => openRepository(await readClusterctlConfig(options), 'cluster-api');
  const catalog = async () => fetchCatalog(await readClusterctlConfig(site.clusterctl), 'cluster-api');

  it('offers the folders that are versions, with the contracts of the highest that has metadata', async () => {
    site.write('cluster-api/notes/metadata.yaml', '');
    site.write('cluster-api/v1.13.0/components.yaml', 'still being uploaded');
    const { versions, series } = await catalog();
    expect(versions).toEqual(['v1.12.0-rc.1', 'v1.11.2', 'v1.10.10', 'v1.9.11', 'v1.9.4', 'v1.6.3']);
    expect(series).toContainEqual({ major: 1, minor: 12, contract: 'v1beta2' });
  });

  it('refuses metadata that is not a list of series', async () => {
    site.write(
      'cluster-api/v1.12.0-rc.1/metadata.yaml',
      'apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nreleaseSeries: []',
    );
    await expect(catalog()).rejects.toThrow(/metadata.yaml: .*releaseSeries/);
  });

  it('lets an override replace a file but add no version', async () => {
    site.write('mine/cluster-api/v1.11.2/components.yaml', 'patched');
    site.write('mine/cluster-api/v2.0.0/components.yaml', 'extra');
    const repository = await core({
      ...site.clusterctl,
      path: site.configure({ overridesFolder: '${HOME}/mine' }),
    });
    expect(await repository.read('v1.11.2')).toMatchObject({
      text: 'patched',
      reference: 'cluster-api/v1.11.2/components.yaml',
    });
    expect(await repository.versions()).not.toContain('v2.0.0');
  });

  it('is found by a file URL, and never read outside its folder', async () => {
    const repository = await open(pathToFileURL(site.write('my repo/addon-x/v1.0.0/c.yaml', 'text')).href);
    expect((await repository.read('v1.0.0')).text).toBe('text');
    await expect(repository.read('../..')).rejects.toThrow('not a version');
    await expect(repository.read('v1.0.1')).rejects.toThrow('addon-x v1.0.1 has no c.yaml');
  });

  it.each([
    'relative/addon-x/v1.0.0/c.yaml',
    '/repo/other-label/v1.0.0/c.yaml',
    'file:///100%/addon-x/v1.0.0/c.yaml',
    'http://github.com/o/r/releases/latest/c.yaml',
    'https://files.example/o/r/releases/latest/c.yaml',
    `https://me:${TOKEN}@github.com/o/r/releases/latest/c.yaml`,
  ])('refuses the URL %s without repeating it', async (url) => {
    const { message } = await open(url).catch((error) => error);
    expect(message).toMatch(/other.yaml:1: the URL of addon-x/);
    expect(message).not.toContain(TOKEN);
  });
});

describe('GitHub', () => {
  const URL_OF_X = 'https://github.com/o/r/releases/latest/c.yaml';
  const withToken = (network) => open(URL_OF_X, { env: { GITHUB_TOKEN: `${TOKEN}\n` }, network });

  it('reads every page of releases, from its own API whatever the links say', async () => {
    const elsewhere = await serve(() => [200, []]);
    const api = await serve(({ url }) =>
      url.endsWith('&page=1')
        ? [
            200,
            [{ tag_name: 'v1.1.0' }, { tag_name: 'v2.0.0', draft: true }],
            { link: `<${elsewhere.origin}>; rel="next"` },
          ]
        : [200, [{ tag_name: 'nightly' }, { tag_name: 'v1.0.0' }], { link: '<x>; rel="prev"' }],
    );
    expect(await (await withToken(networkOf({ 'api.github.com': api }))).versions()).toEqual([
      'v1.1.0',
      'v1.0.0',
    ]);
    expect(api.requests.map(({ url, authorization }) => [url, authorization])).toEqual(
      [1, 2].map((page) => [`/repos/o/r/releases?per_page=100&page=${page}`, `Bearer ${TOKEN}`]),
    );
    expect(elsewhere.requests).toEqual([]);
  });

  it('downloads a public asset without the token and without the API', async () => {
    const storage = await serve(() => [200, 'text']);
    const web = await serve(() => [302, '', { location: `${storage.origin}/blob` }]);
    const file = await (await withToken(networkOf({ 'github.com': web }))).read('v1.0.0');
    expect(file).toMatchObject({
      text: 'text',
      reference: 'https://github.com/o/r/releases/download/v1.0.0/c.yaml',
    });
    expect(JSON.stringify([web.requests, storage.requests])).not.toContain(TOKEN);
  });

  it('gets a private asset through the API, and keeps the token from where that redirects', async () => {
    const storage = await serve(() => [200, 'private']);
    const api = await serve(({ url, headers }) => {
      if (url === '/repos/o/r/releases/tags/v1.0.0') return [200, { assets: [{ id: 7, name: 'c.yaml' }] }];
      const isAsset = url === '/repos/o/r/releases/assets/7' && headers.accept === 'application/octet-stream';
      return isAsset && headers.authorization ? [302, '', { location: storage.origin }] : undefined;
    });
    const repository = await withToken(
      networkOf({ 'github.com': await serve(() => undefined), 'api.github.com': api }),
    );
    expect((await repository.read('v1.0.0')).text).toBe('private');
    expect(storage.requests.map(({ authorization }) => authorization)).toEqual([undefined]);
    expect(await repository.find('v1.0.0', 'other.yaml')).toBeUndefined();
  });

  it('waits out a secondary rate limit and a server error', async () => {
    const replies = [[403, '', { 'retry-after': '20' }], [502], [200, [{ tag_name: 'v1.0.0' }]]];
    const network = networkOf({ 'api.github.com': await serve((_, count) => replies[count - 1]) });
    expect(await (await withToken(network)).versions()).toEqual(['v1.0.0']);
    expect(network.pauses).toEqual([20_000, 1000]);
  });

  it('says at once how long a primary rate limit lasts, and how to raise it', async () => {
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(NOW / 1000 + 1500) };
    const network = networkOf({ 'api.github.com': await serve(() => [403, '', headers]) });
    await expect((await open(URL_OF_X, { network })).versions()).rejects.toThrow(
      /used up for 25m; set GITHUB_TOKEN/,
    );
    expect(network.pauses).toEqual([]);
  });

  it.each([
    [[401, { message: `Bad credentials ${TOKEN}` }], 'check that GITHUB_TOKEN is valid'],
    [[404], 'GitHub has no repository o/r'],
    [[200, `<html>${TOKEN}`], 'did not answer as GitHub does'],
    [[503], 'HTTP 503'],
  ])('explains the reply %j without the token', async (reply, explanation) => {
    const repository = await withToken(networkOf({ 'api.github.com': await serve(() => reply) }));
    const error = await repository.versions().catch((thrown) => thrown);
    expect(error.message).toContain(explanation);
    expect(`${error.stack} ${error.cause}`).not.toContain(TOKEN);
  });

  it('refuses a garbled token without quoting it', async () => {
    const network = networkOf({ 'api.github.com': await serve(() => [200, []]) });
    const repository = await open(URL_OF_X, { env: { GITHUB_TOKEN: `${TOKEN}\nmore` }, network });
    await expect(repository.versions()).rejects.toThrow(
      /^GITHUB_TOKEN holds a space or a character that no token has\.$/,
    );
  });
});

describe('GitLab', () => {
  const PACKAGE = '/api/v4/projects/team%2Fx/packages/generic/x';
  const openAt = (gitlab, env) => {
    const network = networkOf({ 'gitlab.example': gitlab });
    return open(`https://gitlab.example${PACKAGE}/v1.2.0/c.yaml`, { env, network });
  };

  it('offers the version in the URL, and sends only its own token', async () => {
    const gitlab = await serve(({ url }) =>
      url === `${PACKAGE}/v1.2.0/metadata.yaml` ? [200, 'text'] : undefined,
    );
    const repository = await openAt(gitlab, { GITLAB_ACCESS_TOKEN: TOKEN, GITHUB_TOKEN: 'other' });
    expect(await repository.versions()).toEqual(['v1.2.0']);
    expect((await repository.find('v1.2.0', 'metadata.yaml')).text).toBe('text');
    expect(gitlab.requests.map(({ authorization }) => authorization)).toEqual([`Bearer ${TOKEN}`]);
  });

  it('waits out a rate limit, but not for ever', async () => {
    const limited = [
      429,
      'Retry later',
      { 'ratelimit-remaining': '0', 'ratelimit-reset': String(NOW / 1000 + 30) },
    ];
    const gitlab = await serve((_, count) => (count === 2 ? [200, 'text'] : limited));
    const repository = await openAt(gitlab, {});
    expect((await repository.read('v1.2.0')).text).toBe('text');
    await expect(repository.read('v1.2.0')).rejects.toThrow('the rate limit is used up for 30s');
    expect(gitlab.requests).toHaveLength(5);
  });

  it('names the variable that a private project needs', async () => {
    const repository = await openAt(await serve(() => [401, { message: '401 Unauthorized' }]), {});
    await expect(repository.read('v1.2.0')).rejects.toThrow('set GITLAB_ACCESS_TOKEN');
  });
});
