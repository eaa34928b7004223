import { type Pod, podView, type Volume, volumeView } from '../api/kubernetes.js';
import { Kind } from '../kube/kinds.js';
import { type KubeObject, qualifiedName } from '../kube/objects.js';
import { groupBy } from '../support/collections.js';
import { textAt } from '../support/json.js';
import { listOf } from '../support/words.js';
import { staysWithItsNode } from './drain.js';
import { affinityOf, NodeIndex } from './node-affinity.js';
import { Objects } from './objects.js';

/** Tinkerbell's charts keep HookOS under this name, and download it again wherever their pod starts. */
const HOOK_OS_CACHE = 'hook-artifacts';
/** Marks the pods that EKS Anywhere leaves behind after an upgrade in place. See its `pkg/nodeupgrader/upgrader.go`. */
const UPGRADER_LABEL = 'eks-d-upgrader';
/** Paths that the kernel or the OS recreates at every boot. Removable disks are mounted under `/run/media`. */
const NOT_STORAGE = /^\/(proc|sys|(var\/)?run(?!\/media))(\/|$)|^\/etc\/localtime$|\.sock$/;

export interface LocalData {
  what: string;
  /** Its path on the node, or else the CSI driver that keeps it. */
  place: string;
}

/** The `namespace/name` of the claim that a volume is bound to. A released volume still refers to its last claim. */
export function boundClaim({ claim, claimNamespace, phase = '' }: Volume): string | undefined {
  const isBound = !['Available', 'Released', 'Failed'].includes(phase);
  return claim && isBound && claim !== HOOK_OS_CACHE ? `${claimNamespace}/${claim}` : undefined;
}

export function isOnNodeDisk({ local, hostPath }: Volume): boolean {
  return (local ?? hostPath) !== undefined;
}

export function claimsOf({ object, volumes }: Pod): string[] {
  return volumes.flatMap(({ claim }) => (claim ? `${object.metadata.namespace}/${claim}` : []));
}

/** Kubernetes deletes the claim of a generic ephemeral volume with its pod, so any drain loses it by design. */
export function ephemeralClaimsOf({ object, volumes }: Pod): string[] {
  return volumes.flatMap(({ name, ephemeral }) => (ephemeral ? `${qualifiedName(object)}-${name}` : []));
}

/** The hostPath volumes in which a pod may have left data. It need not be running: its files outlive it. */
export function writableHostPaths(pod: Pod): Pod['volumes'] {
  if (staysWithItsNode(pod.object) || pod.object.metadata.labels?.[UPGRADER_LABEL] !== undefined) return [];
  const mounts = [...pod.containers, ...pod.initContainers, ...pod.ephemeralContainers].flatMap(
    (each) => each.mounts,
  );
  return pod.volumes.filter(({ name, hostPath, hostPathType = '' }) => {
    if (hostPath === undefined || NOT_STORAGE.test(hostPath) || name === HOOK_OS_CACHE) return false;
    if (['Socket', 'CharDevice'].includes(hostPathType)) return false;
    const own = mounts.filter((mount) => mount.name === name);
    return own.length === 0 || own.some(({ isReadOnly }) => !isReadOnly);
  });
}

/**
 * Takes a workload cluster's volumes, pods and Nodes, and returns a function that describes the data on a node's
 * disks. `leaving` are the nodes that are removed with no replacement.
 */
export function localData(
  workload: readonly KubeObject[],
  leaving: ReadonlySet<string> = new Set(),
): (node: string) => LocalData[] {
  const objects = new Objects(workload);
  const pods = objects.ofType(Kind.pod).map(podView.read);
  const nodes = new NodeIndex(objects.ofType(Kind.node));
  const ephemeral = new Set(pods.flatMap(ephemeralClaimsOf));
  const usesByClaim = groupBy(
    pods.flatMap((pod) => claimsOf(pod).map((claim) => ({ claim, pod }))),
    ({ claim }) => claim,
  );

  const inVolumes = objects
    .ofType(Kind.persistentVolume)
    .map(volumeView.read)
    .flatMap((volume) => {
      const claim = boundClaim(volume);
      if (claim === undefined || ephemeral.has(claim)) return [];
      const users = (usesByClaim.get(claim) ?? []).map(({ pod }) => pod);
      const by =
        users.length > 0
          ? `used by ${listOf(users.map(({ object }) => qualifiedName(object)).sort(), 3)}`
          : 'used by no pod';
      const place = textAt(volume.local ?? volume.hostPath, 'path') ?? volume.driver ?? '';
      return holdersOf(volume, users, nodes, leaving).map((node) => ({
        node,
        place,
        what: `claim ${claim} (${by}${node === undefined ? ', so it may be on any node' : ''})`,
      }));
    });
  const inHostPaths = pods.flatMap((pod) => {
    const { node, object } = pod;
    return (node ? writableHostPaths(pod) : []).map(({ hostPath = '' }) => ({
      node,
      place: hostPath,
      what: `hostPath ${hostPath} of pod ${qualifiedName(object)}`,
    }));
  });
  const byNode = groupBy([...inVolumes, ...inHostPaths], ({ node }) => node);
  return (node) => [node, undefined].flatMap((key) => byNode.get(key) ?? []);
}

/** The nodes whose removal loses the volume. `undefined` means that it could be any node. */
function holdersOf(
  volume: Volume,
  users: readonly Pod[],
  nodes: NodeIndex,
  leaving: ReadonlySet<string>,
): (string | undefined)[] {
  const affinity = affinityOf(volume);
  if (affinity.length === 0) {
    if (!isOnNodeDisk(volume)) return [];
    const used = users.flatMap(({ node }) => node ?? []);
    return used.length > 0 ? used : [undefined];
  }
  const { names, isPerNode } = nodes.matching(affinity);
  // Nodes that share a zone or a rack reach the volume over the network, for as long as one of them is left.
  return isOnNodeDisk(volume) || isPerNode || names.every((name) => leaving.has(name)) ? names : [];
}
