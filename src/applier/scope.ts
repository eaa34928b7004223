import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { type ResourceType, refTo } from '../kube/objects.js';
import { DEFAULT_HARDWARE_NAMESPACE, SOURCE_APIS, sourceApiOf } from '../managers/registry.js';
import { type ClusterId, clusterKey } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { readScope } from '../observe/scope.js';
import type { Plan } from '../plan/plan.js';
import type { Step } from '../plan/step.js';
import { clustersOf } from '../plan/step-traits.js';
import { RefitError } from '../support/errors.js';
import type { StoredJournal } from './journal/stored.js';
import { roundsWith, selectorsOf } from './rollout/rounds.js';
import type { PacedRun } from './run.js';

/** These clusters, with the sources that they are rendered from. */
export function scopeOfClusters(clusters: readonly ClusterId[], plan: Plan) {
  const keys = new Set(clusters.map(clusterKey));
  const rendered = plan.clusters.filter((each) => sourceApiOf(each.object) && keys.has(clusterKey(each)));
  return {
    hardwareNamespace: plan.hardwareNamespace,
    clusters,
    objects: rendered.map(({ object }) => object),
  };
}

/** The clusters that these steps work on, and the spares that their rounds could claim. */
export function readFleetFor(steps: readonly Step[], run: PacedRun): Promise<Fleet> {
  const selectors = roundsWith(steps, run).flatMap(selectorsOf);
  return readScope(run.api, {
    ...scopeOfClusters(steps.flatMap(clustersOf), run.plan),
    selectors,
    earlier: run.fleet,
  });
}

/** The clusters of these names, or else all of them. */
export async function readChosenClusters(
  api: KubeReader,
  journals: readonly StoredJournal[],
  only?: readonly string[],
): Promise<Fleet> {
  const listChosen = async (type: ResourceType) =>
    (await api.list(type, { metadataOnly: true })).filter(
      ({ metadata }) => only?.includes(metadata.name) ?? true,
    );
  const [clusters = [], ...sources] = await Promise.all(
    [Kind.cluster, ...SOURCE_APIS.map(({ kind }) => kind)].map(listChosen),
  );
  const ids = clusters.map(({ metadata: { namespace = '', name } }) => ({ namespace, name }));
  // A mistyped name must not be answered with "nothing is held".
  const known = [...ids, ...journals.map(({ cluster }) => cluster)].map((id) => id?.name);
  const unknown = only?.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new RefitError('usage', `There is no cluster called ${unknown}.`);
  const hardwareNamespace = journals[0]?.plan.hardwareNamespace ?? DEFAULT_HARDWARE_NAMESPACE;
  return readScope(api, { hardwareNamespace, clusters: ids, objects: sources.flat().map(refTo) });
}
