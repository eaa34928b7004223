import { failedWith } from '../kube/api.js';
import type { Step } from '../plan/step.js';
import {
  isComponentStep,
  isDrainingStep,
  isNodeStep,
  specsWrittenBy,
  traitsOf,
} from '../plan/step-traits.js';
import type { Decision } from '../rollout/state.js';
import { NEXT_RUN } from '../rollout/turn.js';
import { MINUTE, SECOND } from '../support/duration.js';
import { inspect } from './assess.js';
import type { StepState, Wait } from './handler.js';
import { handlerOf } from './handlers/index.js';
import { requireApprovedServers } from './host-checks.js';
import type { Lock } from './lock.js';
import { stalePlan, unmetPreconditions } from './preconditions.js';
import { Reporter } from './reporter.js';
import { type Driver, pace, READINGS } from './rollout/pace.js';
import { activeRounds, activeSteps, liveGroup, type WriteStage } from './rollout/rounds.js';
import { minutesLeft } from './rollout/timing.js';
import { trackHosts } from './rollout/tracking.js';
import type { PacedRun } from './run.js';
import { readFleetFor } from './scope.js';
import { Watchdog } from './watchdog.js';

const DEFAULT_POLL_INTERVAL = SECOND;
/** Longer than a management cluster is unreachable while it replaces its own control plane. */
const LONGEST_OUTAGE = 15 * MINUTE;
/** A run that may be parking notices at most this late that a Machine is overdue. */
const LONGEST_SLEEP = 5 * MINUTE;

/** What a step did with its turn. */
type Activity = 'finished' | 'working' | Wait;

export type LoopEnd = { outcome: 'done' | 'interrupted' } | { outcome: 'parked'; waits: string[] };

type Unfinished = Extract<StepState, { state: 'pending' | 'running' }>;

/** Each turn reads the clusters, has `decide` pace them, and gives every other startable step one move. */
export class Loop {
  readonly #run: PacedRun;
  readonly #lock: Lock;
  readonly #reporter: Reporter;
  readonly #watchdog: Watchdog;
  /** Set if, until then, only a change to the clusters can give the loop work. */
  #wakeAt: number | undefined;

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
    let parkedTurns = 0;
    while (run.done.size < run.plan.steps.length) {
      if (leave?.aborted) return { outcome: 'interrupted' };
      this.#wakeAt = undefined;
      try {
        const activities = await this.#turn();
        lastContact = run.clock.now();
        const waits = reasonsToPark(activities);
        parkedTurns = waits.length > 0 ? parkedTurns + 1 : 0;
        if (parkedTurns === READINGS) return { outcome: 'parked', waits };
        if ([...activities.values()].includes('finished')) continue;
      } catch (error) {
        const hasLasted = run.clock.now() - lastContact > LONGEST_OUTAGE;
        if (hasLasted || !failedWith(error, 'conflict', 'unavailable')) throw error;
        if (error.failure === 'unavailable') this.#reporter.outage(error.message);
      }
      await run.clock.sleep(pollInterval, parkedTurns > 0 ? undefined : this.#wakeAt);
    }
    return { outcome: 'done' };
  }

