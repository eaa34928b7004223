import { Kind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { type KubeObject, refTo, typeKey } from '../../kube/objects.js';
import { pathsOf } from '../../model/api-versions.js';
import { type JsonObject, objectsAt, sameJson, textAt, textsAt, valueAt } from '../../support/json.js';
import { parseVersion } from '../../support/version.js';
import { isEmpty } from './content.js';
import type { Admission, MemoryApi } from './memory-api.js';

type Rule = (next: KubeObject, stored: KubeObject, api: MemoryApi) => string[];

const GROUPS = 'spec.workerNodeGroupConfigurations';

const minor = (version: string | undefined) => parseVersion(version)?.minor ?? Number.NaN;
const refuse = (condition: boolean, message: string) => (condition ? [message] : []);

function immutable(next: JsonObject, stored: JsonObject, paths: string[], prefix = ''): string[] {
  return paths.flatMap((path) => {
    const [before, after] = [valueAt(stored, path), valueAt(next, path)];
    const same = sameJson(before, after) || (isEmpty(before) && isEmpty(after));
    return refuse(!same, `${prefix}${path}: field is immutable`);
  });
}

function oneMinorUp(path: string, before: string | undefined, after: string | undefined): string[] {
  const step = minor(after) - minor(before);
  return refuse(step < 0 || step > 1, `${path}: only +1 minor version skew is supported`);
}

function survivingGroups(next: KubeObject, stored: KubeObject) {
  return objectsAt(next, GROUPS).flatMap((group) => {
    const old = objectsAt(stored, GROUPS).find(({ name }) => name === group.name);
    return old ? [{ group, old, path: `${GROUPS}[${group.name}]` }] : [];
  });
}

const clusterVersion = (cluster: KubeObject) => textAt(cluster, 'spec.kubernetesVersion');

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
  if (stored.metadata.annotations?.[Annotation.eksaPaused] === 'true') return [];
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
  const byCli = next.metadata.annotations?.[Annotation.eksaManagedByCli] !== undefined;
  const cliOnly = byCli ? [] : ['spec.hookImagesURLPath', 'spec.skipLoadBalancerDeployment'];
  return immutable(next, stored, ['spec.tinkerbellIP', ...cliOnly]);
};

const machineConfigFields: Rule = (next, stored, api) => {
  const isOldController = ({ metadata }: KubeObject) =>
    minor(metadata.annotations?.[Annotation.eksaComponentsVersion]) < 25;
  const selector = api.objects(Kind.eksaCluster).some(isOldController) ? ['spec.hardwareSelector'] : [];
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

const controlPlaneLimits: Rule = (next, stored) => {
  const replicas = Number(valueAt(next, 'spec.replicas') ?? 1);
  const surge = valueAt(next, `${pathsOf(next).controlPlaneStrategy}.rollingUpdate.maxSurge`);
  const step = minor(textAt(next, 'spec.version')) - minor(textAt(stored, 'spec.version'));
  const externalEtcd = valueAt(next, 'spec.kubeadmConfigSpec.clusterConfiguration.etcd.external');
  return [
    ...refuse(step > 1, 'spec.version: cannot skip a minor version'),
    ...refuse(replicas % 2 === 0 && !externalEtcd, 'spec.replicas: cannot be even when etcd is stacked'),
    ...refuse(surge === 0 && replicas < 3, 'spec.replicas: must be at least 3 when maxSurge is 0'),
  ];
};

const canMakeProgress: Rule = (next) => {
  const limit = (name: string) => valueAt(next, `${pathsOf(next).workerStrategy}.rollingUpdate.${name}`);
  return refuse(
    next.apiVersion.endsWith('v1beta2') && limit('maxSurge') === 0 && (limit('maxUnavailable') ?? 0) === 0,
    'spec.rollout.strategy: maxSurge and maxUnavailable cannot both be 0',
  );
};

const topologySkew: Rule = (next, stored) => {
  const path = 'spec.topology.version';
  const unchecked = 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check';
  if (next.metadata.annotations?.[unchecked] !== undefined) return [];
  return oneMinorUp(path, textAt(stored, path), textAt(next, path));
};

const fixedTemplate: Rule = (next, stored) => immutable(next, stored, ['spec.template.spec']);

const UPDATE_RULES = new Map<string, Rule[]>([
  [typeKey(Kind.eksaCluster), [scalingWithUpgrade, versionSkew, releaseSkew, fixedUnlessPaused]],
  [typeKey(Kind.datacenterConfig), [datacenterFields]],
  [typeKey(Kind.machineConfig), [machineConfigFields]],
  [typeKey(Kind.controlPlane), [controlPlaneLimits]],
  [typeKey(Kind.controlPlaneTemplate), [fixedTemplate]],
  [typeKey(Kind.machineDeployment), [canMakeProgress]],
  [typeKey(Kind.cluster), [topologySkew]],
]);

/** The refusals of upstream's webhooks that an upgrade can run into. */
export const upstreamAdmission: Admission = (next, stored, api) => {
  if (!stored || sameJson(stored.spec, next.spec)) return [];
  const rules = next.kind.endsWith('MachineTemplate')
    ? [fixedTemplate]
    : UPDATE_RULES.get(typeKey(refTo(next)));
  return rules?.flatMap((rule) => rule(next, stored, api)) ?? [];
};
