import type { KubeApi } from '../kube/api.js';
import { clusterIdentity } from '../kube/identity.js';
import { digestOf } from '../plan/digest.js';
import { isBlocked, type Plan } from '../plan/plan.js';
import type { Outcome, RunRecord } from '../plan/record.js';
import { systemClock } from '../support/clock.js';
import { isDefined } from '../support/collections.js';
import { messageOf, RefitError } from '../support/errors.js';
import { count } from '../support/words.js';
import { leaveAtRest, persevere } from './ending.js';
import { handlerOf } from './handlers/index.js';
import { readJournals } from './journal/stored.js';
import { DEFAULT_LOCK_TIMEOUT, Lock, lockHolder } from './lock.js';
import { loop } from './loop.js';
import type { ApplyOptions } from './options.js';
import { describeProblems } from './reading.js';
import { PacedRun } from './run.js';
import { survey } from './survey.js';
import { missingSecrets, readWrites, secretsFault } from './writes.js';

export interface ApplyResult {
  outcome: Outcome;
  /** What happened and what to do next. It may run over several lines. */
  message: string;
  record: RunRecord;
}

type Ending = Omit<ApplyResult, 'record'>;

/** Throws unless the plan is whole and unblocked. */
export function requireSound(plan: Plan): void {
  if (digestOf(plan) !== plan.digest) {
    throw new RefitError(
      'plan-altered',
      'The plan does not match its digest: it was changed after it was made.',
    );
  }
  if (isBlocked(plan)) {
    const errors = plan.findings
      .filter(({ severity }) => severity === 'error')
      .map(({ message }) => `  ${message}`);
    throw new RefitError(
      'plan-blocked',
      [`The plan is blocked by ${count(errors.length, 'error')}:`, ...errors].join('\n'),
    );
  }
}

/** Known from the plan alone, so it can be said before any cluster is contacted. */
export function requireIdentity({ identity }: Plan): void {
  if (identity !== undefined) return;
  throw new RefitError(
    'wrong-cluster',
    'The plan was made from files and is tied to no cluster. It can be rehearsed; to apply, plan against the cluster.',
  );
}

export async function requireSameCluster(plan: Plan, api: KubeApi): Promise<void> {
  requireIdentity(plan);
  const found = await clusterIdentity(api);
  if (found === plan.identity) return;
  throw new RefitError(
    'wrong-cluster',
    `The plan is for another cluster: expected a kube-system namespace with uid ${plan.identity}, found ${found ?? 'none'}.`,
  );
}

/** Throws a `RefitError` if it cannot begin. Once it has begun, the result says how it ended. */
export async function applyPlan(plan: Plan, options: ApplyOptions): Promise<ApplyResult> {
  requireSound(plan);
  if (!options.simulated) await requireSameCluster(plan, options.api);
  return runPlan(plan, options);
}

/** `applyPlan` without its checks of the plan itself, for the share of one that a journal keeps. */
export async function runPlan(plan: Plan, options: ApplyOptions): Promise<ApplyResult> {
  const { api, clock = systemClock, operator = 'unknown', lockTimeout = DEFAULT_LOCK_TIMEOUT } = options;
  const lock = new Lock(api, clock, operator);
  const begin = async () => {
    const run = new PacedRun(plan, options, lock.guard(api), await readJournals(api));
    return { run, problems: await survey(run) };
  };

  // A plan that is finished, or stale while nobody is at work, is answered without a single write.
  let { run, problems } = await begin();
  if (run.done.size === plan.steps.length && !run.journal.resumes) {
    return end(run, {
      outcome: 'done',
      message: 'Nothing to do: the cluster is as the plan would leave it.',
    });
  }
  const isContested = (await lockHolder(api, clock)) !== undefined;
  if (problems.length > 0 && !isContested)
    return end(run, { outcome: 'stale', message: describeProblems(problems) });
  if (!isContested) await prepare(run);

  try {
    const onWait = (holder: string) => run.notice('info', `Waiting for the lock, which ${holder} holds.`);
    // A run that came to park is not cancelled by that.
    await lock.acquire(
      lockTimeout,
      onWait,
      run.stopping ? options.leave : anyOf(options.park, options.leave),
    );
    if (isContested || (await hasChanged(run))) {
      ({ run, problems } = await begin());
      if (problems.length > 0) return end(run, { outcome: 'stale', message: describeProblems(problems) });
      await prepare(run);
    }
    return end(run, await work(run, lock, operator));
  } finally {
    run.ended.abort();
    // A lease that cannot be given back lapses by itself.
    await lock.release().catch(() => undefined);
  }
}

