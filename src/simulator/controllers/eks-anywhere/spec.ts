import { EKSA_NAMESPACE, EksaKind, Kind, KubeadmKind } from '../../../kube/kinds.js';
import { type KubeObject, keyOf, type ResourceType } from '../../../kube/objects.js';
import { isDefined, sum, uniqueBy } from '../../../support/collections.js';
import { type JsonObject, numberAt, objectAt, objectsAt, textAt } from '../../../support/json.js';
import { Index, type Reader } from '../../engine/cache.js';
import { ReconcileError } from '../../engine/pass.js';

/** An error that the controller also reports in `status.failureReason`. */
export class Failure extends ReconcileError {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** The control plane or one worker group, with the configs that it names. */
export interface Part {
  /** The KubeadmControlPlane's or MachineDeployment's name. */
  name: string;
  /** Absent for the control plane. */
  group?: string;
  config: JsonObject;
  count: number;
  minor: string;
  machineConfig: KubeObject;
  templateConfig?: KubeObject;
}

export interface ClusterSpec {
  cluster: KubeObject;
  datacenter: KubeObject;
  controlPlane: Part;
  workers: Part[];
  identityProviders: KubeObject[];
  /** Every config that the Cluster names, each once. */
  children: KubeObject[];
}

/** Template configs are read through `unwatched`, since the controller does not wake when only one of those changes. */
export function readSpec(cluster: KubeObject, watched: Reader, unwatched = watched): ClusterSpec {
  const { name, namespace } = cluster.metadata;
  const child = (type: ResourceType, childName = '', reader = watched) => {
    const found = reader.get({ ...type, namespace, name: childName });
    if (!found) throw new Failure('MissingDependentObjects', `${type.kind} "${childName}" not found`);
    return found;
  };
  const partOf = (config: JsonObject, group?: string): Part => {
    const machineConfig = child(EksaKind.machineConfig, textAt(config, 'machineGroupRef.name'));
    const template = textAt(machineConfig, 'spec.templateRef.name');
    return {
      name: group === undefined ? name : `${name}-${group}`,
      group,
      config,
      count: numberAt(config, 'count') ?? numberAt(config, 'autoscalingConfiguration.minCount') ?? 1,
      minor: textAt(config, 'kubernetesVersion') ?? textAt(cluster, 'spec.kubernetesVersion') ?? '',
      machineConfig,
      templateConfig:
        template === undefined ? undefined : child(EksaKind.templateConfig, template, unwatched),
    };
  };
  const optional = (ref: JsonObject | undefined) =>
    ref &&
    watched.get({ group: EksaKind.cluster.group, kind: String(ref.kind), namespace, name: String(ref.name) });

  const datacenter = child(EksaKind.datacenterConfig, textAt(cluster, 'spec.datacenterRef.name'));
  const controlPlane = partOf(objectAt(cluster, 'spec.controlPlaneConfiguration') ?? {});
  const workers = objectsAt(cluster, 'spec.workerNodeGroupConfigurations').map((config) =>
    partOf(config, textAt(config, 'name') ?? 'md-0'),
  );
  const identityProviders = objectsAt(cluster, 'spec.identityProviderRefs').map(optional).filter(isDefined);
  const named = [
    datacenter,
    ...[controlPlane, ...workers].flatMap((part) => [part.machineConfig, part.templateConfig]),
    ...identityProviders,
    optional(objectAt(cluster, 'spec.gitOpsRef')),
  ].filter(isDefined);
  const children = uniqueBy(named, keyOf);
  return { cluster, datacenter, controlPlane, workers, identityProviders, children };
}

/**
 * The controller sees only the sum of its children's generations, so two edits can cancel out. See
 * `aggregatedGeneration` in `controllers/cluster_controller.go`.
 */
export function generationsOf({ cluster, children }: ClusterSpec) {
  return {
    reconciledGeneration: cluster.metadata.generation,
    childrenReconciledGeneration: sum(children.map(({ metadata }) => metadata.generation ?? 1)),
  };
}

export function liveControlPlane(cluster: KubeObject, reader: Reader): KubeObject | undefined {
  return reader.get({ ...KubeadmKind.controlPlane, namespace: EKSA_NAMESPACE, name: cluster.metadata.name });
}

export function liveDeployments(cluster: KubeObject, reader: Reader): KubeObject[] {
  return reader.find(
    Index.inCluster(Kind.machineDeployment, { namespace: EKSA_NAMESPACE, name: cluster.metadata.name }),
  );
}

export function liveGroup(part: Part, reader: Reader): KubeObject | undefined {
  const type = part.group === undefined ? KubeadmKind.controlPlane : Kind.machineDeployment;
  return reader.get({ ...type, namespace: EKSA_NAMESPACE, name: part.name });
}

export function imageOf({ datacenter }: ClusterSpec, part: Part): string | undefined {
  return textAt(part.machineConfig, 'spec.osImageURL') ?? textAt(datacenter, 'spec.osImageURL');
}

export const osFamilyOf = (part: Part) => textAt(part.machineConfig, 'spec.osFamily') ?? 'bottlerocket';

/** With the defaults of `pkg/providers/tinkerbell/template.go`. Bottlerocket's are never rendered, so get none. */
export function kubeletSettingsOf(cluster: KubeObject, part: Part): JsonObject | undefined {
  const given = objectAt(part.config, 'kubeletConfiguration');
  if (!given || osFamilyOf(part) === 'bottlerocket') return given;
  return {
    ...given,
    tlsCipherSuites: given.tlsCipherSuites ?? ['TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256'],
    resolvConf: given.resolvConf ?? textAt(cluster, 'spec.clusterNetwork.dns.resolvConf.path'),
  };
}

export function isInPlace(part: Part): boolean {
  return textAt(part.config, 'upgradeRolloutStrategy.type') === 'InPlace';
}

/** Inside a `rollingUpdate` that is given, a missing number is 0. */
export function rollingUpdateOf({ config }: Part): { maxSurge: number; maxUnavailable: number } {
  const given = objectAt(config, 'upgradeRolloutStrategy.rollingUpdate');
  if (!given) return { maxSurge: 1, maxUnavailable: 0 };
  return {
    maxSurge: numberAt(given, 'maxSurge') ?? 0,
    maxUnavailable: numberAt(given, 'maxUnavailable') ?? 0,
  };
}

export function affinityOf({ machineConfig }: Part): JsonObject {
  const matchLabels = objectAt(machineConfig, 'spec.hardwareSelector') ?? {};
  return (
    objectAt(machineConfig, 'spec.hardwareAffinity') ?? { required: [{ labelSelector: { matchLabels } }] }
  );
}
