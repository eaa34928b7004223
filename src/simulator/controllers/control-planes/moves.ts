// The choices of the controllers that take a member out of etcd as they delete its Machine. Members come oldest first.
import { isDeleting, type Member, type Move } from '../cluster-api/control-plane-moves.js';

export interface Size {
  replicas: number;
  maxSurge: number;
}

/** See `reconcileMachines` and scale.go in the Talos provider. Under `OnDelete` no member counts as outdated. */
export function talosMove<M extends Member>(members: M[], { replicas, maxSurge }: Size): Move<M> | undefined {
  const outdated = members.filter((member) => member.outdated && !isDeleting(member));
  if (members.length < replicas + (outdated.length > 0 ? maxSurge : 0)) return { type: 'add' };
  if (members.length === 1 || (outdated.length === 0 && members.length === replicas)) return undefined;
  if (members.some((member) => isDeleting(member) || member.node !== 'healthy')) return undefined;
  const chosen = (all: M[]) => all.filter((member) => member.chosen);
  const [member] = [chosen(outdated), chosen(members), outdated, members].flat();
  return member && { type: 'delete', member };
}

/**
 * See scale.go in k0smotron. It waits only for its newest Machine. `countsDeleting` is so from 2.1, where a Machine that
 * is slow to go keeps it from building, and it deletes the next instead.
 */
export function k0sMove<M extends Member>(
  members: M[],
  { replicas, maxSurge }: Size,
  countsDeleting: boolean,
): Move<M> | undefined {
  const active = members.filter((member) => !isDeleting(member));
  if ((active.at(-1)?.node ?? 'healthy') !== 'healthy') return undefined;
  const outdated = active.filter((member) => member.outdated);
  const hasRoom = (countsDeleting ? members : active).length < replicas + maxSurge;
  if (hasRoom && active.length - outdated.length < replicas) return { type: 'add' };
  const member = outdated[0] ?? (active.length > replicas ? active[0] : undefined);
  return member && active.length > 1 ? { type: 'delete', member } : undefined;
}
