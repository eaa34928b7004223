import { type Finding, warning } from '../../plan/finding.js';
import { isNodeStep } from '../../plan/step-traits.js';
import { unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { HostAllocator } from './allocator.js';
import type { Supply } from './supply.js';
import type { Move } from './work.js';

/**
 * A machine that already waits, in any cluster, wipes the first host that fits it. So a step that builds
 * nothing may still wipe a host, just by making a spare of it.
 */
export function offerToWaiting(
  moves: Move[],
  hardware: HardwarePlan,
  allocator: HostAllocator,
  supply: Supply,
): Finding[] {
  return [...allocator.waiting.keys()].flatMap((pool) => {
    const entering = new Map(hardware.sparesChangedBy(pool));
    const offered: string[] = [];
    for (const step of hardware.steps) {
      const hosts = entering.get(step.id)?.filter((host) => pool.hosts.has(host)) ?? [];
      if (hosts.length === 0 || step.kind === 'hardware.remove') continue;
      step.mayWipe = unique([...(step.mayWipe ?? []), ...hosts]);
      offered.push(...hosts);
    }
    for (const move of moves) {
      const { step } = move;
      if (!isNodeStep(step) || !move.pool || move.leaving.length === 0) continue;
      const hosts = step.hosts.filter((host) => pool.hosts.has(host) && !step.mayWipe.includes(host));
      if (hosts.length === 0) continue;
      step.mayWipe = unique([...step.mayWipe, ...supply.reachOf(move, move.pool), ...hosts]);
      offered.push(...hosts);
    }
    if (offered.length === 0) return [];
    const message =
      `A machine already waits for a host matching ${pool.name}, so ${listOf(unique(offered))} can be claimed and wiped ` +
      'as soon as this plan makes it a spare. If that is not meant, scale the waiting group down first.';
    return [warning('host-awaited', message)];
  });
}
