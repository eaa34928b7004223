import { groupLabel } from '../../model/group.js';
import type { ClusterStep, StepOf } from '../../plan/step.js';
import { groupBy, sum, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { Pool } from '../hardware/pools.js';
import { secondsAlone } from './pace.js';
import type { Limits, Task } from './timeline.js';

/** Each alternative costs a run of the whole schedule. */
const MOST_POOLS_TRIED = 3;

/** The plan as it would be after one change. */
interface Alternative {
  change: string;
  tasks: Task[];
  limits: Limits;
}

type Surging = Task & { step: StepOf<'nodes.rollout'> };

function isSurging(task: Task): task is Surging {
  const { step } = task;
  return (
    step.kind === 'nodes.rollout' &&
    step.role === 'worker' &&
    step.strategy === 'RollingUpdate' &&
    step.maxSurge > 0
  );
}

/** Changes worth trying: for the pools that decide the duration, more spares or a wider surge; and a higher cap. */
export function alternatives(tasks: Task[], critical: Task[], limits: Limits): Alternative[] {
  const byPool = groupBy(
    critical.flatMap((task) => task.reservations.map(({ pool }) => ({ pool, task }))),
    ({ pool }) => pool,
  );
  const pools = [...byPool]
    .map(([pool, all]) => ({ pool, onPath: all.map(({ task }) => task) }))
    .map((each) => ({ ...each, seconds: sum(each.onPath.map(({ pace }) => secondsAlone(pace))) }))
    .sort((a, b) => b.seconds - a.seconds)
    .slice(0, MOST_POOLS_TRIED);
  const cap = limits.maxHostsDown;
  return [
    ...pools.flatMap(({ pool, onPath }) => [
      ...moreSpares(tasks, pool, onPath, limits),
      ...widerSurge(tasks, pool, onPath, limits),
    ]),
    ...(cap
      ? [{ change: `Raising maxHostsDown to ${cap * 2}`, tasks, limits: { maxHostsDown: cap * 2 } }]
      : []),
  ];
}

function withSpares(pool: Pool, amount: number, limits: Limits) {
  return {
    phrase:
      amount === 1 ? `One more ${pool.name} spare` : `Having ${count(amount, `more ${pool.name} spare`)}`,
    limits: { ...limits, extraSpares: new Map([[pool, amount]]) },
  };
}

/** Lets steps that now take turns run side by side. */
function moreSpares(tasks: Task[], pool: Pool, onPath: Task[], limits: Limits): Alternative[] {
  const waiting = onPath.slice(1).flatMap((task) => task.reservations.filter((each) => each.pool === pool));
  if (waiting.length === 0) return [];
  const more = withSpares(pool, Math.max(...waiting.map(({ needed }) => needed)), limits);
  return [{ change: more.phrase, tasks, limits: more.limits }];
}

/** Raises the surge of the pool's longest group by one, in every round and in every cluster that has it. */
function widerSurge(tasks: Task[], pool: Pool, onPath: Task[], limits: Limits): Alternative[] {
  const [longest] = onPath.filter(isSurging).sort((a, b) => secondsAlone(b.pace) - secondsAlone(a.pace));
  if (!longest) return [];
  const { group, maxSurge } = longest.step;
  const alike = tasks
    .filter(isSurging)
    .filter(
      ({ step, reservations }) =>
        step.group === group && step.maxSurge === maxSurge && reservations[0]?.pool === pool,
    );
  const isWidened = new Set<Task>(alike);
  const rounds = new Set(alike.map(({ step }) => roundOf(step)));
  const widened = tasks.map((task) => {
    if (isWidened.has(task)) return widen(task);
    const isTheirSpec = task.step.kind === 'spec.update' && rounds.has(roundOf(task.step));
    return isTheirSpec ? raiseGate(task, pool, maxSurge + 1) : task;
  });
  const names = unique(alike.map(({ step }) => `${step.cluster} ${groupLabel(step)}`));
  const surge = `maxSurge ${maxSurge + 1} on ${listOf(names, 3)}`;
  if (alike.every(({ step }) => step.pool && step.pool.free > step.pool.needed)) {
    return [{ change: `Setting ${surge}`, tasks: widened, limits }];
  }
  const more = withSpares(pool, 1, limits);
  return [{ change: `${more.phrase}, with ${surge},`, tasks: widened, limits: more.limits }];
}

function widen({ pace, reservations, ...task }: Task): Task {
  return {
    ...task,
    pace: { ...pace, surge: pace.surge + 1 },
    reservations: reservations.map((each) => ({ ...each, needed: Math.min(pace.arriving, each.needed + 1) })),
  };
}

function roundOf({ namespace, cluster, round }: ClusterStep): string {
  return `${namespace}/${cluster}/${round}`;
}

/** A controller that counts spares before it acts will ask for the wider surge too. */
function raiseGate(task: Task, pool: Pool, surge: number): Task {
  const reservations = task.reservations.map((each) =>
    each.pool === pool ? { ...each, needed: Math.max(each.needed, surge) } : each,
  );
  return { ...task, reservations };
}
