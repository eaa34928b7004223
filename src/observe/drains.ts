import { budgetView, type Pod, podView, type Volume, volumeView } from '../api/kubernetes.js';
import type { KubeReader, ListOptions } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { conditionOf, type KubeObject, keyOf } from '../kube/objects.js';
import {
  boundClaim,
  claimsOf,
  ephemeralClaimsOf,
  isOnNodeDisk,
  writableHostPaths,
} from '../model/local-data.js';
import { affinityOf } from '../model/node-affinity.js';
import { unique, uniqueBy } from '../support/collections.js';

/** Reads what could block a drain, or be lost by one, in a workload cluster or on one of its nodes. */
export async function observeDrains(workload: KubeReader, node?: string): Promise<KubeObject[]> {
  const [budgets, allVolumes] = await Promise.all([
    workload.list(Kind.disruptionBudget),
    workload.list(Kind.persistentVolume),
  ]);
  const volumes = allVolumes
    .map(volumeView.read)
    .filter((volume) => boundClaim(volume) && (isOnNodeDisk(volume) || affinityOf(volume).length > 0));
  const [nodes, pods] = await Promise.all([
    readNodes(workload, volumes),
    readPods(workload, budgets, volumes, node),
  ]);
  return [...budgets.map(trimBudget), ...volumes.map(trimVolume), ...nodes, ...pods];
}

/** Keeps only the labels that the volumes' affinities test. */
async function readNodes(workload: KubeReader, volumes: Volume[]): Promise<KubeObject[]> {
  const keys = new Set(volumes.flatMap((volume) => affinityOf(volume).flat()).map(({ key }) => key));
  const nodes = keys.size > 0 ? await workload.list(Kind.node, { metadataOnly: true }) : [];
  return nodes.map(({ metadata: { name, labels = {} } }) => ({
    apiVersion: 'v1',
    kind: Kind.node.kind,
    metadata: { name, labels: Object.fromEntries(Object.entries(labels).filter(([key]) => keys.has(key))) },
  }));
}

async function readPods(workload: KubeReader, budgets: KubeObject[], volumes: Volume[], node?: string) {
  const budgeted = new Set(budgets.map(({ metadata }) => metadata.namespace));
  const claims = new Set(volumes.map(boundClaim));
  const matters = (pod: Pod) =>
    budgeted.has(pod.object.metadata.namespace) ||
    [...claimsOf(pod), ...ephemeralClaimsOf(pod)].some((claim) => claims.has(claim)) ||
    writableHostPaths(pod).length > 0;

  // A volume without an affinity can be located only through its pods, which may be on other nodes.
  const namespaces = volumes
    .filter((volume) => affinityOf(volume).length === 0)
    .map(({ claimNamespace }) => claimNamespace);
  const lists: ListOptions[] = node
    ? [{ fieldSelector: `spec.nodeName=${node}` }, ...unique(namespaces).map((namespace) => ({ namespace }))]
    : [{}];
  const pods: KubeObject[] = [];
  for (const options of lists) {
    for await (const page of workload.pages(Kind.pod, options))
      pods.push(...page.map(podView.read).filter(matters).map(trimPod));
  }
  return uniqueBy(pods, keyOf);
}

// Workloads keep secrets in their environment, annotations and mount options, so only what is named here is taken.
function identityOf({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const { name, namespace, deletionTimestamp } = metadata;
  return { apiVersion, kind, metadata: { name, namespace, deletionTimestamp } };
}

function trimBudget(budget: KubeObject): KubeObject {
  const { disruptionsAllowed, currentHealthy, desiredHealthy } = budgetView.read(budget);
  const status = { disruptionsAllowed, currentHealthy, desiredHealthy };
  return { ...identityOf(budget), spec: budget.spec, status };
}

function trimVolume({
  object,
  local,
  hostPath,
  driver,
  nodeAffinity,
  claim,
  claimNamespace,
}: Volume): KubeObject {
  const claimRef = { namespace: claimNamespace, name: claim };
  return {
    ...identityOf(object),
    spec: { local, hostPath, csi: driver && { driver }, nodeAffinity, claimRef },
  };
}

function trimPod(pod: Pod): KubeObject {
  const { metadata, ...type } = identityOf(pod.object);
  const { labels, ownerReferences } = pod.object.metadata;
  const claimed = pod.volumes
    .filter(({ claim, ephemeral }) => claim ?? ephemeral)
    .map(({ name, written, ephemeral }) => ({
      name,
      persistentVolumeClaim: written.persistentVolumeClaim,
      ephemeral: ephemeral && {},
    }));
  const ready = conditionOf(pod.object, 'Ready');
  return {
    ...type,
    metadata: { ...metadata, labels, ownerReferences },
    spec: {
      nodeName: pod.node,
      volumes: [...claimed, ...writableHostPaths(pod).map(({ written }) => written)],
    },
    status: { phase: pod.phase, conditions: ready ? [{ type: 'Ready', status: ready.status }] : [] },
  };
}
