import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { plan } from '../../src/engine/plan.js';
import { digestOf } from '../../src/plan/digest.js';
import { readPlan, writePlan } from '../../src/plan/file.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-plan-'));
const file = join(folder, 'plan.json');
let made;

beforeAll(async () => {
  made = await plan({
    files: ['examples/upgrade/desired'],
    current: ['examples/upgrade/current'],
    variables: {},
  });
});
afterAll(() => rmSync(folder, { recursive: true }));

function readBack(content) {
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return readPlan(file);
}

test('a plan is read back as it was written, and nothing else is left', async () => {
  await writePlan(file, made);
  expect(await readPlan(file)).toEqual(made);
  expect(readdirSync(folder)).toEqual(['plan.json']);
});

test('what a ticket system does to a file is no alteration', async () => {
  const reordered = Object.fromEntries(Object.entries(made).reverse());
  expect(await readBack(`\ufeff${JSON.stringify(reordered, null, '\t').replaceAll('\n', '\r\n')}`)).toEqual(
    made,
  );
});

test.each([
  ['a dropped step', (steps) => steps.slice(1)],
  ['a field that refit does not know', (steps) => steps.map((step) => ({ ...step, approved: true }))],
])('%s is one', async (_, alter) => {
  await expect(readBack({ ...made, steps: alter(made.steps) })).rejects.toMatchObject({
    code: 'plan-altered',
  });
});

test.each([
  ['two steps are called', ([first]) => [first, first]],
  ['needs nowhere, which does not come before it', ([first]) => [{ ...first, needs: ['nowhere'] }]],
  [
    'needs prod/spec, which does not come before it',
    ([a, b]) => [
      { ...a, needs: [b.id] },
      { ...b, needs: [a.id] },
    ],
  ],
  ['At steps.0.round', ([first]) => [{ ...first, round: 'first' }]],
  ['a step of kind unheard.of, which this refit does not', ([first]) => [{ ...first, kind: 'unheard.of' }]],
  ['the field steps[0].timeout, which this refit does not', ([first]) => [{ ...first, timeout: 5 }]],
])('a plan that matches its digest is still checked: %s', async (message, alter) => {
  const altered = { ...made, steps: alter(made.steps) };
  await expect(readBack({ ...altered, digest: digestOf(altered) })).rejects.toThrow(message);
});

test.each([
  [{ formatVersion: 2 }, 'this plan has formatVersion 2, and this refit reads 1'],
  [{ kind: 'RefitSnapshot', formatVersion: 1 }, 'this is a snapshot, and a plan is needed'],
  ['{"formatVersion": 1, "ste', 'it is not JSON, or it was cut short'],
  [[], 'it has no formatVersion'],
])('%j is refused for what it is', async (content, message) => {
  await expect(readBack(content)).rejects.toThrow(message);
});
