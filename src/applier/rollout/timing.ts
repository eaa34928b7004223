import { RECENT_HOSTS, turnTime, typicalTime } from '../../plan/host-times.js';
import { DRAIN_SHARE, minutesPerHostIn } from '../../plan/policy.js';
import type { Step } from '../../plan/step.js';
import { type DrainingStep, isNodeStep, type NodeStep } from '../../plan/step-traits.js';
import { groupBy, sum } from '../../support/collections.js';
import { MINUTE } from '../../support/duration.js';
import type { PacedRun } from '../run.js';
import { nodeStepsOf } from './rounds.js';

function plannedTime(step: DrainingStep, run: PacedRun): number {
  return run.once(`planned time of ${step.id}`, () => minutesPerHostIn(run.plan.policy, step) * MINUTE);
}

/** The time measured on the step's own hosts, or else on those of node steps that were planned to be as fast. */
function measured(list: 'hosts' | 'wiped', step: DrainingStep, run: PacedRun): number | undefined {
  const alike = run.once('node steps by time', () =>
    groupBy(nodeStepsOf(run), (each) => plannedTime(each, run)),
  );
  const others = () =>
    (alike.get(plannedTime(step, run)) ?? []).flatMap(
      ({ id }) => run.journal.step(id)?.[list].slice(-RECENT_HOSTS) ?? [],
    );
  const { runs } = run.journal.record;
  const own = run.journal.step(step.id)?.[list].slice(-2 * RECENT_HOSTS) ?? [];
  return typicalTime(own, runs) ?? typicalTime(others(), runs);
}

export function drainTime(step: DrainingStep, run: PacedRun): number {
  return measured('hosts', step, run) ?? plannedTime(step, run) * DRAIN_SHARE;
}

/** One host's whole turn: its replacement built, and itself drained and released. */
export function hostTime(step: DrainingStep, run: PacedRun): number {
  const build = measured('wiped', step, run);
  if (build === undefined) return plannedTime(step, run);
  return turnTime(build, measured('hosts', step, run));
}

/** Its `hosts` may be fewer: a Machine that is yet to be built has no name. */
export const hostsInAll = (step: NodeStep) =>
  step.kind === 'nodes.scale' ? Math.abs(step.to - step.from) : step.nodes;

export function hostsLeft(step: NodeStep, run: PacedRun): number {
  const gone = run.journal.step(step.id)?.hosts.filter((entry) => entry.finishedAt).length ?? 0;
  return Math.max(0, hostsInAll(step) - gone);
}

/** The plan's forecast, less what is done, at the pace measured so far. */
export function minutesLeft(run: PacedRun): number {
  const { forecast, steps } = run.plan;
  const lengths = new Map(forecast.timeline.map(({ step, start, end }) => [step, end - start]));
  const shareLeft = (step: Step) =>
    isNodeStep(step) && run.running.has(step.id) ? hostsLeft(step, run) / Math.max(1, hostsInAll(step)) : 1;
  const left = new Map(
    steps
      .filter(({ id }) => !run.done.has(id))
      .map((step) => [step.id, (lengths.get(step.id) ?? 0) * shareLeft(step)]),
  );
  const planned = Math.max(sum(forecast.criticalPath.map((id) => left.get(id) ?? 0)), ...left.values());
  const timed = steps.find(isNodeStep);
  return Math.round(planned * (timed ? hostTime(timed, run) / plannedTime(timed, run) : 1));
}
