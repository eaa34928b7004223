import { FEWEST_TO_LOSE_ONE } from '../../model/strategy.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Forecast } from '../../plan/forecast.js';
import { sortedBy, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import { byPool, type Pool } from '../hardware/pools.js';
import type { Supply } from './supply.js';
import { type Demand, listMoves, type Move, moveLabel, type Scheduled } from './work.js';

/** `total` is the spares that its pool must start with for the demand to be met. */
type Need<Kind extends Demand = Demand> = Kind & { total: number };

export function checkCapacity({ works, moves, supply }: Scheduled): {
  pools: Forecast['pools'];
  findings: Finding[];
} {
  // Steps need spares for the hosts that they claim, and controllers for their gates.
  const movesOf = byPool(moves.filter(({ claims }) => claims > 0));
  const gatesOf = byPool(works.flatMap((work) => work.gates).filter(({ needed }) => needed > 0));
  const findings: Finding[] = [];
  const pools = sortedBy(unique([...movesOf.keys(), ...gatesOf.keys()]), ({ name }) => name).map((pool) => {
    const needsOf = <Kind extends Demand>(demands: Kind[] = []) =>
      demands.map((demand) => ({ ...demand, total: demand.needed + supply.takenBefore(demand, pool) }));
    const [claims, gates] = [needsOf(movesOf.get(pool)), needsOf(gatesOf.get(pool))];
    const needed = most([...claims, ...gates]);
    if (needed > pool.spares.length) findings.push(shortage(pool, claims, gates, supply));
    return { selector: pool.name, needed, spares: pool.spares };
  });
  return { pools, findings };
}

function most(needs: Need[]): number {
  return needs.reduce((highest, { total }) => Math.max(highest, total), 0);
}

function shortage(pool: Pool, claims: Need<Move>[], allGates: Need[], supply: Supply): Finding {
  const free = pool.spares.length;
  const moves = claims.filter(({ total }) => total > free);
  const gates = allGates.filter(({ total }) => total > free);
  const needed = most([...moves, ...gates]);
  const isGateStricter = most(gates) > most(moves);
  const clusters = unique([...moves, ...gates].map(({ work }) => work.change.name));
  const ways = [
    `Add ${count(needed - free, 'host')} matching ${pool.name} to the inventory`,
    ...(isGateStricter ? smallerSurge(gates, claims, free) : otherWaysOut(moves, free)),
  ];
  const sentences = [
    `Too few spares for ${pool.name}: needed ${needed}, free ${free}, missing ${needed - free}`,
    moves.length > 0 && listOf(unique(moves.map(describeNeed)), 4),
    moves.some((move) => move.total > move.needed) && describeTakers(pool, moves, supply),
    isGateStricter &&
      `${gates[0]?.work.change.manager.title}'s controller changes nothing in ${listOf(clusters)} until it sees that many free, even if it will not use them`,
    ways.join(', or '),
  ];
  return blocker('spares-short', `${sentences.filter(Boolean).join('. ')}.`, {
    cluster: clusters.length === 1 ? clusters[0] : undefined,
  });
}

function describeNeed(move: Move): string {
  const { rollout, needed, borrowed = 0 } = move;
  if (!rollout) return `${moveLabel(move)} grows by ${needed}`;
  const kept = needed - borrowed;
  if (kept > 0) return `${moveLabel(move)} leaves ${count(kept, 'host')} that it cannot use again`;
  if (needed <= 0) return `${moveLabel(move)} waits for a host`;
  const verb = rollout.certainty === 'certain' ? 'rolls' : 'may roll';
  return `${moveLabel(move)} ${verb} with maxSurge ${rollout.maxSurge}`;
}

function describeTakers(pool: Pool, short: Need<Move>[], supply: Supply): string {
  const lastWave = Math.max(...short.map(({ work }) => work.wave));
  const takers = supply.changesTo(pool).filter(({ move, taken }) => taken > 0 && move.work.wave <= lastWave);
  return takers.length > 0
    ? `The count includes hosts that ${listMoves(takers.map(({ move }) => move))} can take and keep`
    : 'The count includes machines that already wait for a host';
}

/** The controller asks for the whole of a surge, even one that is larger than its group. */
function smallerSurge(gates: Need[], moves: Need<Move>[], free: number): string[] {
  const surgeOf = ({ rollout }: Move) => rollout?.maxSurge ?? 0;
  const affordable = Math.min(...gates.map(({ needed, total }) => needed - (total - free)));
  const wide = moves.filter((move) => surgeOf(move) > affordable);
  const isForSurge = ({ work, step, needed }: Need) =>
    wide.some((move) => move.work === work && move.step.round === step.round && surgeOf(move) === needed);
  if (affordable < 1 || !gates.every(isForSurge) || most(moves) > free) return [];
  return [`lower maxSurge to ${affordable} on ${listMoves(wide)}`];
}

/** A smaller surge, if that alone would get every step of the pool through. */
function otherWaysOut(short: Need<Move>[], free: number): string[] {
  const affordable = Math.min(...short.map(({ borrowed = 0, total }) => borrowed - (total - free)));
  if (affordable < 0 || short.some(({ rollout }) => !rollout)) return [];
  const names = listMoves(short);
  if (affordable > 0) return [`lower maxSurge to ${affordable} on ${names}`];
  const controlPlanes = short.filter(({ step }) => step.role === 'control-plane');
  if (controlPlanes.some(({ group }) => group.replicas.to < FEWEST_TO_LOSE_ONE)) return [];
  const forWorkers = controlPlanes.length > 0 ? ' for worker groups' : '';
  const unavailable = controlPlanes.length < short.length ? ` (with maxUnavailable 1${forWorkers})` : '';
  return [`set maxSurge 0${unavailable} on ${names} and run one node short while each host is rebuilt`];
}