  async #turn(): Promise<Map<Step, Activity>> {
    const run = this.#run;
    await this.#lock.keep();
    await run.journal.save(run.api);
    run.collectFailures();
    const steps = activeSteps(run);
    run.fleet = await readFleetFor(steps, run);
    this.#reporter.contact();
    const activities = new Map<Step, Activity>();
    const states = await this.#inspect(
      steps.filter((step) => run.canStart(step)),
      activities,
    );
    // The clusters were read before those steps were seen to be done, and so may not show their results.
    if (activities.size > 0) return activities;

    run.turn += 1;
    // The spares were just read, and a controller may claim one at any moment.
    requireApprovedServers(run.fleet, run);
    let { wakeAt = Number.POSITIVE_INFINITY } = await this.#pace(states, activities);
    for (const [step, state] of states) {
      if (run.options.leave?.aborted) break;
      const activity = activities.get(step) ?? (await this.#drive(step, state));
      activities.set(step, activity);
      if (activity !== 'finished')
        wakeAt = Math.min(
          wakeAt,
          await this.#watchdog.check(step, isWait(activity) ? activity.for : 'cluster'),
        );
    }
    this.#reporter.estimate(minutesLeft(run));
    if (run.stopping || run.options.deadline !== undefined)
      wakeAt = Math.min(wakeAt, run.clock.now() + LONGEST_SLEEP);
    if ([...activities].every(waitsForMachines) && Number.isFinite(wakeAt)) this.#wakeAt = wakeAt;
    return activities;
  }

  /** Gives the states of the steps that are not done. */
  async #inspect(steps: readonly Step[], activities: Map<Step, Activity>): Promise<Map<Step, Unfinished>> {
    const run = this.#run;
    const states = new Map<Step, Unfinished>();
    for (const step of steps) {
      const wasFinishing = run.finishing.has(step.id);
      const state = await inspect(step, run);
      if (state.state === 'stale') throw stalePlan([{ step: step.id, message: state.message }]);
      if (state.state === 'done' || run.finishing.has(step.id) !== wasFinishing)
        activities.set(step, 'finished');
      if (state.state !== 'done') {
        states.set(step, state);
        continue;
      }
      run.running.delete(step.id);
      run.done.add(step.id);
      this.#watchdog.see(step, 'done', 'done');
      this.#reporter.finish(step);
    }
    return states;
  }

  async #pace(states: ReadonlyMap<Step, Unfinished>, activities: Map<Step, Activity>): Promise<Decision> {
    const run = this.#run;
    const stateOf = (step: Step) => states.get(step) ?? { state: 'pending' };
    const driver: Driver = {
      begin: (step) => this.#begin(step),
      write: async (step) => activities.set(step, await this.#advance(step, stateOf(step))),
      finish: (step) => {
        run.finishing.add(step.id);
        activities.set(step, 'finished');
      },
      report: async (step, { wait, isPending, motion }) => {
        const state = {
          ...stateOf(step),
          state: 'running',
          message: motion || 'watching the machines',
          wait,
        } as const;
        activities.set(step, wait && isPending ? this.#wait(step, wait) : await this.#advance(step, state));
      },
    };
    const rounds = activeRounds(run, (writer) => stageOf(stateOf(writer)));
    // A cluster's journal must be that of the plan whose marks it bears, or `park` would follow another plan.
    const written = rounds.filter(({ stage }) => stage === 'written' || stage === 'over');
    for (const { id } of written.flatMap(({ round }) => round.steps)) run.journal.takeOver(id);
    await run.journal.save(run.api);
    return pace(rounds, run, undefined, driver);
  }

  /** Gives a step one move, unless `decide` does, or the step only waits for its round to close. */
  async #drive(step: Step, state: Unfinished): Promise<Activity> {
    const run = this.#run;
    const handler = handlerOf(step);
    if (isPaced(step) || run.finishing.has(step.id)) return this.#watch(step, state);
    try {
      if (state.state === 'pending') {
        const wait = waitForNextRun(step, run) ?? (await handler.admit?.(step, run));
        if (wait) return this.#wait(step, wait);
        await this.#begin(step);
      }
      return await this.#advance(step, state);
    } catch (error) {
      // A conflict on one object should not hold up the other steps. This one tries again next turn.
      if (!failedWith(error, 'conflict')) throw error;
      return 'working';
    }
  }

  #wait(step: Step, wait: Wait): Wait {
    this.#run.running.delete(step.id);
    // The reason for waiting may keep changing, which is not progress.
    this.#watchdog.see(step, 'waiting', wait.message);
    this.#reporter.report(step, wait);
    return wait;
  }

  async #begin(step: Step): Promise<void> {
    const run = this.#run;
    const problems = await unmetPreconditions([step], run);
    if (problems.length > 0) throw stalePlan(problems);
    run.running.add(step.id);
    this.#watchdog.see(step, 'starting', 'its first write has no effect');
    this.#reporter.start(step);
    if (isNodeStep(step)) trackHosts(step, liveGroup(step, run), run, true);
    // `status` and `park` find the marks through the journal, so it is saved before any is set.
    await run.journal.save(run.api);
    await handlerOf(step).dryRun?.(step, run);
  }

  async #advance(step: Step, state: Unfinished): Promise<Activity> {
    const activity = this.#watch(step, state);
    await handlerOf(step).advance?.(step, this.#run);
    this.#run.advanced.add(step.id);
    return activity;
  }

  #watch(step: Step, state: Unfinished): Activity {
    if (state.state === 'pending') return 'working';
    const { wait, message, done, total, progress = `${message} ${done}` } = state;
    this.#run.running.add(step.id);
    this.#watchdog.see(step, progress, wait?.message ?? message);
    this.#reporter.start(step);
    this.#reporter.report(step, { message: wait?.message ?? message, done, total });
    return wait ?? 'working';
  }
}

/** It can start a drain or a rollout, so `decide` says when it begins and advances. */
function isPaced(step: Step): boolean {
  return (
    isDrainingStep(step) || specsWrittenBy(step) !== undefined || Boolean(traitsOf(step).reaches?.length)
  );
}

function waitsForMachines([step, activity]: [Step, Activity]): boolean {
  return isWait(activity) && activity.for !== 'cluster' ? activity.for !== 'gate' : isNodeStep(step);
}

function stageOf(state: Unfinished): WriteStage {
  if (state.state === 'pending') return 'due';
  return state.hasLanded ? 'written' : 'writing';
}

function isWait(activity: Activity): activity is Wait {
  return typeof activity === 'object';
}

function waitForNextRun(step: Step, run: PacedRun): Wait | undefined {
  if (!run.stopping) return undefined;
  const isMidway = isComponentStep(step) && step.needs.some((need) => run.advanced.has(need));
  return isMidway ? undefined : NEXT_RUN;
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
