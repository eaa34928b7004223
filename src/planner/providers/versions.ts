import semver from 'semver';
import type { ProviderId } from '../../model/provider.js';
import type { Catalog } from '../../model/provider-inputs.js';

/** For each contract of the core provider, the contracts that the other providers may have. refit supports no others. */
const ACCEPTED = new Map([
  ['v1beta1', ['v1beta1']],
  ['v1beta2', ['v1beta1', 'v1beta2']],
]);

export const KNOWN_CONTRACTS = [...ACCEPTED.keys()];

/** Cluster API tests upgrades of its own three providers over this many minors, and no more. */
export const MAX_MINORS = 3;

export function accepts(coreContract: string, contract: string | undefined): boolean {
  return contract !== undefined && (ACCEPTED.get(coreContract) ?? [coreContract]).includes(contract);
}

export function contractOf({ series }: Catalog, version: string): string | undefined {
  const [major, minor] = [semver.major(version), semver.minor(version)];
  return series.find((entry) => entry.major === major && entry.minor === minor)?.contract;
}

/** The releases after `version` that refit may choose by itself, highest first. */
export function releasesAfter(catalog: Catalog, version: string): string[] {
  return catalog.versions
    .filter((offered) => semver.gt(offered, version) && !semver.prerelease(offered))
    .filter((offered) => contractOf(catalog, offered) !== undefined)
    .sort(semver.compareBuild)
    .reverse();
}

const isSameSeries = (a: string, b: string) =>
  semver.major(a) === semver.major(b) && semver.minor(a) === semver.minor(b);

/** Minors cannot be counted across a major, so a hop over one may only reach the very next release series. */
function isWithinReach(catalog: Catalog, from: string, to: string): boolean {
  if (semver.major(from) === semver.major(to)) return semver.minor(to) - semver.minor(from) <= MAX_MINORS;
  return releasesAfter(catalog, from)
    .filter((between) => semver.lt(between, to))
    .every((between) => isSameSeries(between, from) || isSameSeries(between, to));
}

/** The versions to install in turn, ending with `to`. Nothing when the repository lacks a release on the way. */
export function pathTo(
  provider: ProviderId,
  catalog: Catalog,
  from: string,
  to: string,
): string[] | undefined {
  const isLimited = provider.type === 'CoreProvider' || provider.name === 'kubeadm';
  if (!isLimited || isWithinReach(catalog, from, to)) return [to];
  const hop = releasesAfter(catalog, from).find(
    (version) =>
      semver.lt(version, to) && !isSameSeries(version, from) && isWithinReach(catalog, from, version),
  );
  if (hop === undefined) return undefined;
  const rest = pathTo(provider, catalog, hop, to);
  return rest && [hop, ...rest];
}
