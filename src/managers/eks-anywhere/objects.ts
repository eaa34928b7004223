import { EKSA_NAMESPACE, EksaKind, Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, refOf } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { isDefined, sum, uniqueBy } from '../../support/collections.js';
import {
  type Json,
  type JsonObject,
  numberAt,
  objectAt,
  objectsAt,
  textAt,
  withValue,
} from '../../support/json.js';

/** Where EKS Anywhere keeps the login that its nodes use for the registry mirror. */
export const MIRROR_LOGIN = { ...Kind.secret, namespace: EKSA_NAMESPACE, name: 'registry-credentials' };

/** The config that a reference names. It is always in its Cluster's namespace. */
export function configRef(
  cluster: KubeObject,
  reference: Json | undefined,
  kind = textAt(reference, 'kind'),
): ObjectRef | undefined {
  const name = textAt(reference, 'name');
  if (!kind || !name) return undefined;
  return refOf({ group: EksaKind.cluster.group, kind }, cluster.metadata.namespace, name);
}

/** The controller reads only the name in a `templateRef`, so its kind may be left out. */
export function templateRefOf(cluster: KubeObject, machineConfig?: KubeObject): ObjectRef | undefined {
  return configRef(cluster, objectAt(machineConfig, 'spec.templateRef'), EksaKind.templateConfig.kind);
}

/** The configs that an EKS Anywhere Cluster is rendered from. Template configs are found through `objects`. */
export function childrenOf(cluster: KubeObject, objects: Objects): ObjectRef[] {
  const direct = [
    objectAt(cluster, 'spec.datacenterRef'),
    objectAt(cluster, 'spec.gitOpsRef'),
    objectAt(cluster, 'spec.controlPlaneConfiguration.machineGroupRef'),
    ...objectsAt(cluster, 'spec.workerNodeGroupConfigurations').map((group) => group.machineGroupRef),
    ...objectsAt(cluster, 'spec.identityProviderRefs'),
  ].map((reference) => configRef(cluster, reference));
  const templates = direct.map((child) => templateRefOf(cluster, objects.get(child)));
  const children = [...direct, ...templates].filter(isDefined);
  return uniqueBy(children, objectKey);
}

/** The Cluster's generation and the sum of its configs', by which the controller tells one edit from the next. */
export function generationsOf(cluster: KubeObject, objects: Objects): [own: number, children: number] {
  const generationOf = (object?: KubeObject) => object?.metadata.generation ?? 0;
  const children = childrenOf(cluster, objects).map((child) => generationOf(objects.get(child)));
  return [generationOf(cluster), sum(children)];
}

/**
 * Whether the controller has rendered the specs as they stand, worker groups included. `observedGeneration`
 * and `Ready` prove nothing: both also hold while it is paused, and after it has rejected a spec.
 */
export function isReconciled(cluster: KubeObject, objects: Objects): boolean {
  const [, children] = generationsOf(cluster, objects);
  return (
    numberAt(cluster, 'status.reconciledGeneration') === cluster.metadata.generation &&
    numberAt(cluster, 'status.childrenReconciledGeneration') === children
  );
}

/** The failures that a change to the hardware can clear. The controller then carries out the edit by itself. */
export function hardwareFailureOf(cluster: KubeObject): 'HardwareInvalid' | 'MachineInvalid' | undefined {
  const reason = textAt(cluster, 'status.failureReason');
  return reason === 'HardwareInvalid' || reason === 'MachineInvalid' ? reason : undefined;
}

/**
 * A Cluster with what the controller writes back into each `kubeletConfiguration` as it renders it, in
 * `pkg/providers/tinkerbell/template.go`. With these fields or without, the templates are the same.
 */
export function withKubeletDefaults<Holder extends JsonObject>(cluster: Holder): Holder {
  const resolvConf = textAt(cluster, 'spec.clusterNetwork.dns.resolvConf.path');
  const defaults = {
    tlsCipherSuites: ['TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256'],
    ...(resolvConf && { resolvConf }),
  };
  const workers = objectsAt(cluster, 'spec.workerNodeGroupConfigurations').map(
    (_group, index) => `workerNodeGroupConfigurations.${index}`,
  );
  return ['controlPlaneConfiguration', ...workers].reduce((filled, group) => {
    const path = `spec.${group}.kubeletConfiguration`;
    const given = objectAt(filled, path);
    return given ? withValue(filled, path, { ...defaults, ...given }) : filled;
  }, cluster);
}

/** The installed Bundles that a Cluster's spec names, by `bundlesRef` or else by `eksaVersion`. */
export function bundlesOf(spec: Json | undefined, objects: Objects): KubeObject | undefined {
  const version = textAt(spec, 'eksaVersion')?.replaceAll('+', '-plus-').replaceAll('.', '-');
  const release = objects.get(refOf(EksaKind.release, EKSA_NAMESPACE, `eksa-${version}`));
  const reference = objectAt(spec, 'bundlesRef') ?? objectAt(release, 'spec.bundlesRef');
  const name = textAt(reference, 'name');
  if (name === undefined) return undefined;
  return objects.get(refOf(EksaKind.bundles, textAt(reference, 'namespace') ?? EKSA_NAMESPACE, name));
}

/** What a release has for one minor of Kubernetes. */
export function bundleFor(bundles: KubeObject | undefined, minor: string): JsonObject | undefined {
  return objectsAt(bundles, 'spec.versionsBundles').find(({ kubeVersion }) => kubeVersion === minor);
}

/** The version that the controller gives to machines of that minor, such as `v1.31.14-eks-1-31-47`. */
export function fullVersion(spec: Json | undefined, minor: string, objects: Objects): string | undefined {
  const distribution = objectAt(bundleFor(bundlesOf(spec, objects), minor), 'eksD');
  const name = textAt(distribution, 'name');
  if (name === undefined) return undefined;
  const release = objects.get(refOf(EksaKind.eksdRelease, EKSA_NAMESPACE, name));
  const apiServer = objectsAt(release, 'status.components')
    .flatMap((component) => objectsAt(component, 'assets'))
    .find((asset) => asset.name === 'kube-apiserver-image');
  const tag = textAt(apiServer, 'image.uri')?.split(':').at(-1);
  if (tag) return tag;

  const version = textAt(distribution, 'kubeVersion');
  const channel = textAt(distribution, 'channel');
  return version && channel && `${version}-eks-${channel}-${name.split('-').at(-1)}`;
}
