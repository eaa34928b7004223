import { digestOfJson } from '../plan/digest.js';
import { isBlocked, type Plan } from '../plan/plan.js';
import type { FleetDocument, Site } from './document.js';

/** A site has either a plan, or a reason why what it would do is unknown. */
export type SitePlan = Omit<Site, 'files'> &
  ({ plan: Plan; unknown?: undefined } | { plan?: undefined; unknown: string });

/** `waves` are those that the Fleet names. `wavesOf` gives the rest. */
export interface FleetPlan extends Omit<FleetDocument, 'sites'> {
  /** Covers every site's plan, and the order and limits under which they are applied. */
  digest: string;
  sites: SitePlan[];
}

export type Verdict = 'unknown' | 'blocked' | 'changes' | 'no-steps';

export function verdictOf({ plan }: SitePlan): Verdict {
  if (!plan) return 'unknown';
  if (isBlocked(plan)) return 'blocked';
  return plan.steps.length > 0 ? 'changes' : 'no-steps';
}

export type SiteWithWork = SitePlan & { plan: Plan };

export const hasWork = (site: SitePlan): site is SiteWithWork => verdictOf(site) === 'changes';

/** What apply, verify and status say of a site that has no steps to run. */
export function withoutRunning({ name: site, plan, unknown }: SitePlan) {
  if (!plan) return { site, outcome: 'unknown', message: unknown } as const;
  const errors = plan.findings.filter(({ severity }) => severity === 'error').map(({ message }) => message);
  if (errors.length > 0) return { site, outcome: 'blocked', message: errors.join('\n') } as const;
  return { site, outcome: 'done', message: 'Its plan has no steps.' } as const;
}

/** How a site is reached is left out, since each plan is tied to its own cluster. */
export function digestOfFleet(
  { name, waves, parallel, maxFailures }: Omit<FleetDocument, 'sites'>,
  sites: readonly { name: string; digest?: string }[],
): string {
  return digestOfJson({
    name,
    waves,
    parallel,
    maxFailures,
    sites: sites.map((each) => [each.name, each.digest ?? null]),
  });
}

export const digestsOf = (sites: readonly SitePlan[]) =>
  sites.map(({ name, plan }) => ({ name, digest: plan?.digest }));

/**
 * The named waves, and then the other sites that have work, in waves that double. A site with nothing to do proves
 * nothing, so it is in none. One without a usable plan stays in a named wave, where it counts as a failure.
 */
export function wavesOf({ sites, waves }: Pick<FleetPlan, 'sites' | 'waves'>): SitePlan[][] {
  const byName = new Map(sites.map((site) => [site.name, site]));
  const all = waves
    .map((names) =>
      names.flatMap((name) => byName.get(name) ?? []).filter((site) => verdictOf(site) !== 'no-steps'),
    )
    .filter((wave) => wave.length > 0);
  const placed = new Set(all.flat());
  const rest = sites.filter((site) => !placed.has(site) && hasWork(site));
  while (rest.length > 0) all.push(rest.splice(0, 2 * (all.at(-1)?.length ?? 0) || 1));
  return all;
}
