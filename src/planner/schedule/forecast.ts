import type { Forecast } from '../../plan/forecast.js';
import type { Policy } from '../../plan/policy.js';
import type { Step, StepKind } from '../../plan/step.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { count, listOf } from '../../support/words.js';
import type { Pool } from '../hardware/pools.js';
import type { Supply } from './supply.js';
import { type Limits, runTasks, type Span, type Task } from './timeline.js';
import { type Move, moveLabel } from './work.js';

/** Allowances for the steps that wait for pods. The others that move no host take seconds. */
const STEP_MINUTES: Partial<Record<StepKind, number>> = {
  'chart.upgrade': 3,
  'cert-manager.upgrade': 3,
  'provider.upgrade': 5,
};

/** Draining a host and powering it off, as a share of replacing one. */
const RELEASE_SHARE = 0.25;

/** Each piece of advice costs a run of the whole schedule. */
const MOST_POOLS_TRIED = 3;

export function tasksOf(steps: Step[], moves: Move[], supply: Supply, policy: Policy): Task[] {
  const moveOf = new Map<Step, Move>(moves.map((move) => [move.step, move]));
  const takings = unique(moves.map((move) => move.pool).filter(isDefined)).flatMap((pool) =>
    supply.changesTo(pool).map((change) => ({ ...change, pool })),
  );
  const takingsOf = groupBy(takings, ({ move }) => move);
  return steps.map((step): Task => {
    const minutes = STEP_MINUTES[step.kind] ?? 0;
    const plain = { step, units: 1, minutes, first: 1, width: 1, takesDown: false, unbroken: false };
    const move = moveOf.get(step);
    if (!move) return { ...plain, takes: new Map() };
    const { pool, needed } = move;
    return {
      ...plain,
      ...paceOf(move, policy.minutesPerHost),
      unbroken: move.step.role === 'control-plane',
      claim: pool && { pool, needed: Math.max(0, needed), rivals: supply.rivalsOf(pool) },
      takes: new Map(takingsOf.get(move)?.map(({ pool, taken }) => [pool, taken])),
    };
  });
}

function paceOf({ step, before, leaving, claims }: Move, minutesPerHost: number): Partial<Task> {
  if (step.kind === 'nodes.rollout') {
    const units = Math.max(1, step.strategy === 'InPlace' ? before.length : claims);
    const width = Math.max(1, step.maxSurge + step.maxUnavailable);
    return { units, width, minutes: minutesPerHost, takesDown: true };
  }
  const units = Math.max(1, claims, leaving.length);
  const width = step.role === 'control-plane' ? 1 : units;
  return { units, first: width, width, minutes: minutesPerHost * (claims > 0 ? 1 : RELEASE_SHARE) };
}

export function forecastOf(tasks: Task[], moves: Move[], policy: Policy): Omit<Forecast, 'pools'> {
  const limits = { maxHostsDown: policy.maxHostsDown };
  const spans = runTasks(tasks, limits);
  const minutes = endOf(spans);
  const { windowMinutes } = policy;
  const inWindows = minutes > windowMinutes ? endOf(runTasks(tasks, { ...limits, windowMinutes })) : minutes;
  const critical = criticalPath(spans);
  const spanOf = new Map(spans.map((span) => [span.task, span]));
  return {
    minutes: Math.ceil(minutes),
    windows: tasks.length === 0 ? 0 : Math.max(1, Math.ceil(inWindows / windowMinutes)),
    timeline: tasks
      .flatMap((task) => spanOf.get(task) ?? [])
      .map(({ task, start, end }) => ({ step: task.step.id, start: Math.ceil(start), end: Math.ceil(end) })),
    criticalPath: critical.map((task) => task.step.id),
    advice: alternatives(tasks, critical, moves, limits)
      .map(({ change, ...other }) => ({
        change,
        saves: Math.floor(minutes - endOf(runTasks(other.tasks, other.limits))),
      }))
      .filter(({ saves }) => saves > 0)
      .sort((a, b) => b.saves - a.saves)
      .map(({ change, saves }) => ({
        message: `${change} saves ${formatDuration(saves * MINUTE)}.`,
        savesMinutes: saves,
      })),
  };
}

