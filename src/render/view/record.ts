import type { HostTimes, Outcome, RunRecord } from '../../plan/record.js';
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

const OUTCOMES: Record<Outcome | 'unfinished', { words: string; tone: Tone }> = {
  done: { words: 'done', tone: 'calm' },
  parked: { words: 'parked', tone: 'caution' },
  halted: { words: 'halted', tone: 'danger' },
  stale: { words: 'refused as stale', tone: 'danger' },
  interrupted: { words: 'interrupted', tone: 'caution' },
  abandoned: { words: 'abandoned', tone: 'danger' },
  unfinished: { words: 'with no end recorded', tone: 'caution' },
};

export function recordViewOf(plan: PlanData, record: RunRecord): RecordView {
  const work = workClockOf(record);
  const actual: Spans = new Map(
    record.steps.flatMap(({ id, startedAt, finishedAt }) =>
      startedAt ? [[id, { step: id, start: work(startedAt), end: work(finishedAt) }]] : [],
    ),
  );
  const last = record.runs.at(-1);
  const outcome = OUTCOMES[last?.outcome ?? 'unfinished'];
  const finished = record.steps.filter(({ finishedAt }) => finishedAt).length;
  const view: RecordView = {
    headline: `${record.simulated ? 'Rehearsal' : 'Run'} ${outcome.words}: ${finished} of ${count(plan.steps.length, 'step')} finished.`,
    simulation: record.simulated ? SIMULATION_NOTICE : undefined,
    facts: [
      { label: 'Outcome', tone: outcome.tone, lines: (last?.message ?? outcome.words).split('\n') },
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
    outcome ?? 'no end recorded',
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
