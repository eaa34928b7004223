import { pathsOf } from '../../api/versions.js';
import { unlessForbidden } from '../../kube/api.js';
import { EKSA_NAMESPACE, EksaKind, Kind, KubeadmKind } from '../../kube/kinds.js';
import { Label } from '../../kube/names.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { generationsOf, hardwareFailureOf } from '../../managers/eks-anywhere/objects.js';
import { type Cluster, type ClusterId, clusterKey } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import { hardwareRef } from '../../model/host.js';
import { readScope } from '../../observe/scope.js';
import { awaitedPools, stepsReleasing } from '../../plan/stalled.js';
import { givesUpDisks, isHardwareStep } from '../../plan/step-traits.js';
import { numberAt, sameJson } from '../../support/json.js';
import type { Problem } from '../preconditions.js';
import type { PacedRun } from '../run.js';
import { readFleetFor } from '../scope.js';
import { isUnrendered } from './comparison.js';
import { holdAndBrake } from './guard.js';
import { liveCluster, roundsOf } from './round.js';

const isStalled = (cluster: Cluster, fleet: Fleet) =>
  isUnrendered(cluster, fleet) || awaitedPools(cluster, fleet).length > 0;

/** Holds and brakes each cluster with a stalled edit ahead of every step, as any of them may bring what it waits for. */
export async function holdStalled(run: PacedRun): Promise<void> {
  const stalled = [...roundsOf(run).values()].filter((round) => {
    const cluster = liveCluster(round, run);
    const isUnbegun = round.steps.every(({ id }) => !run.done.has(id) && !run.journal.step(id)?.startedAt);
    return round.owner.round === 1 && !round.inert && isUnbegun && cluster && isStalled(cluster, run.fleet);
  });
  if (stalled.length === 0 || run.stopping) return;
  const steps = stalled.flatMap((round) => round.steps);
  // The journal is how `status` and `park` find the marks, so it goes ahead of them.
  for (const { id } of steps) run.journal.reach(id);
  await run.journal.save(run.api);
  run.fleet = await readFleetFor(steps, run);
  for (const round of stalled) {
    const cluster = liveCluster(round, run);
    if (cluster) await holdAndBrake(cluster, round.owner, run);
  }
}

/** The unfinished steps that could start a stalled edit which the plan does not pace. */
export async function stalledSincePlanning(run: PacedRun): Promise<Problem[]> {
  const { hardwareNamespace, harmlessEdits = {} } = run.plan;
  const steps = run.plan.steps
    .filter((step) => isHardwareStep(step) || givesUpDisks(step))
    .filter(({ id }) => !run.done.has(id));
  // A run that has come to park must be able to.
  if (steps.length === 0 || run.stopping) return [];
  const { clusters, eksaClusters } = await laggingClusters(run);
  if (clusters.length === 0) return [];

  const hardware = steps.flatMap(({ hosts }) => hosts).map((host) => hardwareRef(host, hardwareNamespace));
  const objects = [...eksaClusters.map(refTo), ...hardware];
  const fleet = await readScope(run.api, { hardwareNamespace, clusters, objects });
  return [...fleet.clusters].flatMap(([key, cluster]) => {
    const { name, eksaCluster } = cluster;
    if (eksaCluster && sameJson(harmlessEdits[key], generationsOf(eksaCluster, fleet.objects))) return [];
    return stepsReleasing(cluster, fleet, steps).map(({ id }) => ({
      step: id,
      message: `expected no edit to wait for hardware, found one to ${name}, which this step could start`,
    }));
  });
}

/** Those outside the plan that could have a stalled edit. Their Machines are too many to read for all of a fleet. */
async function laggingClusters({ api, plan }: PacedRun) {
  const [eksaClusters = [], ...groups] = await Promise.all(
    [EksaKind.cluster, KubeadmKind.controlPlane, Kind.machineDeployment].map((type) =>
      unlessForbidden(api.list(type), () => []),
    ),
  );
  const isBehind = (group: KubeObject) =>
    (numberAt(group, pathsOf(group).upToDateReplicas) ?? 0) !== (numberAt(group, 'status.replicas') ?? 0);
  const idOf = ({ metadata }: KubeObject): ClusterId => ({ namespace: EKSA_NAMESPACE, name: metadata.name });
  const planned = new Set(plan.clusters.map(clusterKey));
  const clusters = [
    ...eksaClusters.filter(hardwareFailureOf).map(idOf),
    ...groups
      .flat()
      .filter(isBehind)
      .map(({ metadata: { namespace = '', labels } }) => ({
        namespace,
        name: labels?.[Label.cluster] ?? '',
      })),
  ].filter((id) => !planned.has(clusterKey(id)));
  const keys = new Set(clusters.map(clusterKey));
  return { clusters, eksaClusters: eksaClusters.filter((each) => keys.has(clusterKey(idOf(each)))) };
}
