import { join } from 'node:path';
import pLimit from 'p-limit';
import type { ApplyResult } from '../applier/apply.js';
import type { ApplyEvent } from '../applier/events.js';
import { DEFAULT_BACKUP_DIRECTORY } from '../applier/handlers/stack/options.js';
import { requireIdentity } from '../applier/refusals.js';
import { apply } from '../engine/apply.js';
import { notifying } from '../engine/notify.js';
import type { ApplyOptions } from '../engine/options.js';
import { rehearse } from '../engine/rehearse.js';
import type { Plan } from '../plan/plan.js';
import type { Outcome } from '../plan/record.js';
import { RefitError } from '../support/errors.js';
import { count, listOf } from '../support/words.js';
import { clusterOptionsFor, type FleetOptions, isRefusal, reasonOf } from './each-site.js';
import {
  digestOfFleet,
  digestsOf,
  type FleetPlan,
  hasWork,
  type SiteWithWork,
  wavesOf,
  withoutRunning,
} from './fleet-plan.js';

export interface SiteResult {
  site: string;
  /** `failed`: its run could not begin. `unknown` and `blocked`: it has no plan that could be applied. */
  outcome: Outcome | 'failed' | 'unknown' | 'blocked' | 'not-started';
  message: string;
}

/** An event without a `site` concerns them all. */
export type FleetEvent =
  | (ApplyEvent & { site?: string })
  | { at: string; type: 'wave-started'; wave: number; waves: number; sites: string[] }
  | ({ at: string; type: 'site-ended' } & SiteResult)
  | { at: string; type: 'fleet-ended'; sites: SiteResult[] };

type SiteOptions = Omit<ApplyOptions, 'kubeconfig' | 'context' | 'onEvent' | 'window' | 'park' | 'leave'>;

export interface FleetApplyOptions extends FleetOptions, Pick<ApplyOptions, 'window' | 'park' | 'leave'> {
  onEvent?: (event: FleetEvent) => void;
  /** The rest of a site's options, such as its gate. */
  forSite?: (site: string) => SiteOptions;
  /** Applies each plan to a simulation. Each site then has the whole window to itself. */
  rehearse?: boolean;
}

const hasFailed = ({ outcome }: SiteResult) => !['done', 'parked', 'not-started'].includes(outcome);

/** Throws if the fleet's plan was altered, or if it was made from files and is to be applied. */
export function requireApplicable(fleet: FleetPlan, { rehearse: isRehearsal }: FleetApplyOptions): void {
  if (digestOfFleet(fleet, digestsOf(fleet.sites)) !== fleet.digest)
    throw new RefitError('plan-altered', "The fleet's plan does not match its digest.");
  if (isRehearsal) return;
  for (const { plan } of fleet.sites.filter(hasWork)) requireIdentity(plan);
}

/**
 * Applies the sites' plans wave by wave, and gives a result for each site. It keeps no state of its own: running it
 * again asks each site in turn, and one that is finished answers so without a write.
 */
export async function applyFleet(fleet: FleetPlan, options: FleetApplyOptions = {}): Promise<SiteResult[]> {
  requireApplicable(fleet, options);
  const { window, park, leave, onEvent } = options;
  const closing = typeof window === 'number' ? new Date(Date.now() + window) : window;
  const results: SiteResult[] = [];
  const waves = wavesOf(fleet);

  const whyNotNow = () => {
    const failed = results.filter(hasFailed).map(({ site }) => site);
    if (failed.length > fleet.maxFailures)
      return `${listOf(failed, 3)} failed, and maxFailures is ${fleet.maxFailures}`;
    if (park?.aborted || leave?.aborted) return 'the run was stopped';
    return closing && closing.getTime() <= Date.now() ? 'the window has closed' : undefined;
  };
  const whyNoNextWave = () => {
    const unfinished = results.filter(({ outcome }) => outcome === 'parked').length;
    if (unfinished > 0) return `${count(unfinished, 'site')} of an earlier wave parked`;
    // Whatever failures are allowed, a change that has worked nowhere goes no further.
    return results.length > 0 && results.every(hasFailed) ? 'no site of the first wave finished' : undefined;
  };

  let whyStopped: string | undefined;
  for (const [index, wave] of waves.entries()) {
    whyStopped ??= whyNotNow() ?? whyNoNextWave();
    if (whyStopped) break;
    const sites = wave.map(({ name }) => name);
    onEvent?.({ at: now(), type: 'wave-started', wave: index + 1, waves: waves.length, sites });
    await pLimit(fleet.parallel).map(wave, async (site) => {
      whyStopped ??= whyNotNow();
      if (whyStopped) return;
      const result = hasWork(site)
        ? await applySite(site, { ...options, window: closing })
        : withoutRunning(site);
      results.push(result);
      onEvent?.({ at: now(), type: 'site-ended', ...result });
    });
  }
  const bySite = new Map(results.map((result) => [result.site, result]));
  const sites = fleet.sites.map((site): SiteResult => {
    if (!hasWork(site)) return withoutRunning(site);
    return (
      bySite.get(site.name) ?? {
        site: site.name,
        outcome: 'not-started',
        message: `Not started in this run: ${whyStopped}.`,
      }
    );
  });
  onEvent?.({ at: now(), type: 'fleet-ended', sites });
  return sites;
}

const now = () => new Date().toISOString();

async function applySite(site: SiteWithWork, options: FleetApplyOptions): Promise<SiteResult> {
  const { window, park, leave, onEvent, forSite } = options;
  const run: (plan: Plan, options: ApplyOptions) => Promise<ApplyResult> = options.rehearse
    ? rehearse
    : apply;
  let own: SiteOptions = {};
  const place = clusterOptionsFor(site, options);
  try {
    own = forSite?.(site.name) ?? {};
    const { outcome, message } = await run(site.plan, {
      ...own,
      ...place,
      window,
      park,
      leave,
      backupDirectory: join(own.backupDirectory ?? DEFAULT_BACKUP_DIRECTORY, site.name),
      onEvent: (event) => onEvent?.({ ...event, site: site.name }),
    });
    return { site: site.name, outcome, message };
  } catch (error) {
    const [isStale, message] = [isRefusal(error), reasonOf(error)];
    // A run that cannot begin sends no event. Here that can stop the fleet hours after anybody last watched it.
    await notifying({ notify: own.notify, onWarning: place.onWarning }, async (send) =>
      send?.({ at: now(), type: 'run-ended', outcome: isStale ? 'stale' : 'halted', message }),
    );
    return { site: site.name, outcome: isStale ? 'stale' : 'failed', message };
  }
}
