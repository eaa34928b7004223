import { describeProblems } from '../applier/preconditions.js';
import { requireSameCluster } from '../applier/refusals.js';
import { history } from '../engine/history.js';
import type { VerifyOptions } from '../engine/options.js';
import { status } from '../engine/runs.js';
import { type ClusterOptions, reach } from '../engine/snapshot.js';
import { verify } from '../engine/verify.js';
import type { Plan } from '../plan/plan.js';
import type { Outcome } from '../plan/record.js';
import { count, listOf } from '../support/words.js';
import { clusterOptionsFor, type FleetOptions, isRefusal, readEach, reasonOf } from './each-site.js';
import { type FleetPlan, hasWork, withoutRunning } from './fleet-plan.js';

export interface SiteVerification {
  site: string;
  outcome: 'holds' | 'done' | 'stale' | 'not-ready' | 'blocked' | 'unknown';
  message: string;
}

export type FleetVerifyOptions = FleetOptions &
  Omit<VerifyOptions, 'current' | 'context' | 'files' | 'hardwareCsv'>;

/** Whether each site's plan would still apply. It sends only reads and dry runs. */
export function verifyFleet(
  { sites }: FleetPlan,
  options: FleetVerifyOptions = {},
): Promise<SiteVerification[]> {
  return readEach(sites, async (site): Promise<SiteVerification> => {
    if (!hasWork(site)) return withoutRunning(site);
    try {
      return {
        site: site.name,
        ...(await verifySite(site.plan, { ...options, ...clusterOptionsFor(site, options) })),
      };
    } catch (error) {
      return { site: site.name, outcome: isRefusal(error) ? 'stale' : 'unknown', message: reasonOf(error) };
    }
  });
}

async function verifySite(plan: Plan, options: VerifyOptions): Promise<Omit<SiteVerification, 'site'>> {
  const { problems, readiness, done, unchecked, untried } = await verify(plan, options);
  if (problems.length > 0) return { outcome: 'stale', message: describeProblems(problems) };
  const obstacles = readiness.filter(({ severity }) => severity === 'error').map(({ message }) => message);
  if (obstacles.length > 0) return { outcome: 'not-ready', message: obstacles.join('\n') };
  const tally = `${done.length} of ${count(plan.steps.length, 'step')} done.`;
  if (done.length === plan.steps.length) return { outcome: 'done', message: tally };
  const gaps = [...unchecked, ...untried];
  const first = gaps.length > 0 ? `${tally} Not checked: ${listOf(gaps, 3)}.` : tally;
  return { outcome: 'holds', message: [first, ...readiness.map(({ message }) => message)].join('\n') };
}

export interface SiteStatus {
  site: string;
  outcome: Outcome | 'running' | 'crashed' | 'not-started' | 'blocked' | 'unknown';
  message: string;
}

/** How far each site's plan has come, whoever runs it. It only reads. */
export function fleetStatus({ sites }: FleetPlan, options: FleetOptions = {}): Promise<SiteStatus[]> {
  return readEach(sites, async (site): Promise<SiteStatus> => {
    if (!hasWork(site)) return withoutRunning(site);
    try {
      return { site: site.name, ...(await statusOf(site.plan, clusterOptionsFor(site, options))) };
    } catch (error) {
      return { site: site.name, outcome: 'unknown', message: reasonOf(error) };
    }
  });
}

async function statusOf(plan: Plan, options: ClusterOptions): Promise<Omit<SiteStatus, 'site'>> {
  await requireSameCluster(plan, await reach(options));
  const [{ lockHolder, journals }, past] = await Promise.all([status(options), history(options)]);
  const own = journals.filter(({ digest }) => plan.digest.includes(digest));
  const claims = own.some(({ openClaims }) => openClaims.length > 0) ? ' Claims are still open.' : '';
  const summary = past.find(({ digest }) => digest === plan.digest);
  if (!summary) {
    if (own.length > 0)
      return { outcome: 'unknown', message: `It has begun, and its journal is lost.${claims}` };
    const isBusy = journals.some(({ state }) => state !== 'done' && state !== 'abandoned');
    return { outcome: 'not-started', message: isBusy ? 'Another plan is unfinished there.' : '' };
  }
  const { steps, hosts, halts, runs } = summary;
  const tally = `${steps.done} of ${count(steps.planned, 'step')} and ${hosts.done} of ${count(hosts.planned, 'host')} done.`;
  if (own.some(({ state }) => state === 'running'))
    return { outcome: 'running', message: `${tally} Run by ${lockHolder}.` };
  if (summary.takenOverBy)
    return { outcome: 'stale', message: `${tally} Plan ${summary.takenOverBy} has taken over.` };
  const cause = halts.find(({ run }) => run === runs.length)?.cause;
  const outcome = summary.outcome === 'unfinished' ? 'crashed' : summary.outcome;
  return { outcome, message: `${tally}${claims}${cause ? ` ${cause}` : ''}` };
}
