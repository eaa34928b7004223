import { Kind } from '../kube/kinds.js';
import { matchesLabels } from '../kube/label-selector.js';
import { hasCondition, type KubeObject } from '../kube/objects.js';
import { groupBy } from '../support/collections.js';
import { numberAt, objectAt, textAt } from '../support/json.js';
import { qualifiedName } from './fleet.js';
import { Objects } from './objects.js';
import { labelSelectorSchema } from './selector.js';

const MIRROR_POD = 'kubernetes.io/config.mirror';

/** A PodDisruptionBudget that would refuse to evict these pods. Both go by `namespace/name`. */
export interface RefusingBudget {
  budget: string;
  pods: string[];
}

export function nodeOfPod(pod: KubeObject): string | undefined {
  return textAt(pod, 'spec.nodeName');
}

/** A DaemonSet's pod or a static one. A drain leaves it alone, and the next node gets its own. */
export function staysWithItsNode({
  metadata: { ownerReferences = [], annotations = {} },
}: KubeObject): boolean {
  return (
    MIRROR_POD in annotations || ownerReferences.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node')
  );
}

/** From a workload cluster's pods and budgets, what stands in the way of draining each node. */
export function refusingBudgets(workload: readonly KubeObject[]): (node: string) => RefusingBudget[] {
  const objects = new Objects(workload);
  const podsByNode = groupBy(objects.ofType(Kind.pod).filter(isEvicted), nodeOfPod);
  const budgetsByNamespace = groupBy(
    objects.ofType(Kind.disruptionBudget),
    (budget) => budget.metadata.namespace,
  );

  return (node) => {
    const pods = podsByNode.get(node) ?? [];
    const refusals = pods.flatMap((pod) => {
      const covering = (budgetsByNamespace.get(pod.metadata.namespace) ?? []).filter((budget) =>
        covers(budget, pod),
      );
      // The eviction API turns down any pod that two budgets cover.
      const refusing = covering.filter((budget) => covering.length > 1 || refuses(budget, pod));
      return refusing.map((budget) => ({ budget: qualifiedName(budget), pod: qualifiedName(pod) }));
    });
    return [...groupBy(refusals, ({ budget }) => budget)].map(([budget, refused]) => ({
      budget,
      pods: refused.map(({ pod }) => pod),
    }));
  };
}

/** No budget protects a pod that is not running. */
function isEvicted(pod: KubeObject): boolean {
  return (
    pod.metadata.deletionTimestamp === undefined &&
    !staysWithItsNode(pod) &&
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
