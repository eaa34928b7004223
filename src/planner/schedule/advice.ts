import { groupLabel } from '../../model/group.js';
import { type ClusterStep, isClusterStep } from '../../plan/step.js';
import { specsWrittenBy } from '../../plan/step-traits.js';
import { sum, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import { byPool, type Pool } from '../hardware/pools.js';
import { runAlone } from './flow.js';
import type { Limits, Task } from './timeline.js';

/** Each alternative costs a run of the whole schedule. */
const MOST_POOLS_TRIED = 3;

/** The plan as it would be after one change. */
interface Alternative {
  change: string;
  tasks: Task[];
  /** Only those that it changes. */
  limits?: Limits;
}

const secondsAlone = ({ pace }: Task) => runAlone(pace).seconds;

const isSurging = (task: Task): task is Required<Task> =>
  task.rollout?.role === 'worker' && task.rollout.strategy === 'RollingUpdate' && task.rollout.maxSurge > 0;

/** Changes worth trying: more spares or a larger `maxSurge` on the critical path, and a higher `maxHostsDown`. */
export function alternatives(tasks: Task[], critical: Task[], { maxHostsDown: cap }: Limits): Alternative[] {
  const pools = [...byPool(critical.flatMap((task) => task.reservations.map(({ pool }) => ({ pool, task }))))]
    .map(([pool, all]) => ({ pool, onPath: all.map(({ task }) => task) }))
    .map((each) => ({ ...each, seconds: sum(each.onPath.map(secondsAlone)) }))
    .sort((a, b) => b.seconds - a.seconds)
    .slice(0, MOST_POOLS_TRIED);
  return [
    ...pools.flatMap(({ pool, onPath }) => [
      ...moreSpares(tasks, pool, onPath),
      ...widerSurge(tasks, pool, onPath),
    ]),
    ...(cap
      ? [{ change: `Raising maxHostsDown to ${cap * 2}`, tasks, limits: { maxHostsDown: cap * 2 } }]
      : []),
  ];
}

function withSpares(tasks: Task[], pool: Pool, amount: number, besides = ''): Alternative {
  const spares =
    amount === 1 ? `One more ${pool.name} spare` : `Having ${count(amount, `more ${pool.name} spare`)}`;
  return { change: spares + besides, tasks, limits: { extraSpares: { pool, amount } } };
}

/** Lets steps that now take turns run side by side. */
function moreSpares(tasks: Task[], pool: Pool, onPath: Task[]): Alternative[] {
  const waiting = onPath.slice(1).flatMap((task) => task.reservations.filter((each) => each.pool === pool));
  return waiting.length > 0
    ? [withSpares(tasks, pool, Math.max(...waiting.map(({ needed }) => needed)))]
    : [];
}

/** Raises the surge of the pool's longest group by one, in every round and in every cluster that has it. */
function widerSurge(tasks: Task[], pool: Pool, onPath: Task[]): Alternative[] {
  const [longest] = onPath.filter(isSurging).sort((a, b) => secondsAlone(b) - secondsAlone(a));
  if (!longest) return [];
  const { group, maxSurge } = longest.rollout;
  const isAlike = (task: Task): task is Required<Task> =>
    isSurging(task) &&
    task.rollout.group === group &&
    task.rollout.maxSurge === maxSurge &&
    task.reservations[0]?.pool === pool;
  const rollouts = tasks.filter(isAlike).map(({ rollout }) => rollout);
  const roundOf = ({ namespace, cluster, round }: ClusterStep) => `${namespace}/${cluster}/${round}`;
  const rounds = new Set(rollouts.map(roundOf));
  const widened = tasks.map((task) => {
    const isTheirSpec =
      isClusterStep(task.step) && specsWrittenBy(task.step) && rounds.has(roundOf(task.step));
    if (isTheirSpec) return raiseGate(task, pool, maxSurge + 1);
    return isAlike(task) ? widen(task) : task;
  });
  const names = unique(rollouts.map((step) => `${step.cluster} ${groupLabel(step)}`));
  const surge = `maxSurge ${maxSurge + 1} on ${listOf(names, 3)}`;
  return rollouts.every((step) => step.pool && step.pool.free > step.pool.needed)
    ? [{ change: `Setting ${surge}`, tasks: widened }]
    : [withSpares(widened, pool, 1, `, with ${surge},`)];
}

function widen({ pace, reservations, ...task }: Task): Task {
  return {
    ...task,
    pace: { ...pace, surge: pace.surge + 1 },
    reservations: reservations.map((each) =>
      each.needed < pace.arriving ? { ...each, needed: each.needed + 1, borrowed: each.borrowed + 1 } : each,
    ),
  };
}

/** A controller that counts spares before it acts will ask for the wider surge too. */
function raiseGate(task: Task, pool: Pool, surge: number): Task {
  const reservations = task.reservations.map((each) =>
    each.pool === pool ? { ...each, needed: Math.max(each.needed, surge) } : each,
  );
  return { ...task, reservations };
}
