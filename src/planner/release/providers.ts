import semver from 'semver';
import { providerLabel } from '../../model/provider.js';
import type { ProviderInputs } from '../../model/provider-inputs.js';
import { blocker, type Finding, note } from '../../plan/finding.js';
import { listOf } from '../../support/words.js';
import type { Contribution, PlanContext } from '../context.js';
import { planRoute } from '../providers/index.js';
import { observedIn, placeOf } from '../providers/management.js';
import type { Move } from '../providers/route.js';
import { needsUpgrade } from '../providers/targets.js';

/**
 * A release's providers are built and tested together, so they move in one hop. Versions are compared as text, since
 * the part after `+` tells one build from the next.
 */
export function planBundledProviders(context: PlanContext, inputs: ProviderInputs): Contribution {
  const observed = observedIn(context.snapshot, context.fleet.objects);
  if (observed.isVersionsOnly) {
    const message =
      'The current files do not show cert-manager, the providers or the Tinkerbell stack. A plan against the cluster will include their upgrades.';
    return { steps: [], findings: [note('providers-not-seen', message)] };
  }
  const targets = 'targets' in inputs.request ? inputs.request.targets : [];
  const versions = new Map(targets.map((target) => [providerLabel(target), target.version]));
  const moves = observed.inventory.flatMap((provider): Move[] => {
    const to = versions.get(providerLabel(provider));
    return to && needsUpgrade({ provider, version: to }) ? [{ provider, from: provider.version, to }] : [];
  });
  const downgrades = moves.flatMap((move) => downgrade(move, inputs));
  if (downgrades.length > 0) return { steps: [], findings: downgrades };

  const others = observed.inventory.map(providerLabel).filter((label) => !versions.has(label));
  const message = `refit upgrades only the providers that a bare-metal cluster needs, and leaves ${listOf(others)} as it is.`;
  const findings = others.length > 0 ? [note('provider-not-bundled', message)] : [];
  return planRoute(context.fleet, observed, { hops: moves.length > 0 ? [moves] : [], findings }, inputs);
}

/** A late patch of one release can ship a later patch of a provider than the next release does. That is no step back. */
function downgrade({ provider, from, to }: Move, { bundledIn }: ProviderInputs): Finding[] {
  if (!semver.lt(to, `${semver.major(from)}.${semver.minor(from)}.0-0`)) return [];
  const message = `${providerLabel(provider)} is at ${from}, and cannot go back to the ${to} of ${bundledIn}. Install the release that brought ${from}, or a later one.`;
  return [blocker('release-downgrade', message, placeOf(provider))];
}
