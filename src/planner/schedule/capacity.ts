import { blocker, type Finding } from '../../plan/finding.js';
import type { Forecast } from '../../plan/forecast.js';
import { groupBy, sortedBy, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { Pool } from '../hardware/pools.js';
import type { Supply } from './supply.js';
import { type ClusterWork, type Demand, listMoves, type Move, moveLabel } from './work.js';

/** `total` is the spares that its pool must start with for the demand to be met. */
interface Need<Kind extends Demand = Demand> {
  demand: Kind;
  pool: Pool;
  total: number;
}

/** What the plan asks of one pool: for the hosts that its steps claim, and for its controllers' gates. */
interface PoolNeeds {
  pool: Pool;
  needed: number;
  moves: Need<Move>[];
  gates: Need[];
}

export function checkCapacity(
  works: ClusterWork[],
  supply: Supply,
): { pools: Forecast['pools']; findings: Finding[] } {
  const claims = works.flatMap((work) => work.moves).filter((move) => move.claims > 0);
  const gated = works.flatMap((work) => work.gates).filter((gate) => gate.needed > 0);
  const [movesOf, gatesOf] = [needsByPool(claims, supply), needsByPool(gated, supply)];
  const pools = sortedBy(unique([...movesOf.keys(), ...gatesOf.keys()]), ({ name }) => name).map((pool) => {
    const [moves, gates] = [movesOf.get(pool) ?? [], gatesOf.get(pool) ?? []];
    return { pool, moves, gates, needed: Math.max(most(moves), most(gates)) };
  });
  return {
    pools: pools.map(({ pool, needed }) => ({ selector: pool.name, needed, spares: pool.spares })),
    findings: pools
      .filter(({ pool, needed }) => needed > pool.spares.length)
      .map((short) => shortage(short, supply)),
  };
}

function needsByPool<Kind extends Demand>(demands: Kind[], supply: Supply): Map<Pool, Need<Kind>[]> {
  const needs = demands.flatMap((demand) => {
    const { pool, needed } = demand;
    return pool ? [{ demand, pool, total: needed + supply.takenBefore(demand, pool) }] : [];
  });
  return groupBy(needs, ({ pool }) => pool);
}

function most(needs: Need[]): number {
  return needs.reduce((highest, { total }) => Math.max(highest, total), 0);
}

function shortage({ pool, needed, ...needs }: PoolNeeds, supply: Supply): Finding {
  const free = pool.spares.length;
  const moves = needs.moves.filter(({ total }) => total > free);
  const gates = needs.gates.filter(({ total }) => total > free);
  const isGateStricter = most(gates) > most(moves);
  const clusters = unique([...moves, ...gates].map(({ demand }) => demand.work.change.name));
  const ways = [
    `Add ${count(needed - free, 'host')} matching ${pool.name} to the inventory`,
    ...(isGateStricter ? smallerSurge(gates, needs.moves, free) : otherWaysOut(moves, free)),
  ];
  const sentences = [
    `Too few spares for ${pool.name}: needed ${needed}, free ${free}, missing ${needed - free}`,
    moves.length > 0 && listOf(unique(moves.map(({ demand }) => describeNeed(demand))), 4),
    moves.some(({ demand, total }) => total > demand.needed) && describeTakers(pool, moves, supply),
    isGateStricter &&
      `${gates[0]?.demand.work.change.manager.title}'s controller changes nothing in ${listOf(clusters)} until it sees that many free, even if it will not use them`,
    ways.join(', or '),
  ];
  return blocker('spares-short', `${sentences.filter(Boolean).join('. ')}.`, {
    cluster: clusters.length === 1 ? clusters[0] : undefined,
  });
}

function describeNeed(move: Move): string {
  const { step, needed, borrowed = 0 } = move;
  if (step.kind !== 'nodes.rollout') return `${moveLabel(move)} grows by ${needed}`;
  const kept = needed - borrowed;
  if (kept > 0) return `${moveLabel(move)} leaves ${count(kept, 'host')} that it cannot use again`;
  if (needed <= 0) return `${moveLabel(move)} waits for a host`;
  const verb = step.certainty === 'certain' ? 'rolls' : 'may roll';
  return `${moveLabel(move)} ${verb} with maxSurge ${step.maxSurge}`;
}

function describeTakers(pool: Pool, short: Need<Move>[], supply: Supply): string {
  const lastWave = Math.max(...short.map(({ demand }) => demand.work.wave));
  const takers = supply.changesTo(pool).filter(({ move, taken }) => taken > 0 && move.work.wave <= lastWave);
  return takers.length > 0
    ? `The count includes hosts that ${listMoves(takers.map(({ move }) => move))} can take and keep`
    : 'The count includes machines that already wait for a host';
}

/** The controller asks for the whole of a surge, even one that is larger than its group. */
function smallerSurge(gates: Need[], moves: Need<Move>[], free: number): string[] {
  const surgeOf = ({ step }: Move) => (step.kind === 'nodes.rollout' ? step.maxSurge : 0);
  const affordable = Math.min(...gates.map(({ demand, total }) => demand.needed - (total - free)));
  const wide = moves.map(({ demand }) => demand).filter((move) => surgeOf(move) > affordable);
  const isForSurge = ({ demand: { work, step, needed } }: Need) =>
    wide.some((move) => move.work === work && move.step.round === step.round && surgeOf(move) === needed);
  if (affordable < 1 || !gates.every(isForSurge) || most(moves) > free) return [];
  return [`lower maxSurge to ${affordable} on ${listMoves(wide)}`];
}

/** Only those that would, alone, get every step of the pool through. */
function otherWaysOut(short: Need<Move>[], free: number): string[] {
  const surges = short.map(({ demand, total }) => ({
    move: demand,
    surge: (demand.borrowed ?? 0) - (total - free),
  }));
  if (surges.some(({ move, surge }) => move.step.kind !== 'nodes.rollout' || surge < 0)) return [];
  const names = listMoves(surges.map(({ move }) => move));
  const affordable = Math.min(...surges.map(({ surge }) => surge));
  if (affordable > 0) return [`lower maxSurge to ${affordable} on ${names}`];
  const controlPlanes = surges.filter(({ move }) => move.step.role === 'control-plane');
  // etcd cannot lose a member of fewer than three.
  if (controlPlanes.some(({ move }) => move.group.replicas.to < 3)) return [];
  const forWorkers = controlPlanes.length > 0 ? ' for worker groups' : '';
  const unavailable = controlPlanes.length < surges.length ? ` (with maxUnavailable 1${forWorkers})` : '';
  return [`set maxSurge 0${unavailable} on ${names} and run one node short while each host is rebuilt`];
}
