import { groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import type { Group } from '../../model/group.js';
import { isBraked, type Machine } from '../../model/machine.js';
import { isBrakedForControllers, type MarkOwner } from '../../model/mark-owner.js';
import { Mark } from '../../model/marks.js';
import { shortDigest } from '../../plan/digest.js';
import { finishesComponents } from '../../plan/plan.js';
import type { Request } from '../../rollout/state.js';
import type { PacedRun } from '../run.js';
import { longSilence } from './comparison.js';
import { isMarkedBy, markedObjects } from './marks.js';
import { paceReadings } from './pace.js';
import { type Reading, readUnplanned } from './read.js';

const ownerOf = (run: PacedRun): MarkOwner => ({ plan: shortDigest(run.plan.digest), round: 0 });

export function hasBystanderMarks(fleet: Fleet, run: PacedRun): boolean {
  return [...fleet.clusters.values()].some((cluster) => markedObjects(cluster, ownerOf(run)).length > 0);
}

/**
 * Guards clusters whose controllers a step replaces. `before` brakes them, with no hold, since a held group's
 * controller never says what is outdated. `after` halts on any rollout, and lifts the brakes once all has been quiet.
 */
export async function paceBystanders(fleet: Fleet, phase: 'before' | 'after', run: PacedRun): Promise<void> {
  const owner = ownerOf(run);
  const takesOver = finishesComponents(run.plan);
  const isOwn = (machine: Machine) =>
    takesOver ? isBrakedForControllers(machine) : isMarkedBy(machine.object, Mark.brake, owner);
  const isFree = ({ held, object, machines }: Group) =>
    (!held || isMarkedBy(object, Mark.hold, owner)) && machines.filter(isBraked).every(isOwn);
  const readings = [...fleet.clusters.values()].map((cluster): Reading => {
    // Its manager, and any group that another round has stopped, are not this step's to touch.
    const reading = readUnplanned(
      { ...cluster, source: undefined, rendering: {} },
      owner,
      groupsOf(cluster).filter(isFree),
    );
    return { ...reading, round: { ...reading.round, stage: 'over', quietFor: longSilence(run) } };
  });
  const keeper = run.once('memory of bystanders', () => ({ memory: {} }));
  const decide = (request: Request) => paceReadings(readings, run, { request, keeper });
  await decide(phase === 'before' ? 'brake' : 'run').catch(async (error) => {
    if (phase === 'after') await decide('leave');
    throw error;
  });
}
