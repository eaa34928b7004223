// `tsx test/conformance/differential/rejudge.ts FILE...` plans the edits that a run has saved under REFIT_VERDICTS again,
// without the controllers. `verify` needs a server, so its saved answer stands.
import { readFileSync } from 'node:fs';
import { answerTo, tally } from './judge.js';
import { remembering } from './reads.js';
import { describeDisagreements, type Recording, type Trial } from './recording.js';

const judged: Trial[] = [];
for (const file of process.argv.slice(2)) {
  const { csv, reads, trials }: Recording = JSON.parse(readFileSync(file, 'utf8'));
  const api = remembering(reads, () => Promise.reject(new Error('The run did not make this request.')));
  for (const trial of trials) {
    const { answer } = await answerTo({ objects: trial.objects, csv }, api);
    const problems = answer.errors.length === 0 ? trial.answer.problems : undefined;
    judged.push({ ...trial, answer: { ...answer, problems } });
  }
}
const disagreements = describeDisagreements(judged);
console.log(disagreements.join('\n'), tally(judged));
process.exitCode = disagreements.length > 0 ? 1 : 0;
