import { generationView, type Workers, workersView } from '../api/cluster-api.js';
import { profileOf } from '../control-planes/registry.js';
import type { HostInventory } from '../hosts/inventory.js';
import { type KubeObject, type ObjectRef, objectKey } from '../kube/objects.js';
import type { Machine, Outgoing } from './machine.js';
import type { HostSelector } from './selector.js';
import type { Strategy } from './strategy.js';

export type Role = 'control-plane' | 'worker';

/** A control plane, MachineDeployment or MachinePool, with its Machines. */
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
  /** That of its machine template's provider, if it has one. */
  inventory?: HostInventory;
  selector?: HostSelector;
  /** Its controller has been told to leave it alone, by refit or by anyone else. */
  held: boolean;
  machines: Machine[];
  machineSets: Workers[];
  /** See `ControlPlaneProfile` for these two. A hosted control plane has no replicas here, since they are pods. */
  isHosted?: boolean;
  isUnbrakable?: boolean;
  /** The size that refit has set for the moment. The other fields, and `object`, are as their owner wrote them. */
  steeredSize?: number;
  /** As its controller last counted them. */
  readyCount?: number;
  upToDateCount?: number;
  /** Those of a MachinePool. */
  nodes: string[];
}

/** The fields of a MachineDeployment or MachineSet whose change replaces machines. */
function machineFieldsOf(set: Workers) {
  return {
    'Machine template': set.template && objectKey(set.template),
    'Bootstrap template': set.bootstrap && objectKey(set.bootstrap),
    Version: set.version,
    'Failure domain': set.failureDomain,
    'Bootstrap Secret': set.bootstrapSecret,
  };
}

export const machineTemplateKey = (set: Workers) => JSON.stringify(Object.values(machineFieldsOf(set)));

/** The names of those in which a MachineSet differs from its group. */
export function fieldsApart(set: Workers, { object }: Pick<Group, 'object'>): string[] {
  const wanted = new Map(Object.entries(machineFieldsOf(workersView.read(object))));
  return Object.entries(machineFieldsOf(set)).flatMap(([name, value]) =>
    value === wanted.get(name) ? [] : name,
  );
}

/** The newest MachineSet that matches the group's machine template. After a forced rollout, an older one does too. */
export function currentMachineSet(group: Pick<Group, 'object' | 'machineSets'>): Workers | undefined {
  const wanted = machineTemplateKey(workersView.read(group.object));
  const created = ({ object }: Workers) => Date.parse(object.metadata.creationTimestamp ?? '') || 0;
  const matching = group.machineSets.filter((set) => machineTemplateKey(set) === wanted);
  return matching.sort((a, b) => created(b) - created(a))[0];
}

/** `gpu`, or `control plane`. */
export function groupLabel(group: { role: Role; group?: string }): string {
  return group.group ?? 'control plane';
}

/** False while a group is held after an edit. The conditions on its Machines then date from before the hold. */
export function hasObservedGeneration({ object }: Pick<Group, 'object'>): boolean {
  const { observed = 0 } = generationView.read(object);
  return profileOf(object)?.hasObserved?.(object) ?? observed >= (object.metadata.generation ?? 0);
}

/** The Nodes of a MachinePool that has no Machines. Its provider may remove any of them. */
export function nodesWithoutMachines({ machines, nodes }: Group): Outgoing[] {
  return machines.length === 0 ? nodes.map((node) => ({ name: node, node })) : [];
}
