// A control plane that cannot be braked is rolled by its size: one up, one down, with the Machine to go named. It
// replaces nothing by itself meanwhile, so if refit dies it stops after the move that it is making.
import { owe } from './after-host.js';
import { HOST_CHECKS, LIMITS } from './causes.js';
import { checkDrain } from './checks.js';
import { isMoving, isStepwise, type LiveGroup, mustGo, namesOf, stayingIn } from './groups.js';
import { rememberRack } from './limits.js';
import type { Task, Wait } from './state.js';
import { type Turn, until } from './turn.js';

function steer(group: LiveGroup, size: number, turn: Turn): undefined {
  turn.act({ do: 'steer', group: group.id, size });
  group.steeredSize = size;
}

/** Starts steering at a size that removes no Machine, unless the task is a scale-down, whose hosts have been checked. */
export function takeOver(group: LiveGroup, task: Task, turn: Turn): undefined {
  const { replicas } = group;
  steer(group, task.kind === 'shrink' ? replicas : Math.max(replicas, stayingIn(group).length), turn);
}

export function stepOn(group: LiveGroup, task: Task, turn: Turn): Wait | undefined {
  const { machines, replicas, maxUnavailable, steeredSize: size } = group;
  if (group.hold === 'foreign') return until('somebody else has paused the group');
  if (size === undefined) return takeOver(group, task, turn);
  // The surge is not needed if the last old Machine is going anyway, or never joined and has just been deleted.
  const kept = stayingIn(group).filter(
    ({ hasNode, upToDate, marks }) => hasNode || upToDate || !marks.includes('original'),
  );
  const enough = Math.max(replicas, kept.length);
  if (size > enough && !kept.some(mustGo)) return steer(group, enough, turn);
  if (isMoving(group) || machines.length !== size) return undefined;
  if (size === replicas && !machines.some(mustGo)) return undefined;
  // A member that is short is replaced whatever the health of the others.
  if (size < replicas) return steer(group, size + 1, turn);

  const unwell = machines.filter(({ healthy }) => !healthy);
  if (!turn.stableFor(group, 'steady', unwell.length === 0))
    return until(
      `waiting for every member to prove healthy${unwell.length > 0 ? `: not so on ${namesOf(unwell)}` : ''}`,
    );
  return size === replicas && maxUnavailable === 0
    ? steer(group, size + 1, turn)
    : shrink(group, task, size, turn);
}

/** The controller takes the oldest Machine that is annotated. See `selectMachineForScaleDown` in its scale.go. */
function shrink(group: LiveGroup, task: Task, size: number, turn: Turn): Wait | undefined {
  const { machines } = group;
  const due = machines.some(mustGo) ? machines.filter(mustGo) : machines;
  const machine = machines.find(({ isChosen, marks }) => isChosen || marks.includes('leaving')) ?? due[0];
  if (!machine) return undefined;
  if (!due.includes(machine))
    return until(`${machine.name} is annotated to be deleted first, and the plan does not replace it`);
  // Its own debt is recorded just before the write, which can fail.
  const isOwed = group.debts.some((debt) => debt.machine === machine.id);
  const checks = [...(isOwed ? [] : (['afterHost'] as const)), ...LIMITS, 'quorum', ...HOST_CHECKS] as const;
  const obstacle = checkDrain(checks, { turn, group, task, machine });
  if (obstacle) return obstacle;
  owe(machine, group, task, turn);
  rememberRack(machine, group, turn);
  if (!machine.isChosen) turn.mark(machine, ['leaving']);
  return steer(group, size - 1, turn);
}

/** Its own strategy would replace any outdated Machine at once, so it gets that back only when there is none. */
export function mayUnsteer(group: LiveGroup): boolean {
  const { steeredSize, machines } = group;
  return steeredSize !== undefined && !isStepwise(group) && machines.every(({ upToDate }) => upToDate);
}
