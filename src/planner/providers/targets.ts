import semver from 'semver';
import { annotationOf, Mark } from '../../model/marks.js';
import { type InstalledProvider, isReleaseVersion, providerLabel } from '../../model/provider.js';
import type { Catalog } from '../../model/provider-inputs.js';
import type { ProviderTarget } from '../../model/provider-request.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { groupBy } from '../../support/collections.js';
import type { Location } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import { accepts, contractOf, releasesAfter } from './versions.js';

/** Where one provider is to end up. */
export interface Goal {
  provider: InstalledProvider;
  version: string;
  location?: Location;
}

export function isSameTag(a: string, b: string): boolean {
  return a.replace(/^v/, '') === b.replace(/^v/, '');
}

/** The inventory changes before the new controllers have answered, so its version alone proves too little. */
export function isInterrupted(provider: InstalledProvider): boolean {
  return annotationOf(provider.object, Mark.upgrading) !== undefined;
}

export function isWork({ provider, version }: Goal): boolean {
  return !isSameTag(provider.version, version) || isInterrupted(provider);
}

function goalOf(
  targets: ProviderTarget[],
  target: ProviderTarget,
  inventory: InstalledProvider[],
): Goal | Finding {
  const { version, namespace, location } = target;
  const label = providerLabel(target);
  const refuse = (code: string, message: string) =>
    blocker(code, message, { object: `Provider/${label}`, location });
  if (targets.length > 1) {
    const versions = listOf(targets.map((each) => each.version));
    return refuse('provider-repeated', `${label} is named more than once, with ${versions}. Name it once.`);
  }
  const provider = inventory.find((installed) => providerLabel(installed) === label);
  if (!provider) {
    const message = `${label} is not installed, and refit only upgrades. The inventory has ${listOf(inventory.map(providerLabel))}.`;
    return refuse('provider-not-installed', message);
  }
  if (namespace !== undefined && namespace !== provider.namespace) {
    const message = `${label} is installed in ${provider.namespace}, not in ${namespace}. Correct the namespace, or leave it out.`;
    return refuse('provider-not-installed', message);
  }
  if (isReleaseVersion(provider.version) && semver.lt(version, provider.version)) {
    const message = `${label} is at ${provider.version}, and providers cannot go back to ${version}. Ask for ${provider.version} or later.`;
    return refuse('provider-downgrade', message);
  }
  return { provider, version, location };
}

/** The named providers that have work to do, in upgrade order. This much needs no repository. */
export function namedGoals(inventory: InstalledProvider[], targets: ProviderTarget[]) {
  const results = [...groupBy(targets, providerLabel).values()].flatMap((same) =>
    same.slice(-1).map((target) => goalOf(same, target, inventory)),
  );
  const goals = results.filter((result) => 'provider' in result).filter(isWork);
  return {
    goals: inventory.flatMap((provider) => goals.filter((goal) => goal.provider.object === provider.object)),
    findings: results.filter((result) => 'severity' in result),
  };
}

/** The highest release that suits the contract, or else the installed one. */
export function newestFor(contract: string, provider: InstalledProvider, catalog: Catalog): Goal {
  const suits = (version: string) =>
    provider.type === 'CoreProvider'
      ? contractOf(catalog, version) === contract
      : accepts(contract, contractOf(catalog, version));
  return { provider, version: releasesAfter(catalog, provider.version).find(suits) ?? provider.version };
}
