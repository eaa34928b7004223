import { extname } from 'node:path';
import { renderReport } from '../engine/render.js';
import { writeText } from '../inputs/text.js';
import type { Plan } from '../plan/plan.js';
import type { RunRecord } from '../plan/record.js';
import { messageOf, RefitError } from '../support/errors.js';
import { tell } from './output.js';

const FORMATS: Record<string, 'html' | 'markdown' | 'json'> = {
  '.html': 'html',
  '.htm': 'html',
  '.md': 'markdown',
  '.json': 'json',
};

export async function writeReport(path: string, plan: Plan, record: RunRecord): Promise<void> {
  const format = FORMATS[extname(path).toLowerCase()];
  const report =
    format === 'json' ? `${JSON.stringify(record, null, 2)}\n` : await renderReport(plan, record, format);
  await writeText(path, report).catch((cause) => {
    const message = `The report was not saved: ${messageOf(cause)} The journal in the cluster has the run's record.`;
    throw new RefitError('bad-input', message, { cause });
  });
  tell(`Saved the report to ${path}.`);
}
