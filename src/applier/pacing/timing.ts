import { DRAIN_SHARE, IN_PLACE_SHARE } from '../../plan/policy.js';
import type { HostTimes } from '../../plan/record.js';
import type { Step } from '../../plan/step.js';
import { isNodeStep, type NodeStep, runsToItsEnd } from '../../plan/step-traits.js';
import { sum } from '../../support/collections.js';
import { MINUTE } from '../../support/duration.js';
import type { PacedRun } from '../run.js';
import { type ClusterRound, liveGroup, nodeStepsOf } from './round.js';

const RECENT_HOSTS = 8;

/** The upper quartile of the recent times. Those that span two runs are left out, since they include the gap. */
function typical(entries: readonly HostTimes[], run: PacedRun): number | undefined {
  const { runs } = run.journal.record;
  const times = entries
    .flatMap(({ startedAt, finishedAt }) => {
      if (!finishedAt || runs.some((each) => startedAt < each.startedAt && each.startedAt <= finishedAt))
        return [];
      return [Date.parse(finishedAt) - Date.parse(startedAt)];
    })
    .slice(-RECENT_HOSTS)
    .sort((a, b) => a - b);
  return times[Math.floor(times.length * 0.75)];
}

/** The time measured on the step's own hosts, or else on other node steps'. Discards are too fast to count. */
function measured(list: 'hosts' | 'wiped', step: Step, run: PacedRun): number | undefined {
  const others = () =>
    nodeStepsOf(run).flatMap(({ id }) => run.journal.step(id)?.[list].slice(-RECENT_HOSTS) ?? []);
  return (
    typical(run.journal.step(step.id)?.[list].slice(-2 * RECENT_HOSTS) ?? [], run) ?? typical(others(), run)
  );
}

export function drainTime(step: Step, run: PacedRun): number {
  return measured('hosts', step, run) ?? run.plan.policy.minutesPerHost * MINUTE * DRAIN_SHARE;
}

/** One host's whole turn: its replacement built, and itself drained and released. */
export function hostTime(step: Step, run: PacedRun): number {
  const build = measured('wiped', step, run);
  if (build === undefined) return run.plan.policy.minutesPerHost * MINUTE;
  return build + (measured('hosts', step, run) ?? (build * DRAIN_SHARE) / (1 - DRAIN_SHARE));
}

function hostsLeft(step: NodeStep, run: PacedRun): number {
  const total = step.kind === 'nodes.scale' ? Math.abs(step.to - step.from) : step.nodes;
  const gone = run.journal.step(step.id)?.hosts.filter((entry) => entry.finishedAt).length ?? 0;
  return Math.max(0, total - gone);
}

/** What starting the step commits the run to, before it could next park. */
export function timeToStart(step: NodeStep, run: PacedRun): number {
  const hosts = Math.max(1, hostsLeft(step, run));
  const share = step.kind === 'nodes.rollout' && step.strategy === 'InPlace' ? IN_PLACE_SHARE : 1;
  if (runsToItsEnd(step)) return hosts * share * hostTime(step, run);
  if (step.kind === 'nodes.scale') return step.to < step.from ? drainTime(step, run) : hostTime(step, run);
  // Without surge, the controller marks the next host as soon as the first is replaced, and a marked host must go.
  const commits = step.strategy === 'RollingUpdate' && step.maxUnavailable > 0 ? Math.min(2, hosts) : 1;
  return commits * hostTime(step, run);
}

/**
 * The time needed to write a round's specs. The control plane and new groups start at once, so they must fit. Without
 * those, it is enough that any one group fits.
 */
export function timeToWrite(round: ClusterRound, run: PacedRun): number {
  const bound = round.nodeSteps.filter((step) => step.role === 'control-plane' || !liveGroup(step, run));
  const times = (steps: NodeStep[]) => steps.map((step) => timeToStart(step, run));
  if (bound.length > 0) return Math.max(...times(bound));
  return round.nodeSteps.length > 0 ? Math.min(...times(round.nodeSteps)) : 0;
}

/** What letting a host go commits the run to, unless the group is held first: its controller starts on the next. */
export function timeToCarryOn(step: NodeStep, run: PacedRun): number {
  if (step.kind === 'nodes.scale' || step.strategy === 'OnDelete') return timeToStart(step, run);
  return hostTime(step, run) + (step.maxUnavailable > 0 ? hostTime(step, run) : drainTime(step, run));
}

/** The plan's forecast, less what is done, at the pace measured so far. */
export function minutesLeft(run: PacedRun): number {
  const { forecast, policy, steps } = run.plan;
  const byId = run.once('steps by id', () => new Map(steps.map((step) => [step.id, step])));
  const left = new Map(
    forecast.timeline.map(({ step: id, start, end }) => {
      const step = byId.get(id);
      if (!step || run.done.has(id)) return [id, 0];
      if (!isNodeStep(step) || !run.running.has(id)) return [id, end - start];
      return [id, ((end - start) * hostsLeft(step, run)) / Math.max(1, step.hosts.length)];
    }),
  );
  const planned = Math.max(sum(forecast.criticalPath.map((id) => left.get(id) ?? 0)), ...left.values());
  const timed = steps.find(isNodeStep);
  return Math.round(planned * (timed ? hostTime(timed, run) / (policy.minutesPerHost * MINUTE) : 1));
}
