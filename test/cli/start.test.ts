import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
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

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'refit-start-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test("the YAML parser's debugging switches do not make it print the files", async () => {
  expect(await refit(UPGRADE, { env: { LOG_TOKENS: '1', LOG_STREAM: '1' } })).toEqual(await refit(UPGRADE));
});

test('a run that can never finish does not pass for a success', async () => {
  const env = preloading(
    "import fs from 'node:fs/promises'; import m from 'node:module'; fs.readdir = () => new Promise(() => {}); m.syncBuiltinESMExports();",
  );
  expect(await refit(UPGRADE, { env })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('stopped before it had finished'),
  });
});

test('the live view loads', async () => {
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
