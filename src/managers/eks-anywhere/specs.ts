import { selectorOfAffinity } from '../../api/tinkerbell.js';
import { isType, type KubeObject, objectName, type ResourceType } from '../../kube/objects.js';
import { type Cluster, findGroup } from '../../model/cluster.js';
import type { Document, DocumentPath } from '../../model/desired.js';
import type { GitOpsTool } from '../../model/gitops.js';
import type { Role } from '../../model/group.js';
import type { HostSelector } from '../../model/selector.js';
import { controlPlaneStrategy, type Strategy, workerStrategy } from '../../model/strategy.js';
import type { FindingPlace } from '../../plan/finding.js';
import type { PlanContext } from '../../planner/context.js';
import { isDefined, unique } from '../../support/collections.js';
import { type JsonObject, sameJson } from '../../support/json.js';
import type {
  ClusterSpec,
  ControlPlaneSpec,
  DatacenterSpec,
  MachineSpec,
  TemplateSpec,
  WorkerSpec,
} from './schema.js';

/** An object, and where it was read. */
export interface Source {
  object: KubeObject;
  /** Absent when the files lack it, and it was taken from the cluster. */
  document?: Document;
}

/** One EKS Anywhere object, with its spec typed and defaulted. */
export interface Config<Spec = JsonObject> extends Source {
  spec: Spec;
  /** As the cluster holds it today. Absent when it is yet to be created. */
  stored?: { object: KubeObject; spec: Spec };
  /** The fields that the file leaves out, and that stay as somebody has stored them. */
  kept?: string[];
}

/** A Cluster and the configs that it refers to, at one moment: today, after some round, or as the files want it. */
export interface Specs {
  cluster: Config<ClusterSpec>;
  datacenter: Config<DatacenterSpec>;
  /** By name. These two may hold configs that no group uses any more. */
  machines: ReadonlyMap<string, Config<MachineSpec>>;
  templates: ReadonlyMap<string, Config<TemplateSpec>>;
  /** Identity providers and the GitOps config. */
  addOns: Config[];
}

/** The control plane or one worker group, with its references followed. */
export interface NodeGroup {
  role: Role;
  name?: string;
  spec: ControlPlaneSpec | WorkerSpec;
  /** Where `spec` lies in the Cluster's document. */
  path: DocumentPath;
  /** Its pin, or else the cluster's version. */
  minor: string;
  /** A worker group's own `kubernetesVersion`. */
  pin?: string;
  autoscaling?: WorkerSpec['autoscalingConfiguration'];
  strategy: Strategy;
  machine: Config<MachineSpec>;
  /** Absent under the default workflow. */
  template?: Config<TemplateSpec>;
  /** The machine config's image, or else the datacenter's. */
  imageUrl?: string;
}

/** The cluster being planned: as it runs, as its specs are stored, and as the files want it. */
export interface Subject {
  context: PlanContext;
  live: Cluster;
  current: Specs;
  desired: Specs;
  /** The release of the running controller and webhooks, if known. It can be ahead of every cluster's own. */
  controller?: string;
  /** The tool that applies its specs, if any. */
  gitOps?: GitOpsTool;
}

/** Whether it is new, or differs from the stored one in anything but the value of a secret. */
export function isEdited({ spec, stored }: Config): boolean {
  return !sameJson(stored?.spec, spec);
}

export function workersOf({ cluster }: Specs): WorkerSpec[] {
  return cluster.spec.workerNodeGroupConfigurations ?? [];
}

export function hasWorkers(specs: Specs): boolean {
  return workersOf(specs).length > 0;
}

export function canRunAnyPod({ taints = [] }: WorkerSpec): boolean {
  return !taints.some(({ effect }) => effect === 'NoSchedule' || effect === 'NoExecute');
}

