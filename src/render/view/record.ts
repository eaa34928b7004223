import type { HostTimes, Outcome, RunRecord } from '../../plan/record.js';
import { type RunSummary, summaryOf } from '../../plan/run-summary.js';
import { drainedBy, hostsAtRisk } from '../../plan/step-traits.js';
import { isDefined, sortedBy, sum, unique } from '../../support/collections.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { mapTexts } from '../../support/fields.js';
import { count } from '../../support/words.js';
import { SIMULATION_NOTICE, stepTitle } from '../events.js';
import { oneLine } from '../terminal.js';
import { foldNames } from './names.js';
import { durationOf, formatMinutes, plannedSpans, type Spans } from './steps.js';
import type { Fact, Tone } from './summary.js';
import { type Lane, lanesOf } from './timeline.js';
import type { PlanData } from './view.js';

export type Table = { title: string; head: string[]; rows: string[][] };

/** What a run did, compared with its plan. */
export type RecordView = {
  headline: string;
  /** Set for a rehearsal. */
  simulation?: string;
  facts: Fact[];
  lanes: Lane[];
  runs: Table;
  steps: Table;
  hosts: Table;
  digest: string;
};

export const NO_END = 'no end recorded';
const MOST_LINES = 6;

const OUTCOMES: Record<Outcome | 'unfinished', { words: string; meaning: string; tone: Tone }> = {
  done: { words: 'done', meaning: 'Done: the plan has been carried out.', tone: 'calm' },
  parked: {
    words: 'parked',
    meaning: 'Parked between hosts, as intended. Another run can carry on.',
    tone: 'caution',
  },
  halted: {
    words: 'halted',
    meaning: 'Halted, with the brakes on. It can carry on once the cause is mended.',
    tone: 'danger',
  },
  stale: {
    words: 'refused as stale',
    meaning: 'Stopped, since the plan no longer holds. A new plan is needed.',
    tone: 'danger',
  },
  interrupted: {
    words: 'interrupted',
    meaning: 'Interrupted, with the brakes on. Another run can carry on.',
    tone: 'caution',
  },
  abandoned: { words: 'abandoned', meaning: 'Abandoned: refit no longer paces this change.', tone: 'danger' },
  unfinished: {
    words: 'with no end recorded',
    meaning: 'The last run is still at work, or has crashed.',
    tone: 'caution',
  },
};

export function recordViewOf(plan: PlanData, record: RunRecord): RecordView {
  const work = workClockOf(record);
  const actual: Spans = new Map(
    record.steps.flatMap(({ id, startedAt, finishedAt }) =>
      startedAt ? [[id, { step: id, start: work(startedAt), end: work(finishedAt) }]] : [],
    ),
  );
  const summary = summaryOf(plan, record);
  const { steps, hosts } = summary;
  const tallies = [
    `${steps.done} of ${count(steps.planned, 'step')} finished`,
    ...(hosts.planned > 0 ? [`${hosts.done} of ${count(hosts.planned, 'host')} done`] : []),
  ];
  const view: RecordView = {
    headline: `${record.simulated ? 'Rehearsal' : 'Run'} ${OUTCOMES[summary.outcome].words}: ${tallies.join(', ')}.`,
    simulation: record.simulated ? SIMULATION_NOTICE : undefined,
    facts: [
      outcomeFact(summary),
      runsFact(summary),
      ...(hosts.planned > 0 ? [hostsFact(summary)] : []),
      remainingFact(plan, summary),
      haltsFact(summary),
      timeFact(plan, record, work()),
      ...hostFacts(plan, record),
    ],
    lanes: lanesOf(plan, actual),
    runs: runTable(record),
    steps: stepTable(plan, record, actual),
    hosts: hostTable(record),
    digest: record.digest,
  };
  return mapTexts(view, oneLine);
}

/**
 * Returns a function that turns a time into minutes of work. Like the forecast, it leaves out the gaps between runs.
 * Given no time, it returns all the work so far.
 */
