import { Kind } from '../kube/kinds.js';
import { objectName, type ResourceType } from '../kube/objects.js';
import type { Objects } from './objects.js';
import { type Settings, settingsOf } from './provider-settings.js';

/** Cluster API reconciles each kind only while its gate is on. See `setupReconcilers` in its `main.go`. */
const GATES: { gate: string; variable: string; kind: ResourceType }[] = [
  { gate: 'ClusterTopology', variable: 'CLUSTER_TOPOLOGY', kind: Kind.clusterClass },
  { gate: 'MachinePool', variable: 'EXP_MACHINE_POOL', kind: Kind.machinePool },
  { gate: 'RuntimeSDK', variable: 'EXP_RUNTIME_SDK', kind: Kind.extension },
];

/** The feature gates that some object needs, each with the names of those objects. */
export function gatesInUse(objects: Objects) {
  return GATES.flatMap(({ kind, ...gate }) => {
    const users = objects.ofType(kind).map(objectName);
    return users.length > 0 ? { ...gate, users } : [];
  });
}

/** The settings that turn this gate on. */
export const keysEnabling = (gate: string, settings: Settings = {}) =>
  Object.keys(settings).filter((key) => key.endsWith(` --feature-gates ${gate}`) && settings[key] === 'true');

/** The variables of the gates that are both needed and on. */
export function gateVariablesToKeep(objects: Objects): string[] {
  const isOn = (gate: string) =>
    objects.ofType(Kind.deployment).some((each) => keysEnabling(gate, settingsOf(each)).length > 0);
  return gatesInUse(objects).flatMap(({ gate, variable }) => (isOn(gate) ? variable : []));
}
