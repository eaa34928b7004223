import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { RefitError, renderPlan } from '../../src/index.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';

const RUNS = Number(process.env.REFIT_PROPERTY_RUNS ?? 150);
const EXAMPLES = ['upgrade', 'cluster-api', 'cluster-class', 'fleet'];

/** Each YAML document as a file of JSON, which parses far faster, and each CSV as its cells. */
function contentOf(folder) {
  return readdirSync(folder).flatMap((name) => {
    const text = readFileSync(`${folder}/${name}`, 'utf8');
    if (name.endsWith('.csv'))
      return {
        file: name,
        value: text
          .trim()
          .split('\n')
          .map((row) => row.split(',')),
      };
    return parseAllDocuments(text).map((document, index) => ({
      file: `${name}.${index}.json`,
      value: document.toJS(),
    }));
  });
}

const filesOf = (content) =>
  content.map(({ file, value }) => ({
    file,
    text: file.endsWith('.csv') ? value.map((row) => row.join(',')).join('\n') : JSON.stringify(value),
  }));

function leavesOf(value, path = []) {
  if (typeof value !== 'object' || value === null) return [path];
  return Object.entries(value).flatMap(([key, member]) => leavesOf(member, [...path, key]));
}

function changed(value, key) {
  // The next API version may exist, and say the same.
  if (key === 'apiVersion') return `${value}x`;
  if (typeof value === 'boolean') return !value;
  if (typeof value === 'number') return value + 1;
  return /\d/.test(value) ? value.replace(/\d(?=\D*$)/, (digit) => (Number(digit) + 1) % 10) : `${value}x`;
}

const EDITS = {
  change: (holder, key) => Object.assign(holder, { [key]: changed(holder[key], key) }),
  retype: (holder, key) => Object.assign(holder, { [key]: typeof holder[key] === 'string' ? 7 : 'seven' }),
  misspell(holder, key) {
    if (Array.isArray(holder)) return EDITS.change(holder, key);
    holder[`${key}x`] = holder[key];
    return delete holder[key];
  },
};

/** What the user would be told. */
async function outcomeOf(current, content) {
  try {
    const desired = inputsFrom(filesOf(content));
    const made = makePlan(desired.desired, snapshotFrom(current, desired));
    return made.steps.length > 0 ? 'steps' : (await renderPlan(made)).split('\n')[0];
  } catch (error) {
    if (error instanceof RefitError) return 'refused';
    throw error;
  }
}

describe.each(EXAMPLES)('the example %s', (name) => {
  const content = contentOf(`examples/${name}/current`);
  const current = inputsFrom(filesOf(content));
  const edits = leavesOf(content.map(({ value }) => value)).flatMap((path) =>
    Object.keys(EDITS).map((how) => ({ how, path })),
  );

  test('matches itself', async () => {
    expect(await outcomeOf(current, content)).toMatch(/^No changes/);
  });

  test('with any one field edited never plans as empty and silent', async () => {
    const silent = [];
    const size = Math.min(RUNS, edits.length);
    const [chosen] = fc.sample(fc.shuffledSubarray(edits, { minLength: size, maxLength: size }), {
      seed: 1,
      numRuns: 1,
    });
    for (const { how, path } of chosen) {
      const edited = structuredClone(content);
      const [index, ...keys] = path;
      EDITS[how](
        keys.slice(0, -1).reduce((node, key) => node[key], edited[index].value),
        keys.at(-1),
      );
      if (/^No changes/.test(await outcomeOf(current, edited)))
        silent.push(`${how} ${content[index].file} ${keys.join('.')}`);
    }
    expect(silent).toEqual([]);
  });
});
