import { blocker, type Finding } from '../../plan/finding.js';
import type { Forecast } from '../../plan/forecast.js';
import { groupBy, sortedBy, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { Pool } from '../hardware/pools.js';
import type { Supply } from './supply.js';
import { type ClusterWork, type Demand, type Move, moveLabel } from './work.js';

/** `total` is the spares that its pool must start with for the demand to be met. */
interface Need<Kind extends Demand = Demand> {
  demand: Kind;
  pool: Pool;
  total: number;
}

export function checkCapacity(
  works: ClusterWork[],
  supply: Supply,
): { pools: Forecast['pools']; findings: Finding[] } {
  const needsOf = <Kind extends Demand>(demands: Kind[]) =>
    groupBy(
      demands.flatMap((demand): Need<Kind>[] => {
        const { pool, needed } = demand;
        return pool ? [{ demand, pool, total: needed + supply.takenBefore(demand, pool) }] : [];
      }),
      (need) => need.pool,
    );
  const physical = needsOf(works.flatMap((work) => work.moves.filter((move) => move.claims > 0)));
  const gated = needsOf(works.flatMap((work) => work.gates.filter((gate) => gate.needed > 0)));
  const pools = sortedBy(unique([...physical.keys(), ...gated.keys()]), (pool) => pool.name).map((pool) => {
    const [moves, gates] = [physical.get(pool) ?? [], gated.get(pool) ?? []];
    return { pool, moves, gates, needed: Math.max(most(moves), most(gates)) };
  });
  return {
    pools: pools.map(({ pool, needed }) => ({ selector: pool.name, needed, spares: pool.spares })),
    findings: pools
      .filter(({ pool, needed }) => needed > pool.spares.length)
      .map((short) => shortage(short, supply)),
  };
}

function most(needs: Need[]): number {
  return needs.reduce((highest, { total }) => Math.max(highest, total), 0);
}

function shortage(
  { pool, needed, ...needs }: { pool: Pool; needed: number; moves: Need<Move>[]; gates: Need[] },
  supply: Supply,
): Finding {
  const free = pool.spares.length;
  const moves = needs.moves.filter(({ total }) => total > free);
  const gates = needs.gates.filter(({ total }) => total > free);
  const isGateStricter = most(gates) > most(moves);
  const clusters = unique([...moves, ...gates].map(({ demand }) => demand.work.change.name));
  const ways = [
    `Add ${count(needed - free, 'host')} matching ${pool.name} to the hardware CSV`,
    ...(isGateStricter ? smallerSurge(gates, needs.moves, free) : otherWaysOut(moves, free)),
  ];
  const sentences = [
    `Too few spares for ${pool.name}: needed ${needed}, free ${free}, missing ${needed - free}`,
    moves.length > 0 && listOf(unique(moves.map(({ demand }) => describeNeed(demand))), 4),
    moves.some(({ demand, total }) => total > demand.needed) && describeTakers(pool, moves, supply),
    isGateStricter &&
      `EKS Anywhere's controller changes nothing in ${listOf(clusters)} until it sees that many free, even if it will not use them`,
    ways.join(', or '),
  ];
  return blocker('spares-short', `${sentences.filter(Boolean).join('. ')}.`, {
    cluster: clusters.length === 1 ? clusters[0] : undefined,
  });
}

/** The part of a rollout's need that a smaller surge would do away with. */
function borrowed({ step, needed, claims, leaving, pool }: Move): number {
  if (step.kind !== 'nodes.rollout') return 0;
  const returned = leaving.filter(({ host, claimedFrom }) =>
    claimedFrom ? claimedFrom === pool : pool?.hosts.has(host ?? ''),
  );
  return needed - (claims - returned.length);
}

function describeNeed(move: Move): string {
  const { step, needed } = move;
  if (step.kind !== 'nodes.rollout') return `${moveLabel(move)} grows by ${needed}`;
  const kept = needed - borrowed(move);
  if (kept > 0) return `${moveLabel(move)} leaves ${count(kept, 'host')} that it cannot use again`;
  if (needed <= 0) return `${moveLabel(move)} waits for a host`;
  const verb = step.certainty === 'certain' ? 'rolls' : 'may roll';
  return `${moveLabel(move)} ${verb} with maxSurge ${step.maxSurge}`;
}

function describeTakers(pool: Pool, short: Need<Move>[], supply: Supply): string {
  const lastWave = Math.max(...short.map(({ demand }) => demand.work.wave));
  const takers = supply.changesTo(pool).filter(({ move, taken }) => taken > 0 && move.work.wave <= lastWave);
  const names = unique(takers.map(({ move }) => moveLabel(move)));
  return names.length > 0
    ? `The count includes hosts that ${listOf(names, 4)} can take and keep`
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
  return [`lower maxSurge to ${affordable} on ${listOf(unique(wide.map(moveLabel)), 4)}`];
}

/** Only those that would, alone, get every step of the pool through. */
function otherWaysOut(short: Need<Move>[], free: number): string[] {
  const surges = short.map(({ demand, total }) => ({
    move: demand,
    surge: borrowed(demand) - (total - free),
  }));
  if (surges.some(({ move, surge }) => move.step.kind !== 'nodes.rollout' || surge < 0)) return [];
  const names = listOf(unique(surges.map(({ move }) => moveLabel(move))), 4);
  const affordable = Math.min(...surges.map(({ surge }) => surge));
  if (affordable > 0) return [`lower maxSurge to ${affordable} on ${names}`];
  const controlPlanes = surges.filter(({ move }) => move.step.role === 'control-plane');
  // etcd cannot lose a member of fewer than three.
  if (controlPlanes.some(({ move }) => move.group.replicas.to < 3)) return [];
  const forWorkers = controlPlanes.length > 0 ? ' for worker groups' : '';
  const unavailable = controlPlanes.length < surges.length ? ` (with maxUnavailable 1${forWorkers})` : '';
  return [`set maxSurge 0${unavailable} on ${names} and run one node short while each host is rebuilt`];
}
