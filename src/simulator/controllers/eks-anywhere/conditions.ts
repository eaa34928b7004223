import type { KubeObject } from '../../../kube/objects.js';
import { sum } from '../../../support/collections.js';
import { numberAt, objectsAt, textAt } from '../../../support/json.js';
import type { Reader } from '../../engine/cache.js';
import { pathsOf } from '../../upstream.js';
import { isStatusCurrent } from '../cluster-api/status.js';
import { type Condition, condition } from '../common.js';
import { liveControlPlane, liveDeployments } from './spec.js';

/** Counts and nothing else, added up over the groups. Whether the new spec has reached them is not asked. */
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
  const autoscaled = groups.filter((group) => group.autoscalingConfiguration);
  const autoscaledNames = autoscaled.map(
    (group) => `${cluster.metadata.name}-${textAt(group, 'name') ?? 'md-0'}`,
  );
  const parts = [
    readiness(
      'ControlPlaneReady',
      controlPlane ? [controlPlane] : [],
      numberAt(cluster, 'spec.controlPlaneConfiguration.count') ?? 1,
    ),
    readiness(
      'WorkersReady',
      liveDeployments(cluster, reader).filter(({ metadata }) => !autoscaledNames.includes(metadata.name)),
      sum(
        groups.filter((group) => !autoscaled.includes(group)).map((group) => numberAt(group, 'count') ?? 1),
      ),
    ),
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
