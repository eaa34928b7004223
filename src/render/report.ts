import type { RunRecord } from '../plan/record.js';
import { summaryOf } from '../plan/run-summary.js';
import { plainText } from '../support/terminal.js';
import { chartLines } from './chart.js';
import { callout, factList, filterableTable, page, part, table } from './html/page.js';
import { timeline } from './html/timeline.js';
import { escapeMarkdown, factTable, fenced, markdownTable } from './markdown.js';
import { aligned, paragraphs } from './terminal.js';
import { TextLayout } from './text.js';
import { type RecordView, recordViewOf, type Table } from './view/record.js';
import type { PlanData } from './view/view.js';

export type ReportFormat = 'html' | 'markdown' | 'text' | 'json';

const WORKING_TIME = 'The time between runs is left out.';

/** The record of a run for the ticket, planned beside actual. */
export function renderReport(plan: PlanData, record: RunRecord, format: ReportFormat): string {
  if (format === 'json')
    return `${plainText(JSON.stringify({ ...record, summary: summaryOf(plan, record) }, null, 2))}\n`;
  const layouts = { html: asHtml, markdown: asMarkdown, text: asText };
  return layouts[format](recordViewOf(plan, record), plan);
}

function asHtml(view: RecordView, { policy }: PlanData): string {
  const { simulation, runs, steps, hosts } = view;
  const caption = `In each row the upper, paler bar is what was planned, and the lower one what happened. ${WORKING_TIME}`;
  return page({ kind: 'refit report of plan', ...view }, [
    simulation && callout('caution', simulation),
    factList(view.facts),
    part('Timeline', timeline(view.lanes, policy.windowMinutes, caption)),
    part(runs.title, table(runs.head, runs.rows)),
    part(steps.title, filterableTable('steps', steps.head, steps.rows)),
    part(hosts.title, filterableTable('entries', hosts.head, hosts.rows)),
  ]);
}

function tablesOf({ runs, steps, hosts }: RecordView): Table[] {
  return [runs, steps, hosts].filter(({ rows }) => rows.length > 0);
}

function asMarkdown(view: RecordView): string {
  const chart = chartLines(view.lanes);
  return paragraphs([
    [`### ${escapeMarkdown(view.headline)}`],
    view.simulation ? [`> **${view.simulation}**`] : [],
    [factTable(view.facts)],
    chart.length > 0 ? ['#### Timeline', '', fenced('text', chart), '', WORKING_TIME] : [],
    ...tablesOf(view).map(({ title, head, rows }) => {
      const escaped = rows.map((cells) => cells.map(escapeMarkdown));
      return [`#### ${title}`, '', markdownTable(head, escaped)];
    }),
    [`<sub>Plan ${escapeMarkdown(view.digest)}</sub>`],
  ]);
}

function asText(view: RecordView): string {
  const layout = new TextLayout({ color: false, width: 100 });
  const chart = chartLines(view.lanes);
  return paragraphs([
    [view.headline, ...(view.simulation ? [view.simulation] : [])],
    layout.facts(view.facts),
    layout.titled('Timeline', chart.length > 0 ? [...chart, WORKING_TIME].map((line) => `  ${line}`) : []),
    ...tablesOf(view).map(({ title, head, rows }) => layout.titled(title, aligned([head, ...rows]))),
    [`Plan ${view.digest}`],
  ]);
}
