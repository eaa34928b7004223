import { listOf } from '../support/words.js';
import { causeOf } from './causes.js';
import { idsOf, type LiveGroup, namesOf, outdatedIn, rollsOutdated, titleOf } from './groups.js';
import type { Machine } from './state.js';
import type { Turn } from './turn.js';

export type Watched = { turn: Turn; group: LiveGroup };

/** Why the run halts. A halt holds the workers, and with `mustHold`, the group even if it is a control plane. */
export type Deviation = { message: string; isStale?: boolean; mustHold?: boolean };

const isOriginal = ({ marks }: Machine) => marks.includes('original');

/** What is happening to a group, or about to, that the plan does not include. They are checked on every turn. */
export const DEVIATIONS = {
  unlistedSpares({ group: { task, isUnderWay } }) {
    if (!task || !isUnderWay || task.unlistedSpares.length === 0) return 'pass';
    return {
      message:
        `${task.step} could claim and wipe ${listOf(task.unlistedSpares)}, which the plan does not list. ` +
        `Take ${task.claims?.pool} off that hardware, or make a new plan.`,
    };
  },

  /** A spare can arrive and be claimed between two readings. It is wiped by then, but the next one need not be. */
  unlistedMember({ group: { task, isUnderWay } }) {
    if (!task?.unlistedMember || !isUnderWay) return 'pass';
    return {
      message: `${task.unlistedMember}. That host was claimed, and so wiped, though the plan does not list it.`,
    };
  },

  editedSinceVerified({ turn, group }) {
    if (group.seal !== 'broken' && group.verdict.is !== 'deviates') turn.notes(group).wasSound = true;
    if (group.seal !== 'broken') return 'pass';
    const rebuilt = outdatedIn(group).filter((machine) => !isOriginal(machine));
    const effect = rebuilt.length > 0 ? `, so ${namesOf(rebuilt)} is new and already outdated` : '';
    return {
      message: `Something has edited ${titleOf(group)} outside the plan${effect}. Undo that, or make a new plan.`,
      isStale: !turn.notes(group).wasSound,
    };
  },

  /** No brake stops a Machine without a Node, so a controller that rejects its own Machines wipes a spare for each. */
  lostNewcomers({ turn, group }) {
    // When no MachineSet matches, Cluster API makes one a second, and their Machines come and go between two readings.
    const rewritten = trackSets(group, turn).filter(Boolean);
    if (rewritten.length >= 2) {
      return {
        message: `In ${titleOf(group)}, one MachineSet is made after another, and each can wipe a spare. Something, such as an admission policy, changes this in each: ${rewritten.at(-1)}.`,
        mustHold: true,
      };
    }
    const newcomers = trackNewcomers(group, turn);
    const kept = new Set(
      idsOf(group.machines.filter(({ hasNode, upToDate, deleting }) => !hasNode && upToDate && !deleting)),
    );
    const lost = newcomers.filter(([id]) => !kept.has(id));
    const difference = lost.map(([, each]) => each).findLast(Boolean);
    // With no difference to blame, an operator may have deleted one, and an autoscaler any number.
    if (difference ? newcomers.length < 2 : lost.length < 2 || group.autoscaled) return 'pass';
    const reason = difference
      ? `Its controller finds them out of date: ${difference}.`
      : 'Find out what deletes them.';
    return {
      message: `In ${titleOf(group)}, new Machines are being replaced before they join, and each wipes a spare. ${reason}`,
      mustHold: true,
    };
  },

  /** These compare objects that were not read at the same instant, so they count only if they persist. */
  unplannedChange({ turn, group }) {
    const message = suspicionOf(group);
    const isStale = group.seal !== 'none' && !turn.notes(group).wasSound;
    return message && turn.stableFor(group, 'deviation', true, 0, message) ? { message, isStale } : 'pass';
  },
} satisfies Record<string, (watched: Watched) => Deviation | 'pass'>;

/** The ids of the group's new Machines that have never been seen with a Node, each with its difference. */
function trackNewcomers(group: LiveGroup, turn: Turn): [string, string][] {
  if (!group.isUnderWay || group.seal !== 'begun') return [];
  const notes = turn.notes(group);
  const newcomers = { ...notes.newcomers };
  const known = Object.keys(newcomers);
  // An old MachineSet heals itself with outdated Machines, which the rollout then deletes.
  const oldSets = new Set(
    group.machines.filter((each) => isOriginal(each) && !each.upToDate).map(({ set }) => set),
  );
  for (const machine of group.machines) {
    const { id, hasNode, set, difference } = machine;
    if (hasNode && !known.includes(id)) continue;
    if (hasNode || isOriginal(machine) || (set && oldSets.has(set))) delete newcomers[id];
    else newcomers[id] = difference ?? newcomers[id] ?? '';
  }
  notes.newcomers = newcomers;
  return Object.entries(newcomers);
}

/** How each MachineSet that has appeared during the rollout differs from the group, and '' for each older one. */
function trackSets(group: LiveGroup, turn: Turn): string[] {
  const notes = turn.notes(group);
  const known = notes.sets;
  if (!group.isUnderWay || group.seal !== 'begun') {
    notes.sets = undefined;
    return [];
  }
  // Those of the first reading may be older than the rollout.
  const seen = group.sets.flatMap(({ id, difference }) =>
    difference ? [[id, known ? difference : '']] : [],
  );
  const sets: Record<string, string> = { ...Object.fromEntries(seen), ...known };
  notes.sets = sets;
  return Object.values(sets);
}

function suspicionOf(group: LiveGroup): string | undefined {
  const { verdict, tasks, braked, role, seal } = group;
  const title = titleOf(group);
  if (verdict.is === 'deviates') return `${title} is not what the plan predicted: ${verdict.message}.`;
  const deleted = braked.filter((machine) => !causeOf(machine, group));
  if (deleted.length > 0) {
    return (
      `In ${title}, ${namesOf(deleted)} got marked for deletion, which the plan does not ask for. ` +
      'The brake has stopped the drain. Make a new plan.'
    );
  }
  const outdated = outdatedIn(group);
  if (outdated.length > 0 && !tasks.some((task) => rollsOutdated(task) || task.kind === 'remove'))
    return `In ${title}, ${namesOf(outdated)} would be replaced, which the plan does not ask for. Make a new plan.`;
  // A control plane builds only up-to-date Machines, so with this one it would roll again, perhaps without end.
  const fresh =
    role === 'control-plane' &&
    seal === 'begun' &&
    outdated.find((each) => each.hasNode && !isOriginal(each));
  if (!fresh) return undefined;
  return `In ${title}, ${fresh.name} has just been built and is already outdated: ${fresh.difference ?? 'something else is editing the group'}.`;
}