function anyOf(...signals: (AbortSignal | undefined)[]): AbortSignal {
  return AbortSignal.any(signals.filter(isDefined));
}

/** Whether another run came and went between this one's survey and its lock. */
async function hasChanged(run: PacedRun): Promise<boolean> {
  return !run.journal.wasReadFrom(await readJournals(run.api));
}

/** Everything that could be found missing later is fetched now, while nothing has been written. */
async function prepare(run: PacedRun): Promise<void> {
  const unfinished = run.plan.steps.filter((step) => !run.done.has(step.id));
  const lacking = unfinished.flatMap((step) => step.writes).filter((write) => secretsFault(write, run));
  const needed = (await readWrites(lacking, run)).find(({ state }) => state !== 'landed');
  const fault = needed && secretsFault(needed.write, run);
  // A run that has come to park starts no write that would need them.
  if (fault && !run.stopping) throw missingSecrets(fault);
  for (const step of unfinished) await handlerOf(step).prepare?.(step, run);
}

async function work(run: PacedRun, lock: Lock, operator: string): Promise<Ending> {
  const { deadline } = run.options;
  run.journal.beginRun(operator);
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

  const ending = await finish(run, lock).catch((error) => halt(run, error));
  run.journal.endRun(ending.outcome, ending.message);
  const save = () => run.journal.save(run.api);
  await (ending.outcome === 'interrupted' ? save() : persevere(run, save)).catch((error) => {
    if (!(error instanceof RefitError)) throw error;
    run.notice('warning', `The journal does not show how this run ended: ${error.message}`);
  });
  return ending;
}

async function finish(run: PacedRun, lock: Lock): Promise<Ending> {
  const end = await loop(run, lock);
  const tally = `${run.done.size} of ${count(run.plan.steps.length, 'step')}`;
  if (end.outcome === 'parked') {
    const leftovers = await persevere(run, () => leaveAtRest(run, 'parked'));
    const reasons = run.options.park?.aborted ? [] : end.waits.slice(0, 10);
    const lines = [
      `Parked with ${tally} done.`,
      ...reasons,
      ...leftovers,
      'Run the same command to carry on.',
    ];
    return { outcome: 'parked', message: lines.join('\n') };
  }
  if (end.outcome === 'done') return { outcome: 'done', message: `Done: ${tally}.` };
  return {
    outcome: 'interrupted',
    message:
      `Left with ${tally} done and the brakes on, so no further node is drained.\n` +
      'Run the same command to carry on, or "refit park" to bring the cluster to rest.',
  };
}

async function halt(run: PacedRun, error: unknown): Promise<Ending> {
  const leftovers = await persevere(run, () => leaveAtRest(run, 'halted')).catch((failure) => [
    `The worker groups could not be held: ${messageOf(failure)}`,
  ]);
  if (!(error instanceof RefitError)) throw error;
  if (error.code === 'plan-stale')
    return { outcome: 'stale', message: [error.message, ...leftovers].join('\n') };
  const next = 'Halted, with any brakes still on. Once the cause is mended, the same command carries on.';
  return { outcome: 'halted', message: [error.message, ...leftovers, next].join('\n') };
}

function end(run: PacedRun, ending: Ending): ApplyResult {
  run.emit({ type: 'run-ended', ...ending });
  return { ...ending, record: run.journal.record };
}
