import { Kind } from '../kube/kinds.js';
import { matchesLabels } from '../kube/label-selector.js';
import { hasCondition, type KubeObject } from '../kube/objects.js';
import { groupBy } from '../support/collections.js';
import { numberAt, objectAt, objectsAt, textAt } from '../support/json.js';
import { Objects } from './objects.js';
import { labelSelectorSchema } from './selector.js';

/** Pods and budgets go by `namespace/name`. */
export interface DrainObstacles {
  /** The PodDisruptionBudgets that would refuse an eviction. */
  budgets: { budget: string; pods: string[] }[];
  /** Pods whose data lives on the node's own disks. */
  localPods: string[];
}

const nameOf = ({ metadata }: KubeObject) => `${metadata.namespace}/${metadata.name}`;

/** From a workload cluster's pods, budgets and volumes, what stands in the way of draining each node. */
export function drainObstacles(workload: readonly KubeObject[]): (node: string) => DrainObstacles {
  const objects = new Objects(workload);
  const podsByNode = groupBy(objects.ofType(Kind.pod).filter(isEvicted), (pod) =>
    textAt(pod, 'spec.nodeName'),
  );
  const budgetsByNamespace = groupBy(
    objects.ofType(Kind.disruptionBudget),
    (budget) => budget.metadata.namespace,
  );
  const localClaims = new Set(objects.ofType(Kind.persistentVolume).filter(isLocalVolume).map(claimOf));

  return (node) => {
    const pods = podsByNode.get(node) ?? [];
    const refusals = pods.flatMap((pod) => {
      const covering = (budgetsByNamespace.get(pod.metadata.namespace) ?? []).filter((budget) =>
        covers(budget, pod),
      );
      // The eviction API turns down any pod that two budgets cover.
      const refusing = covering.filter((budget) => covering.length > 1 || refuses(budget, pod));
      return refusing.map((budget) => ({ budget: nameOf(budget), pod: nameOf(pod) }));
    });
    return {
      budgets: [...groupBy(refusals, ({ budget }) => budget)].map(([budget, refused]) => ({
        budget,
        pods: refused.map(({ pod }) => pod),
      })),
      localPods: pods.filter((pod) => claimsOf(pod).some((claim) => localClaims.has(claim))).map(nameOf),
    };
  };
}

/** A drain leaves DaemonSet pods and static pods alone, and no budget protects a pod that is not running. */
function isEvicted(pod: KubeObject): boolean {
  const { ownerReferences = [], deletionTimestamp } = pod.metadata;
  return (
    deletionTimestamp === undefined &&
    !ownerReferences.some((owner) => owner.kind === 'DaemonSet' || owner.kind === 'Node') &&
    !['Succeeded', 'Failed', 'Pending'].includes(textAt(pod, 'status.phase') ?? '')
  );
}

function covers(budget: KubeObject, pod: KubeObject): boolean {
  const selector = labelSelectorSchema.safeParse(objectAt(budget, 'spec.selector')).data;
  return selector !== undefined && matchesLabels(selector, pod.metadata.labels ?? {});
}

function refuses(budget: KubeObject, pod: KubeObject): boolean {
  const status = (field: string) => numberAt(budget, `status.${field}`) ?? 0;
  if (status('disruptionsAllowed') > 0) return false;
  if (!hasCondition(pod, 'Ready', 'False')) return true;
  const alwaysAllowed = textAt(budget, 'spec.unhealthyPodEvictionPolicy') === 'AlwaysAllow';
  return !alwaysAllowed && status('currentHealthy') < status('desiredHealthy');
}

export function isLocalVolume(volume: KubeObject): boolean {
  return (objectAt(volume, 'spec.local') ?? objectAt(volume, 'spec.hostPath')) !== undefined;
}

function claimOf(volume: KubeObject): string {
  return `${textAt(volume, 'spec.claimRef.namespace')}/${textAt(volume, 'spec.claimRef.name')}`;
}

function claimsOf(pod: KubeObject): string[] {
  return objectsAt(pod, 'spec.volumes').map(
    (volume) => `${pod.metadata.namespace}/${textAt(volume, 'persistentVolumeClaim.claimName')}`,
  );
}
