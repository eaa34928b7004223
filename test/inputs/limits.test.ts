import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { Limit } from '../../src/inputs/limits.js';
import { refit } from '../support/cli.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-limits-'));
afterAll(() => rmSync(folder, { recursive: true }));

const HEAD = '"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}';
const DEEP = '['.repeat(100_000) + ']'.repeat(100_000);
const CURRENT = ['--current', 'examples/upgrade/current'];
const aliases = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
const COLUMNS = 'hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk\n';

const asSpec = (file) => ['plan', '-f', file, ...CURRENT];
const asCurrent = (file) => ['plan', '-f', 'examples/upgrade/desired', '--current', file];
const asPlan = (file) => ['show', file];

async function expectRefusal(args, file) {
  const { code, stdout, stderr } = await refit(args, { env: { NODE_OPTIONS: '--max-old-space-size=256' } });
  expect({ code, stdout }, stderr.slice(0, 500)).toEqual({ code: 1, stdout: '' });
  expect(stderr.trim().split('\n')).toEqual([expect.stringMatching(/the limit of \d+/)]);
  expect(stderr).toContain(file);
}

test.for([
  ['deep.yaml', asSpec, () => `a: ${DEEP}`],
  ['deep.json', asSpec, () => `{${HEAD}, "data": ${DEEP}}`],
  ['deep-plan.json', asPlan, () => `{"formatVersion": 1, "steps": ${DEEP}}`],
  [
    'deep-snapshot.json',
    asCurrent,
    () => `{"formatVersion": 1, "kind": "RefitSnapshot", "objects": ${DEEP}}`,
  ],
  ['aliases.yaml', asSpec, () => ['a0: &a0 x', ...aliases].join('\n')],
  ['long.yaml', asSpec, () => `a: ${'x'.repeat(Limit.textBytes)}`],
  ['wide.yaml', asSpec, () => `a: [${'1,'.repeat(4_000_000)}]`],
  ['rows.csv', asSpec, () => COLUMNS + 'a,b,c,d,e,f,g,h\n'.repeat(1_000_000)],
])('%s is refused in one line, within 256 MB of heap', async ([name, command, text]) => {
  const file = join(folder, name);
  writeFileSync(file, text());
  await expectRefusal(command(file), file);
});

test('a file of gigabytes is refused unread', async () => {
  const file = join(folder, 'disk.json');
  writeFileSync(file, '');
  truncateSync(file, 2 ** 32);
  await expectRefusal(asPlan(file), file);
});
