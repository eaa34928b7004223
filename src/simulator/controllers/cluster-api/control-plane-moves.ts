// Mirrors the choices made in `controlplane/kubeadm/internal/controllers/` in Cluster API.

/** A control-plane Machine, as far as its controller's choices depend on it. */
export interface Member {
  outdated: boolean;
  /** Its Node, and with it its etcd member and components. They are `unknown` when the Node is unreachable. */
  node: 'none' | 'healthy' | 'unhealthy' | 'unknown';
  /** A health check has asked for it to be replaced. */
  failed: boolean;
  /** It has the annotation `delete-machine`. */
  chosen: boolean;
  /** When it was deleted, if it has been. */
  deletedAt?: number;
  /** It still has the pre-terminate hook that removes its etcd member. */
  hooked: boolean;
}

export interface Target {
  replicas: number;
  /** Undefined if outdated Machines are upgraded in place. */
  maxSurge?: number;
  /** A Machine has been remediated, and none created since. */
  remediating: boolean;
}

export type Move<M> = { type: 'add' } | { type: 'delete' | 'remediate'; member: M };

export const isDeleting = ({ deletedAt }: Member) => deletedAt !== undefined;
const isHealthy = (member: Member) => member.node === 'healthy' && !isDeleting(member);

/** See `targetEtcdClusterHealthy` in `remediation.go`. A member that is yet to be added counts as unhealthy. */
function haveQuorum(members: Member[], added = 0): boolean {
  const voters = members.filter(({ node }) => node !== 'none').length;
  return members.filter(isHealthy).length > (voters > 1 ? voters + added : voters) / 2;
}

/** See `canSafelyRemediateMachine`. The pre-terminate hook makes the same check. */
function canSpare(leaving: Member, members: Member[]): boolean {
  const others = members.filter((member) => member !== leaving);
  return leaving.node === 'none' ? others.some(isHealthy) : haveQuorum(others);
}

/** See `reconcileUnhealthyMachines` in `remediation.go`. */
function nextToRemediate<M extends Member>(members: M[], { remediating }: Target): M | undefined {
  const failed = members.filter((member) => member.failed);
  const worst = failed.find(({ node }) => node === 'none') ?? failed[0];
  const isJoining = members.some((member) => member.node === 'none' && !member.failed);
  return worst && !remediating && !isJoining && canSpare(worst, members) ? worst : undefined;
}

/** A Machine without a Node gets no priority. See `selectMachineForInPlaceUpdateOrScaleDown` in `scale.go`. */
function nextToLeave<M extends Member>(members: M[]): M | undefined {
  const outdated = members.filter((member) => member.outdated);
  return [
    outdated.filter(({ chosen }) => chosen),
    members.filter(({ chosen }) => chosen),
    outdated.filter(({ node }) => node === 'unhealthy'),
    outdated,
    members,
  ].flat()[0];
}

/**
 * Nothing moves while a Machine is deleting, and only remediation while one that is to stay is unhealthy or has no
 * Node. Members come oldest first. See `reconcile` in `controller.go`, and `preflightChecks` in `scale.go`.
 */
export function nextMove<M extends Member>(members: M[], target: Target): Move<M> | undefined {
  if (members.some(isDeleting)) return undefined;
  const failed = nextToRemediate(members, target);
  if (failed) return { type: 'remediate', member: failed };

  const { replicas, maxSurge, remediating } = target;
  const isRolling = maxSurge !== undefined && members.some(({ outdated }) => outdated);
  if (members.length < replicas + (isRolling ? maxSurge : 0)) {
    return members.every(isHealthy) || (remediating && haveQuorum(members, 1)) ? { type: 'add' } : undefined;
  }
  const leaving = isRolling || members.length > replicas ? nextToLeave(members) : undefined;
  const isStable = members.every((member) => member === leaving || isHealthy(member));
  return leaving && isStable ? { type: 'delete', member: leaving } : undefined;
}

/**
 * The Machine whose etcd member goes next, once it is drained. Only the one deleted first is considered, so one that
 * waits at a pre-drain hook keeps the others waiting too. See `reconcilePreTerminateHook` in `controller.go`.
 */
export function nextToUnhook<M extends Member>(members: M[]): M | undefined {
  const deleting = members.filter(isDeleting).sort((a, b) => (a.deletedAt ?? 0) - (b.deletedAt ?? 0));
  const [first] = deleting;
  if (!first || !deleting.every(({ hooked }) => hooked)) return undefined;
  return members.length === 1 || canSpare(first, members) ? first : undefined;
}
