import {
  type GroupFields,
  infrastructureView,
  machineView,
  type Workers,
  workersView,
} from '../api/cluster-api.js';
import { clusterApiVersionOf } from '../api/versions.js';
import { profileOf, readerOf } from '../control-planes/registry.js';
import { INVENTORIES, inventoryOf, selectorOfTemplate } from '../hosts/registry.js';
import { Kind } from '../kube/kinds.js';
import { Annotation } from '../kube/names.js';
import { hasCondition, isType, type KubeObject } from '../kube/objects.js';
import { isDefined } from '../support/collections.js';
import { currentMachineSet, type Group } from './group.js';
import { hostId } from './host.js';
import { type Machine, ownerName, templateOf } from './machine.js';
import type { Objects } from './objects.js';
import { steeredSizeOf, withoutSteering } from './steering.js';
import { POOL_STRATEGY, workerStrategy } from './strategy.js';

function withUpToDate(machine: Machine, upToDate: boolean): Machine {
  return machine.upToDate === upToDate ? machine : { ...machine, upToDate };
}

/**
 * Its group decides `upToDate`. The field is there already, because V8 gives each `{ ...copy, newField }` a hidden class
 * of its own, which makes every later read of every Machine several times slower.
 */
export function readMachine(object: KubeObject, objects: Objects, hardwareNamespace: string): Machine {
  const { name } = object.metadata;
  const { version, node, kubeletVersion, ...fields } = machineView.read(object);
  const infrastructure = objects.get(fields.infrastructure);
  const providerId =
    (infrastructure && infrastructureView.readField(infrastructure, 'providerId')) ?? fields.providerId;
  const claimed = INVENTORIES.map((inventory) => inventory.hostOf(providerId, infrastructure)).find(
    isDefined,
  );
  const deleting = object.metadata.deletionTimestamp !== undefined;
  const health = clusterApiVersionOf(object) === 'v1beta1' ? 'NodeHealthy' : 'Available';
  // `Available` covers a Machine's etcd member, and `NodeHealthy` does not.
  const isSound =
    hasCondition(object, health, 'True') &&
    (health === 'Available' || !hasCondition(object, 'EtcdMemberHealthy', 'False'));
  const healthy = node !== undefined && !deleting && isSound;
  const host = claimed && hostId(claimed, hardwareNamespace);
  return {
    name,
    object,
    version,
    infrastructure,
    config: objects.get(fields.config),
    host,
    node,
    hasJoined: node !== undefined,
    kubeletVersion,
    deleting,
    healthy,
    upToDate: false,
  };
}

/** With no Node to go by, such a Machine counts as healthy once it is provisioned. */
function asNodeless(machine: Machine): Machine {
  if (machine.node || !machineView.readField(machine.object, 'providerId')) return machine;
  return { ...machine, hasJoined: true, healthy: !machine.deleting };
}

export function readControlPlane(stored: KubeObject, members: Machine[], objects: Objects): Group {
  const object = withoutSteering(stored);
  const { isHosted, isUnbrakable, fits, lacksNodes } = profileOf(object) ?? {};
  const { view, strategyOf } = readerOf(object);
  const fields = view.read(object);
  const { version, template } = fields;
  const strategy = strategyOf(fields.strategy, fields.replicas ?? 1);
  // Only the UpToDate condition shows that a Machine was built with other settings.
  const isUpToDate = (machine: Machine) =>
    (fits?.(machine, object) ?? machine.version === version) &&
    (strategy.type === 'InPlace' ||
      ((templateOf(machine) ?? template?.name) === template?.name &&
        !hasCondition(machine.object, 'UpToDate', 'False')));
  const machines = (lacksNodes?.(object, members) ? members.map(asNodeless) : members).map((machine) =>
    withUpToDate(machine, isUpToDate(machine)),
  );
  return {
    role: 'control-plane',
    ...commonParts(fields, objects),
    ...(isHosted && { replicas: 0 }),
    ...(view.shape.upToDateCount?.isLacking && { upToDateCount: machines.filter(isUpToDate).length }),
    isHosted,
    isUnbrakable,
    steeredSize: steeredSizeOf(stored),
    strategy,
    machines,
    machineSets: [],
    nodes: [],
  };
}

export function readWorkerGroup(
  name: string,
  object: KubeObject,
  members: { machineSets: Workers[]; machines: Machine[] },
  objects: Objects,
): Group {
  const fields = workersView.read(object);
  const common = commonParts(fields, objects);
  const { version } = fields;
  const strategy = isType(object, Kind.machinePool)
    ? POOL_STRATEGY
    : workerStrategy(fields.strategy, common.replicas);
  const currentSet = currentMachineSet({ object, machineSets: members.machineSets })?.object.metadata.name;
  // An in-place upgrade ends by rewriting the MachineSet. If the version stays the same, that is the only sign of it.
  const awaitsUpgrader =
    strategy.type === 'InPlace' &&
    currentSet === undefined &&
    members.machineSets.some((set) => set.version === version);
  const isUpToDate = (machine: Machine) =>
    strategy.type === 'InPlace' || strategy.type === 'Provider'
      ? (machine.version ?? version) === version && !awaitsUpgrader
      : currentSet !== undefined && ownerName(machine.object, 'MachineSet') === currentSet;
  return {
    role: 'worker',
    ...common,
    name,
    strategy,
    bootstrapTemplate: fields.bootstrap,
    nodes: fields.nodes.flatMap((node) => node.name ?? []),
    machines: members.machines.map((machine) => withUpToDate(machine, isUpToDate(machine))),
    machineSets: members.machineSets,
  };
}

function commonParts(fields: GroupFields & { object: KubeObject }, objects: Objects) {
  const { object, version, replicas = 1, template, readyCount, upToDateCount } = fields;
  const annotations = object.metadata.annotations ?? {};
  return {
    object,
    version,
    replicas,
    readyCount,
    upToDateCount,
    autoscaled:
      (Annotation.autoscalerMin in annotations && Annotation.autoscalerMax in annotations) ||
      (annotations[Annotation.replicasManagedBy] ?? 'false') !== 'false',
    infrastructureTemplate: template,
    inventory: inventoryOf(template),
    selector: selectorOfTemplate(objects.get(template), object),
    held: Annotation.paused in annotations,
  };
}
