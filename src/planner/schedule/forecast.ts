import type { Forecast } from '../../plan/forecast.js';
import { minutesPerHostIn, type Policy } from '../../plan/policy.js';
import type { Step } from '../../plan/step.js';
import { specsWrittenBy, traitsOf } from '../../plan/step-traits.js';
import { groupBy } from '../../support/collections.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { byPool } from '../hardware/pools.js';
import { alternatives } from './advice.js';
import { type Racks, soleRackOf } from './limits.js';
import { rankIn } from './order.js';
import { fixedPace, paceOf } from './pace.js';
import { type Reservation, type Task, Timeline } from './timeline.js';
import type { Demand, Move, Scheduled } from './work.js';

export function tasksOf(scheduled: Scheduled, racks?: Racks): Task[] {
  const { steps, moves, supply, policy } = scheduled;
  const moveOf = new Map<Step, Move>(moves.map((move) => [move.step, move]));
  const takings = [...byPool(moves).keys()].flatMap((pool) => supply.changesTo(pool));
  const takingsOf = groupBy(takings, ({ move }): Step => move.step);
  const reservationsOf = reservationsByStep(scheduled);
  return steps.map((step): Task => {
    const move = moveOf.get(step);
    const pace = move
      ? paceOf(move, minutesPerHostIn(policy, move.step))
      : fixedPace(traitsOf(step).seconds ?? 0);
    return {
      step,
      rollout: move?.rollout,
      pace,
      rank: rankIn(policy.groupOrder, move?.step.group),
      queue: move?.step.role === 'worker' ? move.work.name : undefined,
      rack: move && racks && soleRackOf(move, racks),
      reservations: reservationsOf.get(step) ?? [],
      takes: takingsOf.get(step) ?? [],
    };
  });
}

/** The step that writes a round's specs reserves the spares for its control plane and for its controller's gate. */
function reservationsByStep({ works, supply }: Scheduled): Map<Step, Reservation[]> {
  const reserve = (demands: Demand[], until: Step, borrowed = 0) =>
    [...byPool(demands)].flatMap(([pool, ofPool]) => {
      const needed = Math.max(...ofPool.map((demand) => demand.needed));
      return needed > 0 ? [{ pool, needed, borrowed, rivals: supply.rivalsOf(pool), until: until.id }] : [];
    });
  const reservations = new Map<Step, Reservation[]>();
  for (const { steps, moves, gates } of works) {
    for (const move of moves) reservations.set(move.step, reserve([move], move.step, move.borrowed));
    for (const spec of steps.filter(specsWrittenBy)) {
      const controlPlane = moves.filter(
        ({ step }) => step.round === spec.round && step.role === 'control-plane',
      );
      const demands = [...gates.filter(({ step }) => step === spec), ...controlPlane];
      reservations.set(spec, reserve(demands, controlPlane.at(-1)?.step ?? spec));
      for (const { step } of controlPlane) reservations.delete(step);
    }
  }
  return reservations;
}

const inMinutes = (seconds: number) => Math.round(seconds / 60);

export function forecastOf(tasks: Task[], policy: Policy): Omit<Forecast, 'pools'> {
  const limits = { maxHostsDown: policy.maxHostsDown, isOneRackAtATime: policy.rackLabel !== undefined };
  const window = Math.round(policy.windowMinutes * 60);
  const { spans, now: seconds } = new Timeline(tasks, limits).run();
  const critical: Task[] = [];
  for (let span = spans.at(-1); span; span = span.after) critical.unshift(span.task);
  const spanOf = new Map(spans.map((span) => [span.task, span]));
  const advice = alternatives(tasks, critical, limits).map((other) => {
    const savesMinutes = inMinutes(
      seconds - new Timeline(other.tasks, { ...limits, ...other.limits }).run().now,
    );
    return { message: `${other.change} saves ${formatDuration(savesMinutes * MINUTE)}.`, savesMinutes };
  });
  return {
    minutes: inMinutes(seconds),
    windows: tasks.length === 0 ? 0 : new Timeline(tasks, { ...limits, window }).run().windows,
    timeline: tasks
      .flatMap((task) => spanOf.get(task) ?? [])
      .map(({ task, start, end }) => ({ step: task.step.id, start: inMinutes(start), end: inMinutes(end) })),
    criticalPath: critical.map((task) => task.step.id),
    advice: advice
      .filter(({ savesMinutes }) => savesMinutes > 0)
      .sort((a, b) => b.savesMinutes - a.savesMinutes),
  };
}