function workClockOf({ runs, steps }: RunRecord): (time?: string) => number {
  const marks = [...steps, ...steps.flatMap(({ hosts, wiped }) => [...hosts, ...wiped])]
    .flatMap(({ startedAt, finishedAt }) => [startedAt, finishedAt])
    .filter(isDefined)
    .map(Date.parse)
    .sort((a, b) => a - b);
  const spans = runs.map(({ startedAt, endedAt }, index) => {
    const start = Date.parse(startedAt);
    const next = runs[index + 1];
    // A run that crashed lasted until the last thing that it is known to have done.
    const lastSeen = marks.findLast((mark) => !next || mark < Date.parse(next.startedAt)) ?? start;
    return { start, end: endedAt ? Date.parse(endedAt) : Math.max(start, lastSeen) };
  });
  return (time) => {
    const until = time ? Date.parse(time) : Number.POSITIVE_INFINITY;
    return sum(spans.map(({ start, end }) => Math.max(0, Math.min(end, until) - start))) / MINUTE;
  };
}

function outcomeFact({ outcome, takenOverBy, clusters }: RunSummary): Fact {
  const { tone } = OUTCOMES[outcome];
  const meaning = takenOverBy
    ? `Plan ${takenOverBy} has taken over from this one, which cannot carry on.`
    : OUTCOMES[outcome].meaning;
  const where =
    clusters.length > 0 ? [`${clusters.length > 1 ? 'Clusters' : 'Cluster'}: ${foldNames(clusters)}`] : [];
  return { label: 'Outcome', tone, lines: [meaning, ...where] };
}

/** `2027-01-09 22:00 to 23:40`, with the second date only if it differs. */
export function spanOfRun({ startedAt, endedAt }: RunSummary['runs'][number]): string {
  const [start, end] = [minuteOf(startedAt), minuteOf(endedAt)];
  return end ? `${start} to ${end.startsWith(start.slice(0, 11)) ? end.slice(11) : end}` : start;
}

const minuteOf = (time: string | undefined) => timeOf(time).slice(0, 16);

function runsFact({ runs }: RunSummary): Fact {
  const lines = runs.map((run) => `${run.operator}, ${spanOfRun(run)} UTC`);
  const earlier = lines.length > MOST_LINES ? lines.splice(1, lines.length - MOST_LINES + 1) : [];
  if (earlier.length > 0) lines.splice(1, 0, `${count(earlier.length, 'more run')}, listed below`);
  return { label: 'Run by', tone: 'plain', lines: lines.length > 0 ? lines : ['No run is recorded.'] };
}

function hostsFact({ hosts }: RunSummary): Fact {
  return { label: 'Hosts', tone: 'plain', lines: [`${hosts.done} done of ${hosts.planned} planned`] };
}

/** The steps that move hosts are named, since they are what another window is needed for. */
function remainingFact(plan: PlanData, { remaining }: RunSummary): Fact {
  if (remaining.length === 0) return { label: 'Remains', tone: 'plain', lines: ['Nothing.'] };
  const withHosts = remaining.filter(({ hosts }) => hosts.length > 0);
  const named = (withHosts.length > 0 ? withHosts : remaining).slice(0, MOST_LINES);
  const lines = named.map(({ step, hosts }) =>
    hosts.length > 0
      ? `${stepTitle(plan, step)}: ${foldNames(hosts, 12)} still to go`
      : stepTitle(plan, step),
  );
  if (remaining.length > named.length)
    lines.push(`and ${count(remaining.length - named.length, 'other step')}`);
  return { label: 'Remains', tone: 'caution', lines };
}

function haltsFact({ halts, outcome }: RunSummary): Fact {
  if (halts.length === 0) return { label: 'Halts', tone: 'plain', lines: ['None.'] };
  const lines = halts.flatMap(({ run, at, outcome, cause }) => {
    const [first, ...rest] = inProse(cause);
    const words = outcome === 'crashed' ? outcome : OUTCOMES[outcome].words;
    return [`Run ${run} ${words}${at ? ` at ${minuteOf(at)}` : ''}: ${first ?? ''}`, ...rest];
  });
  return { label: 'Halts', tone: outcome === 'done' ? 'caution' : 'danger', lines };
}

