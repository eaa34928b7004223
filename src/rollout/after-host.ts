import { hasNoBrakes, type LiveGroup, namesOf } from './groups.js';
import type { Answer, Debt, Machine, Task, Wait } from './state.js';
import { type Turn, until } from './turn.js';

/** Records that the after-host command is owed for a host. It comes before the drain, so that a crash cannot lose it. */
export function owe(machine: Machine, group: LiveGroup, task: Task, turn: Turn): void {
  if (!turn.state.hasAfterHost || group.debts.some((debt) => debt.machine === machine.id)) return;
  const isReplaced = !['shrink', 'remove', 'discard'].includes(task.kind);
  turn.act({ do: 'owe', group: group.id, machine: machine.id, isReplaced });
  group.debts.push({ machine: machine.id, name: machine.name, isReplaced });
}

/**
 * Runs the command for each host whose replacement is ready, one at a time. Gives the reason why one has yet to pass.
 * `isOver`: the group has done its work, which is all that shows of a host without a brake.
 */
export function collect(group: LiveGroup, isOver: boolean, turn: Turn): Wait | undefined {
  for (const debt of turn.state.hasAfterHost ? [...group.debts] : []) {
    if (!group.machines.some(({ replaces }) => replaces === debt.machine)) {
      const due = dueFor(debt, group, isOver);
      if (!due) continue;
      const { replacement } = due;
      const answer = turn.ask('afterHost', debt.machine, group, undefined, replacement?.id);
      if (answer !== 'pass') {
        turn.wakeAtOnce();
        return answer;
      }
      // The new Machine is marked first. If it were not, a crash could leave it to pass for the next host's too.
      if (replacement && replacement.id !== debt.machine) {
        turn.act({ do: 'pair', machine: replacement.id, replaces: debt.machine });
        replacement.replaces = debt.machine;
      }
    }
    turn.act({ do: 'settle', round: group.round.id, machine: debt.machine });
    group.debts = group.debts.filter((other) => other !== debt);
  }
  return undefined;
}

function dueFor(debt: Debt, group: LiveGroup, isOver: boolean): { replacement?: Machine } | undefined {
  const { machines, replicas, bareNodes = [], draining, serving } = group;
  const old = machines.find(({ id }) => id === debt.machine);
  // Upgraded in place, it is its own replacement.
  if (old) return isOver && !old.deleting ? { replacement: old } : undefined;
  if (!debt.isReplaced) return {};

  // A Machine that has failed since it served still counts, or its repair would come before the command.
  const hasServed = (machine: Machine) =>
    serving.has(machine) || machine.replaces !== undefined || machine.marks.includes('original');
  const members = machines.filter((machine) => hasServed(machine) && !draining.includes(machine));
  const size = members.length + (isOver ? bareNodes.length : 0);
  const others = openDebts(group).filter((other) => other !== debt && other.isReplaced);
  const isNew = ({ healthy, upToDate, replaces, marks }: Machine) =>
    healthy && upToDate && replaces === undefined && !marks.includes('original');
  // Only the release of a group tells its old Machines from its new ones.
  const fresh = group.seal === 'begun' ? machines.filter(isNew) : [];
  const replacement = fresh.find(({ name }) => name === debt.name) ?? fresh[0];
  if (replacement && size >= replicas - others.length) return { replacement };
  // An autoscaler has shrunk the group, or an earlier plan built the replacement.
  return size >= replicas ? {} : undefined;
}

/** A debt is recorded just before the brake is lifted, and a run can end in between. */
function openDebts({ debts, braked }: LiveGroup): Debt[] {
  return debts.filter((debt) => !braked.some(({ id }) => id === debt.machine));
}

/** No more hosts are between the gate and the after-host command than the strategy lets be down, or else one. */
export function checkAfterHost(group: LiveGroup, turn: Turn): Answer {
  if (!turn.state.hasAfterHost || hasNoBrakes(group.task)) return 'pass';
  if (group.afterHost) return group.afterHost;
  const open = openDebts(group);
  if (open.length < Math.max(1, group.maxUnavailable)) return 'pass';
  return until(`waiting to run the after-host command for ${namesOf(open)}`);
}
