import { readdirSync, readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { EXAMPLES, savedPlanOf, savedSchema } from '../../scripts/saved-plans.js';
import { readJournals } from '../../src/applier/journal/stored.js';
import { readPlan, rehearse, renderPlan, verify } from '../../src/index.js';
import { observeFiles } from '../../src/observe/files.js';
import { PLAN_FORMAT_VERSION } from '../../src/plan/plan.js';
import { narrowings } from './narrowings.js';

const read = (file) => readFileSync(`plans/${file}`, 'utf8');
const json = (file) => JSON.parse(read(file));
const schema = z.fromJSONSchema(json('plan.schema.json'));
const REMEDY = 'out of date, so run: npm run plans';

test('the published schema is current, and tells a plan from something else', () => {
  expect(read('plan.schema.json') === savedSchema(), REMEDY).toBe(true);
  expect(schema.safeParse({ ...json('upgrade.json'), steps: [{ kind: 'nodes.rollout' }] }).success).toBe(
    false,
  );
});

test.each(EXAMPLES)('the saved plan of the example %s is current, and meets the schema', async (name) => {
  expect(json(`${name}.json`), REMEDY).toEqual(JSON.parse(await savedPlanOf(name)));
  expect(schema.safeParse(json(`${name}.json`)).error).toBeUndefined();
});

test.each([
  ['a new kind of step', (kinds) => kinds.push({ properties: { kind: { const: 'new.kind' } } }), []],
  ['an optional field', ([spec]) => Object.assign(spec.properties, { note: { type: 'string' } }), []],
  ['a required field', ([spec]) => spec.required.push('note'), ['steps[spec.update].note is now required']],
  [
    'a default',
    ([spec]) => Object.assign(spec.properties, { note: { default: '' } }),
    ['steps[spec.update].note has a default'],
  ],
  ['a dropped field', ([spec]) => delete spec.properties.recovery, ['steps[spec.update].recovery is gone']],
  ['a dropped kind', (kinds) => kinds.shift(), ['steps[spec.update] is gone']],
  [
    'another type',
    ([spec]) => Object.assign(spec.properties.round, { type: 'string' }),
    ['steps[spec.update].round has another type'],
  ],
])('what %s would do to saved plans is noticed', (_, edit, expected) => {
  const later = json('plan.schema.json');
  edit(later.properties.steps.items.oneOf);
  expect(narrowings(json('plan.schema.json'), later)).toEqual(expected);
});

const versions = readdirSync('plans/formats');

test('the format of today is among the frozen ones', () => {
  expect(versions).toContain(String(PLAN_FORMAT_VERSION));
});

// These files stand for what users have saved. If a test fails here, mend the reader and leave them as they are.
describe.each(versions)('format %s', (version) => {
  const [plan, snapshot, journal] = ['plan', 'snapshot', 'journal'].map(
    (name) => `formats/${version}/${name}.json`,
  );

  test('its plan opens whole, is shown, holds against its snapshot and rehearses', async () => {
    const opened = await readPlan(`plans/${plan}`);
    expect(opened).toMatchObject(json(plan));
    expect(await renderPlan(opened)).toContain('gpu-04');
    expect(await verify(opened, { current: [`plans/${snapshot}`] })).toMatchObject({
      problems: [],
      done: [],
    });
    expect(await rehearse(opened)).toMatchObject({ outcome: 'done' });
  });

  test("whatever its schema admitted, today's does, for every kind of step", () => {
    expect(narrowings(json(`formats/${version}/plan.schema.json`), json('plan.schema.json'))).toEqual([]);
  });

  test('its snapshot opens whole', async () => {
    expect(await observeFiles([`plans/${snapshot}`])).toMatchObject(json(snapshot));
  });

  test('its journal opens whole', async () => {
    const configMap = json(journal);
    const unpacked = (key) =>
      JSON.parse(brotliDecompressSync(Buffer.from(configMap.binaryData[key], 'base64')));
    expect(await readJournals({ list: async () => [configMap] })).toMatchObject([
      { cluster: { name: 'prod' }, plan: unpacked('plan'), record: unpacked('record') },
    ]);
  });
});
