import { EksaKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import type { KubeObject, ResourceType } from '../../kube/objects.js';
import {
  type JsonObject,
  numberAt,
  objectAt,
  objectsAt,
  sameJson,
  textAt,
  textsAt,
  valueAt,
} from '../../support/json.js';
import { isControllerBefore } from '../controllers/eks-anywhere/releases.js';
import { immutable, minor, oneMinorUp, type Rule, refuse } from './rules.js';

const GROUPS = 'spec.workerNodeGroupConfigurations';

function survivingGroups(next: KubeObject, stored: KubeObject) {
  return objectsAt(next, GROUPS).flatMap((group) => {
    const old = objectsAt(stored, GROUPS).find(({ name }) => name === group.name);
    return old ? [{ group, old, path: `${GROUPS}[${group.name}]` }] : [];
  });
}

const clusterVersion = (cluster: KubeObject) => textAt(cluster, 'spec.kubernetesVersion');

function groupProblems(group: JsonObject): string[] {
  const path = `${GROUPS}[${group.name}]`;
  const count = numberAt(group, 'count') ?? Number.NaN;
  const bound = (name: string) => numberAt(group, `autoscalingConfiguration.${name}`) ?? Number.NaN;
  const strategy = objectAt(group, 'upgradeRolloutStrategy');
  const moves = ['maxSurge', 'maxUnavailable'].some((name) => numberAt(strategy, `rollingUpdate.${name}`));
  return [
    ...refuse(
      count < bound('minCount') || count > bound('maxCount'),
      `${path}.count: must be within its bounds`,
    ),
    ...refuse(
      strategy?.type === 'RollingUpdate' && !moves,
      `${path}: maxSurge and maxUnavailable cannot both be 0`,
    ),
  ];
}

const soundGroups: Rule = (next) => {
  const count = numberAt(next, 'spec.controlPlaneConfiguration.count') ?? 1;
  return [
    ...refuse(count % 2 === 0, 'spec.controlPlaneConfiguration.count: cannot be even'),
    ...objectsAt(next, GROUPS).flatMap(groupProblems),
  ];
};

const scalingWithUpgrade: Rule = (next, stored) => {
  const sizes = (cluster: KubeObject) => ({
    controlPlane: valueAt(cluster, 'spec.controlPlaneConfiguration.count'),
    groups: Object.fromEntries(
      objectsAt(cluster, GROUPS).map(({ name, count }) => [String(name), count ?? 1]),
    ),
  });
  return refuse(
    clusterVersion(next) !== clusterVersion(stored) && !sameJson(sizes(next), sizes(stored)),
    'spec: cannot perform scale up or down during rolling upgrades',
  );
};

const versionSkew: Rule = (next, stored) => {
  const [before, after] = [clusterVersion(stored), clusterVersion(next)];
  const pinOf = (group: JsonObject) => textAt(group, 'kubernetesVersion');
  const pins = objectsAt(next, GROUPS).flatMap((group) => {
    const lag = minor(after) - minor(pinOf(group));
    return refuse(lag < 0 || lag > 2, `${GROUPS}[${group.name}]: must be 0 to 2 minors behind the cluster`);
  });
  const moves = survivingGroups(next, stored).flatMap(({ group, old, path }) => [
    ...oneMinorUp(`${path}.kubernetesVersion`, pinOf(old) ?? before, pinOf(group) ?? after),
    ...refuse(
      pinOf(old) !== undefined && pinOf(group) === undefined && before !== after,
      `${path}.kubernetesVersion: cannot be removed while the cluster version is raised`,
    ),
  ]);
  return [...oneMinorUp('spec.kubernetesVersion', before, after), ...pins, ...moves];
};

const releaseSkew: Rule = (next, stored) => {
  const [before, after] = [textAt(stored, 'spec.eksaVersion'), textAt(next, 'spec.eksaVersion')];
  if (before && !after) return ['spec.eksaVersion: cannot be removed'];
  const exempt =
    next.metadata.annotations?.['anywhere.eks.amazonaws.com/skip-eksa-version-skew-check'] !== undefined ||
    (textAt(stored, 'status.failureReason') === 'EksaVersionInvalid' && minor(after) < minor(before));
  return exempt ? [] : oneMinorUp('spec.eksaVersion', before, after);
};

const fixedUnlessPaused: Rule = (next, stored) => {
  if (stored.metadata.annotations?.[EksaAnnotation.paused] === 'true') return [];
  const exemptions = (cluster: KubeObject) => textsAt(cluster, 'spec.proxyConfiguration.noProxy').sort();
  const paths = [
    'datacenterRef',
    ...['endpoint', 'labels', 'taints'].map((field) => `controlPlaneConfiguration.${field}`),
    ...['pods', 'services', 'dns', 'nodes'].map((field) => `clusterNetwork.${field}`),
    ...['httpProxy', 'httpsProxy'].map((field) => `proxyConfiguration.${field}`),
  ].map((path) => `spec.${path}`);
  const manager = (cluster: KubeObject) =>
    textAt(cluster, 'spec.managementCluster.name') ?? cluster.metadata.name;
  return [
    ...immutable(next, stored, paths),
    ...refuse(manager(next) !== manager(stored), 'spec.managementCluster: field is immutable'),
    ...refuse(!sameJson(exemptions(next), exemptions(stored)), 'spec.proxyConfiguration: field is immutable'),
    ...survivingGroups(next, stored).flatMap(({ group, old, path }) =>
      immutable(group, old, ['labels', 'taints'], `${path}.`),
    ),
  ];
};

const datacenterFields: Rule = (next, stored) => {
  const byCli = next.metadata.annotations?.[EksaAnnotation.managedByCli] !== undefined;
  const cliOnly = byCli ? [] : ['spec.hookImagesURLPath', 'spec.skipLoadBalancerDeployment'];
  return immutable(next, stored, ['spec.tinkerbellIP', ...cliOnly]);
};

const machineConfigFields: Rule = (next, stored, reader) => {
  const selector = isControllerBefore('v0.25.0', reader) ? ['spec.hardwareSelector'] : [];
  const login = (config: KubeObject) => {
    const keys = textsAt(config, 'spec.users.0.sshAuthorizedKeys');
    const key = keys[0]?.split(' ').slice(0, 2) ?? [];
    return [
      objectsAt(config, 'spec.users').length,
      textAt(config, 'spec.users.0.name') ?? '',
      keys.length,
      key,
    ];
  };
  return [
    ...immutable(next, stored, ['spec.osFamily', ...selector]),
    ...refuse(!sameJson(login(next), login(stored)), 'spec.users: field is immutable'),
  ];
};

/** A write that leaves an old key or selector beside the new one fails here. */
const oneWayToSelect: Rule = (next) => {
  const keys = Object.keys(objectAt(next, 'spec.hardwareSelector') ?? {}).length;
  const wanted = objectAt(next, 'spec.hardwareAffinity') ? 0 : 1;
  return refuse(keys !== wanted, 'spec: needs either a hardwareSelector with one key, or a hardwareAffinity');
};

export const EKS_ANYWHERE_RULES: [ResourceType, Rule[]][] = [
  [EksaKind.cluster, [soundGroups, scalingWithUpgrade, versionSkew, releaseSkew, fixedUnlessPaused]],
  [EksaKind.datacenterConfig, [datacenterFields]],
  [EksaKind.machineConfig, [machineConfigFields, oneWayToSelect]],
];
