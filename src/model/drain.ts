import { type Budget, budgetView, type Pod, podView } from '../api/kubernetes.js';
import { Kind } from '../kube/kinds.js';
import { matchesLabels } from '../kube/label-selector.js';
import { hasCondition, type KubeObject, qualifiedName } from '../kube/objects.js';
import { groupBy, unique } from '../support/collections.js';
import { listOf } from '../support/words.js';
import { Objects } from './objects.js';
import { labelSelectorSchema } from './selector.js';

const MIRROR_POD = 'kubernetes.io/config.mirror';

/** A PodDisruptionBudget that would refuse to evict these pods. Both go by `namespace/name`. */
interface RefusingBudget {
  budget: string;
  pods: string[];
}

/** A DaemonSet's pod or a static one. A drain leaves it alone, and the next node gets its own. */
export function staysWithItsNode({
  metadata: { ownerReferences = [], annotations = {} },
}: KubeObject): boolean {
  return (
    MIRROR_POD in annotations || ownerReferences.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node')
  );
}

/** Takes a workload cluster's pods and budgets, and returns a function that says what blocks a node's drain. */
export function refusingBudgets(workload: readonly KubeObject[]): (node: string) => RefusingBudget[] {
  const objects = new Objects(workload);
  const podsByNode = groupBy(
    objects.ofType(Kind.pod).map(podView.read).filter(isEvicted),
    ({ node }) => node,
  );
  const budgetsByNamespace = groupBy(
    objects.ofType(Kind.disruptionBudget).map(budgetView.read),
    ({ object }) => object.metadata.namespace,
  );

  return (node) => {
    const pods = podsByNode.get(node) ?? [];
    const refusals = pods.flatMap(({ object: pod }) => {
      const covering = (budgetsByNamespace.get(pod.metadata.namespace) ?? []).filter((budget) =>
        covers(budget, pod),
      );
      // The eviction API turns down any pod that two budgets cover.
      const refusing = covering.filter((budget) => covering.length > 1 || refuses(budget, pod));
      return refusing.map((budget) => ({ budget: qualifiedName(budget.object), pod: qualifiedName(pod) }));
    });
    return [...groupBy(refusals, ({ budget }) => budget)].map(([budget, refused]) => ({
      budget,
      pods: refused.map(({ pod }) => pod),
    }));
  };
}

/** Each budget that would hold up one of these drains, and what to say of it. */
export function blockedEvictions(
  drains: readonly { host: string; node: string }[],
  workload: readonly KubeObject[],
) {
  const budgetsOn = refusingBudgets(workload);
  const refusals = drains.flatMap(({ host, node }) =>
    budgetsOn(node).flatMap(({ budget, pods }) => pods.map((pod) => ({ budget, pod: `${pod} on ${host}` }))),
  );
  return [...groupBy(refusals, ({ budget }) => budget)].map(([budget, refused]) => ({
    budget,
    message:
      `PodDisruptionBudget ${budget} allows no eviction and covers ${listOf(unique(refused.map(({ pod }) => pod)).sort())}. ` +
      'Apply will wait there until the budget allows it: add a replica or relax the budget.',
  }));
}

/** No budget protects a pod that is not running. */
function isEvicted({ object: pod, phase = '' }: Pod): boolean {
  return (
    pod.metadata.deletionTimestamp === undefined &&
    !staysWithItsNode(pod) &&
    !['Succeeded', 'Failed', 'Pending'].includes(phase)
  );
}

function covers(budget: Budget, pod: KubeObject): boolean {
  const selector = labelSelectorSchema.safeParse(budget.selector).data;
  return selector !== undefined && matchesLabels(selector, pod.metadata.labels ?? {});
}

function refuses(budget: Budget, pod: KubeObject): boolean {
  const { disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0, unhealthyPolicy } = budget;
  if (disruptionsAllowed > 0) return false;
  if (!hasCondition(pod, 'Ready', 'False')) return true;
  return unhealthyPolicy !== 'AlwaysAllow' && currentHealthy < desiredHealthy;
}
