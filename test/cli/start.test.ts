import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { refit } from '../support/cli.js';

const UPGRADE = [
  'plan',
  '-f',
  'examples/upgrade/desired',
  '--current',
  'examples/upgrade/current',
  '-o',
  'json',
];

const preloading = (code) => ({ NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(code)}` });
const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' });

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'refit-start-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test('Node accepts the bytecode that the build left for it', () => {
  const script = "require('./bin/script.js').loadScript('commands').script";
  expect(node('--print', `${script}.cachedDataRejected`)).toBe('false\n');
});

test('the plan is the same without the bytecode, and under flags that make Node refuse it', async () => {
  const copy = scratch();
  for (const folder of ['bin', 'dist/cli'])
    cpSync(folder, join(copy, folder), { recursive: true, filter: (file) => !file.endsWith('.bytecode') });

  const { stdout } = await refit(UPGRADE);
  expect(JSON.parse(stdout).steps).not.toEqual([]);
  expect(node(join(copy, 'bin/refit.js'), ...UPGRADE)).toBe(stdout);
  expect(node('--no-lazy-feedback-allocation', 'bin/refit.js', ...UPGRADE)).toBe(stdout);
});

test("the YAML parser's debugging switches do not make it print the files", async () => {
  expect(await refit(UPGRADE, { env: { LOG_TOKENS: '1', LOG_STREAM: '1' } })).toEqual(await refit(UPGRADE));
});

test('a run that can never finish does not pass for a success', async () => {
  const env = preloading("import fs from 'node:fs/promises'; fs.readdir = () => new Promise(() => {});");
  expect(await refit(UPGRADE, { env })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('stopped before it had finished'),
  });
});

test('the live view loads, though ink awaits at the top level', async () => {
  const plan = join(scratch(), 'plan.json');
  await refit([...UPGRADE, '--out', plan]);
  const env = { ...preloading('process.stderr.isTTY = true'), CI: undefined, TERM: 'xterm' };
  const { code, stderr } = await refit(['apply', plan, '--rehearse'], { env });
  expect([code, stderr]).toEqual([0, expect.stringMatching(/█.*steps/)]);
});

test('the HTTP client loads when a file is to be fetched', async () => {
  const server = createServer((_, response) => response.end('providers: none')).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}/clusterctl.yaml`;
  const { stderr } = await refit([...UPGRADE, '--config', url], { env: { no_proxy: '127.0.0.1' } });
  expect(stderr).toContain(`${url}:1: providers:`);
});
