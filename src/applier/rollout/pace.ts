import type { KubeApi } from '../../kube/api.js';
import { nameInPlan } from '../../model/machine.js';
import type { Step } from '../../plan/step.js';
import { decide } from '../../rollout/decide.js';
import type { Action, Decision, Memory, Request, RolloutState } from '../../rollout/state.js';
import { RefitError } from '../../support/errors.js';
import type { PacedRun } from '../run.js';
import { Answers } from './answers.js';
import { execute } from './execute.js';
import { readRound } from './planned.js';
import { readPools } from './pools.js';
import type { Reading } from './read.js';
import type { ActiveRound } from './rounds.js';
import { Targets } from './targets.js';

export const READINGS = 3;

/** What the loop does for the steps that a decision concerns. */
export interface Driver {
  begin(step: Step): unknown;
  write(step: Step): unknown;
  report(step: Step, report: Extract<Action, { do: 'report' }>): unknown;
  finish(step: Step): unknown;
}

/** Reads the rounds, decides, and carries that out. Gives the time by which to do so again, if nothing else changes. */
export async function pace(
  rounds: readonly ActiveRound[],
  run: PacedRun,
  request?: Request,
  driver?: Driver,
) {
  const readings = await Promise.all(rounds.map((round) => readRound(round, run)));
  const pools = readPools(
    rounds.map(({ round }) => round),
    run,
  );
  return paceReadings(readings, run, {
    request,
    driver,
    pools,
    keeper: request ? { memory: run.memory } : run,
  });
}

interface Pacing {
  /** By default, what the operator asks of the run. */
  request?: Request;
  driver?: Driver;
  pools?: RolloutState['pools'];
  keeper: { memory: Memory };
}

export async function paceReadings(readings: readonly Reading[], run: PacedRun, pacing: Pacing) {
  const { request = run.request, pools = {}, keeper, driver } = pacing;
  const targets = new Targets(readings);
  const answers = new Answers(targets, run);
  const state: RolloutState = {
    ...stateOf(readings, request),
    now: run.clock.now(),
    deadline: run.options.deadline,
    maxHostsDown: run.plan.policy.maxHostsDown,
    racks: run.plan.racks,
    hasAfterHost: Boolean(run.options.afterHost),
    pools,
    memory: keeper.memory,
  };
  let decision: Decision;
  do decision = decide(state);
  while (await answers.add(decision.actions, state.answers));
  keeper.memory = decision.memory;

  for (const action of decision.actions) {
    // The operator may have interrupted since the decision.
    const isOvertaken = !pacing.request && (run.options.leave?.aborted || run.request !== request);
    if (isOvertaken && ['begin', 'write', 'release', 'let-go', 'delete'].includes(action.do)) break;
    await carryOut(action, targets, run, driver);
  }
  return decision;
}

/** Sets or lifts marks where no plan is in hand. Such a request asks no question, and needs no time. */
export async function paceUnplanned(
  readings: readonly Reading[],
  request: 'leave' | 'abandon',
  api: KubeApi,
) {
  const targets = new Targets(readings);
  const state = stateOf(readings, request);
  for (const action of decide(state).actions) await execute(action, targets, api, state.now);
}

/** With no run in hand. */
export function stateOf(readings: readonly Reading[], request: Request): RolloutState {
  const rounds = readings.map(({ round }) => round);
  return { now: 0, request, readings: READINGS, rounds, pools: {}, answers: {}, memory: {} };
}

async function carryOut(action: Action, targets: Targets, run: PacedRun, driver?: Driver): Promise<unknown> {
  switch (action.do) {
    case 'begin':
    case 'write':
    case 'finish':
      return driver?.[action.do](run.step(action.step));
    case 'report':
      return driver?.report(run.step(action.step), action);
    case 'notice':
      return run.notice(action.severity, action.message, action.step);
    case 'halt':
      throw new RefitError(action.isStale ? 'plan-stale' : 'step-failed', action.message);
    case 'let-go':
      if (action.step) {
        run.journal.openHost(action.step, 'hosts', nameInPlan(targets.machine(action.machine).machine));
        await run.journal.save(run.api);
      }
  }
  return execute(action, targets, run.api, run.clock.now());
}
