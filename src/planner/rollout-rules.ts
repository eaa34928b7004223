import { currentMachineSet, type Group } from '../model/group.js';
import type { Certainty, Reason } from '../plan/steps/base.js';
import type { FieldChange } from '../support/fields.js';

/** Something that may replace a group's machines. */
export interface Cause extends Reason {
  certainty: Certainty;
}

type Effect = Certainty | 'in-place';

/** The first rule that covers a field decides. Both generations' spellings are listed. */
export interface RolloutRule {
  effect: Effect;
  /** Without these, it covers every field. */
  fields?: string[];
  why?: string;
  /** Narrows the rule to some changes of those fields. */
  when?(change: FieldChange, live: Group | undefined): boolean;
}

const TIMEOUTS = ['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'];

export const MACHINE_SETTINGS = [...TIMEOUTS, 'deletion', 'readinessGates', 'taints', 'minReadySeconds'];

export const under = (parent: string, fields: string[]) => fields.map((field) => `${parent}.${field}`);

const TIMES = ['rolloutAfter', 'rolloutBefore', 'rollout.after', 'rollout.before', 'upgradeAfter'];

/**
 * Whether the change removes a rollout time, or gives one before which nothing was built. Workers go by the age of their
 * MachineSet. See `ShouldRolloutAfter` and `FindNewAndOldMachineSets` in Cluster API.
 */
function schedulesNothing({ after }: FieldChange, live: Group | undefined): boolean {
  // A rollout that the old time began may turn back.
  if (!live?.machines.every(({ upToDate }) => upToDate)) return false;
  if (after === undefined) return true;
  const built = live.role === 'worker' ? [currentMachineSet(live)] : live.machines;
  const time = typeof after === 'string' ? Date.parse(after) : Number.NaN;
  return built.every((each) => Date.parse(each?.object.metadata.creationTimestamp ?? '') >= time);
}

export const SCHEDULED: RolloutRule[] = [
  { effect: 'in-place', fields: TIMES, when: schedulesNothing },
  { effect: 'possible', fields: TIMES, why: 'which replaces machines once the time has come' },
];
