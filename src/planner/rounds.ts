import { minorOf } from '../support/version.js';
import { type GroupChange, presentSize } from './change.js';

/** How much of a cluster's change has been written by the end of a round. */
export interface Stage {
  shrunk: boolean;
  changed: boolean;
  grown: boolean;
}

export const UNTOUCHED: Stage = { shrunk: false, changed: false, grown: false };
const SHRUNK: Stage = { ...UNTOUCHED, shrunk: true };
const CHANGED: Stage = { ...SHRUNK, changed: true };
export const COMPLETE: Stage = { ...CHANGED, grown: true };

/** One round's share of the change. */
export interface Span {
  from: Stage;
  to: Stage;
}

interface Work {
  shrinks: boolean;
  rolls: boolean;
  grows: boolean;
  /** Machines start rolling with the first round, whatever it writes, so their spec must be right by then. */
  rollsAtOnce: boolean;
}

/** Shrinking first frees spares and saves rebuilding what is about to go. Growing last builds each host once. */
export function spansOf({ shrinks, rolls, grows, rollsAtOnce }: Work): Span[] {
  const stages: Stage[] = [];
  if (shrinks && rolls && !rollsAtOnce) stages.push(SHRUNK);
  if (grows && (shrinks || rolls)) stages.push(CHANGED);
  stages.push(COMPLETE);
  return stages.map((to, index) => ({ from: stages[index - 1] ?? UNTOUCHED, to }));
}

/** Whether this is the round that writes all that is not scaling. */
export function carriesEdits({ from, to }: Span): boolean {
  return to.changed && !from.changed;
}

export function replicasAt(stage: Stage, from: number, to: number): number {
  if (stage.grown) return to;
  return stage.shrunk ? Math.min(from, to) : from;
}

/** The first round releases a group that was parked before it could scale, so that scaling is part of it. */
export function withParkedScaling(groups: GroupChange[], span: Span): GroupChange[] {
  if (span.from !== UNTOUCHED) return groups;
  return groups.map((group) => {
    const { live, replicas } = group;
    // A pool need not have Machines, and those that are already marked go as a pending rollout.
    const isCountable =
      live && live.strategy.type !== 'Provider' && !live.machines.some(({ deleting }) => deleting);
    return isCountable ? { ...group, replicas: { ...replicas, from: presentSize(live) } } : group;
  });
}

export function movesHosts({ roll, replicas }: GroupChange): boolean {
  return roll !== undefined || replicas.from !== replicas.to;
}

/** What a round is called, after the most disruptive thing that it does. */
export function titleOf(groups: GroupChange[]): string {
  const rolling = groups.filter(({ roll }) => roll);
  const upgraded = rolling.find(({ live, target }) => live && target.version !== live.version);
  if (groups.every(({ target }) => target.edited === 'created')) return 'Create';
  if (upgraded?.target.version) {
    const { version } = upgraded.target;
    const isPatch = minorOf(version) === minorOf(upgraded.live?.version ?? '');
    return `${upgraded.roll?.pending ? 'Return' : 'Upgrade'} to ${isPatch ? version : minorOf(version)}`;
  }
  if (rolling.some(({ roll }) => !roll?.pending)) return 'Replace machines';
  if (rolling.length > 0) return 'Finish the pending rollout';
  if (groups.some(({ replicas }) => replicas.to < replicas.from)) return 'Shrink';
  return groups.some(({ replicas }) => replicas.to > replicas.from) ? 'Grow' : 'Update in place';
}
