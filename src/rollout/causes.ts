import type { DrainCheck } from './checks.js';
import { isRollout, rollsOutdated, stayingIn } from './groups.js';
import type { Group, Machine, Task } from './state.js';

/** Why a Machine may go, and the checks that come first. */
export interface Cause {
  /** Whether this is a reason for the task to drain the Machine. */
  planned?(machine: Machine, task: Pick<Task, 'kind'>): boolean;
  /** Whether it is a reason with no task. A brake must not delay these. */
  routine?(machine: Machine, group: Group): boolean;
  /** How a notice words a routine cause. */
  phrase?: string;
  checks: readonly DrainCheck[];
}

export const HOST_CHECKS = ['server', 'data', 'budgets', 'gate'] as const;
/** The policy's limits on the hosts that are down. */
export const LIMITS = ['maxHostsDown', 'oneRack'] as const;
const ROLLOUT = [
  'parking',
  'afterHost',
  'canary',
  ...LIMITS,
  'quorum',
  'minAvailable',
  ...HOST_CHECKS,
] as const;
const ROUTINE = ['quorum', 'server', 'data'] as const;

/** The first that applies counts. A Machine at its brake with none of them halts the run. */
const CAUSES = {
  remediated: {
    routine: ({ needsRemediation }) => needsRemediation === true,
    phrase: 'has failed',
    checks: ROUTINE,
  },
  autoscaled: {
    routine: isSurplus,
    phrase: 'is surplus to its autoscaler',
    checks: ['minAvailable', ...ROUTINE],
  },
  discarded: {
    planned: (machine, { kind }) => kind === 'discard' && isDiscarded(machine),
    checks: ['parking', ...LIMITS, 'quorum', 'minAvailable', ...HOST_CHECKS],
  },
  scaledDown: {
    planned: (machine, { kind }) =>
      kind === 'remove' || (kind === 'shrink' && isNamed(machine, 'scale-down')),
    checks: ['parking', 'oneAtATime', 'afterHost', ...LIMITS, 'quorum', ...HOST_CHECKS],
  },
  pooled: {
    planned: (_, { kind }) => kind === 'Provider',
    checks: [...LIMITS, ...HOST_CHECKS],
  },
  // A group that has healed itself has outdated Machines on hosts that the plan does not name.
  outdated: {
    planned: (machine, task) => rollsOutdated(task) && (!machine.upToDate || isNamed(machine, 'outdated')),
    checks: ROLLOUT,
  },
  retired: {
    planned: (machine, task) => isRollout(task) && machine.listedAs === 'retired',
    checks: ROLLOUT,
  },
  replaced: {
    planned: ({ listedAs }, { kind }) => kind === 'replace' && listedAs === 'replaced',
    checks: ROLLOUT,
  },
  deletedAfterFailing: {
    planned: ({ deleting, failed = false }, task) => isRollout(task) && deleting && failed,
    checks: ROLLOUT,
  },
} satisfies Record<string, Cause>;

const IN_ORDER: readonly Cause[] = Object.values(CAUSES);

/** A routine cause has no task. */
export function causeOf(machine: Machine, group: Group): { cause: Cause; task?: Task } | undefined {
  const routine = IN_ORDER.find((cause) => cause.routine?.(machine, group));
  if (routine) return { cause: routine };
  for (const task of group.tasks) {
    const cause = plannedCause(machine, task);
    if (cause) return { cause, task };
  }
  return undefined;
}

export function plannedCause(machine: Machine, task: Pick<Task, 'kind'>): Cause | undefined {
  return IN_ORDER.find((cause) => cause.planned?.(machine, task));
}

/** The plan lists hosts. It does not mean a Machine that was built on one of them later. */
function isNamed({ listedAs, marks }: Machine, as: Machine['listedAs']): boolean {
  return listedAs === as && marks.includes('original');
}

/** A Machine with a Node goes only if the plan names it. Once let go, it is waited for whatever its Node reports. */
export function isDiscarded({ hasNode, listedAs, failed = false, deleting, marks }: Machine): boolean {
  const hasNeverServed = failed && marks.includes('shield');
  return !hasNode || (listedAs === 'discarded' && (hasNeverServed || (deleting && !marks.includes('brake'))));
}

/** A Machine that refit or the plan chose is not an autoscaler's choice. */
function isSurplus(machine: Machine, group: Group): boolean {
  if (!group.autoscaled || !machine.upToDate || machine.marks.includes('leaving')) return false;
  const isPicked =
    machine.listedAs === 'outdated' ? isNamed(machine, 'outdated') : machine.listedAs !== undefined;
  const isRemoved = group.tasks.some(({ kind }) => kind === 'remove');
  return !isPicked && !isRemoved && stayingIn(group).length >= group.replicas;
}
