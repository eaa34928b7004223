import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import { isLocalVolume } from '../model/drain.js';
import { objectAt, objectsAt, textAt } from '../support/json.js';

/** What could hold up a drain in a workload cluster, or of one of its nodes. */
export async function observeDrains(workload: KubeReader, node?: string): Promise<KubeObject[]> {
  const [budgets, volumes] = await Promise.all([
    workload.list(Kind.disruptionBudget),
    workload.list(Kind.persistentVolume).then((all) => all.filter(isLocalVolume)),
  ]);
  const namespaces = new Set([
    ...budgets.map((budget) => budget.metadata.namespace),
    ...volumes.map((volume) => textAt(volume, 'spec.claimRef.namespace')),
  ]);
  if (namespaces.size === 0) return [];
  const pods = await workload.list(Kind.pod, { fieldSelector: node && `spec.nodeName=${node}` });
  return [
    ...budgets.map((budget) => ({ ...identityOf(budget), spec: budget.spec, status: budgetStatus(budget) })),
    ...volumes.map(trimVolume),
    ...pods.filter((pod) => namespaces.has(pod.metadata.namespace)).map(trimPod),
  ];
}

// Workloads keep secrets in their environment and annotations, so only what is named here is taken.
function identityOf({
  apiVersion,
  kind,
  metadata: { name, namespace, deletionTimestamp },
}: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, deletionTimestamp } };
}

function budgetStatus(budget: KubeObject) {
  const { disruptionsAllowed, currentHealthy, desiredHealthy } = objectAt(budget, 'status') ?? {};
  return { disruptionsAllowed, currentHealthy, desiredHealthy };
}

function trimVolume(volume: KubeObject): KubeObject {
  const { local, hostPath, claimRef } = objectAt(volume, 'spec') ?? {};
  return { ...identityOf(volume), spec: { local, hostPath, claimRef } };
}

function trimPod(pod: KubeObject): KubeObject {
  const { metadata, ...type } = identityOf(pod);
  const { labels, ownerReferences } = pod.metadata;
  return {
    ...type,
    metadata: { ...metadata, labels, ownerReferences },
    spec: {
      nodeName: textAt(pod, 'spec.nodeName'),
      volumes: objectsAt(pod, 'spec.volumes').filter((volume) => volume.persistentVolumeClaim),
    },
    status: {
      phase: textAt(pod, 'status.phase'),
      conditions: objectsAt(pod, 'status.conditions')
        .filter(({ type }) => type === 'Ready')
        .map(({ type, status }) => ({ type, status })),
    },
  };
}
