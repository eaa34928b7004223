import { sum, unique } from '../support/collections.js';
import { count } from '../support/words.js';
import { hasNoBrakes, isRollout, type LiveGroup, outdatedIn, stayingIn } from './groups.js';
import { isParking } from './next-move.js';
import type { Answer, Machine } from './state.js';
import { rankOf, type Turn } from './turn.js';

export function checkHostsDown(group: LiveGroup, turn: Turn): Answer {
  const { maxHostsDown } = turn.state;
  if (maxHostsDown === undefined) return 'pass';
  const slots = turn.groups.map((other) =>
    Math.max(hostsDownIn(other, group), rankOf(other) < rankOf(group) ? slotsKeptBy(other, turn) : 0),
  );
  if (sum(slots) < maxHostsDown) return 'pass';
  return { for: 'turn', message: `waiting: the policy allows ${count(maxHostsDown, 'host')} down at once` };
}

/** Hosts drained and not yet replaced. A group without brakes may take one down at any moment. */
function hostsDownIn(group: LiveGroup, asking: LiveGroup): number {
  const { task, isUnderWay, draining, replicas, serving } = group;
  if (!task || !(isUnderWay || task.isBegun)) return 0;
  if (hasNoBrakes(task)) return Math.max(draining.length, group === asking ? 0 : 1);
  // A control plane that has been told to shrink has as good as lost that host.
  const leaving =
    draining.length + Math.max(0, stayingIn(group).length - (group.steeredSize ?? Number.POSITIVE_INFINITY));
  return isRollout(task) ? Math.max(leaving, replicas - serving.size) : leaving;
}

/** A group keeps its slots between two hosts, unless it waits for a spare, which a later group may have to give back. */
function slotsKeptBy(group: LiveGroup, turn: Turn): number {
  const { task, isUnderWay, braked, draining, building, maxUnavailable } = group;
  if (!task || !isUnderWay || !isRollout(task) || isParking(group, task, turn)) return 0;
  const isStarved =
    task.claims && turn.state.pools[task.claims.pool]?.free === 0 && building.some(({ hasHost }) => !hasHost);
  const left = outdatedIn(group).length + braked.length + draining.length;
  return isStarved ? 0 : Math.min(left, Math.max(1, maxUnavailable));
}

/** Without a Machine, it asks for a group that has no brakes, and so may take down a host of any rack. */
export function checkRack(group: LiveGroup, turn: Turn, machine?: Machine): Answer {
  if (!turn.state.racks) return 'pass';
  const down = unique(turn.groups.flatMap((other) => racksDownIn(other, group, turn)));
  const rack = machine && rackOf(machine, turn);
  if (down.every((each) => each !== undefined && each === rack)) return 'pass';
  const other = down.find((each) => each !== undefined && each !== rack);
  const hosts = other === undefined ? 'other hosts are' : `hosts of ${other} are`;
  return { for: 'turn', message: `waiting: ${hosts} down, and the policy allows one rack at a time` };
}

/** Call it before the Machine is let go. Once that has gone, nothing in the cluster says where it was. */
export function rememberRack(machine: Machine, group: LiveGroup, turn: Turn): void {
  if (!turn.state.racks) return;
  const rack = rackOf(machine, turn);
  const isOnlyRack = racksDownIn(group, group, turn).every((each) => each === rack);
  turn.notes(group).rack = isOnlyRack ? rack : undefined;
}

function rackOf({ name }: Machine, { state: { racks = {} } }: Turn): string | undefined {
  return Object.hasOwn(racks, name) ? racks[name] : undefined;
}

/** Undefined stands for a rack that is not known, as that of a host which an earlier run let go. */
function racksDownIn(group: LiveGroup, asking: LiveGroup, turn: Turn): (string | undefined)[] {
  const down = hostsDownIn(group, asking);
  if (down === 0) return [];
  if (hasNoBrakes(group.task)) return [undefined];
  const { machines, draining, building } = group;
  const failed = machines.filter((machine) => machine.failed && !building.includes(machine));
  const present = unique([...draining, ...failed]).map((machine) => rackOf(machine, turn));
  return down > present.length ? [...present, turn.notes(group).rack] : present;
}
