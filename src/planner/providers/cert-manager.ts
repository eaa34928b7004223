import semver from 'semver';
import type { Objects } from '../../model/objects.js';
import { type ProviderId, readInventory } from '../../model/provider.js';
import { type CertManager, readCertManager } from '../../model/provider-components.js';
import type { ProviderInputs, Release } from '../../model/provider-inputs.js';
import { containerImages, settingsOf } from '../../model/provider-settings.js';
import { isBlocked } from '../../plan/plan.js';
import { managerOf } from './management.js';
import type { Route } from './route.js';
import { isSameTag } from './targets.js';

/**
 * The cert-manager that clusterctl installs, by minor of Cluster API and then by the first patch that it applies to. See
 * `cmd/clusterctl/client/config/cert_manager_client.go` at each tag.
 */
const BUILT_IN = {
  '1.7': {
    0: 'v1.14.4',
    2: 'v1.14.5',
    3: 'v1.15.0',
    4: 'v1.15.1',
    5: 'v1.15.2',
    6: 'v1.15.3',
    7: 'v1.16.0',
    8: 'v1.16.1',
  },
  '1.8': { 0: 'v1.15.2', 2: 'v1.15.3', 4: 'v1.16.0', 5: 'v1.16.1', 10: 'v1.16.3' },
  '1.9': { 0: 'v1.16.2', 5: 'v1.16.3' },
  '1.10': { 0: 'v1.16.3', 1: 'v1.17.1', 2: 'v1.17.2', 4: 'v1.18.1', 8: 'v1.19.1' },
  '1.11': { 0: 'v1.18.2', 3: 'v1.19.1', 6: 'v1.19.3', 7: 'v1.19.4', 8: 'v1.20.1', 9: 'v1.20.2' },
  '1.12': {
    0: 'v1.19.1',
    3: 'v1.19.3',
    4: 'v1.19.4',
    5: 'v1.20.1',
    6: 'v1.20.2',
    10: 'v1.20.3',
    11: 'v1.21.0',
  },
  '1.13': { 0: 'v1.20.2', 4: 'v1.20.3', 5: 'v1.21.1' },
};
const TESTED_WITH = Object.entries(BUILT_IN).flatMap(([minor, patches]) =>
  Object.entries(patches).map(([patch, version]) => [`${minor}.${patch}-0`, version] as const),
);
const TESTED_WITH_OLDER = 'v1.14.4';

/** The configured version, or else the one that goes with the core at the end of the route. */
export function certManagerFor(objects: Objects, { hops }: Route, configured?: string): string {
  const isCore = ({ type }: ProviderId) => type === 'CoreProvider';
  const core =
    hops.flat().findLast((move) => isCore(move.provider))?.to ?? readInventory(objects).find(isCore)?.version;
  const tested = TESTED_WITH.findLast(([since]) => core && semver.valid(core) && semver.gte(core, since));
  return configured ?? tested?.[1] ?? TESTED_WITH_OLDER;
}

/** The release to compare the installed one with. Files that only restate the installed providers ask for none. */
export function certManagerTarget(
  objects: Objects,
  route: Route,
  { request, certManager, bundledIn }: Pick<ProviderInputs, 'request' | 'certManager' | 'bundledIn'>,
): string | undefined {
  const installed = readCertManager(objects);
  const isOurs = bundledIn !== undefined || managerOf(objects) === 'clusterctl';
  if (!installed || isBlocked(route) || !isOurs) return undefined;
  const wanted = certManagerFor(objects, route, certManager.version);
  if (semver.gt(installed.version, wanted)) return installed.interrupted ? installed.version : undefined;
  const isAsked = route.hops.length > 0 || 'contract' in request || certManager.version !== undefined;
  return isAsked || installed.interrupted ? wanted : undefined;
}

/** Why the installed cert-manager has to be replaced by this release, if it has. */
export function certManagerReason(installed: CertManager, to: string, release: Release): string | undefined {
  if (!isSameTag(installed.version, to)) return `${installed.version} is older than ${to}`;
  if (installed.interrupted) return 'an earlier upgrade was not finished';
  const names = new Set(installed.crds.map(({ metadata }) => metadata.name));
  const missingCrd = release.crds.find(({ name }) => !names.has(name));
  if (missingCrd) return `the CRD ${missingCrd.name} is missing`;
  for (const [name, settings] of Object.entries(release.deployments)) {
    const live = installed.deployments.find(({ metadata }) => metadata.name === name);
    if (!live) return `Deployment/${name} is missing`;
    const images = containerImages(settingsOf(live));
    const isSame = [...containerImages(settings)].every(
      ([container, image]) => images.get(container) === image,
    );
    if (!isSame) return `Deployment/${name} runs another image than the one configured`;
  }
  return undefined;
}
