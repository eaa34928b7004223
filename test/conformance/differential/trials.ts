// Runs random edits on a few clusters side by side, and keeps what came of each.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { verifyPlan } from '../../../src/applier/verify.js';
import { inputsFrom } from '../../../src/inputs/inputs.js';
import { type KubeObject, refTo, typeKey } from '../../../src/kube/objects.js';
import { observeSchemas } from '../../../src/observe/schemas.js';
import type { ApiServer } from '../../support/api-server.js';
import { inputFiles } from '../files.js';
import type { Start } from '../scenario.js';
import { flux, kubectl } from '../writers.js';
import { Bench, type Setup } from './bench.js';
import { Dice } from './dice.js';
import { randomEdit } from './edits.js';
import { freezeMachines } from './freeze.js';
import { answerTo, objectionsOf, tally } from './judge.js';
import { remembering } from './reads.js';
import { describeDisagreements, type Recording, type Trial } from './recording.js';

const { REFIT_EDITS = '300', REFIT_SEED = '1', REFIT_VERDICTS } = process.env;

type Open = (start: Start, signal: AbortSignal) => Promise<Omit<Setup, 'undo' | 'writer'>>;

/** Shares the edits among the clusters, and expects that refit and the controllers agree on all. */
export async function compare(kind: string, server: ApiServer, starts: Record<string, Start>, open: Open) {
  const over = new AbortController();
  onTestFinished(() => over.abort());
  const each = Math.ceil(Number(REFIT_EDITS) / Object.keys(starts).length);
  const opening = Object.values(starts).map((start) => open(start, over.signal));
  const frozen = Promise.allSettled(opening).then(() => freezeMachines(server));
  const runs = Object.entries(starts).map(async ([name, start], index) => {
    const [undo, opened] = [await frozen, await opening[index]];
    const setup = { ...opened, undo, writer: start.flux ? flux : kubectl };
    return runTrials(`${kind}.${name}`, setup, each).finally(opened.site.close);
  });
  // One cluster's failure does not stop the others, and is said at once, since a run is long.
  for (const run of runs) run.catch(console.error);
  const ended = await Promise.allSettled(runs);
  const trials = ended.flatMap(({ value = [] }) => value);
  const counts = tally(trials);
  console.log(kind, counts);
  expect(ended.flatMap(({ reason }) => reason ?? [])).toEqual([]);
  expect(describeDisagreements(trials)).toEqual([]);
  expect(counts['only possible']).toBeLessThan(0.05 * counts.edits);
}

async function runTrials(name: string, setup: Setup, amount: number): Promise<Trial[]> {
  const { site } = setup;
  const recording: Recording = { csv: site.files.csv, reads: {}, trials: [] };
  const api = remembering(recording.reads, async () => site.api);
  const schemas = await observeSchemas(api, site.files.objects.map(refTo));
  const schemaOf = (object: KubeObject) => schemas[typeKey(refTo(object))]?.[refTo(object).version];
  const bench = new Bench(setup);
  await answerTo(site.files, api);

  for (let index = 0; index < amount; index++) {
    const id = `${name}.${REFIT_SEED}/${index}`;
    const edit = randomEdit(site.files.objects, { dice: new Dice(id), schemaOf });
    const files = { ...site.files, objects: edit.objects };
    const { plan, answer } = await answerTo(files, api);
    if (objectionsOf(answer).length === 0) {
      const { secrets } = inputsFrom(inputFiles(files));
      const { problems } = await verifyPlan(plan, { api, clock: site.clock, secrets, dryRun: true }).catch(
        (error) => ({ problems: [error] }),
      );
      answer.problems = problems.map(({ message }) => message);
    }
    recording.trials.push({ id, ...edit, answer, verdict: await bench.try(edit.objects) });
    try {
      await bench.undo();
    } finally {
      if (REFIT_VERDICTS) {
        mkdirSync(REFIT_VERDICTS, { recursive: true });
        writeFileSync(join(REFIT_VERDICTS, `${name}.${REFIT_SEED}.json`), JSON.stringify(recording));
      }
    }
  }
  return recording.trials;
}
