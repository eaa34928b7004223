import type { Group } from '../model/group.js';
import { isVersion, minorOf } from '../support/version.js';
import { type GroupChange, presentSize, type Round, unchangedGroup } from './change.js';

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

/** Shrinking first frees spares and saves rebuilding what is about to go. Growing last builds each host once. */
export interface Staging {
  shrinksFirst: boolean;
  growsLast: boolean;
}

/** `rollsAtOnce`: machines start rolling with the first round, whatever it writes, so that round must write their new spec. */
export function stagingFor(work: Record<'shrinks' | 'rolls' | 'grows' | 'rollsAtOnce', boolean>): Staging {
  const { shrinks, rolls, grows, rollsAtOnce } = work;
  return { shrinksFirst: shrinks && rolls && !rollsAtOnce, growsLast: grows && (shrinks || rolls) };
}

/** A round as a manager predicts it. One that writes and changes nothing is dropped, unless it `isNeeded`. */
export type DraftRound = Omit<Round, 'title'> & { title?: string; isNeeded?: boolean };

/**
 * Cuts a cluster's change into rounds: shrink, change, grow. `predict` gives a span's rounds, which are several
 * for an upgrade over several minors. `earlier` has every round yielded so far.
 */
export function buildRounds(
  { shrinksFirst, growsLast }: Staging,
  predict: (span: Span, earlier: readonly DraftRound[]) => Iterable<DraftRound>,
): Round[] {
  const stages = [...(shrinksFirst ? [SHRUNK] : []), ...(growsLast ? [CHANGED] : []), COMPLETE];
  const drafts: DraftRound[] = [];
  for (const [index, to] of stages.entries()) {
    for (const draft of predict({ from: stages[index - 1] ?? UNTOUCHED, to }, drafts))
      drafts.push(drafts.length > 0 ? draft : { ...draft, groups: draft.groups.map(withParkedScaling) });
  }
  return drafts
    .filter(({ isNeeded, writes, groups }) => isNeeded || writes.length > 0 || groups.some(isTouched))
    .map((draft, index, kept) => ({
      ...draft,
      title: draft.title ?? titleOf(draft.groups, kept[index - 1]?.groups),
    }));
}

/** A group that a round does not edit. The first round finishes the rollout that was pending. */
export function untouchedGroup(live: Group, earlier: readonly DraftRound[]): GroupChange {
  return earlier.length === 0 ? unchangedGroup(live) : { ...unchangedGroup(live), roll: undefined };
}

export function removedGroup(live: Group, machines = live.replicas): GroupChange {
  const target = { role: live.role, group: live.name, edited: 'removed' as const, replicas: 0 };
  return { target, live, replicas: { from: machines, to: 0 }, strategy: live.strategy, templates: [] };
}

/** Whether this round writes the edits other than scaling. */
export function carriesEdits({ from, to }: Span): boolean {
  return to.changed && !from.changed;
}

export function replicasAt(stage: Stage, from: number, to: number): number {
  if (stage.grown) return to;
  return stage.shrunk ? Math.min(from, to) : from;
}

/** The first round releases a group that was parked before it could scale, so that scaling is part of it. */
function withParkedScaling(group: GroupChange): GroupChange {
  const { live, replicas } = group;
  // A pool need not have Machines, and those that are already marked go as a pending rollout.
  const isCountable =
    live?.replicas === replicas.from &&
    live.strategy.type !== 'Provider' &&
    !live.machines.some(({ deleting }) => deleting);
  return isCountable ? { ...group, replicas: { ...replicas, from: presentSize(live) } } : group;
}

export const isTouched = (group: GroupChange) => movesHosts(group) || group.target.edited !== 'no';

export function movesHosts({ roll, replace, replicas }: GroupChange): boolean {
  return roll !== undefined || replace !== undefined || replicas.from !== replicas.to;
}

/** What a round is called, after the most disruptive thing that it does. */
function titleOf(groups: GroupChange[], previous: GroupChange[] = []): string {
  if (groups.every(({ target }) => target.edited === 'created')) return 'Create';
  const rolling = groups.filter(({ roll }) => roll);
  for (const { live, target, roll } of rolling) {
    const { group, version } = target;
    const from = (previous.find((each) => each.target.group === group)?.target ?? live)?.version;
    if (!live || !version || isVersion(from, version)) continue;
    const isPatch = minorOf(version) === minorOf(from ?? '');
    return `${roll?.pending ? 'Return' : 'Upgrade'} to ${isPatch ? version : minorOf(version)}`;
  }
  const fresh = rolling.find(({ roll }) => !roll?.pending);
  if (fresh) return fresh.strategy.type === 'InPlace' ? 'Upgrade in place' : 'Replace machines';
  if (rolling.length > 0) return 'Finish the pending rollout';
  const shrinks = groups.some(({ replicas }) => replicas.to < replicas.from);
  if (groups.some(({ replicas }) => replicas.to > replicas.from)) return shrinks ? 'Scale' : 'Grow';
  return shrinks ? 'Shrink' : 'Update settings';
}
