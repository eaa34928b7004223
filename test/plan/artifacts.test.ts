import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { plan } from '../../src/index.js';
import { checkArtifacts } from '../../src/repository/artifacts.js';
import { scene, site } from '../applier/scene.js';
import { Site, upgradeTo } from '../cluster-api/site.js';
import { refit } from '../support/cli.js';
import { filesOf, imageFor, upgraded } from '../support/fleet-files.js';
import { planOn } from '../support/operator.js';
import { startRegistry } from '../support/registry.js';
import { findTool } from '../support/tools.js';
import { memoryWorld } from '../support/world.js';

const SITE = site([{ name: 'web', count: 2 }]);
const scratch = () => mkdtempSync(join(tmpdir(), 'refit-artifacts-'));
const edited = (files, from, to) => files.map((file) => ({ ...file, text: file.text.replace(from, to) }));
const ofType = (type, { artifacts = [] }) =>
  artifacts.filter((each) => each.type === type).map(({ reference }) => reference);
const filesByStep = ({ steps }) =>
  steps.filter(({ artifacts }) => artifacts).map((step) => [step.id, ...ofType('file', step)]);

async function listen(server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

describe('a step lists', () => {
  test('the OS image that it installs, in whichever round', async () => {
    const grown = upgraded({ ...site([{ name: 'web', count: 3 }]), hosts: SITE.hosts });
    const s = await scene(SITE, grown);
    expect(filesByStep(s.plan)).toEqual([
      ['prod/control-plane/rollout', imageFor('1.34')],
      ['prod/workers/web/rollout', imageFor('1.34')],
      ['prod/round-2/workers/web/scale', imageFor('1.34')],
    ]);
    const { plan } = await planOn(s.world, [], { replace: ['web-01'] });
    expect(filesByStep(plan)).toEqual([['prod/workers/web/replace', imageFor('1.33')]]);
  });

  test("no signature of an image's URL", async () => {
    const { world } = await scene(SITE);
    const { plan } = await planOn(
      world,
      edited(filesOf(upgraded(SITE)), '1-34.gz', '1-34.gz?sig=planted-hunter2'),
    );
    expect(filesByStep(plan)[0][1]).toBe(`${imageFor('1.34')}?sig=(secret)`);
    expect(JSON.stringify(plan)).not.toContain('hunter2');
  });

  test("a control plane's images", async () => {
    const world = await memoryWorld({ files: new Site('cluster-api').files });
    const { plan } = await planOn(world, new Site('cluster-api').edit(upgradeTo('v1.34.2')).files);
    const rollout = plan.steps.find(({ kind, role }) => kind === 'nodes.rollout' && role === 'control-plane');
    expect(ofType('image', rollout)).toContain('registry.k8s.io/kube-apiserver:v1.34.2');
  });

  test("a Metal3 template's image and checksum", async () => {
    const made = await plan({ files: ['examples/metal3/desired'], current: ['examples/metal3/current'] });
    const image = 'http://192.0.2.5/node-v1.34.2.raw';
    expect(filesByStep(made)[0].slice(1)).toEqual([image, `${image}.sha256`]);
  });

  test('where the mirror keeps an image', async () => {
    const mirror =
      '  registryMirrorConfiguration: { endpoint: mirror.example.com, port: "443", insecureSkipVerify: true }\n$&';
    const withMirror = (sketch) => edited(filesOf(sketch), '  managementCluster:', mirror);
    const world = await memoryWorld({ files: withMirror(SITE) });
    const { plan } = await planOn(world, withMirror(upgraded(SITE)));
    const { reference, mirror: there } = plan.steps
      .flatMap(({ artifacts = [] }) => artifacts)
      .find(({ type }) => type === 'image');
    expect(there).toBe(reference.replace('public.ecr.aws', 'mirror.example.com:443'));
    expect(plan.mirrors).toEqual({ 'mirror.example.com:443': { authenticate: false, insecure: true } });
  });
});

describe('asking', () => {
  const statusesOf = async (artifacts, options = {}) =>
    (await checkArtifacts(artifacts, { env: {}, ...options })).map(({ status }) => status);

  test('for files', async () => {
    const answers = {
      '/there': () => 200,
      '/get-only': (method) => (method === 'GET' ? 206 : 405),
      '/broken': () => 500,
    };
    const address = await listen(
      createServer(({ url, method }, response) => response.writeHead(answers[url]?.(method) ?? 404).end()),
    );
    const references = [
      ...['there', 'get-only', 'gone', 'broken', 'there?sig=(secret)'].map(
        (path) => `http://${address}/${path}`,
      ),
      'docker/v1/class.yaml',
    ];
    expect(await statusesOf(references.map((reference) => ({ type: 'file', reference })))).toEqual([
      'found',
      'found',
      'missing',
      'unknown',
      'unasked',
      'unasked',
    ]);
  });

  test.skipIf(['docker-registry', 'openssl', 'helm'].some((tool) => !findTool(tool)))(
    'a real registry, and one that wants a token',
    async () => {
      const folder = scratch();
      const { address, certificate, key, stop } = await startRegistry(folder);
      onTestFinished(stop);
      writeFileSync(join(folder, 'Chart.yaml'), 'apiVersion: v2\nname: stack\nversion: 1.0.0+a\n');
      const helm = (...args) =>
        execFileSync(findTool('helm'), args, {
          cwd: folder,
          env: { ...process.env, KUBECONFIG: devNull },
          stdio: 'pipe',
        });
      helm('package', '.');
      helm(
        'push',
        'stack-1.0.0+a.tgz',
        `oci://${address}/eksa`,
        '--username=ops',
        '--password=hunter2',
        `--ca-file=${certificate}`,
      );
      const access = { authenticate: true, insecure: false, certificate: readFileSync(certificate, 'utf8') };
      const login = { username: 'ops', password: 'hunter2' };
      const artifacts = [
        { type: 'chart', reference: `oci://${address}/eksa/stack:1.0.0+a` },
        { type: 'image', reference: 'registry.invalid/eksa/boots:2', mirror: `${address}/eksa/boots:2` },
      ];
      const ask = (change, given = login) =>
        statusesOf(artifacts, { mirrors: { [address]: { ...access, ...change } }, login: given });
      expect(await ask({})).toEqual(['found', 'missing']);
      expect(await ask({ certificate: undefined, insecure: true })).toEqual(['found', 'missing']);
      for (const refused of [
        ask({ certificate: undefined }),
        ask({ authenticate: false }),
        ask({}, { ...login, password: 'no' }),
      ])
        expect(await refused).toEqual(['unknown', 'unknown']);

      const harbor = await listen(
        createTlsServer(
          { key: readFileSync(key), cert: access.certificate },
          ({ url, headers }, response) => {
            if (
              url === '/token?service=harbor&scope=repository%3Aa%2Fb%3Apull' &&
              headers.authorization === `Basic ${btoa('ops:hunter2')}`
            )
              return response.end('{"token":"t0"}');
            const challenge = `Bearer realm="https://${harbor}/token",service="harbor",scope="repository:a/b:pull"`;
            return response
              .writeHead(headers.authorization === 'Bearer t0' ? 200 : 401, { 'www-authenticate': challenge })
              .end();
          },
        ),
      );
      expect(
        await statusesOf([{ type: 'image', reference: `${harbor}/a/b:1` }], {
          mirrors: { [harbor]: access },
          login,
        }),
      ).toEqual(['found']);
    },
  );

  test('happens only with --check-artifacts', async () => {
    const asked = [];
    const address = await listen(
      createServer(({ url }, response) => response.writeHead(asked.push(url) > 1 ? 200 : 404).end()),
    );
    const cwd = scratch();
    const desired = edited(filesOf(upgraded(SITE)), 'https://images.example.com', `http://${address}`);
    for (const [side, files] of Object.entries({ current: filesOf(SITE), desired })) {
      mkdirSync(join(cwd, side));
      for (const { file, text } of files) writeFileSync(join(cwd, side, file), text);
    }
    await refit(['plan', '-f', 'desired', '--current', 'current', '--out', 'plan.json'], { cwd });
    const listed = JSON.parse(readFileSync(join(cwd, 'plan.json'), 'utf8')).steps.flatMap(
      ({ artifacts = [] }) => artifacts,
    );
    expect(listed.filter(({ reference }) => !reference.includes(address))).toEqual([]);
    const verify = (...flags) =>
      refit(['verify', 'plan.json', '--current', 'current', ...flags], { cwd, env: { NO_PROXY: '*' } });
    expect([(await verify()).code, asked]).toEqual([0, []]);
    expect(await verify('--check-artifacts')).toMatchObject({
      code: 4,
      stdout: expect.stringContaining('error artifact-missing'),
    });
    expect(await verify('--check-artifacts')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Found 1 of 1 artifact.'),
    });
  });
});
