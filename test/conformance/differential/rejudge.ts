// `tsx test/conformance/differential/rejudge.ts FILE...` plans the edits that a run has saved under REFIT_VERDICTS again,
// without the controllers. `verify` needs a server, so its saved answer stands.
import { readFileSync } from 'node:fs';
import type { KubeApi } from '../../../src/kube/api.js';
import { answerTo, objectionsOf, tally } from './judge.js';
import { remembering } from './reads.js';
import { describeDisagreements, type Recording, type Trial } from './recording.js';

const unasked = new Set<string>();
const answering =
  (answer?: []) =>
  async ({ kind }) => {
    unasked.add(kind);
    return answer;
  };
/** A newer planner may read kinds that the run did not. */
const emptyServer = { list: answering([]), get: answering() } as unknown as KubeApi;

const judged: Trial[] = [];
for (const file of process.argv.slice(2)) {
  const { csv, reads, trials }: Recording = JSON.parse(readFileSync(file, 'utf8'));
  const api = remembering(reads, async () => emptyServer);
  for (const trial of trials) {
    const { answer } = await answerTo({ objects: trial.objects, csv }, api);
    const problems = objectionsOf(answer).length === 0 ? trial.answer.problems : undefined;
    judged.push({ ...trial, answer: { ...answer, problems } });
  }
}
if (unasked.size > 0) console.log(`Not saved, and taken to be absent: ${[...unasked].join(', ')}`);
const disagreements = describeDisagreements(judged);
console.log(disagreements.join('\n'), tally(judged));
process.exitCode = disagreements.length > 0 ? 1 : 0;
