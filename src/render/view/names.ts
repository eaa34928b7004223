import { unique } from '../../support/collections.js';

const SHORTEST_RANGE = 3;
/** Up to this many names are spelt out, so that a search for one of them finds it. */
const MOST_UNFOLDED = 8;
/** Made on first use: loading ICU's tables takes longer than printing a small plan. */
let natural: Intl.Collator | undefined;

export function inNaturalOrder(names: Iterable<string>): string[] {
  natural ??= new Intl.Collator('en', { numeric: true });
  return unique(names).sort(natural.compare);
}

/** `n-09` gives `n-10`. */
function successorOf(name: string): string | undefined {
  const match = /(?<!\d)\d{1,15}(?=\D*$)/.exec(name);
  if (!match) return undefined;
  const [digits] = match;
  const next = String(Number(digits) + 1).padStart(digits.length, '0');
  return name.slice(0, match.index) + next + name.slice(match.index + digits.length);
}

function runsOf(names: Iterable<string>): string[][] {
  const sorted = inNaturalOrder(names);
  if (sorted.length <= MOST_UNFOLDED) return sorted.map((name) => [name]);
  const runs: string[][] = [];
  const awaiting = new Map<string | undefined, string[]>();
  for (const name of sorted) {
    const run = awaiting.get(name) ?? [];
    if (run.length === 0) runs.push(run);
    run.push(name);
    awaiting.set(successorOf(name), run);
  }
  return runs.flatMap((run) => (run.length < SHORTEST_RANGE ? run.map((name) => [name]) : [run]));
}

/** `cp-01..cp-03 n-07`. A range has no gaps. After `most` entries, the rest are only counted. */
export function foldNames(names: Iterable<string>, most = 40): string {
  const runs = runsOf(names);
  const shown = runs.slice(0, most).map((run) => (run.length === 1 ? run[0] : `${run[0]}..${run.at(-1)}`));
  const rest = runs.slice(most).flat().length;
  return [...shown, ...(rest > 0 ? [`and ${rest} more`] : [])].join(' ');
}

export function foldAll(names: Iterable<string>): string {
  return foldNames(names, Number.POSITIVE_INFINITY);
}

/** Returns a function that masks these names, so that the texts of two clusters can be compared. */
export function blanking(names: readonly string[]): (text: string) => string {
  if (names.length === 0) return String;
  const literals = names
    .toSorted((a, b) => b.length - a.length)
    .map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const words = new RegExp(`(?<![a-z0-9])(?:${literals.join('|')})(?![a-z0-9])`, 'g');
  return (text) => text.replace(words, '*');
}
