import type { ApplyResult } from '../applier/apply.js';
import { MOST_PLANS, type PastPlan, readHistory } from '../applier/journal/history.js';
import { findUnfinished } from '../applier/resume.js';
import { digestAsTyped, shortDigest } from '../plan/digest.js';
import type { Plan } from '../plan/plan.js';
import { type RunSummary, summaryOf } from '../plan/run-summary.js';
import { RefitError } from '../support/errors.js';
import { apply } from './apply.js';
import type { ApplyOptions } from './options.js';
import { type ClusterOptions, reach } from './snapshot.js';

/** The plans that have run on this management cluster, the latest first. It only reads. */
export async function history(options: ClusterOptions = {}): Promise<RunSummary[]> {
  const plans = await readHistory(await reach(options), options.onWarning);
  return plans.map(({ plan, record }) => summaryOf(plan, record));
}

export interface ReportOptions extends ClusterOptions {
  /** A plan's digest, or the start of it. The default is the plan that ran last. */
  digest?: string;
}

/** A past plan and the record of its runs, for `renderReport`. It only reads. */
export async function report(options: ReportOptions = {}): Promise<PastPlan> {
  const plans = await readHistory(await reach(options), options.onWarning);
  const start = digestAsTyped(options.digest ?? '');
  const matching = plans.filter(({ record }) => record.digest.startsWith(start));
  const [found] = matching;
  if (plans.length === 0) throw new RefitError('usage', 'No plan has been applied here.');
  if (!found) {
    const message = `The history has no plan ${start}. It keeps the last ${MOST_PLANS}, which "refit history" lists.`;
    throw new RefitError('usage', message);
  }
  if (options.digest === undefined || matching.length === 1) return found;
  const names = matching.map(({ record }) => shortDigest(record.digest)).join(', ');
  throw new RefitError('usage', `Several plans start with ${start}: ${names}. Give more of the digest.`);
}

export interface ResumeOptions extends ApplyOptions {
  /** If several plans are unfinished, the one with steps in these clusters. All of that plan is carried on. */
  clusters?: readonly string[];
  /** Refuse any plan but the one with this digest. */
  digest?: string;
}

export async function unfinishedPlan(options: ResumeOptions): Promise<Plan | undefined> {
  const digest = options.digest === undefined ? undefined : digestAsTyped(options.digest);
  return findUnfinished(await reach(options), { ...options, digest });
}

/** Carries on the plan that a run left unfinished, with no plan file. Returns nothing if there is none. */
export async function resume(options: ResumeOptions = {}): Promise<ApplyResult | undefined> {
  const plan = await unfinishedPlan(options);
  return plan && apply(plan, options);
}
