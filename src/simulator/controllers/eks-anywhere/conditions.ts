// Mirrors `pkg/controller/clusters/status.go` in EKS Anywhere.
import type { KubeObject } from '../../../kube/objects.js';
import { sum } from '../../../support/collections.js';
import { numberAt, objectsAt, textAt } from '../../../support/json.js';
import type { Reader } from '../../engine/cache.js';
import { pathsOf } from '../../upstream.js';
import { isStatusCurrent } from '../cluster-api/status.js';
import { type Condition, condition } from '../common.js';
import { liveControlPlane, liveDeployments } from './spec.js';

/** Decided only from counters, added up over the groups, so it can be true before a new spec has reached them. */
function readiness(type: string, groups: KubeObject[], expected: number): Condition {
  const total = (path: (group: KubeObject) => string) =>
    sum(groups.map((group) => numberAt(group, path(group)) ?? 0));
  const replicas = total(() => 'status.replicas');
  const inPlace = groups.some(({ metadata }) =>
    Object.keys(metadata.annotations ?? {}).some((name) => name.includes('in-place')),
  );
  const reasons: [string, boolean][] = [
    ['OutdatedInformation', !groups.every(isStatusCurrent)],
    [
      inPlace ? 'InPlaceUpgradeInProgress' : 'RollingUpgradeInProgress',
      total((group) => pathsOf(group).upToDateReplicas) < replicas,
    ],
    ['ScalingUp', replicas < expected],
    ['ScalingDown', replicas > expected],
    ['NodesNotReady', total(() => 'status.readyReplicas') < expected],
  ];
  const reason = reasons.find(([, applies]) => applies)?.[0];
  return condition(type, reason === undefined, reason);
}

export function conditionsOf(cluster: KubeObject, reader: Reader): Condition[] {
  const controlPlane = liveControlPlane(cluster, reader);
  const groups = objectsAt(cluster, 'spec.workerNodeGroupConfigurations');
  const autoscaled = groups
    .filter((group) => group.autoscalingConfiguration)
    .map((group) => `${cluster.metadata.name}-${textAt(group, 'name') ?? 'md-0'}`);
  const fixed = liveDeployments(cluster, reader).filter(
    ({ metadata }) => !autoscaled.includes(metadata.name),
  );
  const counts = groups.map((group) =>
    group.autoscalingConfiguration ? 0 : (numberAt(group, 'count') ?? 1),
  );
  const controlPlaneCount = numberAt(cluster, 'spec.controlPlaneConfiguration.count') ?? 1;
  const parts = [
    readiness('ControlPlaneReady', controlPlane ? [controlPlane] : [], controlPlaneCount),
    readiness('WorkersReady', fixed, sum(counts)),
  ];
  const unready = parts.find(({ status }) => status === 'False');
  const initialized = textAt(controlPlane, 'status.version') !== undefined;
  return [
    condition('Ready', !unready, unready?.reason),
    condition('ControlPlaneInitialized', initialized),
    condition('DefaultCNIConfigured', initialized),
    ...parts,
  ];
}
