import { readerOf } from '../../control-planes/registry.js';
import type { Group } from '../../model/group.js';
import { hasFailed, type Machine, nameInPlan } from '../../model/machine.js';
import { count } from '../../support/words.js';
import { isServing } from './motion.js';

/**
 * Why the group cannot lose this machine now. Its controller checked that when it marked the machine for deletion,
 * which may have been in an earlier window. `gone` are the machines let go since the group was read.
 */
export function whyIndispensable(
  machine: Machine,
  group: Group,
  minAvailable: number,
  gone: readonly Machine[] = [],
) {
  const others = group.machines.filter((other) => other !== machine && !gone.includes(other));
  const serving = others.filter(isServing).length;
  if (group.role === 'control-plane') {
    const members = others.filter((other) => other.node !== undefined).length;
    const harm = readerOf(group.object).checkQuorum(serving, members);
    if (harm) return `without ${nameInPlan(machine)}, ${harm}`;
  }
  if (hasFailed(machine) || serving >= minAvailable) return undefined;
  return `without ${nameInPlan(machine)}, ${count(serving, 'node')} would serve, and the strategy requires ${minAvailable}`;
}
