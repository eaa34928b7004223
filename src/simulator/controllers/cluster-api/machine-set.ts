// Mirrors `machineset_controller.go` and `machineset_deletion_order.go` in `internal/controllers/machineset/`.
import { Kind } from '../../../kube/kinds.js';
import { Label } from '../../../kube/names.js';
import { hasCondition, type KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { compareText } from '../../../support/collections.js';
import { objectAt, textAt, textMap } from '../../../support/json.js';
import { perObject } from '../../../support/memoized.js';
import type { Pass } from '../../engine/pass.js';
import { bootstrapTemplateOf, clusterNameOf, machineTemplateOf } from '../../upstream.js';
import { condition, controllerOf, createdAt, ownerOf } from '../common.js';
import {
  awaitsRemediation,
  clusterOf,
  createMachine,
  hasDeleteAnnotation,
  hasHealthyNode,
  hasNode,
  isDeleting,
  isPaused,
  machinesOf,
  replicasOf,
} from './machines.js';
import { failedPreflight } from './preflight.js';
import { groupStatus, report, reportPaused } from './status.js';

export const MACHINE_SET_FINALIZER = 'cluster.x-k8s.io/machineset';
export const REVISION = 'machinedeployment.clusters.x-k8s.io/revision';
export const NO_NEW_MACHINES = 'cluster.x-k8s.io/disable-machine-create';

/** An unreachable Node does not count, so a healthy Machine may go before a dead one. See `isMachineHealthy`. */
const isUnhealthy = (machine: KubeObject) =>
  !hasNode(machine) ||
  ['NodeHealthy', 'HealthCheckSucceeded'].some((type) => hasCondition(machine, type, 'False'));
const isUpToDate = perObject((machine: KubeObject) => hasCondition(machine, 'UpToDate', 'True'));

const FIRST_TO_GO = [isDeleting, hasDeleteAnnotation, isUnhealthy, () => true];
const rankOf = perObject((machine: KubeObject) => FIRST_TO_GO.findIndex((applies) => applies(machine)));
const AGE_WEIGHT: Record<string, number> = { Oldest: 1, Newest: -1 };

/** Ties go by name, which makes the default order, `Random`, alphabetical. */
function inDeletionOrder(set: KubeObject, machines: KubeObject[]): KubeObject[] {
  const weight =
    AGE_WEIGHT[textAt(set, 'spec.deletion.order') ?? textAt(set, 'spec.deletePolicy') ?? ''] ?? 0;
  return machines.toSorted(
    (a, b) =>
      rankOf(a) - rankOf(b) ||
      (weight && weight * (createdAt(a) - createdAt(b))) ||
      compareText(a.metadata.name, b.metadata.name),
  );
}

async function addMachines(set: KubeObject, count: number, pass: Pass): Promise<void> {
  const template = pass.require(machineTemplateOf(set), 'machine template');
  const bootstrap = bootstrapTemplateOf(set);
  if (bootstrap) pass.require(bootstrap, 'bootstrap template');
  const deployment = set.metadata.ownerReferences?.find(({ kind }) => kind === Kind.machineDeployment.kind);
  const order = {
    cluster: clusterNameOf(set) ?? '',
    template,
    labels: {
      ...textMap(objectAt(set, 'spec.template.metadata.labels')),
      ...(deployment && { [Label.deployment]: deployment.name }),
      [Label.machineSet]: set.metadata.name,
    },
    annotations: textMap(objectAt(set, 'spec.template.metadata.annotations')),
    spec: objectAt(set, 'spec.template.spec') ?? {},
  };
  for (let made = 0; made < count; made++) await createMachine(set, pass, order);
}

/** Only a deployment's newest set replaces its failed machines, whether or not the deployment is paused. */
function remediates(set: KubeObject, pass: Pass): boolean {
  const deployment = ownerOf(set, Kind.machineDeployment, pass);
  return !deployment || annotationOf(deployment, REVISION) === annotationOf(set, REVISION);
}

/** Gives the preflight check that failed, if one did. */
async function resize(set: KubeObject, pass: Pass): Promise<string | undefined> {
  const machines = machinesOf(set, pass);
  // A Machine on its way out keeps its place until it is gone.
  const surplus = machines.length - (isDeleting(set) ? 0 : replicasOf(set));
  if (surplus > machines.filter(isDeleting).length) {
    for (const machine of inDeletionOrder(set, machines).slice(0, surplus)) await pass.delete(machine);
  }
  const failed = machinesOf(set, pass).filter(awaitsRemediation);
  if (surplus >= 0 && failed.length === 0) return undefined;

  const obstacle = failedPreflight(set, pass);
  if (obstacle) return obstacle;
  if (failed.length > 0 && remediates(set, pass)) for (const machine of failed) await pass.delete(machine);
  if (surplus < 0 && annotationOf(set, NO_NEW_MACHINES) === undefined) await addMachines(set, -surplus, pass);
  return undefined;
}

export const machineSetController = controllerOf(Kind.machineSet, async (set, pass) => {
  await pass.addFinalizer(set, MACHINE_SET_FINALIZER);
  if (isPaused(set, clusterOf(set, pass))) return reportPaused(set, pass);
  const obstacle = await resize(set, pass);
  const machines = machinesOf(set, pass);
  if (isDeleting(set) && machines.length === 0) return pass.removeFinalizer(set, MACHINE_SET_FINALIZER);

  const upToDate = machines.filter(isUpToDate).length;
  const message = obstacle && `Blocked by the preflight check ${obstacle}`;
  await report(set, pass, groupStatus(set, machines, upToDate), {
    conditions: [condition('ScalingUp', machines.length < replicasOf(set), undefined, message)],
    v1beta1: {
      fields: { availableReplicas: machines.filter(hasHealthyNode).length },
      conditions: [condition('MachinesCreated', !obstacle, obstacle && 'PreflightCheckFailed', message)],
    },
  });
});