/** A stalled step's cause has a table for the engineer. The board needs only each row's host and likely cause. */
function inProse(cause: string): string[] {
  const rows = cause.split('\n').map((line) => line.trim().split(/ {2,}/));
  const header = rows.findIndex((cells) => cells.length > 2);
  return rows.flatMap((cells, index) => {
    if (index === header) return [];
    return cells.length > 2 ? `${cells[0] === '-' ? cells[1] : cells[0]}: ${cells.at(-1)}` : cells.join(' ');
  });
}

function timeFact({ forecast }: PlanData, { runs }: RunRecord, minutes: number): Fact {
  const planned = `planned: ${formatMinutes(forecast.minutes)} in ${count(forecast.windows, 'window')}`;
  const line = `${formatMinutes(minutes)} of work in ${count(runs.length, 'run')} (${planned})`;
  return { label: 'Time', tone: 'plain', lines: [line] };
}

function hostFacts({ steps }: PlanData, record: RunRecord): Fact[] {
  const letGo = record.steps.flatMap((step) => step.hosts);
  const wiped = unique(record.steps.flatMap((step) => step.wiped.map(({ host }) => host)));
  const [mayWipe, drains] = [unique(steps.flatMap(hostsAtRisk)), steps.flatMap(drainedBy)];
  const moving = letGo.filter(({ finishedAt }) => !finishedAt).map(({ host }) => host);
  const facts: Fact[] = [];
  if (wiped.length + mayWipe.length > 0) {
    const lines = [`${count(wiped.length, 'host')} (planned: up to ${mayWipe.length})`];
    if (wiped.length > 0) lines.push(foldNames(wiped));
    facts.push({ label: 'Wiped', tone: 'plain', lines });
  }
  if (letGo.length + drains.length > 0) {
    const lines = [`${count(letGo.length, 'node')} (planned: ${drains.length})`];
    if (moving.length > 0) lines.push(`Not yet released: ${foldNames(moving)}`);
    facts.push({ label: 'Drained', tone: moving.length > 0 ? 'caution' : 'plain', lines });
  }
  return facts;
}

function timeOf(time: string | undefined): string {
  return time?.replace(/^([\d-]{10})T([\d:]{8})(\.\d+)?Z$/, '$1 $2') ?? '';
}

function runTable({ runs }: RunRecord): Table {
  const rows = runs.map(({ operator, startedAt, endedAt, outcome }) => [
    operator,
    timeOf(startedAt),
    timeOf(endedAt),
    outcome ?? NO_END,
  ]);
  return { title: 'Runs', head: ['Operator', 'Started (UTC)', 'Ended', 'Outcome'], rows };
}

function stepTable(plan: PlanData, record: RunRecord, actual: Spans): Table {
  const planned = plannedSpans(plan);
  const recorded = new Map(record.steps.map((step) => [step.id, step]));
  const stateOf = (id: string) => {
    const step = recorded.get(id);
    if (step?.finishedAt) return 'done';
    return step?.startedAt ? 'unfinished' : 'not started';
  };
  const rows = plan.steps.map(({ id }) => [
    stepTitle(plan, id),
    durationOf(id, planned) ?? '',
    durationOf(id, actual) ?? '',
    stateOf(id),
  ]);
  return { title: 'Steps', head: ['Step', 'Planned', 'Actual', 'State'], rows };
}

function hostTable({ steps }: RunRecord): Table {
  const row =
    (step: string, what: string, end: string) =>
    ({ host, startedAt, finishedAt }: HostTimes) => {
      const took = finishedAt && formatDuration(Date.parse(finishedAt) - Date.parse(startedAt));
      return [timeOf(startedAt), host, what, took ? `${end} after ${took}` : `not yet ${end}`, step];
    };
  const rows = steps.flatMap(({ id, hosts, wiped }) => [
    ...hosts.map(row(id, 'drained', 'released')),
    ...wiped.map(row(id, 'wiped', 'healthy')),
  ]);
  return {
    title: 'Hosts',
    head: ['At (UTC)', 'Host', 'Was', 'Then', 'Step'],
    rows: sortedBy(rows, ([at = '']) => at),
  };
}
