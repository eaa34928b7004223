import type { Strategy } from '../../model/strategy.js';

/** How many times a group waits for a host to be built: once for its canary, then for as many at a time as it may. */
export function turnsOf(hosts: number, { maxSurge, maxUnavailable }: Omit<Strategy, 'type'>): number {
  return hosts === 0 ? 0 : 1 + Math.ceil((hosts - 1) / Math.max(1, maxSurge + maxUnavailable));
}
