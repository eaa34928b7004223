import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { checkOutputPath } from '../../src/cli/output-path.js';
import { writeReport } from '../../src/cli/report.js';
import { rehearse } from '../../src/engine/rehearse.js';
import { readPlan } from '../../src/plan/file.js';
import { refit } from '../support/cli.js';

const PLAN = 'plans/formats/1/plan.json';
const folder = mkdtempSync(join(tmpdir(), 'refit-report-'));
afterAll(() => rmSync(folder, { recursive: true }));

test('a run that parks writes its report, and keeps its exit code', async () => {
  const path = join(folder, 'run.json');
  const { code } = await refit(['apply', PLAN, '--rehearse', '--window', '5m', '--report', path]);
  expect(code).toBe(5);
  expect(JSON.parse(readFileSync(path, 'utf8'))).toMatchObject({
    simulated: true,
    runs: [{ outcome: 'parked' }],
  });
});

test.each([
  ['run.HTML', /^<!doctype html>/i],
  ['run.md', /^#/],
  ['run.log', /^[^#<{]/],
])('the name %s decides the format', async (name, start) => {
  const plan = await readPlan(PLAN);
  const { record } = await rehearse(plan, { park: AbortSignal.abort() });
  await writeReport(join(folder, name), plan, record);
  expect(readFileSync(join(folder, name), 'utf8')).toMatch(start);
});

test.each([
  [join(folder, 'missing', 'run.md'), 'its folder is missing'],
  [folder, 'it is not a regular file'],
  [`./${PLAN}`, 'that is one of the inputs'],
])('a path that could not take it is refused beforehand: %#', async (path, reason) => {
  await expect(checkOutputPath({ flag: 'report', path: path, inputs: [PLAN] })).rejects.toThrow(reason);
});

test('a rehearsal lets the event loop run, so Ctrl-C is heard', async () => {
  const leave = new AbortController();
  const onEvent = ({ type }) => type === 'run-started' && setImmediate(() => leave.abort());
  expect(await rehearse(await readPlan(PLAN), { leave: leave.signal, onEvent })).toMatchObject({
    outcome: 'interrupted',
  });
});
