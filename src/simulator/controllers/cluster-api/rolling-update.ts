// Mirrors the rollout arithmetic of `internal/controllers/machinedeployment/` in Cluster API.
import { sum } from '../../../support/collections.js';
import type { Json } from '../../../support/json.js';

/** A MachineSet in numbers. `machines` includes those on their way out, and `available` does not. */
export interface SetSize {
  wanted: number;
  machines: number;
  leaving: number;
  available: number;
}

export interface Limits {
  replicas: number;
  maxSurge: number;
  maxUnavailable: number;
}

/** How many machines the current set and each old one should want next. */
export type Sizes = { current: number; old: number[] };

function machinesIn(limit: Json, replicas: number, round: (share: number) => number): number {
  return typeof limit === 'string' ? round((Number.parseInt(limit, 10) * replicas) / 100) : Number(limit);
}

/** See `ResolveFenceposts` in `mdutil/util.go`. */
export function limitsOf(replicas: number, surge: Json = 1, unavailable: Json = 0): Limits {
  const maxSurge = machinesIn(surge, replicas, Math.ceil);
  const allowed = machinesIn(unavailable, replicas, Math.floor) || (maxSurge === 0 ? 1 : 0);
  return { replicas, maxSurge, maxUnavailable: Math.min(allowed, replicas) };
}

function grown(current: SetSize, old: SetSize[], ceiling: number, replicas: number): number {
  const taken = sum([current, ...old].map(({ wanted, machines }) => Math.max(wanted, machines)));
  return Math.min(replicas, current.wanted + Math.max(0, ceiling - taken));
}

/**
 * Old sets come oldest first. They give up unavailable machines, then as many others as `maxUnavailable` allows. See
 * `machinedeployment_rollout_rollingupdate.go`.
 */
export function rollingUpdate(current: SetSize, old: SetSize[], limits: Limits): Sizes {
  const { replicas, maxSurge, maxUnavailable } = limits;
  const wanted = grown(current, old, replicas + maxSurge, replicas);
  const staying = (set: SetSize) => Math.min(set.wanted, set.available);
  const currentAvailable = Math.min(wanted, current.available);
  const minAvailable = replicas - maxUnavailable;

  let budget = sum(old.map((set) => set.wanted)) + currentAvailable - minAvailable;
  const shrink = (size: number, most: number) => {
    const cut = Math.max(0, Math.min(most, budget));
    budget -= cut;
    return size - cut;
  };
  const withoutUnavailable = old.map((set) => shrink(set.wanted, set.wanted - staying(set)));
  budget = Math.min(budget, sum(old.map(staying)) + currentAvailable - minAvailable);
  return { current: wanted, old: withoutUnavailable.map((size) => shrink(size, size)) };
}

/**
 * An old set shrinks only by the machines that somebody has deleted, or when there are too many in all. See
 * `machinedeployment_rollout_ondelete.go`.
 */
export function onDelete(current: SetSize, old: SetSize[], { replicas }: Limits): Sizes {
  let room = Math.max(0, replicas - Math.min(replicas, current.wanted));
  const remaining = old.map(({ wanted, machines, leaving }) => {
    const size = Math.min(wanted, machines - leaving, room);
    room -= size;
    return size;
  });
  return { current: grown(current, old, replicas, replicas), old: remaining };
}
