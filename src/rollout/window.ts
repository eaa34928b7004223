import { IN_PLACE_SHARE } from '../plan/policy.js';
import type { Task } from './state.js';

/** What decides how much of a window a step's moves need. Times are in any one unit. */
export interface Pace extends Pick<Task, 'kind' | 'hostsLeft' | 'hostTime' | 'drainTime'> {
  isControlPlane: boolean;
  maxUnavailable: number;
}

/** It cannot be parked halfway. */
export function runsToItsEnd({ kind, isControlPlane }: Pace): boolean {
  return isControlPlane || kind === 'InPlace' || kind === 'Provider';
}

/** What starting the step commits the run to, before it could next park. */
export function timeToStart(pace: Pace): number {
  const { kind, maxUnavailable, hostTime, drainTime } = pace;
  const hosts = Math.max(1, pace.hostsLeft);
  if (runsToItsEnd(pace)) return hosts * hostTime * (kind === 'InPlace' ? IN_PLACE_SHARE : 1);
  if (kind === 'shrink' || kind === 'remove') return drainTime;
  // Without surge, the controller marks the next host as soon as the first is replaced, and a marked host must go.
  return (kind === 'RollingUpdate' && maxUnavailable > 0 ? Math.min(2, hosts) : 1) * hostTime;
}

/** What letting a host go commits the run to, unless the group is held first: its controller starts on the next. */
export function timeToCarryOn({ maxUnavailable, hostTime, drainTime }: Pace): number {
  return hostTime + (maxUnavailable > 0 ? hostTime : drainTime);
}

/** The control plane and new groups are `bound` to start at once, so they must fit. Without those, any one group must. */
export function timeToWrite(bound: readonly Pace[], others: readonly Pace[]): number {
  if (bound.length > 0) return Math.max(...bound.map(timeToStart));
  return others.length > 0 ? Math.min(...others.map(timeToStart)) : 0;
}
