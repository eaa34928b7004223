import { groupBy, sum, unique } from '../support/collections.js';
import { count, listOf } from '../support/words.js';
import { type LiveGroup, mustGo, startsAtOnce, stayingIn, surplusOf, wantedBy } from './groups.js';
import type { Answer, Group, Round, Task } from './state.js';
import type { Turn } from './turn.js';

/** Spares that a step or a round needs and has not claimed yet. */
interface Demand {
  by: string;
  pool: string;
  hosts: number;
}

function demandOf(group: Group, { step, kind, isBegun, claims }: Task): Demand[] {
  if (!claims) return [];
  // Before the write every machine looks current. After it, the need falls as the outdated ones run out.
  const outdated = isBegun ? group.machines.filter(mustGo).length : claims.hosts;
  const extra = kind === 'grow' ? claims.hosts - group.replicas : Math.min(claims.hosts, outdated);
  return [{ by: step, pool: claims.pool, hosts: Math.max(0, extra - surplusOf(group)) }];
}

/** What a round needs once its specs are written: for the groups that start at once, and for its manager's own count. */
export function demandsOfWriting(round: Round, turn: Turn): Demand[] {
  const isRendered = round.stage === 'written' && round.unrendered === undefined;
  const reserves = isRendered ? [] : round.reserves.map((reserve) => unmetPartOf(reserve, round, turn));
  const unstarted = turn
    .groupsOf(round)
    .filter((group) => startsAtOnce(group) && !group.isUnderWay)
    .flatMap((group) => group.tasks.flatMap((task) => demandOf(group, task)));
  // The manager counts the same spares that are then claimed, so only the largest demand on each pool counts.
  const byPool = groupBy([...reserves, ...unstarted], ({ pool }) => pool);
  return [...byPool.values()].flatMap((demands) => demands.sort((a, b) => b.hosts - a.hosts).slice(0, 1));
}

/** The spare that the round's control plane is using is back before the manager counts for the workers. */
function unmetPartOf({ pool, hosts }: Round['reserves'][number], round: Round, turn: Turn): Demand {
  const group = turn.groupsOf(round).find(({ role, isUnderWay }) => role === 'control-plane' && isUnderWay);
  const task = group?.task;
  const isBorrowing = group && task?.kind === 'RollingUpdate' && task.claims?.pool === pool;
  const borrowed = isBorrowing ? surplusOf(group) + sum(demandOf(group, task).map((each) => each.hosts)) : 0;
  return { by: round.cluster, pool, hosts: Math.max(0, hosts - Math.max(0, borrowed)) };
}

function overlaps(pool: string, other: string | undefined, turn: Turn): boolean {
  return other !== undefined && turn.state.pools[pool]?.overlaps.includes(other) === true;
}

/** Waits only for spares that other steps are using. The preconditions report any other shortage. */
export function checkSpares(demands: readonly Demand[], round: Round, turn: Turn): Answer {
  for (const { by, pool, hosts } of demands.filter(({ hosts }) => hosts > 0)) {
    const rivals = othersDemands(round, turn).filter(
      (other) => other.by !== by && overlaps(pool, other.pool, turn),
    );
    const free = turn.state.pools[pool]?.free ?? 0;
    if (free - sum(rivals.map((rival) => rival.hosts)) >= hosts) continue;
    const users = unique([...rivals.map((rival) => rival.by), ...borrowersOf(pool, turn)]).filter(
      (id) => id !== by,
    );
    if (users.length === 0) continue;
    return {
      for: 'turn',
      message: `waiting for ${count(hosts, 'spare')} of ${pool}, in use by ${listOf(users, 3)}`,
    };
  }
  return 'pass';
}

/** No hold stops the Machines that a group's MachineSets have already been asked for. */
function openDemandOf(group: LiveGroup): Demand[] {
  const { task, isUnderWay } = group;
  if (task && isUnderWay) return demandOf(group, task);
  const hosts = wantedBy(group) - stayingIn(group).filter(({ hasHost }) => hasHost).length;
  return task?.claims && task.isBegun && hosts > 0 ? [{ by: task.step, pool: task.claims.pool, hosts }] : [];
}

/**
 * A round's groups get spares in the plan's order, or a small one could keep a wide one waiting for hours. One that has
 * begun is exempt, since it may hold what the others wait for.
 */
export function checkQueue(group: LiveGroup, task: Task, turn: Turn): Answer {
  const demands = demandOf(group, task);
  const isRival = (other: LiveGroup) =>
    other.round === group.round &&
    demands.some(({ pool, hosts }) => hosts > 0 && overlaps(pool, other.task?.claims?.pool, turn));
  const ahead = task.isBegun ? undefined : turn.queue.find(isRival);
  const answer: Answer = ahead
    ? { for: 'turn', message: `waiting for ${ahead.task?.step} to get its spares first` }
    : checkSpares(demands, group.round, turn);
  if (answer !== 'pass') turn.queue.push(group);
  return answer;
}

function othersDemands(round: Round, turn: Turn): Demand[] {
  const hasWritten = (other: Round) =>
    turn.opened.has(other) || (other.writer !== undefined && ['writing', 'written'].includes(other.stage));
  // Of two control planes that wait for one spare, the earlier goes first, or each would wait for the other.
  const { rounds } = turn.state;
  const isWaiting = round.stage !== 'due' && demandsOfWriting(round, turn).some(({ hosts }) => hosts > 0);
  const rivals = isWaiting
    ? rounds.slice(0, rounds.indexOf(round))
    : rounds.filter((other) => other !== round);
  return [
    ...turn.groups.flatMap(openDemandOf),
    ...rivals.filter(hasWritten).flatMap((other) => demandsOfWriting(other, turn)),
  ];
}

/** A group can be parked with its surge machine built, and gives a host back only once it has resumed. */
function borrowersOf(pool: string, turn: Turn): string[] {
  const isBorrowing = (group: LiveGroup) => group.isUnderWay || (group.task?.isBegun && surplusOf(group) > 0);
  return turn.groups
    .filter((group) => overlaps(pool, group.task?.claims?.pool, turn) && isBorrowing(group))
    .flatMap(({ task }) => task?.step ?? []);
}

/**
 * Groups on one pool start one after another, since the provider can give one host to two Machines that ask at once.
 * That includes groups that need no spare, which would otherwise free and claim hosts at the same moments.
 */
export function checkClaims(task: Task, turn: Turn): Answer {
  if (!task.claims) return 'pass';
  const { pool } = task.claims;
  // A held group that finds no spare may be waiting for this one to give a host back.
  const canClaim = (other: LiveGroup) =>
    other.isUnderWay || (openDemandOf(other).length > 0 && turn.state.pools[pool]?.free !== 0);
  const rivals = turn.groups.filter(
    (other) => other.task !== task && overlaps(pool, other.task?.claims?.pool, turn) && canClaim(other),
  );
  // A group that has just been released has not had time to ask.
  const hasClaimed = ({ building }: LiveGroup) => building.every(({ hasHost }) => hasHost);
  const [claiming] = rivals.filter((other) => !turn.stableFor(other, 'claims', hasClaimed(other)));
  return claiming ? { for: 'turn', message: `waiting for ${claiming.task?.step} to claim its host` } : 'pass';
}
