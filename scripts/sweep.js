// Runs every test that sweeps crashes, at every write and on every kind of control plane. Arguments go to vitest.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

const files = readdirSync('test', { recursive: true })
  .map((file) => `test/${file}`)
  .filter(
    (file) => file.endsWith('.test.ts') && readFileSync(file, 'utf8').includes('support/crash-sweep.js'),
  );
const env = { ...process.env, REFIT_WHOLE_SWEEP: '1' };
const args = ['node_modules/vitest/vitest.mjs', 'run', ...files, ...process.argv.slice(2)];
process.exitCode = spawnSync(process.execPath, args, { env, stdio: 'inherit' }).status ?? 1;
