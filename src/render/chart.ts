import { sum } from '../support/collections.js';
import { tableLines } from '../support/table.js';
import { formatMinutes } from './view/steps.js';
import type { Bar, Lane } from './view/timeline.js';

const COLUMNS = 48;

/** A timeline in plain characters. Each lane has its planned bars, and the actual ones below them. */
export function chartLines(lanes: readonly Lane[]): string[] {
  const end = Math.max(
    0,
    ...lanes.flatMap(({ planned, actual }) => [...planned, ...actual]).map((bar) => bar.end),
  );
  if (end === 0) return [];
  const columnAt = (minutes: number) => Math.min(COLUMNS - 1, Math.round((minutes / end) * COLUMNS));
  const row = (bars: Bar[], sign: string) => {
    const cells = Array<string>(COLUMNS).fill(' ');
    for (const bar of bars) {
      const from = columnAt(bar.start);
      cells.fill(sign, from, Math.max(from + 1, Math.round((bar.end / end) * COLUMNS)));
    }
    const length = sum(bars.map((bar) => bar.end - bar.start));
    return [`|${cells.join('')}|`, bars.length > 0 ? formatMinutes(length) : 'not started'];
  };
  return tableLines([
    ...lanes.flatMap(({ label, planned, actual }) => [
      [label, 'planned', ...row(planned, '-')],
      ['', 'actual', ...row(actual, '#')],
    ]),
    ['', '', `0${formatMinutes(end).padStart(COLUMNS + 1)}`, ''],
  ]);
}
