// What lets clusters, or whole sites, that change in the same way be shown once.
import { isDefined, unique } from '../../support/collections.js';
import { count } from '../../support/words.js';
import { changeOf, type FieldDiff, type ObjectDiff } from './diffs.js';
import type { StepView } from './steps.js';

/** One thing that is shown. Two traits are alike if their keys are, in which their owners' names are masked. */
export type Trait = { key: string; words: string };

export const traitOf = (statement: unknown, words: string): Trait => ({
  key: JSON.stringify(statement),
  words,
});

export const likenessOf = ({ traits }: { traits: Trait[] }) => traits.map(({ key }) => key).join('\n');

/** Everything that is shown of a round, except its hosts, its free spares and its duration. */
export function traitsOfRound({ diffs, steps }: { diffs: ObjectDiff[]; steps: StepView[] }): Trait[] {
  const weightiestFirst = steps.toSorted((a, b) => Number(a.sign === '·') - Number(b.sign === '·'));
  return [
    ...weightiestFirst.map(({ summary, pace, isPossible, isShort, reasons, irreversible }) => {
      const words = [summary, pace, isShort ? 'short of spares' : undefined].filter(isDefined).join(', ');
      return traitOf([summary, pace, isPossible, isShort, reasons, irreversible], words);
    }),
    ...diffs.flatMap(({ fields, ...object }) => [
      traitOf(object, object.note ? `${object.subject} (${object.note})` : object.subject),
      ...fields.map((field) => traitOf([object.subject, field], `${object.subject} ${wordsFor(field)}`)),
    ]),
  ];
}

/** A change of several lines is too long to quote. */
function wordsFor(field: FieldDiff): string {
  if (field.lines.length > 0) return field.path;
  return `${field.path}: ${field.sign === '-' ? 'removed' : changeOf(field)}`;
}

export function oddityOf(odd: Trait[], usual: Trait[], many: number): string {
  const beyond = (traits: Trait[], others: Trait[]) => {
    const shared = new Set(others.map(({ key }) => key));
    return unique(traits.filter(({ key }) => !shared.has(key)).map(({ words }) => words));
  };
  const [extra, missing] = [beyond(odd, usual), beyond(usual, odd)];
  const words = extra.length > 0 ? extra : missing.map((each) => `no "${each}"`);
  const shown = words.length > 3 ? [...words.slice(0, 3), count(words.length - 3, 'more difference')] : words;
  return `Unlike the ${many} alike: ${shown.join('; ') || 'its steps come in another order'}.`;
}
