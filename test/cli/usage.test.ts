import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { refit, spawnRefit } from '../support/cli.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-cli-'));
const [CURRENT, DESIRED] = ['examples/upgrade/current', 'examples/upgrade/desired'];
const UPGRADE = ['plan', '-f', DESIRED, '--current', CURRENT];
afterAll(() => rmSync(folder, { recursive: true }));

test('every command has help with an example', async () => {
  const { stdout } = await refit(['--help']);
  const commands = [...stdout.matchAll(/^ {2}refit (?!completion)(\w+)/gm)].map(([, name]) => name);
  expect(commands).toEqual(expect.arrayContaining(['plan', 'show', 'snapshot']));
  for (const name of commands)
    expect((await refit([name, '--help'])).stdout).toContain(`Examples:\n  refit ${name}`);
});

test('completion offers commands, and the flags of one', async () => {
  const offers = async (...words) => (await refit(['--get-yargs-completions', 'refit', ...words])).stdout;
  expect(await offers('')).toContain('snapshot');
  expect(await offers('plan', '--pru')).toContain('--prune-hardware');
});

test.each([
  [[], 'Name a command'],
  [['plna'], 'Did you mean plan?'],
  [[...UPGRADE, '--prune'], 'Unknown argument: prune'],
  [['plan', '-z', 'a.csv', '-z', 'b.csv'], '--hardware-csv can be given only once'],
  [[...UPGRADE, '--no-out'], 'There is no --no-out'],
  [['plan', '-f'], 'Not enough arguments'],
  [['plan'], 'nothing to plan'],
  [['plan', '-f', '\u001b[2J.yaml'], '\\u001b[2J.yaml: no such file or folder'],
  [['plan', '-f', DESIRED], 'kubeconfig'],
])('%j fails with one plain message', async (words, message) => {
  const { code, stdout, stderr } = await refit(words);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/\n +at /);
});

test('the exit code tells no change from changes, a blocked plan and an altered one', async () => {
  const out = join(folder, 'plan.json');
  expect((await refit(['plan', '-f', CURRENT, '--current', CURRENT, '--detailed-exitcode'])).code).toBe(0);
  const planned = await refit([...UPGRADE, '--detailed-exitcode', '--out', out]);
  expect(planned.code).toBe(2);
  expect((await refit(['show', out])).stdout).toBe(planned.stdout);
  expect(await refit(['apply', out, '--auto-approve'])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('tied to no cluster'),
  });
  expect((await refit(['plan', '-f', `${DESIRED}/cluster.yaml`, '--current', CURRENT])).code).toBe(3);
  writeFileSync(out, readFileSync(out, 'utf8').replaceAll('gpu-01', 'gpu-09'));
  expect((await refit(['show', out])).code).toBe(4);
});

test('a pipe gets no colour unless it is forced, and may close early', async () => {
  expect((await refit(UPGRADE)).stdout).not.toContain('\u001b[');
  expect((await refit(UPGRADE, { env: { FORCE_COLOR: '1' } })).stdout).toContain('\u001b[');
  const { child, result } = spawnRefit([...UPGRADE, '-o', 'json']);
  child.stdout.destroy();
  expect(await result).toMatchObject({ code: 0, stderr: '' });
});

test('variables are listed without their values', async () => {
  const template = join(folder, 'template.yaml');
  writeFileSync(
    template,
    'apiVersion: cluster.x-k8s.io/v1beta1\nspec: ${SITE_NAME} ${SITE_SIZE:=3} ${SITE_TOKEN:=abc}',
  );
  const { stdout } = await refit(['plan', '-f', template, '--list-variables'], {
    env: { SITE_NAME: 'edge' },
  });
  expect(stdout.split('\n')).toEqual([
    'SITE_NAME   set      required',
    'SITE_SIZE   not set  defaults to 3',
    'SITE_TOKEN  not set  defaults to (secret)',
    '',
  ]);
});
