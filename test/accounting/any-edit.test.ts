import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { RefitError, renderPlan } from '../../src/index.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { memoryWorld } from '../support/world.js';

const RUNS = Number(process.env.REFIT_PROPERTY_RUNS ?? 120);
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
    text: file.endsWith('.csv') ? value.map((row) => row?.join(',')).join('\n') : JSON.stringify(value),
  }));

function pathsIn(value, path = []) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, member]) => [
    [...path, key],
    ...pathsIn(member, [...path, key]),
  ]);
}

const at = (value, path) => path.reduce((node, key) => node[key], value);
const isLeaf = (value) => typeof value !== 'object';
const isMapping = (value) => !isLeaf(value) && !Array.isArray(value);

function changed(value, key) {
  // The next API version may exist, and say the same.
  if (key === 'apiVersion') return `${value}x`;
  if (typeof value === 'boolean') return !value;
  if (typeof value === 'number') return value + 1;
  return /\d/.test(value) ? value.replace(/\d(?=\D*$)/, (digit) => (Number(digit) + 1) % 10) : `${value}x`;
}

/** Each edits `holder[key]`, where `fits` allows. `outer` holds the holder. */
const EDITS = {
  change: {
    fits: isLeaf,
    edit: (holder, key) => Object.assign(holder, { [key]: changed(holder[key], key) }),
  },
  retype: {
    fits: isLeaf,
    edit: (holder, key) => Object.assign(holder, { [key]: typeof holder[key] === 'string' ? 7 : 'seven' }),
  },
  misspell: {
    fits: (_, holder) => isMapping(holder),
    edit: (holder, key) => Object.assign(holder, { [`${key}x`]: holder[key], [key]: undefined }),
  },
  remove: {
    fits: (value, holder, path) => isMapping(holder) && !isDefault(value, path),
    edit: (holder, key) => delete holder[key],
  },
  empty: {
    fits: (value, _, path) => !isDefault(value, path),
    edit: (holder, key) => Object.assign(holder, { [key]: null }),
  },
  add: { fits: isMapping, edit: (holder, key) => Object.assign(holder[key], { extra: 'x' }) },
  outdent: {
    fits: (_, holder, _path, outer) => isMapping(holder) && isMapping(outer),
    edit(holder, key, outer) {
      outer[key in outer ? `${key}x` : key] = holder[key];
      delete holder[key];
    },
  },
};

/** The examples spell out these defaults, so the files mean the same without them. An empty BMC password is kept. */
function isDefault(value, path) {
  return (
    ['', 0, 'ec2-user', 'example-password'].includes(value) ||
    /^spec\.(managementCluster|strategy)\b/.test(path)
  );
}

/** The old files, or what the simulated controllers have made of them, in the other API version where there is one. */
const SIDES = {
  'its old files': async (files) => snapshotFrom(inputsFrom(files)),
  'its running cluster': async (files) =>
    observeCluster((await memoryWorld({ files })).api, inputsFrom(files)),
};

/** What the user would be told. */
async function outcomeOf(snapshot, content) {
  try {
    const made = makePlan(inputsFrom(filesOf(content)).desired, snapshot);
    return made.steps.length > 0 ? 'steps' : (await renderPlan(made)).split('\n')[0];
  } catch (error) {
    if (error instanceof RefitError) return 'refused';
    throw error;
  }
}

const PAIRS = EXAMPLES.flatMap((name) => Object.keys(SIDES).map((side) => [name, side]));

describe.each(PAIRS)('the example %s, against %s,', (name, side) => {
  const content = contentOf(`examples/${name}/current`);
  const edits = content.flatMap(({ value }, index) =>
    pathsIn(value).flatMap((path) => {
      const [holder, outer] = [at(value, path.slice(0, -1)), path.length > 1 && at(value, path.slice(0, -2))];
      return Object.keys(EDITS)
        .filter((how) => EDITS[how].fits(at(value, path), holder, path.join('.'), outer))
        .map((how) => ({ how, index, path }));
    }),
  );
  let snapshot;
  beforeAll(async () => {
    snapshot = await SIDES[side](filesOf(content));
  });

  test('matches', async () => {
    expect(await outcomeOf(snapshot, content)).toMatch(/^No changes/);
  });

  test('with any one field edited never plans as empty and silent', async () => {
    const silent = [];
    const size = Math.min(RUNS, edits.length);
    const [chosen] = fc.sample(fc.shuffledSubarray(edits, { minLength: size, maxLength: size }), {
      seed: Object.keys(SIDES).indexOf(side) + 1,
      numRuns: 1,
    });
    for (const { how, index, path } of chosen) {
      const edited = structuredClone(content);
      const { file, value } = edited[index];
      EDITS[how].edit(at(value, path.slice(0, -1)), path.at(-1), at(value, path.slice(0, -2)));
      if (/^No changes/.test(await outcomeOf(snapshot, edited)))
        silent.push(`${how} ${file} ${path.join('.')}`);
    }
    expect(silent).toEqual([]);
  });
});
