import type { KubeObject } from '../../../src/kube/objects.js';
import type { Change } from './edits.js';
import { type Answer, disagreementOf, type Verdict } from './judge.js';
import type { Reads } from './reads.js';

export interface Trial {
  /** `kind.start.seed/number`, from which the edit is made. */
  id: string;
  changes: Change[];
  /** The edited files. */
  objects: KubeObject[];
  answer: Answer;
  verdict: Verdict;
}

/** One cluster's trials, with all that planning them again needs. */
export interface Recording {
  csv?: string;
  reads: Reads;
  trials: Trial[];
}

export function describeDisagreements(trials: Trial[]): string[] {
  return trials.flatMap(({ id, changes, answer, verdict }) => {
    const kind = disagreementOf(answer, verdict);
    const parts = Object.entries({ edit: changes, real: verdict, refit: answer });
    const lines = parts.map(([name, part]) => `  ${name}: ${JSON.stringify(part)}`);
    return kind ? [[`${kind} in ${id}`, ...lines].join('\n')] : [];
  });
}
