import { clusterView, memberView, workersView } from '../api/cluster-api.js';
import { INVENTORIES, standingOf } from '../hosts/registry.js';
import { Kind } from '../kube/kinds.js';
import { Label } from '../kube/names.js';
import { type KubeObject, qualifiedName, type ResourceType } from '../kube/objects.js';
import { DEFAULT_HARDWARE_NAMESPACE, MANAGERS, SOURCE_APIS } from '../managers/registry.js';
import { compareText, groupBy, sortedBy } from '../support/collections.js';
import { type Cluster, clusterKey, groupsOf } from './cluster.js';
import { type Bmc, type Host, hostId } from './host.js';
import { type Machine, ownerName } from './machine.js';
import { Objects } from './objects.js';
import { readControlPlane, readMachine, readWorkerGroup } from './read-group.js';

/** A management cluster as the planner and the applier both see it. */
export interface Fleet {
  objects: Objects;
  hardwareNamespace: string;
  /** By `clusterKey`. */
  clusters: ReadonlyMap<string, Cluster>;
  /** By id, in the order in which the provider claims equally preferred spares. */
  hosts: ReadonlyMap<string, Host>;
  /** Includes those that no host uses. */
  bmcs: readonly Bmc[];
}

export const MEMBER_KINDS = [Kind.machineDeployment, Kind.machinePool, Kind.machineSet, Kind.machine];

/** Machines whose objects are the very ones that `earlier` was read from are not read again. */
export function readFleet(
  all: readonly KubeObject[],
  knownHardwareNamespace?: string,
  earlier?: Fleet,
): Fleet {
  const objects = new Objects(all);
  const hardwareNamespace = knownHardwareNamespace ?? hardwareNamespaceOf(objects);
  const membersOf = membersByCluster(objects);
  const machineOf = machineReader(objects, hardwareNamespace, earlier);
  const readers = MANAGERS.map((manager) => ({ manager, read: manager.readerFor(objects) }));
  const clusters = sortedBy(objects.ofType(Kind.cluster), qualifiedName).flatMap((object): Cluster[] => {
    const { name, namespace = 'default' } = object.metadata;
    for (const { manager, read } of readers) {
      const managed = read(object);
      const cluster = managed && { name, namespace, object, manager, ...managed };
      if (cluster) return [{ ...cluster, ...readGroups(cluster, membersOf(object), objects, machineOf) }];
    }
    return [];
  });
  const bmcs = new Map(
    INVENTORIES.flatMap(({ bmcKind, readBmc }) =>
      objects.ofType(bmcKind).map((object) => [object, readBmc(object)] as const),
    ),
  );
  const hosts = INVENTORIES.flatMap((inventory) =>
    sortedBy(objects.ofType(inventory.hostKind), qualifiedName).map((object): Host => {
      const bmc = objects.get(inventory.bmcRefOf(object));
      const { labels, namespace, reservedFor, availability, isInstalledByOthers } = standingOf(
        object,
        inventory,
      );
      const id = hostId(object.metadata, hardwareNamespace);
      const owner = inventory.ownerOf(object);
      return {
        id,
        object,
        inventory,
        labels,
        namespace,
        reservedFor,
        availability,
        isInstalledByOthers,
        owner,
        bmc: bmc && bmcs.get(bmc),
      };
    }),
  );
  return {
    objects,
    hardwareNamespace,
    bmcs: [...bmcs.values()],
    clusters: new Map(clusters.map((cluster) => [clusterKey(cluster), cluster])),
    hosts: new Map(hosts.map((host) => [host.id, host])),
  };
}

