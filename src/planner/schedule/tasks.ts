import type { Policy } from '../../plan/policy.js';
import type { Step } from '../../plan/step.js';
import { runsToItsEnd, traitsOf } from '../../plan/step-traits.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { fixedPace, type Pace, paceOf, secondsAlone } from './pace.js';
import type { Supply } from './supply.js';
import type { Reservation, Task } from './timeline.js';
import type { ClusterWork, Demand, Move } from './work.js';

export function tasksOf(steps: Step[], works: ClusterWork[], supply: Supply, policy: Policy): Task[] {
  const moves = works.flatMap((work) => work.moves);
  const moveOf = new Map<Step, Move>(moves.map((move) => [move.step, move]));
  const takings = unique(moves.map((move) => move.pool).filter(isDefined)).flatMap((pool) =>
    supply.changesTo(pool),
  );
  const takingsOf = groupBy(takings, ({ move }): Step => move.step);
  const reservationsOf = reservationsByStep(works, supply);
  return steps.map((step): Task => {
    const move = moveOf.get(step);
    const takes = takingsOf.get(step) ?? [];
    const pace = move ? paceOf(move, policy.minutesPerHost) : fixedPace(traitsOf(step).seconds ?? 0);
    return {
      step,
      pace,
      commitment: commitmentOf(step, pace),
      reservations: reservationsOf.get(step) ?? [],
      takes: new Map(takes.map(({ pool, taken }) => [pool, taken])),
    };
  });
}

function commitmentOf(step: Step, pace: Pace): number {
  if (runsToItsEnd(step)) return secondsAlone(pace);
  // Its controller marks the second host as soon as the first is replaced, and a marked host must go.
  const marksAhead =
    step.kind === 'nodes.rollout' && step.strategy === 'RollingUpdate' && step.maxUnavailable > 0;
  return marksAhead ? Math.min(2, step.nodes) * (pace.build + pace.drain) : 0;
}

/** From the moment that its specs are written, a round holds what its control plane and its controller's gate will want. */
function reservationsByStep(works: ClusterWork[], supply: Supply): Map<Step, Reservation[]> {
  const reservations = new Map<Step, Reservation[]>();
  for (const { steps, moves, gates } of works) {
    for (const move of moves) reservations.set(move.step, reserve([move], move.step, supply));
    for (const spec of steps.filter((step) => step.kind === 'spec.update')) {
      const controlPlane = moves.filter(
        ({ step }) => step.round === spec.round && step.role === 'control-plane',
      );
      const demands = [...gates.filter(({ step }) => step === spec), ...controlPlane];
      reservations.set(spec, reserve(demands, controlPlane.at(-1)?.step ?? spec, supply));
      for (const { step } of controlPlane) reservations.delete(step);
    }
  }
  return reservations;
}

/** Of each pool, the largest of the demands. */
function reserve(demands: Demand[], until: Step, supply: Supply): Reservation[] {
  return [...groupBy(demands, ({ pool }) => pool)].flatMap(([pool, ofPool]) => {
    const needed = Math.max(...ofPool.map((demand) => demand.needed));
    return pool && needed > 0 ? [{ pool, needed, rivals: supply.rivalsOf(pool), until: until.id }] : [];
  });
}