/** The control plane first. */
export function nodeGroupsOf(specs: Specs): NodeGroup[] {
  const { kubernetesVersion, controlPlaneConfiguration } = specs.cluster.spec;
  const controlPlane = {
    role: 'control-plane' as const,
    spec: controlPlaneConfiguration,
    path: ['spec', 'controlPlaneConfiguration'],
    minor: kubernetesVersion,
    strategy: controlPlaneStrategy(controlPlaneConfiguration.upgradeRolloutStrategy),
  };
  const workers = workersOf(specs).map((spec, index) => ({
    role: 'worker' as const,
    name: spec.name,
    spec,
    path: ['spec', 'workerNodeGroupConfigurations', index],
    minor: spec.kubernetesVersion ?? kubernetesVersion,
    pin: spec.kubernetesVersion,
    autoscaling: spec.autoscalingConfiguration,
    strategy: workerStrategy(spec.upgradeRolloutStrategy, spec.count),
  }));
  return [controlPlane, ...workers].flatMap((group) => {
    const machine = specs.machines.get(group.spec.machineGroupRef.name);
    if (!machine) return [];
    const template = specs.templates.get(machine.spec.templateRef?.name ?? '');
    const imageUrl = machine.spec.osImageURL ?? specs.datacenter.spec.osImageURL;
    return { ...group, machine, template, imageUrl };
  });
}

/** Without a name, the control plane. */
export function findNodeGroup(specs: Specs, name: string | undefined): NodeGroup | undefined {
  return nodeGroupsOf(specs).find((group) => group.name === name);
}

export const liveGroupOf = (live: Cluster, { role, name }: NodeGroup) =>
  findGroup(live, { role, group: name });

export const addOnOf = ({ addOns }: Specs, kind: ResourceType) =>
  addOns.find(({ object }) => isType(object, kind));

export function machinesOf(specs: Specs): Config<MachineSpec>[] {
  return unique(nodeGroupsOf(specs).map((group) => group.machine));
}

/** The configs in use, in the order in which they are written: each before whatever refers to it. */
export function configsOf(specs: Specs): Config[] {
  const groups = nodeGroupsOf(specs);
  const ofGroups = [...groups.map(({ template }) => template), ...groups.map(({ machine }) => machine)];
  return [...unique(ofGroups).filter(isDefined), specs.datacenter, ...specs.addOns, specs.cluster];
}

export function withClusterSpec(specs: Specs, fields: Partial<ClusterSpec>): Specs {
  return { ...specs, cluster: withSpec(specs.cluster, fields) };
}

export function withSpec<Spec>(config: Config<Spec>, fields: Partial<Spec>): Config<Spec> {
  return { ...config, spec: { ...config.spec, ...fields } };
}

export function isSelfManaged({ cluster }: Specs): boolean {
  return cluster.spec.managementCluster?.name === cluster.object.metadata.name;
}

/** A selector is rendered as an affinity of one term. */
export function affinityOf(spec: MachineSpec): MachineSpec['hardwareAffinity'] {
  const matchLabels = spec.hardwareSelector;
  return matchLabels ? { required: [{ labelSelector: { matchLabels } }] } : spec.hardwareAffinity;
}

export const selectionField = (spec: MachineSpec) =>
  spec.hardwareSelector ? 'hardwareSelector' : 'hardwareAffinity';

export function selectorOf(group: NodeGroup): HostSelector {
  return selectorOfAffinity(affinityOf(group.machine.spec));
}

export function isBottlerocket(group: NodeGroup): boolean {
  return group.machine.spec.osFamily === 'bottlerocket';
}

/** `the control plane`, or `group gpu`. */
export function describeGroup({ name }: { name?: string }): string {
  return name === undefined ? 'the control plane' : `group ${name}`;
}

export function nameOf({ object }: { object: KubeObject }): string {
  return objectName(object);
}

export function placeOf(source: Source, ...path: DocumentPath): FindingPlace {
  return { object: nameOf(source), location: source.document?.locate(path) };
}
