import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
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

const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' });

test('Node accepts the bytecode that the build left for it', () => {
  const script = "require('./bin/script.js').loadScript('commands').script";
  expect(node('--print', `${script}.cachedDataRejected`)).toBe('false\n');
});

test('the plan is the same without the bytecode, and under flags that make Node refuse it', async () => {
  const copy = mkdtempSync(join(tmpdir(), 'refit-start-'));
  onTestFinished(() => rmSync(copy, { recursive: true }));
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
