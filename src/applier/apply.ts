import type { Plan } from '../plan/plan.js';
import type { RunRecord } from '../plan/record.js';
import { systemClock } from '../support/clock.js';
import { isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { assessProgress } from './assess.js';
import { childrenOf } from './children.js';
import { requireCommands } from './earlier-runs.js';
import { type Ending, endingOf, halt, withRetries } from './ending.js';
import { handlerOf } from './handlers/index.js';
import { keepHistory } from './journal/history.js';
import { readJournals } from './journal/stored.js';
import { DEFAULT_LOCK_TIMEOUT, isLocked, Lock } from './lock.js';
import { Loop } from './loop.js';
import { type ApplyOptions, operatorOf } from './options.js';
import { describeProblems } from './preconditions.js';
import { requireSameCluster, requireSound } from './refusals.js';
import { holdStalled } from './rollout/stalled.js';
import { PacedRun } from './run.js';
import { faultsInFiles } from './writes.js';

export interface ApplyResult extends Ending {
  record: RunRecord;
}

/** Throws a `RefitError` if it cannot begin. Once it has begun, the result says how it ended. */
export async function applyPlan(plan: Plan, options: ApplyOptions): Promise<ApplyResult> {
  requireSound(plan);
  if (!options.simulated) await requireSameCluster(plan, options.api);
  return runPlan(plan, options);
}

/** `applyPlan` without its checks of the plan itself, for the part of a plan that a journal keeps. */
export async function runPlan(plan: Plan, options: ApplyOptions): Promise<ApplyResult> {
  const { api, clock = systemClock } = options;
  const lock = new Lock(api, clock, operatorOf(options));
  const newRun = async () => new PacedRun(plan, options, lock.guard(api), await readJournals(api));

  // Before the lock, so that a finished or stale plan is answered without a single write.
  let run = await newRun();
  let answer = await answerWithoutWork(run);
  if (answer?.outcome === 'done') return announce(run, answer);
  // While another run is at work, a half-finished step can look stale, so the check waits for the lock.
  const isContested = await isLocked(api);
  if (!isContested) {
    if (answer) return announce(run, answer);
    await prepare(run);
  }
  // Also here, so that the operator does not wait for a dead run's lock only to be refused.
  else if (!answer) await requireCommands(run);

  try {
    await acquire(lock, run);
    if (isContested || !run.journal.wasReadFrom(await readJournals(api))) {
      run = await newRun();
      answer = await answerWithoutWork(run);
      if (answer) return announce(run, answer);
      await prepare(run);
    }
    return announce(run, await work(run, lock));
  } finally {
    await childrenOf(run).end();
    await lock.release();
  }
}

/** Gives the result if the plan is already finished, or stale. */
async function answerWithoutWork(run: PacedRun): Promise<ApplyResult | undefined> {
  const problems = await assessProgress(run);
  const { journal } = run;
  if (run.done.size === run.plan.steps.length && !journal.resumes) {
    const message = 'Nothing to do: the cluster is as the plan would leave it.';
    return { outcome: 'done', message, record: journal.finishedRecord };
  }
  if (problems.length === 0) return undefined;
  // A refusal stores nothing, but its report must not end with the run before it.
  const { runs, ...record } = journal.resumes ? journal.record : journal.finishedRecord;
  const [now, message] = [new Date(run.clock.now()).toISOString(), describeProblems(problems)];
  const refusal = {
    operator: operatorOf(run.options),
    startedAt: now,
    endedAt: now,
    message,
    cause: message,
  };
  return {
    outcome: 'stale',
    message,
    record: { ...record, runs: [...runs, { ...refusal, outcome: 'stale' }] },
  };
}

/** Fetches all that the steps will need, so that anything missing is found before the first write. */
async function prepare(run: PacedRun): Promise<void> {
  await requireCommands(run);
  const [fault] = await faultsInFiles(run.unfinished, run);
  // A parking run starts no write that needs the files.
  if (fault && !run.stopping) throw fault.error;
  for (const step of run.unfinished) await handlerOf(step).prepare?.(step, run);
}

function acquire(lock: Lock, run: PacedRun): Promise<void> {
  const { lockTimeout = DEFAULT_LOCK_TIMEOUT, park, leave } = run.options;
  if (leave?.reason instanceof RefitError) throw leave.reason;
  return lock.acquire(lockTimeout, {
    onWait: (holder) => run.notice('info', `Waiting for the lock, which ${holder} holds.`),
    cancel: AbortSignal.any([leave, park].filter(isDefined)),
  });
}

async function work(run: PacedRun, lock: Lock): Promise<ApplyResult> {
  const { deadline, gate, gateName, afterHost, afterHostName, leave } = run.options;
  run.journal.beginRun(operatorOf(run.options), {
    gate: gate ? gateName || 'a function' : undefined,
    afterHost: afterHost ? afterHostName || 'a function' : undefined,
  });
  run.emit({
    type: 'run-started',
    digest: run.plan.digest,
    simulated: run.simulated,
    deadline: deadline === undefined ? undefined : new Date(deadline).toISOString(),
  });
  for (const step of run.done) {
    run.journal.stamp(step, 'finishedAt');
    run.emit({ type: 'step-done', step, already: true });
  }

  const ending = await addToHistory(run)
    .then(() => withRetries(run, () => holdStalled(run)))
    .then(() => new Loop(run, lock).toEnd())
    .then((end) =>
      end.outcome === 'interrupted' && leave?.reason instanceof RefitError
        ? Promise.reject(leave.reason)
        : endingOf(end, run),
    )
    .catch((error) => halt(error, run));
  await childrenOf(run).end();
  await recordEnding(ending, run);
  // A run that must leave has little time, and its journal is saved. The next run brings the history up to date.
  if (ending.outcome !== 'interrupted') await addToHistory(run);
  return { ...ending, record: run.journal.record };
}

async function recordEnding({ outcome, message, cause }: Ending, run: PacedRun): Promise<void> {
  run.journal.endRun(outcome, message, cause);
  const save = () => run.journal.save(run.api);
  try {
    await (outcome === 'interrupted' ? save() : withRetries(run, save));
  } catch (error) {
    if (!(error instanceof RefitError)) throw error;
    run.notice('warning', `The journal does not show how this run ended: ${error.message}`);
  }
}

/** The work does not depend on the history, so it goes on without it. */
async function addToHistory(run: PacedRun): Promise<void> {
  if (run.simulated) return;
  const { api, plan, journal, options } = run;
  try {
    await withRetries(run, () => keepHistory(api, { plan, record: journal.record }, options.onlyParks));
  } catch (error) {
    if (!(error instanceof RefitError)) throw error;
    run.notice('warning', `The history lacks this run, so keep the plan file: ${error.message}`);
  }
}

function announce(run: PacedRun, result: ApplyResult): ApplyResult {
  run.emit({ type: 'run-ended', outcome: result.outcome, message: result.message });
  return result;
}
