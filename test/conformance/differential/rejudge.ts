// `tsx test/conformance/differential/rejudge.ts FILE...` plans the edits that a run has saved under REFIT_VERDICTS again,
// without the controllers. `verify` needs a server, so its saved answer stands. Each edit that worked is also rehearsed,
// which holds the simulator to its plan.
import { readFileSync } from 'node:fs';
import { rehearse } from '../../../src/engine/rehearse.js';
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
const rehearsals: { id: string; outcome: string; message: string }[] = [];
for (const file of process.argv.slice(2)) {
  const { csv, reads, trials }: Recording = JSON.parse(readFileSync(file, 'utf8'));
  const api = remembering(reads, async () => emptyServer);
  for (const trial of trials) {
    const { answer, plan } = await answerTo({ objects: trial.objects, csv }, api);
    const problems = objectionsOf(answer).length === 0 ? trial.answer.problems : undefined;
    judged.push({ ...trial, answer: { ...answer, problems } });
    const works = !trial.verdict.refused && !trial.verdict.stalled;
    if (works && answer.errors.length === 0 && plan.steps.length > 0)
      rehearsals.push({ id: trial.id, ...(await rehearse(plan)) });
  }
}
if (unasked.size > 0) console.log(`Not saved, and taken to be absent: ${[...unasked].join(', ')}`);
const disagreements = [
  ...describeDisagreements(judged),
  ...rehearsals
    .filter(({ outcome }) => outcome !== 'done')
    .map(({ id, outcome, message }) => `rehearsal ${outcome} in ${id}: ${message}`),
];
console.log(disagreements.join('\n'), { ...tally(judged), rehearsed: rehearsals.length });
process.exitCode = disagreements.length > 0 ? 1 : 0;
