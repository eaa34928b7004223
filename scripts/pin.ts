// Saves what refit does with many inputs, so that a refactoring can be checked: npm run pin -- FOLDER, before and
// after, then diff the two folders. With --wordless, the sentences that are meant for people are left out.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { applyPlan } from '../src/applier/apply.js';
import { isBlocked, plan, rehearse, renderPlan } from '../src/index.js';
import { MINUTE } from '../src/support/duration.js';
import { inputsOf } from '../test/support/fleet-files.js';
import { liveFleet } from '../test/support/fleet-runs.js';
import { intercepting } from '../test/support/operator.js';
import { tightChanges, withMissingSpares } from '../test/support/random-fleets.js';

const { values, positionals } = parseArgs({
  options: { wordless: { type: 'boolean' } },
  allowPositionals: true,
});
const [out = 'pinned'] = positionals;
const WORDS = ['message', 'summary', 'irreversible', 'recovery', 'digest'];

function save(name, value) {
  const keep = (key, member) => (values.wordless && WORDS.includes(key) ? undefined : member);
  const json = (item, indent) => JSON.stringify(item, keep, indent);
  const text = Array.isArray(value) ? value.map((item) => json(item)).join('\n') : json(value, 1);
  // A mark holds the start of its plan's digest.
  writeFileSync(join(out, name), values.wordless ? text.replace(/(?<=plan\\":\\")\w{12}/g, '') : text);
}

const foldersIn = (root) =>
  root ? readdirSync(root).map((name) => ({ name, folder: join(root, name) })) : [];

function sidesOf(folder) {
  const outcome = join(folder, 'outcome.json');
  const current = existsSync(outcome) ? JSON.parse(readFileSync(outcome, 'utf8')).current : 'current';
  return { files: [join(folder, 'desired')], current: [resolve(folder, current)] };
}

async function pinFiles({ name, folder }) {
  const made = await plan({ ...sidesOf(folder), variables: {} }).catch((error) =>
    save(`${name}.error.json`, { code: error.code, message: error.message }),
  );
  if (!made) return;
  save(`${name}.plan.json`, { ...made, context: undefined });
  for (const format of values.wordless ? [] : ['text', 'markdown', 'html', 'dot'])
    writeFileSync(join(out, `${name}.${format}`), await renderPlan(made, format));
  if (isBlocked(made)) return;
  const events = [];
  await rehearse(made, { onEvent: (event) => events.push(event) });
  save(`${name}.rehearsal.jsonl`, events);
}

/** The writes and events of a run in windows so short that it parks. */
async function pinApply({ current, desired, pruneHardware }, index) {
  const fleet = await liveFleet(current);
  const wanted = withMissingSpares(desired, await fleet.plan(desired, { pruneHardware }));
  const made = await fleet.plan(wanted, { pruneHardware });
  save(`random-${index}.plan.json`, { ...made, context: undefined });
  const log = [];
  const api = intercepting(fleet.api, (call, write) => {
    if (write && !/Lease|ConfigMap/.test((write.ref ?? write.object).kind)) log.push(write);
    return call();
  });
  const options = { api, clock: fleet.clock, pollInterval: MINUTE / 2, secrets: inputsOf(wanted).secrets };
  for (let window = 0; window < 10 && !isBlocked(made); window++) {
    const deadline = fleet.clock.now() + 75 * MINUTE;
    const { outcome } = await applyPlan(made, { ...options, deadline, onEvent: (event) => log.push(event) });
    if (outcome !== 'parked') break;
  }
  save(`random-${index}.apply.jsonl`, log);
}

mkdirSync(out, { recursive: true });
const { REFIT_CASES, REFIT_RECORDINGS } = process.env;
const recordings = foldersIn(REFIT_RECORDINGS).flatMap(({ folder }) => foldersIn(folder));
for (const each of [...foldersIn('examples'), ...foldersIn(REFIT_CASES), ...recordings])
  if (existsSync(join(each.folder, 'desired'))) await pinFiles(each);
for (const [index, change] of fc.sample(tightChanges, { seed: 1, numRuns: 25 }).entries())
  await pinApply(change, index);
