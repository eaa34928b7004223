import semver from 'semver';
import { type InstalledProvider, providerLabel } from '../../model/provider.js';
import { readCertManager } from '../../model/provider-components.js';
import type { Catalog, Catalogs } from '../../model/provider-inputs.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import { isBlocked } from '../../plan/plan.js';
import { isDefined, unique } from '../../support/collections.js';
import { certManagerFor } from './cert-manager.js';
import {
  inventoryFaults,
  LEFT_ALONE,
  type Observed,
  type ProviderManager,
  placeOf,
  unreadableKinds,
} from './management.js';
import { catalogOf, routeToContract } from './route.js';
import { newestFor, unfinishedVersion } from './targets.js';
import { contractOf, releasesAfter } from './versions.js';

type ProviderLine = Omit<InstalledProvider, 'object'>;

/** What `refit plan --contract` would do. */
export interface Offer {
  contract: string;
  /** A provider that stays has no `next`. `via` are the releases on the way. */
  providers: (ProviderLine & { next?: string; via: string[] })[];
  /** Absent when something else manages it. */
  certManager?: { version: string; next?: string };
  /** With an error among them, the offer cannot be taken as it is. */
  findings: Finding[];
}

export interface ProviderReport {
  managedBy: ProviderManager;
  installed: ProviderLine[];
  offers: Offer[];
  findings: Finding[];
}

/** The part of the report that needs no repository. If it has a finding, no offers are looked up. */
export function installedProviders(observed: Observed): ProviderReport {
  const { manager: managedBy, inventory } = observed;
  const unreadable = unreadableKinds(observed);
  const findings =
    managedBy === 'clusterctl'
      ? inventoryFaults(observed)
      : [note('providers-managed-elsewhere', LEFT_ALONE[managedBy])];
  // The operator keeps no inventory, so any that is found is left over from clusterctl.
  const installed = (managedBy === 'operator' ? [] : inventory).map(({ object: _, ...line }) => line);
  return { managedBy, installed, offers: [], findings: unreadable.length > 0 ? unreadable : findings };
}

function offerFor(
  contract: string,
  { objects, inventory }: Observed,
  catalogs: Catalogs,
  certManager?: string,
): Offer {
  const route = routeToContract(contract, inventory, catalogs);
  const providers = inventory.map((provider) => {
    const { object: _, ...line } = provider;
    const { version } = newestFor(contract, provider, catalogOf(catalogs, provider));
    const moves = route.hops.flat().filter((move) => move.provider === provider);
    const via = moves.slice(0, -1).map(({ to }) => to);
    return { ...line, next: version === provider.version ? undefined : version, via };
  });
  const version = readCertManager(objects)?.version;
  const wanted = certManagerFor(objects, route, certManager);
  const next = version && !isBlocked(route) && semver.gt(wanted, version) ? wanted : undefined;
  return {
    contract,
    providers,
    certManager: version ? { version, next } : undefined,
    findings: route.findings,
  };
}

function cautionsAbout(provider: InstalledProvider, catalog: Catalog): Finding[] {
  const label = providerLabel(provider);
  const findings: Finding[] = [];
  if (!contractOf(catalog, provider.version)) {
    const message = `The newest metadata.yaml in its repository lists no release series for ${label} ${provider.version}.`;
    findings.push(warning('provider-contract-unknown', message, placeOf(provider)));
  }
  const begun = unfinishedVersion(provider);
  if (begun) {
    const message = `An upgrade of ${label} to ${begun} was not finished. Apply its plan again, or make a new one.`;
    findings.push(warning('provider-upgrade-unfinished', message, placeOf(provider)));
  }
  return findings;
}

/** One offer for each contract that the core is on or has a release for. */
export function providerOffers(observed: Observed, catalogs: Catalogs, certManager?: string): ProviderReport {
  const { inventory } = observed;
  const contracts = inventory
    .filter(({ type }) => type === 'CoreProvider')
    .flatMap((core) => {
      const catalog = catalogOf(catalogs, core);
      const versions = [core.version, ...releasesAfter(catalog, core.version)];
      return versions.map((version) => contractOf(catalog, version));
    });
  const findings = inventory.flatMap((provider) => cautionsAbout(provider, catalogOf(catalogs, provider)));
  const offers = unique(contracts.filter(isDefined))
    .sort()
    .map((contract) => offerFor(contract, observed, catalogs, certManager));
  return { ...installedProviders(observed), offers, findings };
}
