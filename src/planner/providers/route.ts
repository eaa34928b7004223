import semver from 'semver';
import { type InstalledProvider, providerLabel } from '../../model/provider.js';
import type { Catalog, Catalogs } from '../../model/provider-inputs.js';
import type { ProviderRequest, ProviderTarget } from '../../model/provider-request.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isBlocked } from '../../plan/plan.js';
import { uniqueBy } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { inventoryFaults, LEFT_ALONE, type Observed, placeOf, unreadableKinds } from './management.js';
import { type Goal, isSameTag, namedGoals, needsUpgrade, newestFor } from './targets.js';
import { accepts, contractOf, KNOWN_CONTRACTS, MAX_MINORS, pathTo } from './versions.js';

export interface Move {
  provider: InstalledProvider;
  from: string;
  to: string;
}

/** The providers that move together, hop by hop. A blocked route has no hops. */
export interface Route {
  hops: Move[][];
  findings: Finding[];
}

const stay = (...findings: Finding[]): Route => ({ hops: [], findings });

export function catalogOf(catalogs: Catalogs, provider: InstalledProvider): Catalog {
  return catalogs.get(providerLabel(provider)) ?? { versions: [], series: [] };
}

/** The requested providers that old spec files do not mention. They may be installed, at an unknown version. */
export function unseenTargets(
  { inventory, isVersionsOnly }: Observed,
  request: ProviderRequest,
): ProviderTarget[] {
  const seen = inventory.map(providerLabel);
  return isVersionsOnly && 'targets' in request
    ? request.targets.filter((target) => !seen.includes(providerLabel(target)))
    : [];
}

function goalsNamed(observed: Observed, request: { targets: ProviderTarget[] }) {
  const unseen = unseenTargets(observed, request);
  const seen = request.targets.filter((target) => !unseen.includes(target));
  return namedGoals(observed.inventory, seen);
}

/** The route, if it is empty or blocked whatever the repositories hold. They are then not contacted. */
export function settledRoute(observed: Observed, request: ProviderRequest): Route | undefined {
  const named = 'targets' in request ? goalsNamed(observed, request) : undefined;
  if (named?.goals.length === 0 && named.findings.length === 0) return stay();
  const { manager } = observed;
  const obstacles = [
    unreadableKinds(observed),
    manager === 'clusterctl' ? [] : [blocker('providers-managed-elsewhere', LEFT_ALONE[manager])],
    inventoryFaults(observed),
    named?.findings ?? [],
  ].find((findings) => findings.length > 0);
  return obstacles && stay(...obstacles);
}

function movesOf({ provider, version, location }: Goal, catalog: Catalog): Move[] | Finding {
  const label = providerLabel(provider);
  const place = placeOf(provider, location);
  const to = catalog.versions.find((offered) => isSameTag(offered, version));
  if (!to) {
    const newest = listOf(semver.rsort([...catalog.versions]), 6);
    const message = `The repository of ${label} has no ${version}. It has ${newest}.`;
    return blocker('provider-version-unknown', message, place);
  }
  const path = pathTo(provider, catalog, provider.version, to);
  if (!path) {
    const message = `${label} may skip ahead ${MAX_MINORS} minors at most, and its repository has no releases that lead from ${provider.version} to ${to} in such hops. Add those in between.`;
    return blocker('provider-hop-missing', message, place);
  }
  return path.map((next, index) => ({ provider, from: path[index - 1] ?? provider.version, to: next }));
}

/** Every provider reaches its goal in the last hop, together with the core version that it was chosen for. */
function inHops(paths: Move[][]): Move[][] {
  const length = Math.max(0, ...paths.map((path) => path.length));
  return Array.from({ length }, (_, hop) => paths.flatMap((path) => path.at(hop - length) ?? []));
}

/** The first core release that is expected to refuse providers on the older contract. */
const END_OF_V1BETA1 = '1.16.0-0';

/** Whether these versions can run together. */
function contractFindings(state: Goal[], catalogs: Catalogs): Finding[] {
  const core = state.find(({ provider }) => provider.type === 'CoreProvider');
  const coreContract = core && contractOf(catalogOf(catalogs, core.provider), core.version);
  return state.flatMap(({ provider, version, location }) => {
    const name = `${providerLabel(provider)} ${version}`;
    const place = placeOf(provider, location);
    const contract = contractOf(catalogOf(catalogs, provider), version);
    if (!contract) {
      const message = `The contract of ${name} is unknown, because the newest metadata.yaml in its repository lists no such release series. Add it there.`;
      return blocker('provider-contract-unknown', message, place);
    }
    if (!core || !coreContract) return [];
    if (provider === core.provider && !KNOWN_CONTRACTS.includes(contract)) {
      const message = `${name} is on contract ${contract}, and refit works only with ${listOf(KNOWN_CONTRACTS)}. Use clusterctl for that upgrade.`;
      return blocker('provider-contract', message, place);
    }
    if (!accepts(coreContract, contract)) {
      const message = `${name} is on contract ${contract}, which cluster-api ${core.version} (${coreContract}) does not accept. Choose versions of the two that agree.`;
      return blocker('provider-contract', message, place);
    }
    if (contract === coreContract || semver.lt(core.version, END_OF_V1BETA1)) return [];
    const message = `${name} is on contract ${contract}, whose support was due to end with cluster-api 1.16. Check that ${core.version} still accepts it.`;
    return warning('provider-contract-ending', message, place);
  });
}

function routeTo(goals: Goal[], inventory: InstalledProvider[], catalogs: Catalogs): Route {
  const paths = goals.map((goal) => movesOf(goal, catalogOf(catalogs, goal.provider)));
  const refusals = paths.filter((path) => 'severity' in path);
  if (refusals.length > 0) return stay(...refusals);
  const hops = inHops(paths.filter((path) => Array.isArray(path)));
  const statesAfterEachHop = hops.map((_, hop) => {
    const made = hops.slice(0, hop + 1).flat();
    return inventory.map((provider) => ({
      provider,
      version: made.findLast((move) => move.provider === provider)?.to ?? provider.version,
      location: goals.find((goal) => goal.provider === provider)?.location,
    }));
  });
  const all = statesAfterEachHop.flatMap((state) => contractFindings(state, catalogs));
  const findings = uniqueBy(all, (finding) => finding.message);
  return isBlocked({ findings }) ? stay(...findings) : { hops, findings };
}

export function routeToContract(contract: string, inventory: InstalledProvider[], catalogs: Catalogs): Route {
  const goals = inventory.map((provider) => newestFor(contract, provider, catalogOf(catalogs, provider)));
  const core = goals.find(({ provider }) => provider.type === 'CoreProvider');
  if (core && contractOf(catalogOf(catalogs, core.provider), core.version) !== contract) {
    const message = `cluster-api is at ${core.version}, and its repository has no release from there on with contract ${contract}. \`refit providers\` lists what is on offer.`;
    return stay(blocker('provider-contract', message, placeOf(core.provider)));
  }
  return routeTo(goals.filter(needsUpgrade), inventory, catalogs);
}

export function chooseRoute(observed: Observed, request: ProviderRequest, catalogs: Catalogs): Route {
  const settled = settledRoute(observed, request);
  if (settled) return settled;
  const { inventory } = observed;
  return 'contract' in request
    ? routeToContract(request.contract, inventory, catalogs)
    : routeTo(goalsNamed(observed, request).goals, inventory, catalogs);
}
