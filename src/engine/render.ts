import { formatPlan } from '../plan/file.js';
import type { Plan } from '../plan/plan.js';
import type { RunRecord } from '../plan/record.js';
import type { ReportFormat } from '../render/report.js';

export type PlanFormat = 'text' | 'json' | 'markdown' | 'html' | 'dot';

export interface RenderOptions {
  /** Terminal colours in text. Off unless asked for. */
  color?: boolean;
  /** Columns of text. 100 unless given. */
  width?: number;
  /** The maximum length of Markdown. Details are dropped to fit, but findings never are. */
  maxLength?: number;
}

// Each view is loaded only when it is asked for.
const VIEWS: Record<PlanFormat, (plan: Plan, options: RenderOptions) => Promise<string>> = {
  text: async (plan, { color = false, width = 100 }) =>
    (await import('../render/text.js')).renderText(plan, { color, width }),
  json: async (plan) => formatPlan(plan),
  markdown: async (plan, { maxLength }) =>
    (await import('../render/markdown.js')).renderMarkdown(plan, { limit: maxLength }),
  html: async (plan) => (await import('../render/html.js')).renderHtml(plan),
  dot: async (plan) => (await import('../render/dot.js')).renderDot(plan),
};

/** A plan as `refit show` prints it. */
export async function renderPlan(
  plan: Plan,
  format: PlanFormat = 'text',
  options: RenderOptions = {},
): Promise<string> {
  return `${(await VIEWS[format](plan, options)).trimEnd()}\n`;
}

/** The record of a run beside its plan, as `refit apply --report` writes it. */
export async function renderReport(
  plan: Plan,
  record: RunRecord,
  format: ReportFormat = 'text',
): Promise<string> {
  return (await import('../render/report.js')).renderReport(plan, record, format);
}
