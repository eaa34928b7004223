import type { Certainty, Reason } from '../plan/steps/base.js';

/** Something that may replace a group's machines. */
export interface Cause extends Reason {
  certainty: Certainty;
}

type Effect = Certainty | 'in-place';

/** The first rule that covers a field decides. Both generations' spellings are listed. */
export type RolloutRule = { effect: Effect; fields: string[]; why?: string };

const TIMEOUTS = ['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'];

export const MACHINE_SETTINGS = [...TIMEOUTS, 'deletion', 'readinessGates', 'taints', 'minReadySeconds'];

export const under = (parent: string, fields: string[]) => fields.map((field) => `${parent}.${field}`);

export const SCHEDULED: RolloutRule = {
  effect: 'possible',
  fields: ['rolloutAfter', 'rolloutBefore', 'rollout.after', 'rollout.before'],
  why: 'which replaces machines once the time has come',
};
