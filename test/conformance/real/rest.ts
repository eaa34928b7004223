// Whether Cluster API has seen every write and finished. Silence alone proves nothing on a busy machine.
import { Kind, KubeadmKind } from '../../../src/kube/kinds.js';
import { Annotation, Label } from '../../../src/kube/names.js';
import type { KubeObject } from '../../../src/kube/objects.js';
import { isDeleting } from '../../../src/simulator/controllers/cluster-api/machines.js';
import type { Mirror } from './watch.js';

export const CLUSTER_API_KINDS = [
  Kind.clusterClass,
  Kind.cluster,
  KubeadmKind.controlPlane,
  Kind.machineDeployment,
  Kind.machineSet,
  Kind.machinePool,
  Kind.machine,
];

/** v1beta1 keeps the newer status under `v1beta2`. */
const statusOf = ({ status }: KubeObject) => ({ ...status, ...status?.v1beta2 });
const conditionOf = (object: KubeObject, type: string) =>
  statusOf(object).conditions?.find((each) => each.type === type);
const isHeld = ({ metadata }: KubeObject) => Annotation.paused in (metadata.annotations ?? {});
const isSeen = ({ metadata, status }: KubeObject) => status?.observedGeneration === metadata.generation;
const revisionOf = ({ metadata }: KubeObject) =>
  Number(metadata.annotations?.['machinedeployment.clusters.x-k8s.io/revision']);

/** Whether the topology controller has worked on the Cluster's spec as it now is, and finished or failed. */
export function hasReconciledTopology(cluster: KubeObject): boolean {
  const { status, reason, observedGeneration } = conditionOf(cluster, 'TopologyReconciled') ?? {};
  const hasEnded = status === 'True' || /Failed|Deferred/.test(reason);
  return hasEnded && observedGeneration === cluster.metadata.generation;
}

/** Names whatever the controllers have yet to finish. */
export function unfinished(mirror: Mirror): string[] {
  const machines = mirror.all(Kind.machine);
  const machinesOf = ({ metadata }: KubeObject) =>
    machines.filter((machine) => machine.metadata.ownerReferences?.[0].uid === metadata.uid);
  const isFull = (owner: KubeObject) => isSeen(owner) && machinesOf(owner).length === owner.spec.replicas;
  const isCurrent = (group: KubeObject) =>
    isSeen(group) && (statusOf(group).upToDateReplicas ?? 0) === group.spec.replicas;
  // A MachineDeployment's status calls a new rollout complete for a moment, so its MachineSets are asked too.
  const isInNewestSet = (group: KubeObject) =>
    mirror
      .all(Kind.machineSet)
      .filter(({ metadata }) => metadata.labels[Label.deployment] === group.metadata.name)
      .sort((a, b) => revisionOf(b) - revisionOf(a))
      .every((set, index) => set.spec.replicas === (index === 0 ? group.spec.replicas : 0));

  const tests = {
    ClusterClass: isSeen,
    Cluster: (cluster) => isSeen(cluster) && (!cluster.spec.topology || hasReconciledTopology(cluster)),
    KubeadmControlPlane: (group) => isHeld(group) || (isCurrent(group) && isFull(group)),
    MachineDeployment: (group) => isHeld(group) || (isCurrent(group) && isInNewestSet(group)),
    MachinePool: (pool) =>
      isHeld(pool) || (isFull(pool) && pool.status.nodeRefs?.length === pool.spec.replicas),
    MachineSet: (set) => isHeld(set) || isFull(set),
    Machine: (machine) => conditionOf(machine, 'Available')?.status === 'True',
  };
  return CLUSTER_API_KINDS.flatMap((type) => mirror.all(type))
    .filter((object) => isDeleting(object) || !tests[object.kind](object))
    .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
}
