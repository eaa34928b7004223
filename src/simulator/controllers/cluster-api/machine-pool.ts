import { Kind } from '../../../kube/kinds.js';
import { Label } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import type { Pass } from '../../engine/pass.js';
import { clusterNameOf, machineTemplateOf, versionOf } from '../../upstream.js';
import { condition, controllerOf } from '../common.js';
import {
  clusterOf,
  createMachine,
  hasDeleteAnnotation,
  hasNode,
  isAvailable,
  isDeleting,
  isPaused,
  labelAsMember,
  machinesOf,
  nodeOf,
  replicasOf,
} from './machines.js';
import { replicaCounts, report, reportPaused } from './status.js';

const FINALIZER = 'machinepool.cluster.x-k8s.io';

async function addMachines(pool: KubeObject, count: number, pass: Pass): Promise<void> {
  const provider = pass.require(machineTemplateOf(pool), 'infrastructure pool');
  const order = {
    cluster: clusterNameOf(pool) ?? '',
    template: { ...provider, spec: {} },
    labels: { [Label.machinePool]: pool.metadata.name },
    spec: { version: versionOf(pool) },
  };
  for (let made = 0; made < count; made++) await createMachine(pool, pass, order);
}

/**
 * Stands in for `internal/controllers/machinepool/machinepool_controller.go` and a provider. How a pool rolls is up to
 * its provider: this one follows only the version, with one extra machine at a time.
 */
export const machinePoolController = controllerOf(Kind.machinePool, async (pool, pass) => {
  await labelAsMember(pool, clusterNameOf(pool), pass);
  await pass.addFinalizer(pool, FINALIZER);
  if (isPaused(pool, clusterOf(pool, pass))) return reportPaused(pool, pass);
  const machines = machinesOf(pool, pass);
  if (isDeleting(pool)) {
    for (const machine of machines) await pass.delete(machine);
    return machines.length === 0 ? pass.removeFinalizer(pool, FINALIZER) : undefined;
  }

  const replicas = replicasOf(pool);
  const outdated = machines.filter((machine) => versionOf(machine) !== versionOf(pool));
  const settled = machines.every(isAvailable);
  const firstToGo = machines.find(hasDeleteAnnotation) ?? outdated[0] ?? machines[0];
  const surplus = machines.length > replicas ? firstToGo : undefined;
  if (machines.length < replicas) await addMachines(pool, replicas - machines.length, pass);
  else if (settled && surplus) await pass.delete(surplus);
  else if (settled && outdated.length > 0) await addMachines(pool, 1, pass);

  const nodeRefs = machines.filter(hasNode).map((machine) => ({ kind: 'Node', name: nodeOf(machine) }));
  await report(pool, pass, replicaCounts(pool, machines, machines.length - outdated.length), {
    fields: { nodeRefs, phase: settled && machines.length === replicas ? 'Running' : 'Scaling' },
    conditions: [condition('Paused', false)],
    v1beta1: { fields: { availableReplicas: machines.filter(isAvailable).length } },
  });
});
