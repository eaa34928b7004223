import { referenceAt } from '../api/versions.js';
import { Kind } from '../kube/kinds.js';
import { Label } from '../kube/names.js';
import { isType, type KubeObject } from '../kube/objects.js';
import { groupBy, sortedBy } from '../support/collections.js';
import { objectAt } from '../support/json.js';
import { type Group, type Role, readControlPlane, readWorkerGroup } from './group.js';
import { ownerName, readMachine } from './machine.js';
import type { Objects } from './objects.js';

/** The most that Kubernetes supports in one cluster. */
export const MOST_NODES = 5000;

/** Who turns the user's files into a control plane and worker groups. */
export type Manager = 'eks-anywhere' | 'cluster-api' | 'cluster-class';

/** The namespace is that of the Cluster API objects, so `eksa-system` under EKS Anywhere. */
export type ClusterId = { namespace: string; name: string };

export interface Cluster extends ClusterId {
  manager: Manager;
  /** The Cluster API Cluster. */
  object: KubeObject;
  /** The EKS Anywhere Cluster that it is rendered from. */
  eksaCluster?: KubeObject;
  controlPlane?: Group;
  workers: Group[];
}

export function clusterKey({ namespace, name }: ClusterId): string {
  return `${namespace}/${name}`;
}

export function groupsOf({ controlPlane, workers }: Cluster): Group[] {
  return controlPlane ? [controlPlane, ...workers] : workers;
}

export function findGroup(
  cluster: Cluster | undefined,
  id: { role: Role; group?: string },
): Group | undefined {
  if (id.role === 'control-plane') return cluster?.controlPlane;
  return cluster?.workers.find((worker) => worker.name === id.group);
}

export interface ClusterParts {
  object: KubeObject;
  eksaCluster?: KubeObject;
  /** Its MachineDeployments, MachinePools, MachineSets and Machines. */
  members: KubeObject[];
}

export function readCluster(parts: ClusterParts, objects: Objects, hardwareNamespace: string): Cluster {
  const { object, eksaCluster, members } = parts;
  const { name, namespace = 'default' } = object.metadata;
  const ofType = (type: { group: string; kind: string }) => members.filter((member) => isType(member, type));
  const machines = sortedBy(ofType(Kind.machine), (machine) => machine.metadata.name).map((machine) =>
    readMachine(machine, objects, hardwareNamespace),
  );

  // Long names are hashed in labels, so membership goes by owner references.
  const setsByOwner = groupBy(ofType(Kind.machineSet), (set) => ownerName(set, 'MachineDeployment'));
  const machinesBySet = groupBy(machines, (machine) => ownerName(machine.object, 'MachineSet'));
  const machinesByPool = groupBy(machines, (machine) => ownerName(machine.object, 'MachinePool'));
  const membersOf = ({ kind, metadata }: KubeObject) => {
    if (kind === 'MachinePool') return { machineSets: [], machines: machinesByPool.get(metadata.name) ?? [] };
    const machineSets = setsByOwner.get(metadata.name) ?? [];
    return {
      machineSets,
      machines: machineSets.flatMap((set) => machinesBySet.get(set.metadata.name) ?? []),
    };
  };
  const nameOf = ({ metadata }: KubeObject) => {
    if (eksaCluster && metadata.name.startsWith(`${name}-`)) return metadata.name.slice(name.length + 1);
    return (
      metadata.labels?.[Label.topologyDeployment] ?? metadata.labels?.[Label.topologyPool] ?? metadata.name
    );
  };

  const controlPlane = objects.get(referenceAt(object, 'spec.controlPlaneRef'));
  const controlPlaneMachines = machines.filter(
    ({ object }) => Label.controlPlane in (object.metadata.labels ?? {}),
  );
  const workers = sortedBy([...ofType(Kind.machineDeployment), ...ofType(Kind.machinePool)], nameOf);
  return {
    name,
    namespace,
    manager: managerOf(parts),
    object,
    eksaCluster,
    controlPlane: controlPlane && readControlPlane(controlPlane, controlPlaneMachines, objects),
    workers: workers.map((worker) => readWorkerGroup(nameOf(worker), worker, membersOf(worker), objects)),
  };
}

function managerOf({ object, eksaCluster }: ClusterParts): Manager {
  if (eksaCluster) return 'eks-anywhere';
  return objectAt(object, 'spec.topology') ? 'cluster-class' : 'cluster-api';
}
