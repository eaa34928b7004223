import { access, constants, stat } from 'node:fs/promises';
import { dirname, extname, resolve } from 'node:path';
import { renderReport } from '../engine/render.js';
import { writeText } from '../inputs/files.js';
import type { Plan } from '../plan/plan.js';
import type { RunRecord } from '../plan/record.js';
import { RefitError } from '../support/errors.js';
import { tell } from './output.js';

const FORMATS: Record<string, 'html' | 'markdown' | 'json'> = {
  '.html': 'html',
  '.htm': 'html',
  '.md': 'markdown',
  '.json': 'json',
};

/** Found out before the window, and not at the end of it. */
export async function checkReportPath(path: string, planPath: string): Promise<void> {
  const refusal = (why: string) => new RefitError('usage', `--report cannot be written to ${path}: ${why}.`);
  if (resolve(path) === resolve(planPath)) throw refusal('that is the plan');
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) throw refusal('it is not a regular file');
  await access(dirname(resolve(path)), constants.W_OK).catch(() => {
    throw refusal('its folder is missing or read-only');
  });
}

export async function writeReport(path: string, plan: Plan, record: RunRecord): Promise<void> {
  const format = FORMATS[extname(path).toLowerCase()];
  const report =
    format === 'json' ? `${JSON.stringify(record, null, 2)}\n` : await renderReport(plan, record, format);
  await writeText(path, report);
  tell(`Saved the report to ${path}.`);
}