function endOf(spans: Span[]): number {
  return spans.at(-1)?.end ?? 0;
}

function criticalPath(spans: Span[]): Task[] {
  const path: Task[] = [];
  for (let span = spans.at(-1); span; span = span.after) path.push(span.task);
  return path.reverse();
}

interface Alternative {
  change: string;
  tasks: Task[];
  limits: Limits;
}

/** Changes worth trying: more spares for the pools that decide the duration, a wider surge on them, a higher cap. */
function alternatives(tasks: Task[], critical: Task[], moves: Move[], limits: Limits): Alternative[] {
  const pools = [...groupBy(critical, (task) => task.claim?.pool)]
    .flatMap(([pool, onPath]) => (pool && onPath.some(isWorkerRollout) ? [{ pool, onPath }] : []))
    .sort((a, b) => b.onPath.length - a.onPath.length)
    .slice(0, MOST_POOLS_TRIED);
  const { maxHostsDown: cap } = limits;
  return [
    ...pools.flatMap(({ pool, onPath }) => [
      widerSurge(tasks, pool, onPath, moves, limits),
      ...moreSpares(tasks, pool, onPath, limits),
    ]),
    ...(cap
      ? [{ change: `Raising maxHostsDown to ${cap * 2}`, tasks, limits: { maxHostsDown: cap * 2 } }]
      : []),
  ];
}

function isWorkerRollout({ step }: Task): boolean {
  return step.kind === 'nodes.rollout' && step.role === 'worker' && step.strategy === 'RollingUpdate';
}

function sparesPhrase(amount: number, pool: Pool): string {
  return amount === 1 ? `One more ${pool.name} spare` : count(amount, `more ${pool.name} spare`);
}

/** Lets groups that now take turns roll side by side. */
function moreSpares(tasks: Task[], pool: Pool, onPath: Task[], limits: Limits): Alternative[] {
  if (onPath.length < 2) return [];
  const extra = Math.max(1, ...onPath.slice(1).map((task) => task.claim?.needed ?? 0));
  return [
    {
      change: sparesPhrase(extra, pool),
      tasks,
      limits: { ...limits, extraSpares: new Map([[pool, extra]]) },
    },
  ];
}

/** Raises the surge of the pool's longest group by one, in every round and in every cluster that has it. */
function widerSurge(tasks: Task[], pool: Pool, onPath: Task[], moves: Move[], limits: Limits): Alternative {
  const [longest] = onPath.filter(isWorkerRollout).sort((a, b) => b.units / b.width - a.units / a.width);
  const model = longest?.step.kind === 'nodes.rollout' ? longest.step : undefined;
  const alike = moves.filter(
    ({ step, pool: other }) =>
      other === pool &&
      step.kind === 'nodes.rollout' &&
      step.group === model?.group &&
      step.maxSurge === model?.maxSurge,
  );
  const steps = new Set<Step>(alike.map((move) => move.step));
  const widened = tasks.map((task) =>
    task.claim && steps.has(task.step)
      ? { ...task, width: task.width + 1, claim: { ...task.claim, needed: task.claim.needed + 1 } }
      : task,
  );
  const isAffordable = alike.every(
    ({ step }) => 'pool' in step && step.pool && step.pool.free > step.pool.needed,
  );
  const surge = `maxSurge ${(model?.maxSurge ?? 0) + 1} on ${listOf(unique(alike.map(moveLabel)), 3)}`;
  return isAffordable
    ? { change: `Setting ${surge}`, tasks: widened, limits }
    : {
        change: `${sparesPhrase(1, pool)}, with ${surge},`,
        tasks: widened,
        limits: { ...limits, extraSpares: new Map([[pool, 1]]) },
      };
}
