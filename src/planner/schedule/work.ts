import { groupLabel } from '../../model/group.js';
import type { PlannedRound } from '../../plan/cluster.js';
import type { Step } from '../../plan/step.js';
import type { DrainingStep, RolloutStep } from '../../plan/step-traits.js';
import { isDefined, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange, GroupChange } from '../change.js';
import type { PlanContext } from '../context.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { Pool } from '../hardware/pools.js';
import type { Exchange } from './allocator.js';
import type { Supply } from './supply.js';

/** The plan once all its steps are made. The preconditions, checks and forecast are worked out from this. */
export interface Scheduled extends PlanContext {
  hardware: HardwarePlan;
  works: ClusterWork[];
  steps: Step[];
  moves: Move[];
  supply: Supply;
}

/** A point in the plan at which spares must be free. */
export interface Demand {
  work: ClusterWork;
  step: Step;
  /** The same step, if it is a rollout. */
  rollout?: RolloutStep;
  pool?: Pool;
  /** Negative when a rollout under way already has more surge hosts than it needs. */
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
  /** The spares that the cluster's controller wants to see free, whether or not it uses them. */
  readonly gates: Demand[] = [];
  readonly rounds: PlannedRound[] = [];
  /** The round being written, counted from 1. */
  round = 0;
  readonly #ancestors = new Map<string, Set<string>>();

  constructor(
    readonly change: ClusterChange,
    /** Its name, or `namespace/name` if another cluster has the same name. */
    readonly name: string,
    readonly wave: number,
    /** What the next step waits for. */
    public needs: string[],
  ) {}

  /** The fields that place a step in this cluster and round. */
  place(action: string) {
    const { name: cluster, namespace } = this.change;
    const id = this.round > 1 ? `${this.name}/round-${this.round}/${action}` : `${this.name}/${action}`;
    return { id, cluster, namespace, round: this.round, needs: this.needs };
  }

  /** Makes the steps that follow wait for these, if there are any. */
  waitFor(ids: (string | undefined)[]): void {
    if (ids.some(isDefined)) this.needs = ids.filter(isDefined);
  }

  add(step: Step): string {
    const inside = step.needs.filter((id) => this.#ancestors.has(id));
    this.#ancestors.set(step.id, new Set(inside.flatMap((id) => [id, ...(this.#ancestors.get(id) ?? [])])));
    this.steps.push(step);
    return step.id;
  }

  addMove(move: Omit<Move, 'work'>): string {
    this.moves.push({ ...move, work: this });
    return this.add(move.step);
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
