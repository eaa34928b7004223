import type { ChalkInstance } from 'chalk';
import type { JournalStatus, Status } from '../applier/status.js';
import { flagOf } from '../model/plan-marks.js';
import { plainText } from '../support/terminal.js';
import { count, listOf } from '../support/words.js';
import { paletteOf } from './terminal.js';

/** What to run next. A command's name stands in angle brackets, since its arguments are not stored. */
function nextFor({ state, commands, shouldPark, openClaims }: JournalStatus): string | undefined {
  const flags = Object.entries(commands)
    .map(([kind, name]) => ` --${flagOf(kind)} <${name}>`)
    .join('');
  const apply = `refit apply <the same plan>${flags}`;
  const resume = {
    running: 'nothing: a run is at work',
    parked: apply,
    interrupted: apply,
    crashed: apply,
    halted: `mend the cause, then ${apply}; or plan a repair; or refit abandon`,
    stale: 'refit plan, since a new plan takes over; or refit abandon',
    unknown: `${apply}; or make a new plan; or refit abandon`,
    done: undefined,
    abandoned: undefined,
  }[state];
  if (!shouldPark || !resume) return resume;
  return openClaims.length > 0
    ? `refit park${flags} to close the claims, or ${resume}`
    : `${resume}; or refit park${flags} to bring the cluster to rest`;
}

const COLORS: Record<JournalStatus['state'], 'green' | 'yellow' | 'red' | 'dim'> = {
  running: 'green',
  parked: 'yellow',
  interrupted: 'red',
  crashed: 'red',
  halted: 'red',
  stale: 'red',
  unknown: 'red',
  done: 'green',
  abandoned: 'dim',
};

const SIGNS = { done: '✓', started: '▸', pending: '·' };

export function renderStatus(
  { lockHolder, silentHolder, journals }: Status,
  { color }: { color: boolean },
): string {
  const ink = paletteOf(color);
  const silent = silentHolder
    ? ` ${silentHolder} has stopped renewing the lock: it has died, or is suspended or cut off.`
    : '';
  const lock = plainText(lockHolder ? `${lockHolder} holds the lock.` : `No run is at work.${silent}`);
  if (journals.length === 0) return `${lock} No plan has been applied here.`;
  return [lock, ...journals.map((journal) => describe(journal, ink))].join('\n\n');
}

function describe(journal: JournalStatus, ink: ChalkInstance): string {
  const { cluster = 'hardware and components', state, steps } = journal;
  const done = steps.filter((step) => step.state === 'done').length;
  const tally =
    state === 'unknown' ? 'since its journal is lost' : `${done} of ${count(steps.length, 'step')} done`;
  const headline = `${ink.bold(plainText(cluster))}: ${ink[COLORS[state]](state)}, ${tally}`;
  const lines = [
    ...field('plan', journal.digest),
    ...field('by', journal.operator && `${journal.operator}, ${journal.since}`),
    ...(nextFor(journal) === undefined ? [] : unfinishedWork(journal)),
  ];
  return [headline, ...lines.map((line) => `  ${plainText(line)}`)].join('\n');
}

function unfinishedWork(journal: JournalStatus): string[] {
  const { steps, moving, held, brakes, commands, openClaims } = journal;
  return [
    ...steps.map(({ summary, state, hostsDone, hostsPlanned }) => {
      const hosts = state === 'started' && hostsPlanned > 0 ? ` (${hostsDone} of ${hostsPlanned} hosts)` : '';
      return `${SIGNS[state]} ${summary}${hosts}`;
    }),
    ...field('moving', listOf(moving.map(({ group, host, phase }) => `${host} (${group}, ${phase})`))),
    ...field('held', listOf(held)),
    ...field('brakes', brakes > 0 && `on ${count(brakes, 'machine')}`),
    ...Object.entries(commands).flatMap(([kind, name]) => field(flagOf(kind), name)),
    ...remarksOn(journal),
    ...field(
      'warning',
      openClaims.length > 0 &&
        `claims are still open in ${listOf(openClaims)}: any spare that matches can be wiped.`,
    ),
    ...field('next', nextFor(journal)),
    ...field(
      'or',
      nextFor(journal)?.includes('refit apply') && 'refit resume in place of apply, with no plan file',
    ),
  ];
}

function remarksOn({ state, message = '', cautions }: JournalStatus): string[] {
  if (state === 'halted' || state === 'stale') return message.split('\n');
  return state === 'running' ? [] : cautions;
}

function field(name: string, value: string | false | undefined): string[] {
  return value ? [`${name.padEnd(7)} ${value}`] : [];
}
