import type { RunRecord } from '../plan/record.js';
import { callout, factList, filterableTable, page, part, table } from './html/page.js';
import { timeline } from './html/timeline.js';
import { escapeMarkdown, factTable, markdownTable } from './markdown.js';
import { aligned, paragraphs } from './terminal.js';
import { TextLayout } from './text.js';
import { type RecordView, recordViewOf, type Table } from './view/record.js';
import type { PlanData } from './view/view.js';

export type ReportFormat = 'html' | 'markdown' | 'text';

/** The record of a run for the ticket, planned beside actual. */
export function renderReport(plan: PlanData, record: RunRecord, format: ReportFormat): string {
  const layouts = { html: asHtml, markdown: asMarkdown, text: asText };
  return layouts[format](recordViewOf(plan, record), plan);
}

function asHtml(view: RecordView, { policy }: PlanData): string {
  const { simulation, runs, steps, hosts } = view;
  const caption = 'Planned in blue, and actual in green below it. The time between runs is left out.';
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
  return paragraphs([
    [`### ${escapeMarkdown(view.headline)}`],
    view.simulation ? [`> **${view.simulation}**`] : [],
    [factTable(view.facts)],
    ...tablesOf(view).map(({ title, head, rows }) => {
      const escaped = rows.map((cells) => cells.map(escapeMarkdown));
      return [`#### ${title}`, '', markdownTable(head, escaped)];
    }),
    [`<sub>Plan ${escapeMarkdown(view.digest)}</sub>`],
  ]);
}

function asText(view: RecordView): string {
  const layout = new TextLayout({ color: false, width: 100 });
  return paragraphs([
    [view.headline, ...(view.simulation ? [view.simulation] : [])],
    layout.facts(view.facts),
    ...tablesOf(view).map(({ title, head, rows }) => layout.titled(title, aligned([head, ...rows]))),
    [`Plan ${view.digest}`],
  ]);
}
