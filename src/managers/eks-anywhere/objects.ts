import { parseFields } from '../../api/view.js';
import { EKSA_NAMESPACE, EksaKind, Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, type ResourceType, refOf } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { recordRef } from '../../model/release.js';
import { isDefined, sum, uniqueBy } from '../../support/collections.js';
import { type Json, type JsonObject, withValue } from '../../support/json.js';
import {
  bundlesView,
  CLUSTER,
  distributionView,
  eksaClusterView,
  machineConfigView,
  REFERENCE,
  readIf,
  releaseView,
  statusView,
  writtenGroupsOf,
} from './views.js';

/** Where EKS Anywhere keeps the login that its nodes use for the registry mirror. */
export const MIRROR_LOGIN = { ...Kind.secret, namespace: EKSA_NAMESPACE, name: 'registry-credentials' };

/** The config that a reference names. It is always in its Cluster's namespace. */
export function configRef(
  cluster: KubeObject,
  reference: Json | undefined,
  type?: ResourceType,
): ObjectRef | undefined {
  const written = parseFields(REFERENCE, reference);
  const kind = type?.kind ?? written.kind;
  if (!kind || !written.name) return undefined;
  return refOf({ group: EksaKind.cluster.group, kind }, cluster.metadata.namespace, written.name);
}

/** The controller reads only the name in a `templateRef`, so its kind may be left out. */
export function templateRefOf(cluster: KubeObject, machineConfig?: KubeObject): ObjectRef | undefined {
  return configRef(cluster, readIf(machineConfigView, machineConfig).templateRef, EksaKind.templateConfig);
}

/** The hardware affinity that a machine config is rendered with. A selector becomes an affinity of one term. */
export function affinityIn(config: KubeObject | undefined): JsonObject {
  const { affinity, selector: matchLabels = {} } = readIf(machineConfigView, config);
  return affinity ?? { required: [{ labelSelector: { matchLabels } }] };
}

export const isBareMetal = (cluster: KubeObject) =>
  eksaClusterView.readField(cluster, 'provider') === EksaKind.datacenterConfig.kind;

/** The configs that an EKS Anywhere Cluster is rendered from. Template configs are found through `objects`. */
export function childrenOf(cluster: KubeObject, objects: Objects): ObjectRef[] {
  const fields = eksaClusterView.read(cluster);
  const direct = [
    fields.datacenterRef,
    fields.gitOpsRef,
    ...writtenGroupsOf(fields).map(({ machineRef }) => machineRef),
    ...fields.identityProviderRefs.map(({ written }) => written),
  ].map((reference) => configRef(cluster, reference));
  const templates = direct.map((child) => templateRefOf(cluster, objects.get(child)));
  return uniqueBy([...direct, ...templates].filter(isDefined), objectKey);
}

/** The Cluster's generation and the sum of its configs', by which the controller tells one edit from the next. */
export function generationsOf(cluster: KubeObject, objects: Objects): [own: number, children: number] {
  const generationOf = (object?: KubeObject) => object?.metadata.generation ?? 0;
  const children = childrenOf(cluster, objects).map((child) => generationOf(objects.get(child)));
  return [generationOf(cluster), sum(children)];
}

/**
 * Whether the controller has rendered the specs as they stand, worker groups included. `observedGeneration`
 * and `Ready` do not show that: both also hold while it is paused, and after it has rejected a spec.
 */
export function isReconciled(cluster: KubeObject, objects: Objects): boolean {
  const [, children] = generationsOf(cluster, objects);
  const { reconciledGeneration, childrenGeneration } = statusView.read(cluster);
  return reconciledGeneration === cluster.metadata.generation && childrenGeneration === children;
}

/** The failures that a change to the hardware can clear. The controller then carries out the edit by itself. */
export function hardwareFailureOf(cluster: KubeObject): 'HardwareInvalid' | 'MachineInvalid' | undefined {
  const reason = statusView.read(cluster).failureReason;
  return reason === 'HardwareInvalid' || reason === 'MachineInvalid' ? reason : undefined;
}

/**
 * A Cluster with what the controller writes back into each `kubeletConfiguration` as it renders it, in
 * `pkg/providers/tinkerbell/template.go`. With these fields or without, the templates are the same.
 */
export function withKubeletDefaults<Holder extends JsonObject>(cluster: Holder): Holder {
  const fields = parseFields(CLUSTER, cluster);
  const { resolvConf } = fields;
  const defaults = {
    tlsCipherSuites: ['TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256'],
    ...(resolvConf && { resolvConf }),
  };
  return writtenGroupsOf(fields).reduce((filled, { kubelet }, index) => {
    const group = index === 0 ? 'controlPlaneConfiguration' : `workerNodeGroupConfigurations.${index - 1}`;
    return kubelet
      ? withValue(filled, `spec.${group}.kubeletConfiguration`, { ...defaults, ...kubelet })
      : filled;
  }, cluster);
}

/** The installed Bundles that a Cluster's spec names, by `bundlesRef` or else by `eksaVersion`. See pkg/cluster/fetch.go. */
export function bundlesOf(spec: Json | undefined, objects: Objects): KubeObject | undefined {
  const { release: version, bundlesRef } = parseFields(CLUSTER, { spec });
  const release = version === undefined ? undefined : objects.get(recordRef(version));
  const { name, namespace = EKSA_NAMESPACE } = parseFields(
    REFERENCE,
    bundlesRef ?? readIf(releaseView, release).bundlesRef,
  );
  return name === undefined ? undefined : objects.get(refOf(EksaKind.bundles, namespace, name));
}

/** What a release has for one minor of Kubernetes. */
export function bundleFor(bundles: KubeObject | undefined, minor: string) {
  return readIf(bundlesView, bundles).versions?.find((bundle) => bundle.minor === minor);
}

/** The version that the controller gives to machines of that minor, such as `v1.31.14-eks-1-31-47`. */
export function fullVersion(spec: Json | undefined, minor: string, objects: Objects): string | undefined {
  const { distribution: name, version, channel } = bundleFor(bundlesOf(spec, objects), minor) ?? {};
  if (name === undefined) return undefined;
  const release = objects.get(refOf(EksaKind.eksdRelease, EKSA_NAMESPACE, name));
  const assets = readIf(distributionView, release).components?.flatMap(({ assets }) => assets);
  const tag = assets
    ?.find((asset) => asset.name === 'kube-apiserver-image')
    ?.image?.split(':')
    .at(-1);
  return tag || (version && channel && `${version}-eks-${channel}-${name.split('-').at(-1)}`);
}
