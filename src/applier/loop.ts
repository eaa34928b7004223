import { failedWith } from '../kube/api.js';
import { isClusterStep, isNodeStep, type Step } from '../plan/step.js';
import { unique } from '../support/collections.js';
import { formatDuration, MINUTE, SECOND } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import type { Wait } from './handler.js';
import { handlerOf, isComponentStep } from './handlers/index.js';
import type { Lock } from './lock.js';
import { close } from './pacing/closing.js';
import { guard } from './pacing/guard.js';
import { roundOf } from './pacing/round.js';
import { minutesLeft } from './pacing/timing.js';
import { Progress } from './progress.js';
import { describeProblems, readFleetFor, unmetPreconditions } from './reading.js';
import type { PacedRun } from './run.js';
import { inspect, isStartable } from './survey.js';

const DEFAULT_POLL_INTERVAL = SECOND;
/** A management cluster that replaces its own control plane is away for a while. It is not away this long. */
const LONGEST_OUTAGE = 15 * MINUTE;

/** What a step did with its turn. */
type Activity = 'moved' | 'working' | Wait;

export type LoopEnd = { outcome: 'done' | 'interrupted' } | { outcome: 'parked'; waits: string[] };

/** Turns until the plan is done or parked. A halt is thrown. */
export async function loop(run: PacedRun, lock: Lock): Promise<LoopEnd> {
  const { pollInterval = DEFAULT_POLL_INTERVAL, leave } = run.options;
  const progress = new Progress(run);
  let lastContact = run.clock.now();
  while (run.done.size < run.plan.steps.length) {
    if (leave?.aborted) return { outcome: 'interrupted' };
    try {
      const activities = await turn(run, lock, progress);
      lastContact = run.clock.now();
      const waits = parkedBy(activities);
      if (waits && run.readings.steady('parked', true)) return { outcome: 'parked', waits };
      if ([...activities.values()].includes('moved')) continue;
    } catch (error) {
      if (!failedWith(error, 'conflict', 'unavailable') || run.clock.now() - lastContact > LONGEST_OUTAGE)
        throw error;
      if (error.failure === 'unavailable') progress.outage(error.message);
    }
    await run.clock.sleep(pollInterval);
  }
  return { outcome: 'done' };
}

async function turn(run: PacedRun, lock: Lock, progress: Progress): Promise<Map<Step, Activity>> {
  await lock.keep();
  await run.journal.save(run.api);
  run.collectFailures();
  const startable = run.plan.steps.filter((step) => isStartable(step, run));
  run.fleet = await readFleetFor(startable, run);
  run.nextTurn();

  for (const round of unique(startable.filter(isClusterStep).map((step) => roundOf(step, run))))
    await guard(round, run);
  const activities = new Map<Step, Activity>();
  for (const step of startable) {
    if (run.options.leave?.aborted) break;
    // Somebody else's write to one object is no reason to keep the other steps waiting.
    const activity = await drive(step, run, progress).catch((error) => {
      if (!failedWith(error, 'conflict')) throw error;
      return 'working' as const;
    });
    activities.set(step, activity);
    if (progress.hasStalled(step, activity)) throw await stalled(step, run, progress);
  }
  progress.estimate(minutesLeft(run));
  return activities;
}

async function drive(step: Step, run: PacedRun, progress: Progress): Promise<Activity> {
  const handler = handlerOf(step);
  const state = await inspect(step, run);
  switch (state.state) {
    case 'stale':
      throw new RefitError('plan-stale', describeProblems([{ step: step.id, message: state.message }]));
    case 'done':
      run.running.delete(step.id);
      run.done.add(step.id);
      progress.finish(step);
      return 'moved';
    case 'running':
      run.running.add(step.id);
      progress.start(step);
      progress.report(step, state);
      if (state.closes) {
        await close(state.closes, run);
        return 'working';
      }
      await handler.advance(step, run);
      run.advanced.add(step.id);
      return run.waits.get(step.id) ?? 'working';
    case 'pending':
      run.running.delete(step.id);
      return start(step, run, progress);
  }
}

async function start(step: Step, run: PacedRun, progress: Progress): Promise<Activity> {
  const handler = handlerOf(step);
  const wait = waitForNextRun(step, run) ?? (await handler.admit?.(step, run));
  if (wait) {
    progress.report(step, wait);
    return wait;
  }
  const problems = await unmetPreconditions([step], run);
  if (problems.length > 0) throw new RefitError('plan-stale', describeProblems(problems));
  run.running.add(step.id);
  run.starting.add(step.id);
  run.admitted.add(step.id);
  progress.start(step);
  // The journal is how `status`, `park` and `abandon` find the marks, so it goes ahead of them.
  await run.journal.save(run.api);
  await handler.advance(step, run);
  run.advanced.add(step.id);
  return 'working';
}

/** Node steps decide for themselves, since a control plane is never parked. */
function waitForNextRun(step: Step, run: PacedRun): Wait | undefined {
  if (!run.stopping || isNodeStep(step)) return undefined;
  const isMidway = isComponentStep(step) && step.needs.some((need) => run.advanced.has(need));
  return isMidway ? undefined : { for: 'window', message: 'left for the next run' };
}

/** Why the run must park, once every step is waiting for a later window or for a step that is. */
function parkedBy(activities: ReadonlyMap<Step, Activity>): string[] | undefined {
  const waits = [...activities].flatMap(([step, activity]) =>
    typeof activity === 'string' ? [] : [{ step, ...activity }],
  );
  const isIdle = waits.length === activities.size && waits.every((wait) => wait.for !== 'cluster');
  const outOfTime = waits.filter((wait) => wait.for === 'window');
  return isIdle && outOfTime.length > 0
    ? outOfTime.map(({ step, message }) => `${step.id}: ${message}`)
    : undefined;
}

async function stalled(step: Step, run: PacedRun, progress: Progress): Promise<RefitError> {
  const explanation = await handlerOf(step)
    .explain?.(step, run)
    .catch(() => undefined);
  const headline = `${step.id} has made no progress for ${formatDuration(progress.idleTime(step))}: ${progress.lastMessage(step)}.`;
  return new RefitError('step-failed', [headline, explanation].filter(Boolean).join('\n'));
}
