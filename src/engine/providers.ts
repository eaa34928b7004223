import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { Objects } from '../model/objects.js';
import { CERT_MANAGER, providerLabel, readInventory } from '../model/provider.js';
import { readCertManager } from '../model/provider-components.js';
import {
  assignmentOf,
  type Catalogs,
  type ProviderInputs,
  type Release,
  releaseKey,
} from '../model/provider-inputs.js';
import type { ProviderRequest } from '../model/provider-request.js';
import type { Snapshot } from '../model/snapshot.js';
import { readClusterctlConfig } from '../observe/clusterctl.js';
import { observeFiles } from '../observe/files.js';
import { observeProviders } from '../observe/providers.js';
import { certManagerTarget } from '../planner/providers/cert-manager.js';
import { observedIn } from '../planner/providers/management.js';
import { installedProviders, type ProviderReport, providerOffers } from '../planner/providers/offers.js';
import { chooseRoute, settledRoute } from '../planner/providers/route.js';
import type { ClusterctlConfig } from '../repository/repository.js';
import { RefitError } from '../support/errors.js';
import type { CurrentOptions } from './options.js';
import { type ClusterOptions, reach } from './snapshot.js';
import type { VariableOptions } from './variables.js';

// The repositories' code is imported on demand: most plans change no provider, and need none of it.

async function readCatalogs(objects: Objects, config: ClusterctlConfig): Promise<Catalogs> {
  const { fetchCatalog } = await import('../repository/catalog.js');
  const labels = readInventory(objects).map(providerLabel);
  const entries = labels.map(async (label) => [label, await fetchCatalog(config, label)] as const);
  return new Map(await Promise.all(entries));
}

type Wanted = { label: string; version: string; namespace: string };

/** A mirror need not hold the installed release. Without it, every setting counts as the operator's choice. */
async function readShipped(
  { label, version, namespace }: Wanted,
  config: ClusterctlConfig,
  api?: KubeReader,
) {
  const { comparedWithLive, fetchAsShipped } = await import('../repository/components.js');
  const components = await fetchAsShipped(config, label, version).catch((error) => {
    if (!(error instanceof RefitError)) throw error;
    return undefined;
  });
  return components && comparedWithLive(components, namespace, api);
}

async function readEach(wanted: Wanted[], read: (each: Wanted) => Promise<Release | undefined>) {
  const releases = await Promise.all(wanted.map(read));
  return new Map(
    wanted.flatMap(({ label, version }, index) => {
      const release = releases[index];
      return release ? [[releaseKey(label, version), release] as const] : [];
    }),
  );
}

async function readRelease(
  { label, version, namespace }: Wanted,
  config: ClusterctlConfig,
  { key, vault }: Snapshot,
  api?: KubeReader,
): Promise<Release> {
  const { comparedWithLive, fetchComponents } = await import('../repository/components.js');
  const release = await comparedWithLive(await fetchComponents(config, label, version), namespace, api);
  // A Cluster cannot be read while its provider is being replaced, so only a CRD will do as the key.
  if (!vault || key?.object.kind !== Kind.crd.kind) return release;
  const assignments = release.variables.map((name) => [
    name,
    vault.hide(assignmentOf(name, config.variables)),
  ]);
  return { ...release, assignments: Object.fromEntries(assignments) };
}

/**
 * Fetches and renders what the planner will ask for, since it does no I/O itself. With the cluster at hand,
 * settings whose values a snapshot hides are compared too.
 */
export async function gatherProviderInputs(
  request: ProviderRequest,
  snapshot: Snapshot,
  config: ClusterctlConfig,
  api?: KubeReader,
): Promise<ProviderInputs> {
  const objects = new Objects(snapshot.objects);
  const observed = observedIn(snapshot, objects);
  const catalogs = settledRoute(observed, request) ? new Map() : await readCatalogs(objects, config);
  const route = chooseRoute(observed, request, catalogs);
  const asked = { request, certManager: config.certManager };
  const certManager = certManagerTarget(objects, route, asked);
  const moves = route.hops.flat().map(({ provider, from, to }) => ({
    label: providerLabel(provider),
    namespace: provider.namespace,
    from,
    to,
  }));
  const from = readCertManager(objects)?.version;
  if (certManager && from)
    moves.unshift({ label: CERT_MANAGER, namespace: CERT_MANAGER, from, to: certManager });
  const at = (end: 'from' | 'to') => moves.map((move) => ({ ...move, version: move[end] }));
  const releases = await readEach(at('to'), (each) => readRelease(each, config, snapshot, api));
  const shipped = await readEach(at('from'), (each) => readShipped(each, config, api));
  return { ...asked, catalogs, releases, shipped };
}

export interface ProvidersOptions extends ClusterOptions, CurrentOptions, Pick<VariableOptions, 'config'> {}

/** The provider upgrades on offer. It only reads. */
export async function providers(options: ProvidersOptions = {}): Promise<ProviderReport> {
  const config = await readClusterctlConfig({ path: options.config });
  const seen = options.current
    ? await observeFiles(options.current, { variables: false })
    : await observeProviders(await reach(options));
  const observed = observedIn(seen, new Objects(seen.objects));
  const installed = installedProviders(observed);
  if (installed.findings.length > 0) return installed;
  return providerOffers(observed, await readCatalogs(observed.objects, config), config.certManager.version);
}
