import type { ChalkInstance } from 'chalk';
import type { JournalStatus, Status } from '../applier/status.js';
import { plainText } from '../support/terminal.js';
import { count, listOf } from '../support/words.js';
import { paletteOf } from './terminal.js';

const APPLY = 'refit apply <the same plan>';

const NEXT: Record<JournalStatus['state'], string | undefined> = {
  running: 'nothing: a run is at work',
  parked: APPLY,
  interrupted: `${APPLY}, or refit park to bring the cluster to rest`,
  crashed: `${APPLY}, or refit park to bring the cluster to rest`,
  halted: `mend the cause, then ${APPLY}; or plan a repair; or refit abandon`,
  stale: 'refit plan, since a new plan takes over; or refit abandon',
  done: undefined,
  abandoned: undefined,
};

const SIGNS = { done: '✓', started: '▸', pending: '·' };

export function renderStatus({ lockHolder, journals }: Status, { color }: { color: boolean }): string {
  const ink = paletteOf(color);
  const lock = lockHolder ? `${plainText(lockHolder)} holds the lock.` : 'No run is at work.';
  if (journals.length === 0) return `${lock} No plan has been applied here.`;
  return [lock, ...journals.map((journal) => describe(journal, ink))].join('\n\n');
}

function describe(journal: JournalStatus, ink: ChalkInstance): string {
  const { cluster = 'hardware and components', state, steps, moving, held, brakes } = journal;
  const done = steps.filter((step) => step.state === 'done').length;
  const paint =
    { done: ink.green, running: ink.green, parked: ink.yellow, abandoned: ink.dim }[state as string] ??
    ink.red;
  const headline = `${ink.bold(plainText(cluster))}: ${paint(state)}, ${done} of ${count(steps.length, 'step')} done`;
  const field = (name: string, value: string | false | undefined) =>
    value ? [`${name.padEnd(7)} ${value}`] : [];
  const summary = [...field('plan', journal.digest), ...field('by', `${journal.operator}, ${journal.since}`)];
  const details = [
    ...steps.map(({ summary, state, hostsDone, hostsPlanned }) => {
      const hosts = state === 'started' && hostsPlanned > 0 ? ` (${hostsDone} of ${hostsPlanned} hosts)` : '';
      return `${SIGNS[state]} ${summary}${hosts}`;
    }),
    ...field('moving', listOf(moving.map(({ group, host, phase }) => `${host} (${group}, ${phase})`))),
    ...field('held', listOf(held)),
    ...field('brakes', brakes > 0 && `on ${count(brakes, 'machine')}`),
    ...(state === 'halted' || state === 'stale'
      ? (journal.message ?? '').split('\n')
      : state === 'running'
        ? []
        : journal.cautions),
    ...field('next', NEXT[state]),
  ];
  const lines = NEXT[state] === undefined ? summary : [...summary, ...details];
  return [headline, ...lines.map((line) => `  ${plainText(line)}`)].join('\n');
}
