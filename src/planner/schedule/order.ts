import { sum } from '../../support/collections.js';
import type { GroupChange } from '../change.js';
import { byPool } from '../hardware/pools.js';
import type { HostAllocator } from './allocator.js';
import { runAlone } from './flow.js';
import { hostTimes } from './pace.js';

/** Enough to try every order of six groups. With more, the search keeps the best order that it has found by then. */
const MOST_TRIES = 2000;

/** A group's rollout, with times counted from its start. */
interface Job {
  group: GroupChange;
  rank: number;
  seconds: number;
  /** When it gives back each of the spares that it borrows. */
  returns: number[];
}

type Starts = [Job, number][];

/**
 * The order in which a round's worker groups get their spares: first those that the policy names, then whichever order
 * ends soonest. Apply keeps to it.
 */
export function inBestOrder(
  groups: GroupChange[],
  groupOrder: string[],
  allocator: HostAllocator,
  minutesPerHostOf: (group: GroupChange) => number,
): GroupChange[] {
  const jobs = groups
    .map((group) => jobOf(group, groupOrder, minutesPerHostOf(group)))
    .sort((a, b) => a.rank - b.rank || b.seconds - a.seconds);
  const borrowers = jobs
    .filter(({ returns }) => returns.length > 0)
    .map((job) => ({ job, pool: allocator.poolFor(job.group) }));
  const starts = new Map(
    [...byPool(borrowers)].flatMap(([pool, sharing]) => {
      if (sharing.length === 1) return [];
      const spares = allocator.spares().filter(({ id }) => pool.hosts.has(id)).length;
      return bestStarts(
        sharing.map(({ job }) => job),
        spares,
        groupOrder.length,
      );
    }),
  );
  const startOf = (job: Job) => starts.get(job) ?? 0;
  return jobs.sort((a, b) => a.rank - b.rank || startOf(a) - startOf(b)).map(({ group }) => group);
}

/** The groups that the policy does not name share the last rank. */
export function rankIn(groupOrder: string[], group = ''): number {
  return groupOrder.includes(group) ? groupOrder.indexOf(group) : groupOrder.length;
}

function jobOf(group: GroupChange, groupOrder: string[], minutesPerHost: number): Job {
  const { target, roll, replicas, strategy } = group;
  const hosts = roll ? replicas.to : 0;
  const { maxSurge: surge, maxUnavailable } = strategy;
  const unavailable = Math.max(maxUnavailable, surge === 0 ? 1 : 0);
  const { seconds, releases } = runAlone({
    leaving: hosts,
    arriving: hosts,
    surge,
    unavailable,
    ...hostTimes(minutesPerHost),
  });
  // Until the last hosts go, each one that is released is claimed again.
  const returns = releases.slice(Math.max(0, hosts - surge));
  return { group, rank: rankIn(groupOrder, target.group), seconds, returns };
}

/** A branch-and-bound search over the orders of one pool's jobs. Only those of the rank `unnamed` may change places. */
function bestStarts(jobs: Job[], spares: number, unnamed: number): Starts {
  const needs = jobs.map(({ returns }) => returns.length);
  if (spares >= sum(needs)) return [];
  let best = { end: Number.POSITIVE_INFINITY, starts: [] as Starts };
  let tries = 0;

  /** `freeAt` is when each spare is next free, earliest first. */
  function extend(starts: Starts, left: Job[], freeAt: number[], end: number): void {
    const latest = starts.at(-1)?.[1] ?? 0;
    const options = left.map((job): Starts[number] => [
      job,
      Math.max(latest, freeAt[job.returns.length - 1] ?? 0),
    ]);
    tries++;
    if (Math.max(end, ...options.map(([job, start]) => start + job.seconds)) >= best.end) return;
    if (left.length === 0) best = { end, starts };
    const next = left[0]?.rank === unnamed ? options.sort(([, a], [, b]) => a - b) : options.slice(0, 1);
    for (const [job, start] of next) {
      const after = [...freeAt.slice(job.returns.length), ...job.returns.map((time) => start + time)];
      const others = left.filter((other) => other !== job);
      extend(
        [...starts, [job, start]],
        others,
        after.sort((a, b) => a - b),
        Math.max(end, start + job.seconds),
      );
      if (tries > MOST_TRIES) return;
    }
  }

  // A plan that is short of spares is blocked, and still gets an order.
  extend([], jobs, Array(Math.max(spares, ...needs)).fill(0), 0);
  return best.starts;
}
