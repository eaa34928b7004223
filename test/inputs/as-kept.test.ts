// Files as sites keep them: behind a kustomization, in a pipe, encrypted, or many sites in one repository.
import { execFileSync } from 'node:child_process';
import { cpSync, linkSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { plan } from '../../src/index.js';
import { lastingPaths } from '../../src/inputs/files.js';
import { hasServerTools } from '../support/api-server.js';
import { refit } from '../support/cli.js';

let folder;
const at = (name) => join(folder, name);
const read = (name) => readFileSync(at(name), 'utf8');
const write = (name, text) => writeFileSync(at(name), text);
const planOf = (...names) => plan({ files: names.map(at), current: [at('current')] });

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'refit-kept-'));
  for (const name of ['current', 'site/base'])
    cpSync('examples/upgrade/current', at(name), { recursive: true });
});
afterEach(() => rmSync(folder, { recursive: true }));

describe('a kustomization', () => {
  const overlay = (path) =>
    write(
      'site/kustomization.yaml',
      `resources: [base]\npatches:\n- target: {kind: Cluster}\n  patch: '[{"op": "replace", "path": "${path}", "value": 5}]'\n`,
    );
  beforeEach(() => {
    write('site/base/kustomization.yaml', 'resources: [cluster.yaml]\n');
    overlay('/spec/workerNodeGroupConfigurations/0/count');
  });

  test.skipIf(!hasServerTools)('is built, with the CSV and the policy that lie under it', async () => {
    write(
      'site/policy.yaml',
      'apiVersion: refit.dev/v1\nkind: Policy\nmetadata: {name: a}\nspec: {maxHostsDown: 1}',
    );
    const made = await planOf('site');
    expect(made.steps.filter(({ kind }) => kind === 'nodes.scale')).toMatchObject([{ from: 4, to: 5 }]);
    expect(made.policy.maxHostsDown).toBe(1);
    expect((await plan({ files: made.context.sources, current: [at('current')] })).digest).toBe(made.digest);
  });

  const saidOf = ({ findings }) => findings.filter(({ severity }) => severity !== 'info');
  const mkwrite = (name, text) => {
    mkdirSync(dirname(at(name)), { recursive: true });
    write(name, text);
  };

  test.skipIf(!hasServerTools)('stands for the base and the component that lie beside it', async () => {
    mkwrite(
      'site/grow/kustomization.yaml',
      read('site/kustomization.yaml').replace('resources: [base]', 'kind: Component'),
    );
    mkwrite('site/unused/kustomization.yaml', 'kind: Component\npatches: [{path: patch.yaml}]');
    write('site/unused/patch.yaml', read('current/cluster.yaml'));
    mkwrite('site/prod/kustomization.yaml', 'resources: [../base]\ncomponents: [../grow]');
    rmSync(at('site/kustomization.yaml'));
    const made = await planOf('site');
    expect(made.steps.filter(({ kind }) => kind === 'nodes.scale')).toMatchObject([{ from: 4, to: 5 }]);
    expect(saidOf(made)).toEqual([]);
  });

  test.skipIf(!hasServerTools)('does not hide the cluster files that it leaves out', async () => {
    write('site/kustomization.yaml', 'configMapGenerator: [{name: base, files: [key=notes.yaml]}]');
    write('site/notes.yaml', read('current/cluster.yaml'));
    const unlisted = (made) => made.findings.filter(({ code }) => code === 'file-unlisted');
    expect(unlisted(await planOf('site'))).toMatchObject([
      { severity: 'warning', location: { file: at('site/base/cluster.yaml') } },
    ]);
    expect(unlisted(await planOf('site', 'site/base'))).toEqual([]);
  });

  test.skipIf(!hasServerTools)('does not hide a policy under a wrong apiVersion', async () => {
    write('site/policy.yaml', 'apiVersion: v1\nkind: Policy\nmetadata: {name: a}\nspec: {maxHostsDown: 1}');
    expect(saidOf(await planOf('site'))).toMatchObject([{ code: 'policy-invalid' }]);
  });

  test.skipIf(!hasServerTools)(
    "takes variables for a cluster's documents, and not for an add-on's script",
    async () => {
      const cluster = readFileSync('examples/cluster-api/current/cluster.yaml', 'utf8');
      const options = { files: [at('edge')], current: [at('edge')], variables: {} };
      mkwrite(
        'edge/kustomization.yaml',
        'resources: [cluster.yaml]\nconfigMapGenerator: [{name: a, literals: ["run=echo ${NODE}"]}]',
      );
      write('edge/cluster.yaml', cluster);
      expect(saidOf(await plan(options))).toEqual([]);
      write('edge/cluster.yaml', cluster.replace('v1.33.5', '${VERSION}'));
      await expect(plan(options)).rejects.toThrow('VERSION');
    },
  );

  test.skipIf(!hasServerTools)('that fails says how to see why, and quotes nothing', async () => {
    overlay('/spec/hunter2/0');
    const message = await planOf('site').catch((error) => error.message);
    expect(message).toMatch(/kustomization.yaml: this kustomization could not be built. Run ".*kustomize/);
    expect(message).not.toContain('hunter2');
  });

  test('is refused where nothing can build it', async () => {
    vi.stubEnv('PATH', folder);
    await expect(planOf('site')).rejects.toThrow('neither is on the PATH. Install one');
  });
});

describe('standard input', () => {
  const input = readFileSync('examples/upgrade/desired/cluster.yaml', 'utf8');
  const rest = ['-z', 'examples/upgrade/desired/hardware.csv', '--current', 'examples/upgrade/current'];

  test.each(['-', '/dev/stdin'])('%s gives the plan that the file gives', async (name) => {
    const piped = await refit(['plan', '-f', name, ...rest, '-o', 'json'], { input });
    const { digest } = await plan({
      files: ['examples/upgrade/desired'],
      current: ['examples/upgrade/current'],
    });
    expect(JSON.parse(piped.stdout).digest).toBe(digest);
  });

  test('cannot be both sides, or empty', async () => {
    const both = await refit(['plan', '-f', '-', '--current', '/dev/stdin'], { input });
    expect(both).toMatchObject({ code: 1, stderr: expect.stringContaining('only one of') });
    expect((await refit(['plan', '-f', '-', ...rest])).stderr).toContain(
      'standard input: this file is empty',
    );
  });

  test('and pipes are not opened again by a later run', async () => {
    execFileSync('mkfifo', [at('pipe')]);
    const lasting = at('current/cluster.yaml');
    expect(await lastingPaths(['-', '/dev/stdin', '/dev/fd/63', at('pipe'), lasting])).toEqual([lasting]);
  });
});

test.each([
  ['hardware.csv', 'example-password', /hardware.csv:2: this is SOPS ciphertext/],
  ['cluster.yaml', /(?<=osImageURL: ).*/, /cluster.yaml:\d+: this is SOPS ciphertext/],
  ['hardware.csv', /.*/s, /hardware.csv:1: this is SOPS ciphertext/],
])('ciphertext in %s is refused by name', async (name, plain, expected) => {
  const cipher = '"ENC[AES256_GCM,data:Zm9v,iv:YmFy,tag:YmF6,type:str]"';
  write(`site/base/${name}`, read(`site/base/${name}`).replace(plain, cipher));
  await expect(planOf('site')).rejects.toThrow(expected);
});

test('two management clusters are refused, on either side', async () => {
  const other = read('current/cluster.yaml').replaceAll('prod', 'shop');
  const expected = /other.yaml:\d+: the files describe 2 management clusters: prod and shop/;
  write('other.yaml', other);
  await expect(planOf('site', 'other.yaml')).rejects.toThrow(expected);
  write('current/other.yaml', other);
  await expect(planOf('site')).rejects.toThrow('2 management clusters');
});

test('--out and --report replace an earlier result, and never an input', async () => {
  const run = (...args) => refit(args, { cwd: folder });
  const planTo = (out) => run('plan', '-f', 'site', '-z', 'hosts.txt', '--current', 'current', '--out', out);
  cpSync(at('site/base/hardware.csv'), at('hosts.txt'));
  rmSync(at('site/base/hardware.csv'));
  linkSync(at('hosts.txt'), at('alias'));
  for (const _ of [1, 2]) expect((await planTo('site/plan.json')).code).toBe(0);
  for (const input of ['site/base/cluster.yaml', 'current/hardware.csv', 'alias']) {
    const before = read(input);
    expect(await planTo(input)).toMatchObject({ code: 1, stdout: '' });
    expect(read(input)).toBe(before);
  }
  for (const input of ['./site/plan.json', 'hosts.txt']) {
    const { stderr } = await run('apply', 'site/plan.json', '--rehearse', '--report', input);
    expect(stderr).toContain('that is one of the inputs');
  }
});
