import { groupLabel } from '../../model/group.js';
import type { PlannedRound } from '../../plan/cluster.js';
import type { Step } from '../../plan/step.js';
import type { DrainingStep } from '../../plan/step-traits.js';
import { unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange, GroupChange } from '../change.js';
import type { Pool } from '../hardware/pools.js';
import type { Exchange } from './allocator.js';

/** A point in the plan at which spares must be free. */
export interface Demand {
  work: ClusterWork;
  step: Step;
  pool?: Pool;
  /** Below zero when a rollout that is under way has borrowed more than it has use for. */
  needed: number;
}

/** A step that takes hosts or gives them back. */
export interface Move extends Demand, Exchange {
  step: DrainingStep;
  group: GroupChange;
  /** Whether any host can be claimed, and so wiped, while it runs. */
  wipes: boolean;
  /** The part of `needed` that is a rollout's surge, and is given back. */
  borrowed?: number;
}

/** The steps of one cluster, and the order among them. */
export class ClusterWork {
  readonly steps: Step[] = [];
  readonly moves: Move[] = [];
  /** What the cluster's controller demands, whether or not the hosts are used. */
  readonly gates: Demand[] = [];
  readonly rounds: PlannedRound[] = [];
  readonly #ancestors = new Map<string, Set<string>>();

  constructor(
    readonly change: ClusterChange,
    /** Its name, led by its namespace when another cluster has the same. */
    readonly name: string,
    readonly wave: number,
  ) {}

  add(step: Step): string {
    const inside = step.needs.filter((id) => this.#ancestors.has(id));
    this.#ancestors.set(step.id, new Set(inside.flatMap((id) => [id, ...(this.#ancestors.get(id) ?? [])])));
    this.steps.push(step);
    return step.id;
  }

  /** Whether one of its steps is sure to finish before another starts. */
  precedes(first: Step, second: Step): boolean {
    return this.#ancestors.get(second.id)?.has(first.id) ?? false;
  }
}

/** Whether one is sure to have ended when the other starts, in whichever clusters they are. */
export function endsBefore(first: Demand, second: Demand): boolean {
  return first.work === second.work
    ? first.work.precedes(first.step, second.step)
    : first.work.wave < second.work.wave;
}

/** `prod gpu`, or `prod control plane`. */
export function moveLabel({ work, step }: Move): string {
  return `${work.name} ${groupLabel(step)}`;
}

export function listMoves(moves: Move[]): string {
  return listOf(unique(moves.map(moveLabel)), 4);
}
