import { CHECKS, type Checks } from '../../../src/rollout/checks.js';
import { controllerMoves } from './controllers.js';
import { faultMoves, operatorMoves } from './faults.js';
import { hasLostControlPlane, judgeWorld, needsAnotherPlan } from './invariants.js';
import { ending, settle, step, survivesAbandon } from './run.js';
import { initialWorld, type Scenario } from './scenarios.js';
import { keyOf, type Move, type World } from './world.js';

export interface Result {
  states: number;
  moves: number;
  /** By invariant, the shortest way to break it. */
  failures: Map<string, string[]>;
}

export interface Options {
  checks?: Checks;
  /** Ends the search at the first failure that it accepts. Unless given, it finds the shortest failure of each invariant. */
  until?: (invariant: string) => boolean;
}

const isOver = (world: World) => world.outcome === 'done' || hasLostControlPlane(world);

/** Every move from this world, and the invariant that the world itself breaks. */
function expand(world: World, key: string, checks: Checks): { moves: Move[]; breaks?: string } {
  if (world.isTroubled && hasLostControlPlane(world)) return { moves: [] };
  const controllers = controllerMoves(world);
  const breaks = judgeWorld(world, controllers.length === 0);
  if (world.outcome === 'done') return { moves: [], breaks };
  if (!world.run && survivesAbandon(world, checks)) return { moves: [], breaks: 'abandon leaves no mark' };
  let own = world.run && step(world, checks);
  if (own && controllers.length === 0 && !own.breaks && keyOf(own.world) === key)
    own = settle({ says: 'nothing moves until the timeout', world: ending(world, 'halted') });
  const moves = [
    ...(own ? [own] : []),
    ...controllers,
    ...operatorMoves(world),
    ...faultMoves(world, { checks, controllers, own }),
  ];
  return { moves, breaks };
}

/** Visits every state of the scenario, breadth first. */
export function explore(scenario: Scenario, { checks = CHECKS, until }: Options = {}): Result {
  const first = initialWorld(scenario);
  const numbers = new Map([[keyOf(first), 0]]);
  // Worlds are not kept. A trace is made again from each state's parent, and which of its moves led here.
  const [parents, choices] = [[0], [0]];
  const sources: number[][] = [[]];
  const ends: number[] = [];
  const result: Result = { states: 0, moves: 0, failures: new Map() };

  function fail(invariant: string, state: number, ...last: string[]): void {
    if (result.failures.has(invariant)) return;
    const path: number[] = [];
    for (let at = state; at > 0; at = parents[at]) path.unshift(choices[at]);
    let world = first;
    const trace = path.map((choice) => {
      const move = expand(world, keyOf(world), checks).moves[choice];
      world = move.world;
      return move.says;
    });
    result.failures.set(invariant, [...trace, ...last]);
  }

  for (let level = [{ world: first, key: keyOf(first) }]; level.length > 0; ) {
    const next: typeof level = [];
    for (const { world, key } of level) {
      const state = result.states++;
      const { moves, breaks } = expand(world, key, checks);
      if (breaks) fail(breaks, state);
      if (breaks || isOver(world) || (world.outcome === 'halted' && needsAnotherPlan(world)))
        ends.push(state);
      for (const [choice, move] of breaks ? [] : moves.entries()) {
        result.moves++;
        if (move.breaks) {
          fail(move.breaks, state, move.says);
          ends.push(state);
          continue;
        }
        const nextKey = keyOf(move.world);
        let target = numbers.get(nextKey);
        if (target === undefined) {
          target = numbers.size;
          numbers.set(nextKey, target);
          parents.push(state);
          choices.push(choice);
          sources.push([]);
          next.push({ world: move.world, key: nextKey });
        }
        if (!move.isFault && target !== state) sources[target].push(state);
      }
      if (until && result.failures.size > 0 && [...result.failures.keys()].some(until)) return result;
    }
    level = next;
  }

  const canEnd = new Set(ends);
  for (const state of canEnd) for (const source of sources[state]) canEnd.add(source);
  const stuck = parents.findIndex((_, state) => !canEnd.has(state));
  if (stuck >= 0)
    fail(
      'from every state, some documented command reaches the end',
      stuck,
      'from here, nothing finishes the plan',
    );
  return result;
}

export function describeFailures({ failures }: Result): string {
  // Writes that follow one another share a line.
  const numbered = (trace: string[]) =>
    trace
      .join('\n')
      .replace(/(?<=^refit: .*)\nrefit:/gm, ',')
      .split('\n')
      .map((line, index) => `${String(index + 1).padStart(4)}. ${line}`);
  return [...failures]
    .flatMap(([invariant, trace]) => [`Broken: ${invariant}`, ...numbered(trace)])
    .join('\n');
}
