import { Kind } from '../../../kube/kinds.js';
import { Label } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { isDefined } from '../../../support/collections.js';
import { clusterNameOf } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { condition, controllerOf } from '../common.js';
import {
  clusterOf,
  createMachine,
  isAvailable,
  isChosenToLeave,
  isDeleting,
  isPaused,
  labelAsMember,
  machinesOf,
  machineTemplateOf,
  nodeOf,
  replicasOf,
  versionOf,
} from './machines.js';
import { census, report, reportPaused } from './status.js';

const FINALIZER = 'machinepool.cluster.x-k8s.io';

async function addMachines(pool: KubeObject, count: number, pass: Pass): Promise<void> {
  const provider = pass.require(machineTemplateOf(pool), 'infrastructure pool');
  const order = {
    owner: pool,
    cluster: clusterNameOf(pool) ?? '',
    template: { ...provider, spec: {} },
    labels: { [Label.machinePool]: pool.metadata.name },
    spec: { version: versionOf(pool) },
  };
  for (let made = 0; made < count; made++) await createMachine(order, pass);
}

/** How a pool rolls is up to its provider. This one follows the version alone, with one extra machine at a time. */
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
  const firstToGo = machines.find(isChosenToLeave) ?? outdated[0] ?? machines[0];
  const surplus = machines.length > replicas ? firstToGo : undefined;
  if (machines.length < replicas) await addMachines(pool, replicas - machines.length, pass);
  else if (settled && surplus) await pass.delete(surplus);
  else if (settled && outdated.length > 0) await addMachines(pool, 1, pass);

  const { fields, legacyFields, v1beta2, available } = census(
    pool,
    replicas,
    machines,
    machines.length - outdated.length,
  );
  const nodeRefs = machines
    .map(nodeOf)
    .filter(isDefined)
    .map((name) => ({ kind: 'Node', name }));
  await report(
    pool,
    {
      fields: { ...fields, nodeRefs, phase: settled && machines.length === replicas ? 'Running' : 'Scaling' },
      conditions: [condition('Paused', false)],
      v1beta1: { fields: { ...legacyFields, availableReplicas: available } },
      v1beta2,
    },
    pass,
  );
});
