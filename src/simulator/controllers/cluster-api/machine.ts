// Mirrors `machine_controller_phases.go` and `machine_controller_status.go` in `internal/controllers/machine/`.
import { Kind } from '../../../kube/kinds.js';
import type { KubeObject } from '../../../kube/objects.js';
import { textAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { infrastructureOf, isProvisioned } from '../../upstream.js';
import { condition, controlledBy, controllerOf } from '../common.js';
import { isInitialized } from './cluster.js';
import { removeMachine } from './machine-deletion.js';
import {
  clusterOf,
  getsNoNode,
  hasNode,
  hostOf,
  isControlPlaneMachine,
  isDeleting,
  isPaused,
  MACHINE_FINALIZER,
  nodeOf,
} from './machines.js';
import { nodeHealth, nodeInfo, readinessOf, registers, runKubelet } from './nodes.js';
import { report } from './status.js';

const COMPONENTS = ['APIServerPod', 'ControllerManagerPod', 'SchedulerPod', 'EtcdPod', 'EtcdMember'];

interface MachineState {
  bootstrapped: boolean;
  provisioned: boolean;
  node?: string;
}

function phaseOf({ bootstrapped, provisioned, node }: MachineState): string {
  if (node) return 'Running';
  if (provisioned) return 'Provisioned';
  return bootstrapped ? 'Provisioning' : 'Pending';
}

function reportProgress(machine: KubeObject, progress: MachineState, pass: Pass): Promise<void> {
  const { bootstrapped, provisioned, node } = progress;
  const readiness = node ? readinessOf(machine, pass) : undefined;
  const healthy = readiness === 'True';
  const components = node && isControlPlaneMachine(machine) ? COMPONENTS : [];
  const shared = [
    condition('Ready', healthy),
    condition('InfrastructureReady', provisioned),
    ...components.map((component) => condition(`${component}Healthy`, healthy)),
  ];
  return report(machine, pass, {
    fields: {
      observedGeneration: machine.metadata.generation,
      phase: phaseOf(progress),
      ...(node && { nodeRef: { name: node }, nodeInfo: nodeInfo(machine) }),
    },
    conditions: [
      ...shared,
      nodeHealth('v1beta2', readiness),
      condition('Available', healthy),
      condition('Deleting', false),
    ],
    v1beta1: {
      fields: { bootstrapReady: bootstrapped, infrastructureReady: provisioned },
      conditions: [...shared, nodeHealth('v1beta1', readiness)],
    },
    v1beta2: {
      initialization: { bootstrapDataSecretCreated: bootstrapped, infrastructureProvisioned: provisioned },
    },
  });
}

async function bringUp(stored: KubeObject, cluster: KubeObject | undefined, pass: Pass): Promise<void> {
  const infrastructure = pass.get(infrastructureOf(stored));
  if (infrastructure)
    await pass.patch(infrastructure, { metadata: { ownerReferences: controlledBy(stored) } });

  const bootstrapped = hasNode(stored) || isControlPlaneMachine(stored) || isInitialized(cluster);
  const provisioned = hasNode(stored) || (infrastructure !== undefined && isProvisioned(infrastructure));
  const dataSecretName = textAt(stored, 'spec.bootstrap.dataSecretName') ?? stored.metadata.name;
  const machine = await pass.patch(stored, {
    spec: {
      bootstrap: bootstrapped ? { dataSecretName } : undefined,
      providerID: provisioned ? textAt(infrastructure, 'spec.providerID') : undefined,
    },
  });

  const node =
    nodeOf(machine) ??
    (provisioned && !getsNoNode(machine, pass) && registers(machine, pass) ? hostOf(machine) : undefined);
  if (node) await runKubelet(machine, node, pass);
  await reportProgress(machine, { bootstrapped, provisioned, node }, pass);
}

export const machineController = controllerOf(Kind.machine, async (machine, pass) => {
  await pass.addFinalizer(machine, MACHINE_FINALIZER);
  const cluster = clusterOf(machine, pass);
  if (isPaused(machine, cluster)) return;
  await (isDeleting(machine) ? removeMachine(machine, pass) : bringUp(machine, cluster, pass));
});
