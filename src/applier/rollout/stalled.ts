import { groupViewOf, PROFILES } from '../../control-planes/registry.js';
import { unlessForbidden } from '../../kube/api.js';
import { Kind } from '../../kube/kinds.js';
import { Label } from '../../kube/names.js';
import { type KubeObject, type ResourceType, refTo } from '../../kube/objects.js';
import { SOURCE_APIS } from '../../managers/registry.js';
import { type Cluster, clusterKey, isUnrendered } from '../../model/cluster.js';
import { readScope } from '../../observe/scope.js';
import { hostRefs } from '../../plan/servers.js';
import { awaitedPools, stepsReleasing } from '../../plan/stalled.js';
import { givesUpDisks, isHardwareStep } from '../../plan/step-traits.js';
import { sameJson } from '../../support/json.js';
import type { Problem } from '../preconditions.js';
import type { PacedRun } from '../run.js';
import { readFleetFor } from '../scope.js';
import { pace } from './pace.js';
import { liveCluster, roundsOf } from './rounds.js';

const isStalled = (cluster: Cluster) => isUnrendered(cluster) || awaitedPools(cluster).length > 0;

/** Before any step runs, holds and brakes each cluster whose edit waits for hardware, since any step may supply it. */
export async function holdStalled(run: PacedRun): Promise<void> {
  const stalled = [...roundsOf(run).values()].filter((round) => {
    const cluster = liveCluster(round, run);
    const isUnbegun = round.steps.every(({ id }) => !run.done.has(id) && !run.journal.step(id)?.startedAt);
    return round.owner.round === 1 && !round.inert && isUnbegun && cluster && isStalled(cluster);
  });
  if (stalled.length === 0 || run.stopping) return;
  const steps = stalled.flatMap((round) => round.steps);
  // `status` and `park` find the marks through the journal, so it is saved before any is set.
  for (const { id } of steps) run.journal.takeOver(id);
  await run.journal.save(run.api);
  run.fleet = await readFleetFor(steps, run);
  await pace(
    stalled.map((round) => ({ round, writer: round.spec, stage: 'ahead' })),
    run,
    'secure',
  );
}

/** The unfinished steps that could start a stalled edit which the plan does not pace. */
export async function stalledSincePlanning(run: PacedRun): Promise<Problem[]> {
  const { hardwareNamespace, harmlessEdits = {} } = run.plan;
  const steps = run.plan.steps
    .filter((step) => isHardwareStep(step) || givesUpDisks(step))
    .filter(({ id }) => !run.done.has(id));
  // Parking must not be refused.
  if (steps.length === 0 || run.stopping) return [];
  const { clusters, sources } = await laggingClusters(run);
  if (clusters.length === 0) return [];

  const hardware = hostRefs(
    run.plan,
    steps.flatMap(({ hosts }) => hosts),
  );
  const objects = [...sources, ...hardware];
  const fleet = await readScope(run.api, { hardwareNamespace, clusters, objects });
  return [...fleet.clusters].flatMap(([key, cluster]) => {
    const { name, source } = cluster;
    if (source && sameJson(harmlessEdits[key], source.generations)) return [];
    return stepsReleasing(cluster, fleet, steps).map(({ id }) => ({
      step: id,
      message: `expected no edit to wait for hardware, found one to ${name}, which this step could start`,
    }));
  });
}

/** The clusters outside the plan that could have a stalled edit. It reads no Machines, of which a fleet has too many. */
async function laggingClusters({ api, plan }: PacedRun) {
  const list = (type: ResourceType) => unlessForbidden(api.list(type), () => []);
  const ofManagers = SOURCE_APIS.map(async ({ kind, namespace, hardwareFailureOf }) =>
    (await list(kind)).map((object) => ({
      id: { namespace, name: object.metadata.name },
      ref: refTo(object),
      hasFailed: hardwareFailureOf(object),
    })),
  );
  const ofGroups = [...PROFILES.map(({ kind }) => kind), Kind.machineDeployment].map(list);
  const [sources, groups] = await Promise.all([Promise.all(ofManagers), Promise.all(ofGroups)]);
  const isBehind = (group: KubeObject) => {
    const { upToDateCount = 0, machineCount = 0 } = groupViewOf(group).read(group);
    return upToDateCount !== machineCount;
  };
  const planned = new Set(plan.clusters.map(clusterKey));
  const clusters = [
    ...sources.flat().flatMap(({ id, hasFailed }) => (hasFailed ? id : [])),
    ...groups
      .flat()
      .filter(isBehind)
      .map(({ metadata: { namespace = '', labels } }) => ({
        namespace,
        name: labels?.[Label.cluster] ?? '',
      })),
  ].filter((id) => !planned.has(clusterKey(id)));
  const keys = new Set(clusters.map(clusterKey));
  return {
    clusters,
    sources: sources.flat().flatMap(({ id, ref }) => (keys.has(clusterKey(id)) ? ref : [])),
  };
}
