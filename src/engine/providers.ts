import { type ClusterctlConfig, readClusterctlConfig } from '../inputs/clusterctl.js';
import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { isType } from '../kube/objects.js';
import { Objects } from '../model/objects.js';
import { CERT_MANAGER, providerLabel, readInventory } from '../model/provider.js';
import {
  assignmentOf,
  type Catalogs,
  type ProviderInputs,
  type Release,
  releaseKey,
} from '../model/provider-inputs.js';
import type { ProviderRequest } from '../model/provider-request.js';
import { differingSettings } from '../model/provider-settings.js';
import type { Snapshot } from '../model/snapshot.js';
import { observeFiles } from '../observe/files.js';
import { observeProviders } from '../observe/providers.js';
import { certManagerTarget } from '../planner/providers/cert-manager.js';
import { observedIn } from '../planner/providers/management.js';
import { installedProviders, type ProviderReport, providerOffers } from '../planner/providers/offers.js';
import { chooseRoute, settledRoute } from '../planner/providers/route.js';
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

async function readRelease(
  { label, version, namespace }: Wanted,
  config: ClusterctlConfig,
  { key, vault }: Snapshot,
  api?: KubeReader,
): Promise<Release> {
  const { fetchComponents } = await import('../repository/components.js');
  const { objects, release } = await fetchComponents(config, label, version);
  const hiddenChanges: Release['hiddenChanges'] = {};
  for (const deployment of objects.filter((object) => isType(object, Kind.deployment))) {
    const { name } = deployment.metadata;
    const live = await api?.get({ ...Kind.deployment, namespace, name });
    if (live) hiddenChanges[name] = differingSettings(live, deployment);
  }
  // A Cluster cannot be read while its provider is being replaced, so only a CRD will do as the key.
  if (!vault || key?.object.kind !== Kind.crd.kind) return { ...release, hiddenChanges };
  const assignments = release.variables.map((name) => [
    name,
    vault.hide(assignmentOf(name, config.variables)),
  ]);
  return { ...release, hiddenChanges, assignments: Object.fromEntries(assignments) };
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
  const wanted: Wanted[] = [
    ...(certManager ? [{ label: CERT_MANAGER, version: certManager, namespace: CERT_MANAGER }] : []),
    ...route.hops.flat().map(({ provider, to }) => ({
      label: providerLabel(provider),
      version: to,
      namespace: provider.namespace,
    })),
  ];
  const releases = wanted.map(
    async (each) =>
      [releaseKey(each.label, each.version), await readRelease(each, config, snapshot, api)] as const,
  );
  return { ...asked, catalogs, releases: new Map(await Promise.all(releases)) };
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