/** Where a CSV's hosts belong: a manager's own namespace, else wherever most hosts or clusters already are. */
export function hardwareNamespaceOf(objects: Objects): string {
  const own = SOURCE_APIS.find(({ kind }) => objects.ofType(kind).length > 0);
  if (own) return own.namespace;
  const hardware = INVENTORIES.flatMap(({ hostKind }) => objects.ofType(hostKind));
  const residents = sortedBy(hardware.length > 0 ? hardware : objects.ofType(Kind.cluster), qualifiedName);
  const byNamespace = [...groupBy(residents, (object) => object.metadata.namespace)];
  return byNamespace.sort(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? DEFAULT_HARDWARE_NAMESPACE;
}

/** Gives a cluster's objects of one of the `MEMBER_KINDS`. */
function membersByCluster(objects: Objects) {
  const clusterOf = (member: KubeObject) =>
    memberView.readField(member, 'clusterName') ?? member.metadata.labels?.[Label.cluster];
  const indexOf = (type: ResourceType) => {
    const byNamespace = groupBy(objects.ofType(type), ({ metadata }) => metadata.namespace);
    return new Map([...byNamespace].map(([namespace, members]) => [namespace, groupBy(members, clusterOf)]));
  };
  const indexes = new Map<ResourceType, ReturnType<typeof indexOf>>(
    MEMBER_KINDS.map((type) => [type, indexOf(type)]),
  );
  return ({ metadata }: KubeObject) =>
    (type: ResourceType) =>
      indexes.get(type)?.get(metadata.namespace)?.get(metadata.name) ?? [];
}

function machineReader(objects: Objects, hardwareNamespace: string, earlier?: Fleet) {
  const known = new Map<KubeObject, Machine>();
  for (const { machines } of [...(earlier?.clusters.values() ?? [])].flatMap(groupsOf))
    for (const machine of machines) known.set(machine.object, machine);
  const present = new Set<KubeObject | undefined>(earlier && objects.all);
  return (object: KubeObject) => {
    const machine = known.get(object);
    return machine && present.has(machine.infrastructure)
      ? machine
      : readMachine(object, objects, hardwareNamespace);
  };
}

function readGroups(
  { name, object, source }: Pick<Cluster, 'name' | 'object' | 'source'>,
  ofType: (type: ResourceType) => KubeObject[],
  objects: Objects,
  machineOf: ReturnType<typeof machineReader>,
): Pick<Cluster, 'controlPlane' | 'workers'> {
  const machines = ofType(Kind.machine)
    .map(machineOf)
    .sort((a, b) => compareText(a.name, b.name));
  // Long names are hashed in labels, so membership goes by owner references.
  const setsByOwner = groupBy(ofType(Kind.machineSet), (set) => ownerName(set, 'MachineDeployment'));
  const machinesBySet = groupBy(machines, (machine) => ownerName(machine.object, 'MachineSet'));
  const machinesByPool = groupBy(machines, (machine) => ownerName(machine.object, 'MachinePool'));
  const membersOf = ({ kind, metadata }: KubeObject) => {
    if (kind === 'MachinePool') return { machineSets: [], machines: machinesByPool.get(metadata.name) ?? [] };
    const sets = setsByOwner.get(metadata.name) ?? [];
    return {
      machineSets: sets.map(workersView.read),
      machines: sets.flatMap((set) => machinesBySet.get(set.metadata.name) ?? []),
    };
  };
  const nameOf = ({ metadata }: KubeObject) => {
    // A group that is rendered from a source is named after its cluster.
    if (source && metadata.name.startsWith(`${name}-`)) return metadata.name.slice(name.length + 1);
    return (
      metadata.labels?.[Label.topologyDeployment] ?? metadata.labels?.[Label.topologyPool] ?? metadata.name
    );
  };
  const controlPlane = objects.get(clusterView.readField(object, 'controlPlane'));
  const controlPlaneMachines = machines.filter(
    ({ object }) => Label.controlPlane in (object.metadata.labels ?? {}),
  );
  const workers = sortedBy([...ofType(Kind.machineDeployment), ...ofType(Kind.machinePool)], nameOf);
  return {
    controlPlane: controlPlane && readControlPlane(controlPlane, controlPlaneMachines, objects),
    workers: workers.map((worker) => readWorkerGroup(nameOf(worker), worker, membersOf(worker), objects)),
  };
}
