import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import { groupBy, isDefined, unique } from '../support/collections.js';
import { type JsonObject, objectAt, objectsAt, textAt } from '../support/json.js';
import { listOf } from '../support/words.js';
import { nodeOfPod, staysWithItsNode } from './drain.js';
import { qualifiedName } from './fleet.js';
import { affinityOf, NodeIndex } from './node-affinity.js';
import { Objects } from './objects.js';

/** Tinkerbell's charts keep HookOS under this name, and download it again wherever their pod starts. */
const HOOK_OS_CACHE = 'hook-artifacts';
/** Marks the pods that EKS Anywhere leaves behind after an upgrade in place. See its `pkg/nodeupgrader/upgrader.go`. */
const UPGRADER_LABEL = 'eks-d-upgrader';
/** What the kernel or the OS makes anew at every boot. Removable disks are mounted under `/run/media`. */
const NOT_STORAGE = /^\/(proc|sys|(var\/)?run(?!\/media))(\/|$)|^\/etc\/localtime$|\.sock$/;

/** `namespace/name` of the claim that a volume is bound to. A released volume keeps a reference to its last. */
export function boundClaim(volume: KubeObject): string | undefined {
  const name = textAt(volume, 'spec.claimRef.name');
  const isBound = !['Available', 'Released', 'Failed'].includes(textAt(volume, 'status.phase') ?? '');
  if (!name || !isBound || name === HOOK_OS_CACHE) return undefined;
  return `${textAt(volume, 'spec.claimRef.namespace')}/${name}`;
}

export function isOnNodeDisk(volume: KubeObject): boolean {
  return (objectAt(volume, 'spec.local') ?? objectAt(volume, 'spec.hostPath')) !== undefined;
}

export function claimsOf(pod: KubeObject): string[] {
  const names = objectsAt(pod, 'spec.volumes').map((each) => textAt(each, 'persistentVolumeClaim.claimName'));
  return names.filter(isDefined).map((name) => `${pod.metadata.namespace}/${name}`);
}

/** Kubernetes deletes the claim of a generic ephemeral volume with its pod, so any drain loses it by design. */
export function ephemeralClaimsOf(pod: KubeObject): string[] {
  const volumes = objectsAt(pod, 'spec.volumes').filter(({ ephemeral }) => ephemeral);
  return volumes.map(({ name }) => `${qualifiedName(pod)}-${name}`);
}

/** The hostPath volumes in which a pod may have left data. It need not be running: its files outlive it. */
export function writableHostPaths(pod: KubeObject): JsonObject[] {
  if (staysWithItsNode(pod) || pod.metadata.labels?.[UPGRADER_LABEL] !== undefined) return [];
  const mounts = ['containers', 'initContainers', 'ephemeralContainers']
    .flatMap((field) => objectsAt(pod, `spec.${field}`))
    .flatMap((container) => objectsAt(container, 'volumeMounts'));
  return objectsAt(pod, 'spec.volumes').filter((volume) => {
    const path = textAt(volume, 'hostPath.path');
    if (path === undefined || NOT_STORAGE.test(path) || volume.name === HOOK_OS_CACHE) return false;
    if (['Socket', 'CharDevice'].includes(textAt(volume, 'hostPath.type') ?? '')) return false;
    const own = mounts.filter(({ name }) => name === volume.name);
    return own.length === 0 || own.some(({ readOnly }) => readOnly !== true);
  });
}

/**
 * From a workload cluster's volumes, pods and Nodes, what is lost with each node's disks, as phrases that name
 * the claims and pods. `leaving` are the nodes that go with no replacement.
 */
export function localData(
  workload: readonly KubeObject[],
  leaving: ReadonlySet<string> = new Set(),
): (node: string) => string[] {
  const objects = new Objects(workload);
  const pods = objects.ofType(Kind.pod);
  const nodes = new NodeIndex(objects.ofType(Kind.node));
  const ephemeral = new Set(pods.flatMap(ephemeralClaimsOf));
  const usesByClaim = groupBy(
    pods.flatMap((pod) => claimsOf(pod).map((claim) => ({ claim, pod }))),
    ({ claim }) => claim,
  );

  const inVolumes = objects.ofType(Kind.persistentVolume).flatMap((volume) => {
    const claim = boundClaim(volume);
    if (claim === undefined || ephemeral.has(claim)) return [];
    const users = (usesByClaim.get(claim) ?? []).map(({ pod }) => pod);
    const by = users.length > 0 ? `used by ${listOf(users.map(qualifiedName).sort(), 3)}` : 'used by no pod';
    return holdersOf(volume, users, nodes, leaving).map((node) => ({
      node,
      what: `claim ${claim} (${by}${node === undefined ? ', so it may be on any node' : ''})`,
    }));
  });
  const inHostPaths = pods.flatMap((pod) => {
    const node = nodeOfPod(pod);
    const paths = node ? writableHostPaths(pod).map((volume) => textAt(volume, 'hostPath.path')) : [];
    return paths.map((path) => ({ node, what: `hostPath ${path} of pod ${qualifiedName(pod)}` }));
  });
  const byNode = groupBy([...inVolumes, ...inHostPaths], ({ node }) => node);
  return (node) =>
    unique([node, undefined].flatMap((key) => byNode.get(key) ?? []).map(({ what }) => what)).sort();
}

/** The nodes that a volume cannot outlive. `undefined` stands for any node. */
function holdersOf(
  volume: KubeObject,
  users: readonly KubeObject[],
  nodes: NodeIndex,
  leaving: ReadonlySet<string>,
): (string | undefined)[] {
  const affinity = affinityOf(volume);
  if (affinity.length === 0) {
    if (!isOnNodeDisk(volume)) return [];
    const used = users.map(nodeOfPod).filter(isDefined);
    return used.length > 0 ? used : [undefined];
  }
  const { names, isPerNode } = nodes.matching(affinity);
  // Nodes that share a zone or a rack reach the volume over the network, for as long as one of them is left.
  return isOnNodeDisk(volume) || isPerNode || names.every((name) => leaving.has(name)) ? names : [];
}
