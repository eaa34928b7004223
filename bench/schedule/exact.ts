// An exact search for the shortest safe rollout of the groups that share one pool. It shares no code with the planner.
//
// A schedule may release each group at any tick, and keep any Machine at its brake for any time. It is safe if the
// strategies and canaries are kept, no Machine ever waits for a host, and no group's own hosts are lent to another.
import { sum } from '../../src/support/collections.js';

/** A drain takes one tick, and a build four. */
export const TICKS_PER_HOST = 5;

export interface Rollout {
  count: number;
  surge: number;
  unavailable: number;
  /** It may also be held and released again at any tick. Apply does that only to park. */
  isInterruptible?: boolean;
}

interface Progress {
  /** How many builds end in one tick, in two, and in three. */
  building: number[];
  built: number;
  marked: number;
  gone: number;
}

/** A state of one group, with its moves and the least that it still needs if it has the pool to itself. */
interface Node {
  id: number;
  moves: { to: Node; spares: number }[];
  ticks: number;
  spareTicks: number;
}

function movesFrom({ building, built, marked, gone }: Progress, rollout: Rollout) {
  const { count, surge, unavailable, isInterruptible } = rollout;
  const started = built + sum(building);
  const held = { started, marked };
  // A controller that runs does all that its strategy allows.
  const running = { started: Math.min(count, gone + surge), marked: Math.min(count, built + unavailable) };
  const isIdle = running.started === started && running.marked === marked;
  const mayBeHeld = isInterruptible || started + marked === 0;
  return (mayBeHeld && !isIdle ? [held, running] : [running]).flatMap((next) => {
    const mayGo = (built > 0 ? next.marked : Math.min(1, next.marked)) - gone;
    return Array.from({ length: mayGo + 1 }, (_, drains) => ({
      spares: Math.max(0, next.started - gone),
      to: {
        building: [...building.slice(1), next.started - started],
        built: built + building[0],
        marked: next.marked,
        gone: gone + drains,
      },
    }));
  });
}

function graphOf(rollout: Rollout): Node {
  const nodes = new Map<string, Node>();
  function visit(progress: Progress): Node {
    const key = JSON.stringify(progress);
    const known = nodes.get(key);
    if (known) return known;
    const node: Node = { id: nodes.size, moves: [], ticks: 0, spareTicks: 0 };
    nodes.set(key, node);
    node.moves = movesFrom(progress, rollout).map(({ to, spares }) => ({ to: visit(to), spares }));
    const onward = node.moves.filter(({ to }) => to !== node);
    if (onward.length === 0) return node;
    node.ticks = 1 + Math.min(...onward.map(({ to }) => to.ticks));
    node.spareTicks = Math.min(...onward.map(({ to, spares }) => spares + to.spareTicks));
    return node;
  }
  return visit({ building: [0, 0, 0], built: 0, marked: 0, gone: 0 });
}

/** Every way in which the groups can spend one tick, with this many spares between them. */
function* successors([first, ...others]: Node[], spares: number): Generator<Node[]> {
  if (!first) return yield [];
  for (const move of first.moves) {
    if (move.spares > spares) continue;
    for (const rest of successors(others, spares - move.spares)) yield [move.to, ...rest];
  }
}

/** The fewest ticks in which all the groups can be rolled, or `limit` if no safe schedule takes fewer. */
export function fewestTicks(rollouts: Rollout[], spares: number, limit: number): number {
  const atLeast = (nodes: Node[]) =>
    Math.max(
      ...nodes.map(({ ticks }) => ticks),
      Math.ceil(sum(nodes.map((node) => node.spareTicks)) / spares) || 0,
    );
  const seen = new Set<string>();
  let frontier = [rollouts.map(graphOf)];
  for (let tick = 1; frontier.length > 0; tick++) {
    const reached: Node[][] = [];
    for (const state of frontier) {
      for (const next of successors(state, spares)) {
        const left = atLeast(next);
        if (tick + left >= limit) continue;
        if (left === 0) return tick;
        const key = next.map(({ id }) => id).join();
        if (!seen.has(key)) reached.push(next);
        seen.add(key);
      }
    }
    frontier = reached;
  }
  return limit;
}
