import semver from 'semver';
import { annotationOf, Mark } from '../../model/marks.js';
import { type InstalledProvider, isReleaseVersion, providerLabel } from '../../model/provider.js';
import type { Catalog } from '../../model/provider-inputs.js';
import type { ProviderTarget } from '../../model/provider-request.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { groupBy } from '../../support/collections.js';
import type { Location } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import { placeOf } from './management.js';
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

/**
 * The version that an unfinished upgrade was installing. The inventory's version does not show this, since it is
 * updated before the new controllers are available.
 */
export function unfinishedVersion({ object, version }: InstalledProvider): string | undefined {
  const mark = annotationOf(object, Mark.upgrading);
  return mark === undefined ? undefined : (mark.split(' ').find(isReleaseVersion) ?? version);
}

export function isInterrupted(provider: InstalledProvider): boolean {
  return unfinishedVersion(provider) !== undefined;
}

export function needsUpgrade({ provider, version }: Goal): boolean {
  return !isSameTag(provider.version, version) || isInterrupted(provider);
}

function goalOf(target: ProviderTarget, inventory: InstalledProvider[]): Goal | Finding {
  const { version, namespace, location } = target;
  const label = providerLabel(target);
  const place = placeOf(target, location);
  const provider = inventory.find((installed) => providerLabel(installed) === label);
  if (!provider) {
    const message = `${label} is not installed, and refit only upgrades. The inventory has ${listOf(inventory.map(providerLabel))}.`;
    return blocker('provider-not-installed', message, place);
  }
  if (namespace !== undefined && namespace !== provider.namespace) {
    const message = `${label} is installed in ${provider.namespace}, not in ${namespace}. Correct the namespace, or leave it out.`;
    return blocker('provider-not-installed', message, place);
  }
  if (isReleaseVersion(provider.version) && semver.lt(version, provider.version)) {
    const message = `${label} is at ${provider.version}, and providers cannot go back to ${version}. Ask for ${provider.version} or later.`;
    return blocker('provider-downgrade', message, place);
  }
  return { provider, version, location };
}

function repeated(label: string, targets: ProviderTarget[]): Finding {
  const versions = listOf(targets.map(({ version }) => version));
  const message = `${label} is named more than once, with ${versions}. Name it once.`;
  const location = targets.findLast((target) => target.location)?.location;
  return blocker('provider-repeated', message, { object: `Provider/${label}`, location });
}

/** The named providers that have work to do, in upgrade order. This much needs no repository. */
export function namedGoals(inventory: InstalledProvider[], targets: ProviderTarget[]) {
  const results = [...groupBy(targets, providerLabel)].flatMap(([label, same]) =>
    same.length > 1 ? repeated(label, same) : same.map((target) => goalOf(target, inventory)),
  );
  const goals = results.filter((result) => 'provider' in result).filter(needsUpgrade);
  return {
    goals: goals.sort((a, b) => inventory.indexOf(a.provider) - inventory.indexOf(b.provider)),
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
