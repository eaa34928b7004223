import { failedWith } from '../kube/api.js';
import type { Step } from '../plan/step.js';
import { isComponentStep, isNodeStep } from '../plan/step-traits.js';
import { MINUTE, SECOND } from '../support/duration.js';
import { inspect } from './assess.js';
import type { Wait } from './handler.js';
import { handlerOf } from './handlers/index.js';
import { requireApprovedServers } from './host-checks.js';
import type { Lock } from './lock.js';
import { close } from './pacing/closing.js';
import { guard } from './pacing/guard.js';
import { roundsWith } from './pacing/round.js';
import { minutesLeft } from './pacing/timing.js';
import { stalePlan, unmetPreconditions } from './preconditions.js';
import { Reporter } from './reporter.js';
import type { PacedRun } from './run.js';
import { readFleetFor } from './scope.js';
import { Watchdog } from './watchdog.js';

const DEFAULT_POLL_INTERVAL = SECOND;
/** Longer than a management cluster is unreachable while it replaces its own control plane. */
const LONGEST_OUTAGE = 15 * MINUTE;

/** What a step did with its turn. */
type Activity = 'finished' | 'working' | Wait;

export type LoopEnd = { outcome: 'done' | 'interrupted' } | { outcome: 'parked'; waits: string[] };

/** Each turn reads the clusters, guards them, and gives every startable step one move. */
export class Loop {
  readonly #run: PacedRun;
  readonly #lock: Lock;
  readonly #reporter: Reporter;
  readonly #watchdog: Watchdog;

  constructor(run: PacedRun, lock: Lock) {
    this.#run = run;
    this.#lock = lock;
    this.#reporter = new Reporter(run);
    this.#watchdog = new Watchdog(run);
  }

  /** Runs until the plan is done, parked or interrupted. A halt is thrown. */
  async toEnd(): Promise<LoopEnd> {
    const run = this.#run;
    const { pollInterval = DEFAULT_POLL_INTERVAL, leave } = run.options;
    let lastContact = run.clock.now();
    while (run.done.size < run.plan.steps.length) {
      if (leave?.aborted) return { outcome: 'interrupted' };
      try {
        const activities = await this.#turn();
        lastContact = run.clock.now();
        const waits = reasonsToPark(activities);
        if (run.readings.stableFor('parked', waits.length > 0)) return { outcome: 'parked', waits };
        if ([...activities.values()].includes('finished')) continue;
      } catch (error) {
        const hasLasted = run.clock.now() - lastContact > LONGEST_OUTAGE;
        if (hasLasted || !failedWith(error, 'conflict', 'unavailable')) throw error;
        if (error.failure === 'unavailable') this.#reporter.outage(error.message);
      }
      await run.clock.sleep(pollInterval);
    }
    return { outcome: 'done' };
  }

  async #turn(): Promise<Map<Step, Activity>> {
    const run = this.#run;
    await this.#lock.keep();
    await run.journal.save(run.api);
    run.collectFailures();
    const startable = run.unfinished.filter((step) => run.canStart(step));
    run.fleet = await readFleetFor(startable, run);
    run.nextTurn();

    for (const round of roundsWith(startable, run)) await guard(round, run);
    // The spares were just read, and a controller may claim one at any moment.
    requireApprovedServers(run.fleet, run);
    const activities = new Map<Step, Activity>();
    for (const step of startable) {
      if (run.options.leave?.aborted) break;
      // A conflict on one object should not hold up the other steps. This one tries again next turn.
      const activity = await this.#drive(step).catch((error) => {
        if (!failedWith(error, 'conflict')) throw error;
        return 'working' as const;
      });
      activities.set(step, activity);
      await this.#watchdog.check(step, isWait(activity) ? activity.for : 'cluster');
    }
    this.#reporter.contact();
    this.#reporter.estimate(minutesLeft(run));
    return activities;
  }

  async #drive(step: Step): Promise<Activity> {
    const run = this.#run;
    const state = await inspect(step, run);
    switch (state.state) {
      case 'stale':
        throw stalePlan([{ step: step.id, message: state.message }]);
      case 'done':
        run.running.delete(step.id);
        run.done.add(step.id);
        this.#watchdog.see(step, 'done', 'done');
        this.#reporter.finish(step);
        return 'finished';
      case 'running':
        run.running.add(step.id);
        this.#watchdog.see(step, state.progress ?? `${state.message} ${state.done}`, state.message);
        this.#reporter.start(step);
        this.#reporter.report(step, state);
        if (!state.closes) return this.#advance(step);
        await close(state.closes, run);
        return 'working';
      case 'pending':
        run.running.delete(step.id);
        return this.#start(step);
    }
  }

  async #start(step: Step): Promise<Activity> {
    const run = this.#run;
    const wait = waitForNextRun(step, run) ?? (await handlerOf(step).admit?.(step, run));
    if (wait) {
      // The reason for waiting may keep changing, which is not progress.
      this.#watchdog.see(step, 'waiting', wait.message);
      this.#reporter.report(step, wait);
      return wait;
    }
    const problems = await unmetPreconditions([step], run);
    if (problems.length > 0) throw stalePlan(problems);
    run.running.add(step.id);
    run.starting.add(step.id);
    run.admitted.add(step.id);
    this.#watchdog.see(step, 'starting', 'its first write has no effect');
    this.#reporter.start(step);
    // `status` and `park` find the marks through the journal, so it is saved before any is set.
    await run.journal.save(run.api);
    return this.#advance(step);
  }

  async #advance(step: Step): Promise<Activity> {
    await handlerOf(step).advance(step, this.#run);
    this.#run.advanced.add(step.id);
    return this.#run.waits.get(step.id) ?? 'working';
  }
}

function isWait(activity: Activity): activity is Wait {
  return typeof activity === 'object';
}

/** Node steps decide for themselves, since a control plane is never parked. */
function waitForNextRun(step: Step, run: PacedRun): Wait | undefined {
  if (!run.stopping || isNodeStep(step)) return undefined;
  const isMidway = isComponentStep(step) && step.needs.some((need) => run.advanced.has(need));
  return isMidway ? undefined : { for: 'window', message: 'left for the next run' };
}

/** Empty unless every step waits for a later window, or for another step that does. */
function reasonsToPark(activities: ReadonlyMap<Step, Activity>): string[] {
  const reasons: string[] = [];
  for (const [step, activity] of activities) {
    if (!isWait(activity) || (activity.for !== 'window' && activity.for !== 'turn')) return [];
    if (activity.for === 'window') reasons.push(`${step.id}: ${activity.message}`);
  }
  return reasons;
}
