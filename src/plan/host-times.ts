import { groupBy } from '../support/collections.js';
import { MINUTE } from '../support/duration.js';
import type { Plan } from './plan.js';
import { DRAIN_SHARE } from './policy.js';
import type { HostTimes, MeasuredTime, RunRecord } from './record.js';
import { buildsHosts } from './step-traits.js';

export const RECENT_HOSTS = 8;
/** One host alone may have been the odd one out. */
const FEWEST_HOSTS = 2;
/** They are stored in an annotation, and an object's annotations hold 256 KiB together. */
const MOST_GROUPS = 1000;

/** The recent times, in milliseconds. Those that span two runs are left out, since they include the gap. */
function recentTimes(entries: readonly HostTimes[], runs: RunRecord['runs']): number[] {
  const isWithinOneRun = ({ startedAt, finishedAt }: HostTimes) =>
    finishedAt && !runs.some((each) => startedAt < each.startedAt && each.startedAt <= finishedAt);
  return entries
    .filter(isWithinOneRun)
    .slice(-RECENT_HOSTS)
    .map(({ startedAt, finishedAt = startedAt }) => Date.parse(finishedAt) - Date.parse(startedAt));
}

/** The upper quartile of the recent times. */
export function typicalTime(entries: readonly HostTimes[], runs: RunRecord['runs']): number | undefined {
  const times = recentTimes(entries, runs).sort((a, b) => a - b);
  return times[Math.floor(times.length * 0.75)];
}

/** One host's whole turn: its replacement built, and itself drained and released. */
export function turnTime(build: number, drain = (build * DRAIN_SHARE) / (1 - DRAIN_SHARE)): number {
  return build + drain;
}

/** How long a host took in each group that this plan has built enough hosts for. */
export function measuredTimes(plan: Plan, { runs, steps }: RunRecord): MeasuredTime[] {
  const recorded = new Map(steps.map((step) => [step.id, step]));
  const byGroup = groupBy(plan.steps.filter(buildsHosts), ({ namespace, cluster, group }) =>
    [namespace, cluster, group].join('/'),
  );
  const times = [...byGroup.values()].flatMap((ofGroup) => {
    const entries = (list: 'hosts' | 'wiped') => ofGroup.flatMap(({ id }) => recorded.get(id)?.[list] ?? []);
    const hosts = recentTimes(entries('wiped'), runs).length;
    const [first, build] = [ofGroup[0], typicalTime(entries('wiped'), runs)];
    if (!first || build === undefined || hosts < FEWEST_HOSTS) return [];
    const minutes = Math.max(1, Math.round(turnTime(build, typicalTime(entries('hosts'), runs)) / MINUTE));
    return { namespace: first.namespace, cluster: first.cluster, group: first.group, minutes, hosts };
  });
  return times.slice(0, MOST_GROUPS);
}
