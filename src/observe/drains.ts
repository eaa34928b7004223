import type { KubeReader, ListOptions } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { type KubeObject, keyOf } from '../kube/objects.js';
import {
  boundClaim,
  claimsOf,
  ephemeralClaimsOf,
  isOnNodeDisk,
  writableHostPaths,
} from '../model/local-data.js';
import { affinityOf } from '../model/node-affinity.js';
import { unique, uniqueBy } from '../support/collections.js';
import { objectAt, objectsAt, textAt } from '../support/json.js';

/** What could hold up a drain, or be lost by one, in a workload cluster or on one of its nodes. */
export async function observeDrains(workload: KubeReader, node?: string): Promise<KubeObject[]> {
  const [budgets, allVolumes] = await Promise.all([
    workload.list(Kind.disruptionBudget),
    workload.list(Kind.persistentVolume),
  ]);
  const volumes = allVolumes.filter(
    (volume) => boundClaim(volume) && (isOnNodeDisk(volume) || affinityOf(volume).length > 0),
  );
  const [nodes, pods] = await Promise.all([
    readNodes(workload, volumes),
    readPods(workload, { budgets, volumes }, node),
  ]);
  return [...budgets.map(trimBudget), ...volumes.map(trimVolume), ...nodes, ...pods];
}

/** With only the labels that the volumes test. */
async function readNodes(workload: KubeReader, volumes: KubeObject[]): Promise<KubeObject[]> {
  const keys = new Set(volumes.flatMap((volume) => affinityOf(volume).flat()).map(({ key }) => key));
  const nodes = keys.size > 0 ? await workload.list(Kind.node, { metadataOnly: true }) : [];
  return nodes.map(({ metadata: { name, labels = {} } }) => ({
    apiVersion: 'v1',
    kind: Kind.node.kind,
    metadata: { name, labels: Object.fromEntries(Object.entries(labels).filter(([key]) => keys.has(key))) },
  }));
}

async function readPods(
  workload: KubeReader,
  { budgets, volumes }: Record<'budgets' | 'volumes', KubeObject[]>,
  node?: string,
): Promise<KubeObject[]> {
  const budgeted = new Set(budgets.map(({ metadata }) => metadata.namespace));
  const claims = new Set(volumes.map(boundClaim));
  const matters = (pod: KubeObject) =>
    budgeted.has(pod.metadata.namespace) ||
    [...claimsOf(pod), ...ephemeralClaimsOf(pod)].some((claim) => claims.has(claim)) ||
    writableHostPaths(pod).length > 0;

  // Only its pods tell where a volume without an affinity lies, and they may be on other nodes.
  const namespaces = volumes
    .filter((volume) => affinityOf(volume).length === 0)
    .map((volume) => textAt(volume, 'spec.claimRef.namespace'));
  const lists: ListOptions[] = node
    ? [{ fieldSelector: `spec.nodeName=${node}` }, ...unique(namespaces).map((namespace) => ({ namespace }))]
    : [{}];
  const pods: KubeObject[] = [];
  for (const options of lists) {
    for await (const page of workload.pages(Kind.pod, options))
      pods.push(...page.filter(matters).map(trimPod));
  }
  return uniqueBy(pods, keyOf);
}

// Workloads keep secrets in their environment, annotations and mount options, so only what is named here is taken.
function identityOf({
  apiVersion,
  kind,
  metadata: { name, namespace, deletionTimestamp },
}: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, deletionTimestamp } };
}

function trimBudget(budget: KubeObject): KubeObject {
  const { disruptionsAllowed, currentHealthy, desiredHealthy } = objectAt(budget, 'status') ?? {};
  const status = { disruptionsAllowed, currentHealthy, desiredHealthy };
  return { ...identityOf(budget), spec: budget.spec, status };
}

function trimVolume(volume: KubeObject): KubeObject {
  const { local, hostPath, nodeAffinity } = objectAt(volume, 'spec') ?? {};
  const { namespace, name } = objectAt(volume, 'spec.claimRef') ?? {};
  return { ...identityOf(volume), spec: { local, hostPath, nodeAffinity, claimRef: { namespace, name } } };
}

function trimPod(pod: KubeObject): KubeObject {
  const { metadata, ...type } = identityOf(pod);
  const { labels, ownerReferences } = pod.metadata;
  const claimed = objectsAt(pod, 'spec.volumes')
    .filter(({ persistentVolumeClaim, ephemeral }) => persistentVolumeClaim ?? ephemeral)
    .map(({ name, persistentVolumeClaim, ephemeral }) => ({
      name,
      persistentVolumeClaim,
      ephemeral: ephemeral && {},
    }));
  return {
    ...type,
    metadata: { ...metadata, labels, ownerReferences },
    spec: { nodeName: textAt(pod, 'spec.nodeName'), volumes: [...claimed, ...writableHostPaths(pod)] },
    status: {
      phase: textAt(pod, 'status.phase'),
      conditions: objectsAt(pod, 'status.conditions')
        .filter(({ type }) => type === 'Ready')
        .map(({ type, status }) => ({ type, status })),
    },
  };
}
