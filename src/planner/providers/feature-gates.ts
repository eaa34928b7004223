import { Kind } from '../../kube/kinds.js';
import { objectName, type ResourceType } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { listOf } from '../../support/words.js';
import type { Replacement } from './settings.js';

/** Cluster API reconciles each kind only while its gate is on. See `setupReconcilers` in its `main.go`. */
const GATES: { gate: string; variable: string; kind: ResourceType }[] = [
  { gate: 'ClusterTopology', variable: 'CLUSTER_TOPOLOGY', kind: Kind.clusterClass },
  { gate: 'MachinePool', variable: 'EXP_MACHINE_POOL', kind: Kind.machinePool },
  { gate: 'RuntimeSDK', variable: 'EXP_RUNTIME_SDK', kind: Kind.extension },
];

/**
 * clusterctl does not record the variables of an installation, so one that is not set again turns its gate off. A
 * bundled release reads no variables, and has only the warning that its settings are reset.
 */
export function gatesTurnedOff({ title, place, before, release }: Replacement, objects: Objects): Finding[] {
  const isTurnedOff = (gate: string) =>
    Object.entries(release.deployments).some(([name, settings]) =>
      Object.entries(settings).some(
        ([key, value]) =>
          key.endsWith(` --feature-gates ${gate}`) && value === 'false' && before[name]?.[key] === 'true',
      ),
    );
  return GATES.flatMap(({ gate, variable, kind }) => {
    const users = objects.ofType(kind).map(objectName);
    if (users.length === 0 || release.bundled || !isTurnedOff(gate)) return [];
    const message = `${title} would turn off the feature gate ${gate}, which is needed for ${listOf(users)}. Set ${variable}=true in the environment or in clusterctl.yaml.`;
    return blocker('provider-gate-in-use', message, place);
  });
}
