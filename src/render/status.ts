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

const COLORS: Record<JournalStatus['state'], 'green' | 'yellow' | 'red' | 'dim'> = {
  running: 'green',
  parked: 'yellow',
  interrupted: 'red',
  crashed: 'red',
  halted: 'red',
  stale: 'red',
  done: 'green',
  abandoned: 'dim',
};

const SIGNS = { done: '✓', started: '▸', pending: '·' };

export function renderStatus({ lockHolder, journals }: Status, { color }: { color: boolean }): string {
  const ink = paletteOf(color);
  const lock = lockHolder ? `${plainText(lockHolder)} holds the lock.` : 'No run is at work.';
  if (journals.length === 0) return `${lock} No plan has been applied here.`;
  return [lock, ...journals.map((journal) => describe(journal, ink))].join('\n\n');
}

function describe(journal: JournalStatus, ink: ChalkInstance): string {
  const { cluster = 'hardware and components', state, steps } = journal;
  const done = steps.filter((step) => step.state === 'done').length;
  const headline = `${ink.bold(plainText(cluster))}: ${ink[COLORS[state]](state)}, ${done} of ${count(steps.length, 'step')} done`;
  const lines = [
    ...field('plan', journal.digest),
    ...field('by', `${journal.operator}, ${journal.since}`),
    ...(NEXT[state] === undefined ? [] : unfinishedWork(journal)),
  ];
  return [headline, ...lines.map((line) => `  ${plainText(line)}`)].join('\n');
}

function unfinishedWork(journal: JournalStatus): string[] {
  const { steps, moving, held, brakes } = journal;
  return [
    ...steps.map(({ summary, state, hostsDone, hostsPlanned }) => {
      const hosts = state === 'started' && hostsPlanned > 0 ? ` (${hostsDone} of ${hostsPlanned} hosts)` : '';
      return `${SIGNS[state]} ${summary}${hosts}`;
    }),
    ...field('moving', listOf(moving.map(({ group, host, phase }) => `${host} (${group}, ${phase})`))),
    ...field('held', listOf(held)),
    ...field('brakes', brakes > 0 && `on ${count(brakes, 'machine')}`),
    ...remarksOn(journal),
    ...field('next', NEXT[journal.state]),
  ];
}

function remarksOn({ state, message = '', cautions }: JournalStatus): string[] {
  if (state === 'halted' || state === 'stale') return message.split('\n');
  return state === 'running' ? [] : cautions;
}

function field(name: string, value: string | false | undefined): string[] {
  return value ? [`${name.padEnd(7)} ${value}`] : [];
}
