import type { Policy } from '../../plan/policy.js';
import type { Step, StepKind } from '../../plan/step.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { fixedPace, paceOf, secondsAlone } from './pace.js';
import type { Supply } from './supply.js';
import type { Reservation, Task } from './timeline.js';
import type { ClusterWork, Demand, Move } from './work.js';

/** Allowances for the steps that wait for pods. The others that move no host are taken to need no time. */
const STEP_SECONDS: Partial<Record<StepKind, number>> = {
  'chart.upgrade': 180,
  'cert-manager.upgrade': 180,
  'provider.upgrade': 300,
};

export function tasksOf(steps: Step[], works: ClusterWork[], supply: Supply, policy: Policy): Task[] {
  const moves = works.flatMap((work) => work.moves);
  const moveOf = new Map<Step, Move>(moves.map((move) => [move.step, move]));
  const takings = unique(moves.map((move) => move.pool).filter(isDefined)).flatMap((pool) =>
    supply.changesTo(pool).map((change) => ({ ...change, pool })),
  );
  const takingsOf = groupBy(takings, ({ move }) => move);
  const reservationsOf = new Map(works.flatMap((work) => reservationsIn(work, supply)));
  return steps.map((step): Task => {
    const move = moveOf.get(step);
    const pace = move ? paceOf(move, policy.minutesPerHost) : fixedPace(STEP_SECONDS[step.kind] ?? 0);
    return {
      step,
      pace,
      unbroken: move?.step.role === 'control-plane' ? secondsAlone(pace) : undefined,
      reservations: reservationsOf.get(step) ?? [],
      takes: new Map((move && takingsOf.get(move))?.map(({ pool, taken }) => [pool, taken])),
    };
  });
}

/** From the moment that its specs are written, a round holds what its control plane and its controller's gate will want. */
function reservationsIn({ steps, moves, gates }: ClusterWork, supply: Supply): [Step, Reservation[]][] {
  const reserve = (demands: Demand[], until: Step) =>
    [...groupBy(demands, ({ pool }) => pool)].flatMap(([pool, alike]) => {
      const needed = Math.max(...alike.map((demand) => demand.needed));
      return pool && needed > 0 ? [{ pool, needed, rivals: supply.rivalsOf(pool), until: until.id }] : [];
    });
  const specs = steps
    .filter((step) => step.kind === 'spec.update')
    .map((spec) => ({
      spec,
      controlPlane: moves.filter(({ step }) => step.round === spec.round && step.role === 'control-plane'),
    }));
  const covered = new Set(specs.flatMap(({ controlPlane }) => controlPlane));
  return [
    ...specs.map(({ spec, controlPlane }): [Step, Reservation[]] => [
      spec,
      reserve(
        [...gates.filter(({ step }) => step === spec), ...controlPlane],
        controlPlane.at(-1)?.step ?? spec,
      ),
    ]),
    ...moves
      .filter((move) => !covered.has(move))
      .map((move): [Step, Reservation[]] => [move.step, reserve([move], move.step)]),
  ];
}
