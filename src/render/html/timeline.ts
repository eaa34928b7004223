import { sum } from '../../support/collections.js';
import { widest } from '../../support/table.js';
import { formatMinutes, roundMinutes } from '../view/steps.js';
import type { Bar, Lane } from '../view/timeline.js';
import { type Content, html } from './markup.js';

const WIDTH = 1000;
const TOP = 24;
const AXIS_HEIGHT = 22;
const LANE_HEIGHT = 26;
const BAR_HEIGHT = 18;
const CHARACTER_WIDTH = 7;
const LONGEST_LABEL = 36;
const RIGHT_MARGIN = 64;
const MAX_TICKS = 10;
const MAX_WINDOWS = 400;
const TICK_MINUTES = [1, 5, 10, 30, 60, 120, 240, 480, 720, 1440];

/** Draws a Gantt chart over the maintenance windows. Actual times, if any, go under the planned ones. */
export function timeline(lanes: Lane[], windowMinutes: number, caption: string): Content {
  if (lanes.length === 0) return undefined;
  const end = Math.max(...lanes.map(endOf));
  const left = Math.min(widest(lanes.map(({ label }) => label)), LONGEST_LABEL) * CHARACTER_WIDTH + 16;
  const x = (minutes: number) => Math.round(left + (minutes / end) * (WIDTH - RIGHT_MARGIN - left));
  const bottom = TOP + lanes.length * LANE_HEIGHT;
  const hasActual = lanes.some(({ actual }) => actual.length > 0);

  const windows = multiplesBelow(end, Math.max(windowMinutes, end / MAX_WINDOWS)).map((start, index) => {
    const width = x(Math.min(end, start + windowMinutes)) - x(start);
    const label = width > 70 ? `window ${index + 1}` : width > 20 && index + 1;
    return html`${index % 2 === 0 && html`<rect class="window" x="${x(start)}" y="0" width="${width}" height="${bottom}"/>`}
<text class="faint" x="${x(start) + 5}" y="15">${label}</text>`;
  });
  const tick =
    TICK_MINUTES.find((each) => end / each <= MAX_TICKS) ?? Math.ceil(end / MAX_TICKS / 1440) * 1440;
  const ticks = multiplesBelow(end + 1, tick).map(
    (at) => html`<line class="rule" x1="${x(at)}" x2="${x(at)}" y1="${TOP}" y2="${bottom + 4}"/>
<text class="faint" x="${x(at)}" y="${bottom + 17}" text-anchor="middle">${at === 0 ? 0 : roundMinutes(at)}</text>`,
  );
  const rows = lanes.map((lane, index) => {
    const top = TOP + index * LANE_HEIGHT + (LANE_HEIGHT - BAR_HEIGHT) / 2;
    const height = hasActual ? BAR_HEIGHT / 2 : BAR_HEIGHT;
    const draw = (bar: Bar, kind: string, y: number) =>
      html`<rect class="bar ${kind}" x="${x(bar.start)}" y="${y}" width="${Math.max(3, x(bar.end) - x(bar.start))}" height="${height}" rx="3"/>`;
    const label = lane.label.length > LONGEST_LABEL ? `…${lane.label.slice(1 - LONGEST_LABEL)}` : lane.label;
    return html`<text x="${left - 10}" y="${top + 13}" text-anchor="end">${label}</text>
${lane.planned.map((bar) => draw(bar, kindOf(bar, hasActual), top))}${lane.actual.map((bar) => draw(bar, 'actual', top + height))}
<text class="faint" x="${x(endOf(lane)) + 6}" y="${top + 13}">${lengthOf(hasActual ? lane.actual : lane.planned)}</text>\n`;
  });
  return html`<figure><svg class="timeline" role="img" aria-label="Timeline" viewBox="0 0 ${WIDTH} ${bottom + AXIS_HEIGHT}">
${windows}${ticks}${rows}</svg><figcaption>${caption}</figcaption></figure>\n`;
}

/** The forecast's critical path is not marked beside actual times, because the real one may have differed. */
function kindOf({ isPossible, isCritical }: Bar, hasActual: boolean): string {
  if (isPossible) return 'possible';
  return isCritical && !hasActual ? 'critical' : '';
}

function endOf({ planned, actual }: Lane): number {
  return Math.max(planned.at(-1)?.end ?? 0, actual.at(-1)?.end ?? 0);
}

function lengthOf(bars: Bar[]): string | undefined {
  return bars.length > 0 ? formatMinutes(sum(bars.map(({ start, end }) => end - start))) : undefined;
}

function multiplesBelow(limit: number, step: number): number[] {
  return Array.from({ length: Math.ceil(limit / step) }, (_, index) => index * step);
}
