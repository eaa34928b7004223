// Mirrors the webhooks in EKS Anywhere's `pkg/api/v1alpha1/`.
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
import { minorNumberOf } from '../../support/version.js';
import { isControllerBefore } from '../controllers/eks-anywhere/releases.js';
import { immutable, oneMinorUp, type Refusal, type Rule } from './rules.js';

const GROUPS = 'spec.workerNodeGroupConfigurations';

function survivingGroups(next: KubeObject, stored: KubeObject) {
  return objectsAt(next, GROUPS).flatMap((group) => {
    const old = objectsAt(stored, GROUPS).find(({ name }) => name === group.name);
    return old ? [{ group, old, path: `${GROUPS}[${group.name}]` }] : [];
  });
}

const clusterVersion = (cluster: KubeObject) => textAt(cluster, 'spec.kubernetesVersion');

/** See `validateWorkerNodeGroups` and `validateMDUpgradeRolloutStrategy` in `cluster.go`. */
function groupProblems(group: JsonObject): Refusal[] {
  const path = `${GROUPS}[${group.name}]`;
  const count = numberAt(group, 'count') ?? Number.NaN;
  const bound = (name: string) => numberAt(group, `autoscalingConfiguration.${name}`) ?? Number.NaN;
  const strategy = objectAt(group, 'upgradeRolloutStrategy');
  const moves = ['maxSurge', 'maxUnavailable'].some((name) => numberAt(strategy, `rollingUpdate.${name}`));
  return [
    (count < bound('minCount') || count > bound('maxCount')) && `${path}.count: must be within its bounds`,
    strategy?.type === 'RollingUpdate' && !moves && `${path}: maxSurge and maxUnavailable cannot both be 0`,
  ];
}

/** See `validateControlPlaneReplicas` in `cluster.go`. */
const validGroups: Rule = (next) => {
  const count = numberAt(next, 'spec.controlPlaneConfiguration.count') ?? 1;
  return [
    count % 2 === 0 && 'spec.controlPlaneConfiguration.count: cannot be even',
    ...objectsAt(next, GROUPS).flatMap(groupProblems),
  ];
};

/** See `validateUpgradeRequestTinkerbell` in `cluster_webhook.go`. */
const scalingWithUpgrade: Rule = (next, stored) => {
  const sizes = (cluster: KubeObject) => ({
    controlPlane: valueAt(cluster, 'spec.controlPlaneConfiguration.count'),
    groups: Object.fromEntries(
      objectsAt(cluster, GROUPS).map(({ name, count }) => [String(name), count ?? 1]),
    ),
  });
  const doesBoth = clusterVersion(next) !== clusterVersion(stored) && !sameJson(sizes(next), sizes(stored));
  return [doesBoth && 'spec: cannot perform scale up or down during rolling upgrades'];
};

/** See `ValidateKubernetesVersionSkew` and `ValidateWorkerKubernetesVersionSkew` in `cluster_webhook.go`. */
const versionSkew: Rule = (next, stored) => {
  const [before, after] = [clusterVersion(stored), clusterVersion(next)];
  const pinOf = (group: JsonObject) => textAt(group, 'kubernetesVersion');
  const pins = objectsAt(next, GROUPS).map((group) => {
    const lag = minorNumberOf(after) - minorNumberOf(pinOf(group));
    return (lag < 0 || lag > 2) && `${GROUPS}[${group.name}]: must be 0 to 2 minors behind the cluster`;
  });
  const moves = survivingGroups(next, stored).flatMap(({ group, old, path }) => [
    oneMinorUp(`${path}.kubernetesVersion`, pinOf(old) ?? before, pinOf(group) ?? after),
    Boolean(pinOf(old) && !pinOf(group) && before !== after) &&
      `${path}.kubernetesVersion: cannot be removed while the cluster version is raised`,
  ]);
  return [oneMinorUp('spec.kubernetesVersion', before, after), ...pins, ...moves];
};

/** See `ValidateEksaVersionSkew` in `cluster_webhook.go`. */
const releaseSkew: Rule = (next, stored) => {
  const [before, after] = [textAt(stored, 'spec.eksaVersion'), textAt(next, 'spec.eksaVersion')];
  if (before && !after) return ['spec.eksaVersion: cannot be removed'];
  const exempt =
    next.metadata.annotations?.['anywhere.eks.amazonaws.com/skip-eksa-version-skew-check'] !== undefined ||
    (textAt(stored, 'status.failureReason') === 'EksaVersionInvalid' &&
      minorNumberOf(after) < minorNumberOf(before));
  return [!exempt && oneMinorUp('spec.eksaVersion', before, after)];
};

/** See `validateImmutableFieldsCluster` in `cluster_webhook.go`. */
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
    manager(next) !== manager(stored) && 'spec.managementCluster: field is immutable',
    !sameJson(exemptions(next), exemptions(stored)) && 'spec.proxyConfiguration: field is immutable',
    ...survivingGroups(next, stored).flatMap(({ group, old, path }) =>
      immutable(group, old, ['labels', 'taints'], `${path}.`),
    ),
  ];
};

/** See `tinkerbelldatacenterconfig_webhook.go`. */
const datacenterFields: Rule = (next, stored) => {
  const byCli = next.metadata.annotations?.[EksaAnnotation.managedByCli] !== undefined;
  const cliOnly = byCli ? [] : ['spec.hookImagesURLPath', 'spec.skipLoadBalancerDeployment'];
  return immutable(next, stored, ['spec.tinkerbellIP', ...cliOnly]);
};

/** See `tinkerbellmachineconfig_webhook.go`. */
const machineConfigFields: Rule = (next, stored, reader) => {
  const selector = isControllerBefore('v0.25.0', reader) ? ['spec.hardwareSelector'] : [];
  const login = (config: KubeObject) => {
    const users = objectsAt(config, 'spec.users');
    const keys = textsAt(users[0], 'sshAuthorizedKeys');
    return [users.length, textAt(users[0], 'name') ?? '', keys.length, keys[0]?.split(' ').slice(0, 2) ?? []];
  };
  return [
    ...immutable(next, stored, ['spec.osFamily', ...selector]),
    !sameJson(login(next), login(stored)) && 'spec.users: field is immutable',
  ];
};

/** Refuses a write that leaves an old selector beside the new one. See `tinkerbellmachineconfig.go`. */
const oneWayToSelect: Rule = (next) => {
  const keys = Object.keys(objectAt(next, 'spec.hardwareSelector') ?? {}).length;
  const wanted = objectAt(next, 'spec.hardwareAffinity') ? 0 : 1;
  return [keys !== wanted && 'spec: needs either a hardwareSelector with one key, or a hardwareAffinity'];
};

export const EKS_ANYWHERE_RULES: [ResourceType, Rule[]][] = [
  [EksaKind.cluster, [validGroups, scalingWithUpgrade, versionSkew, releaseSkew, fixedUnlessPaused]],
  [EksaKind.datacenterConfig, [datacenterFields]],
  [EksaKind.machineConfig, [machineConfigFields, oneWayToSelect]],
];
