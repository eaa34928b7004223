import { pathsOf, referenceAt } from '../api/versions.js';
import { Kind, TinkerbellKind } from '../kube/kinds.js';
import { Annotation } from '../kube/names.js';
import { hasCondition, isType, type KubeObject, type ObjectRef, objectKey } from '../kube/objects.js';
import { numberAt, objectsAt, textAt, valueAt } from '../support/json.js';
import { type Machine, type Outgoing, ownerName, templateOf } from './machine.js';
import type { Objects } from './objects.js';
import { type HostSelector, selectorOfTemplate } from './selector.js';
import { controlPlaneStrategy, POOL_STRATEGY, type Strategy, workerStrategy } from './strategy.js';

export type Role = 'control-plane' | 'worker';

/** A KubeadmControlPlane, MachineDeployment or MachinePool, with its Machines. */
export interface Group {
  role: Role;
  /** What the user's files call it. A control plane has no name. */
  name?: string;
  object: KubeObject;
  version?: string;
  replicas: number;
  autoscaled: boolean;
  strategy: Strategy;
  infrastructureTemplate?: ObjectRef;
  bootstrapTemplate?: ObjectRef;
  /** Only on Tinkerbell. */
  selector?: HostSelector;
  /** Its controller has been told to leave it alone, by refit or by anyone else. */
  held: boolean;
  machines: Machine[];
  machineSets: KubeObject[];
}

type BareMachine = Omit<Machine, 'upToDate'>;

export function readControlPlane(object: KubeObject, machines: BareMachine[], objects: Objects): Group {
  const paths = pathsOf(object);
  const version = textAt(object, 'spec.version');
  const strategy = controlPlaneStrategy(valueAt(object, paths.controlPlaneStrategy));
  const template = referenceAt(object, paths.controlPlaneTemplate);
  // A change of kubeadm settings leaves no trace on a Machine but its controller's verdict.
  const isUpToDate = (machine: BareMachine) =>
    machine.version === version &&
    (strategy.type === 'InPlace' ||
      ((templateOf(machine) ?? template?.name) === template?.name &&
        !hasCondition(machine.object, 'UpToDate', 'False')));
  return {
    ...commonParts(object, template, objects),
    role: 'control-plane',
    version,
    strategy,
    machines: machines.map((machine) => ({ ...machine, upToDate: isUpToDate(machine) })),
    machineSets: [],
  };
}

export function readWorkerGroup(
  name: string,
  object: KubeObject,
  members: { machineSets: KubeObject[]; machines: BareMachine[] },
  objects: Objects,
): Group {
  const common = commonParts(object, referenceAt(object, 'spec.template.spec.infrastructureRef'), objects);
  const version = textAt(object, 'spec.template.spec.version');
  const strategy = isType(object, Kind.machinePool)
    ? POOL_STRATEGY
    : workerStrategy(valueAt(object, pathsOf(object).workerStrategy), common.replicas);
  const currentSet = currentMachineSet({ object, machineSets: members.machineSets })?.metadata.name;
  // An in-place upgrade ends by rewriting the MachineSet. Without a new version, nothing else shows it.
  const awaitsUpgrader =
    strategy.type === 'InPlace' &&
    currentSet === undefined &&
    members.machineSets.some((set) => textAt(set, 'spec.template.spec.version') === version);
  const isUpToDate = (machine: BareMachine) =>
    strategy.type === 'InPlace' || strategy.type === 'Provider'
      ? (machine.version ?? version) === version && !awaitsUpgrader
      : currentSet !== undefined && ownerName(machine.object, 'MachineSet') === currentSet;
  return {
    ...common,
    role: 'worker',
    name,
    version,
    strategy,
    bootstrapTemplate: referenceAt(object, 'spec.template.spec.bootstrap.configRef'),
    machines: members.machines.map((machine) => ({ ...machine, upToDate: isUpToDate(machine) })),
    machineSets: members.machineSets,
  };
}

function commonParts(object: KubeObject, infrastructureTemplate: ObjectRef | undefined, objects: Objects) {
  const annotations = object.metadata.annotations ?? {};
  const template = objects.get(infrastructureTemplate);
  return {
    object,
    replicas: numberAt(object, 'spec.replicas') ?? 1,
    autoscaled:
      (Annotation.autoscalerMin in annotations && Annotation.autoscalerMax in annotations) ||
      (annotations[Annotation.replicasManagedBy] ?? 'false') !== 'false',
    infrastructureTemplate,
    selector:
      template && isType(template, TinkerbellKind.machineTemplate) ? selectorOfTemplate(template) : undefined,
    held: Annotation.paused in annotations,
  };
}

/** The fields of a MachineDeployment or MachineSet whose change replaces machines. */
function machineTemplateKey(object: KubeObject): string {
  const references = ['infrastructureRef', 'bootstrap.configRef'].map((field) => {
    const reference = referenceAt(object, `spec.template.spec.${field}`);
    return reference && objectKey(reference);
  });
  const values = ['version', 'failureDomain', 'bootstrap.dataSecretName'].map((field) =>
    textAt(object, `spec.template.spec.${field}`),
  );
  return JSON.stringify([...references, ...values]);
}

/** Of the MachineSets built from the group's machine template, the newest: a forced rollout leaves an older twin. */
export function currentMachineSet(group: Pick<Group, 'object' | 'machineSets'>): KubeObject | undefined {
  const templateKey = machineTemplateKey(group.object);
  const created = (set: KubeObject) => Date.parse(set.metadata.creationTimestamp ?? '') || 0;
  const matching = group.machineSets.filter((set) => machineTemplateKey(set) === templateKey);
  return matching.sort((a, b) => created(b) - created(a))[0];
}

/** `gpu`, or `control plane`. */
export function groupLabel(group: { role: Role; group?: string }): string {
  return group.group ?? 'control plane';
}

/** A held controller reads nothing, so its verdicts on the Machines are those from before the hold. */
export function hasObservedGeneration({ object }: Pick<Group, 'object'>): boolean {
  return (numberAt(object, 'status.observedGeneration') ?? 0) >= (object.metadata.generation ?? 0);
}

/** A MachinePool need have no Machines. Its provider then chooses among all its Nodes. */
export function nodesWithoutMachines({ machines, object }: Group): Outgoing[] {
  const names = objectsAt(object, 'status.nodeRefs').flatMap((ref) => textAt(ref, 'name') ?? []);
  return machines.length === 0 ? names.map((node) => ({ name: node, node })) : [];
}
