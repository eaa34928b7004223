import { failedWith } from '../kube/api.js';
import { objectKey } from '../kube/objects.js';
import { clusterKey } from '../model/cluster.js';
import { Mark } from '../model/marks.js';
import type { Plan } from '../plan/plan.js';
import { isClusterStep, type Step } from '../plan/step.js';
import type { StepState } from './handler.js';
import { handlerOf, isComponentStep } from './handlers/index.js';
import { whyStillOpen } from './pacing/closing.js';
import { markedObjects, stampOn } from './pacing/marks.js';
import { type ClusterRound, liveCluster, roundOf, roundsOf } from './pacing/round.js';
import { type Problem, unmetPreconditions } from './preconditions.js';
import type { PacedRun } from './run.js';
import { readFleetFor } from './scope.js';
import { readWrites, rememberSent } from './writes.js';

export function isStartable(step: Step, run: PacedRun): boolean {
  return !run.done.has(step.id) && step.needs.every((need) => run.done.has(need));
}

/** The handler's word, except that the last step of a round runs on until the round's marks are gone. */
export async function inspect(step: Step, run: PacedRun): Promise<StepState & { closes?: ClusterRound }> {
  const state = run.finishing.has(step.id)
    ? ({ state: 'done' } as const)
    : await handlerOf(step).inspect(step, run);
  if (state.state !== 'done' || !isClusterStep(step)) return state;
  const round = roundOf(step, run);
  if (round.steps.some((other) => other !== step && !run.done.has(other.id))) return state;
  run.finishing.add(step.id);
  const message = whyStillOpen(round, run);
  return message === undefined ? state : { state: 'running', message, closes: round };
}

/**
 * Finds out how far the plan has come, into `run.done`, and whether the rest of it still holds. It only reads.
 * Checking ahead skips whatever an unfinished earlier step has yet to bring about.
 */
export async function survey(run: PacedRun): Promise<Problem[]> {
  try {
    return await surveyAll(run);
  } catch (error) {
    const cause = failedWith(error, 'unavailable') ? await disruptingStep(run) : undefined;
    if (!cause) throw error;
    // Only going on with that step ends the outage. The steps after it are checked when their turn comes.
    for (const id of allNeedsOf(cause, run.plan)) run.done.add(id);
    return [];
  }
}

async function disruptingStep(run: PacedRun): Promise<Step | undefined> {
  for (const step of run.plan.steps) {
    const handler = handlerOf(step);
    if (handler.disruptsReads && (await handler.inspect(step, run)).state === 'running') return step;
  }
  return undefined;
}

/** A step comes after those that it needs, so one pass from the end finds them all. */
function allNeedsOf({ needs }: Step, { steps }: Plan): Set<string> {
  const found = new Set(needs);
  for (const step of steps.toReversed()) {
    if (found.has(step.id)) for (const need of step.needs) found.add(need);
  }
  return found;
}

async function surveyAll(run: PacedRun): Promise<Problem[]> {
  const finished = run.plan.steps.filter(({ id }) => run.journal.step(id)?.finishedAt);
  rememberSent(
    finished.flatMap((step) => step.writes),
    run,
  );
  run.fleet = await readFleetFor(run.plan.steps, run);
  const written = await passOvertakenSteps(run);
  await passFinishedSteps(run);

  const problems: Problem[] = [];
  const unbegun: Step[] = [];
  for (const step of run.plan.steps) {
    if (run.done.has(step.id)) continue;
    const state = isStartable(step, run) ? await inspect(step, run) : undefined;
    if (state?.state === 'done') run.done.add(step.id);
    else if (state?.state === 'stale') problems.push({ step: step.id, message: state.message });
    const isJudged = state !== undefined && state.state !== 'stale';
    if (isJudged ? state.state === 'pending' : !hasRunBefore(step, written, run)) unbegun.push(step);
  }
  return [
    ...takeovers(written, run),
    ...problems,
    ...(await staleWritesAhead(run)),
    ...(await unmetPreconditions(unbegun, run)),
  ];
}

function hasRunBefore(step: Step, written: readonly ClusterRound[], run: PacedRun): boolean {
  return run.journal.step(step.id)?.finishedAt !== undefined || written.some((round) => round.spec === step);
}

/** Once a round's specs have landed, the cluster no longer looks as the steps before them left it. */
async function passOvertakenSteps(run: PacedRun): Promise<ClusterRound[]> {
  const rounds = [...roundsOf(run).values()];
  const states = await readWrites(
    rounds.flatMap(({ spec }) => spec?.writes ?? []),
    run,
  );
  const landed = new Set(states.filter(({ state }) => state === 'landed').map(({ write }) => write));
  const written = rounds.filter(({ spec }) => spec?.writes.some((write) => landed.has(write)));
  for (const round of written) {
    const isEarlier = (other: ClusterRound) =>
      clusterKey(other.cluster) === clusterKey(round.cluster) && other.stamp.round < round.stamp.round;
    const discards = round.steps.filter((step) => step.kind === 'nodes.discard');
    for (const step of [...rounds.filter(isEarlier).flatMap((other) => other.steps), ...discards])
      run.done.add(step.id);
  }
  return written;
}

/** What has befallen a cluster since a plan ended is not that plan's business, so long as its writes stand. */
async function passFinishedSteps(run: PacedRun): Promise<void> {
  // These are told from objects that `writes` does not show, so their handlers are asked as ever.
  const isAsked = (step: Step) =>
    isComponentStep(step) || (step.kind === 'kubeadm.sync' && step.repairs.length > 0);
  const finished = run.plan.steps.filter((step) => run.journal.seenThrough.has(step.id) && !isAsked(step));
  // A template that is still in use is left in place.
  const writes = finished.filter(({ kind }) => kind !== 'template.remove').flatMap((step) => step.writes);
  if ((await readWrites(writes, run)).some(({ state }) => state !== 'landed')) return;
  for (const { id } of finished) run.done.add(id);
}

/** A plan may take over a cluster before it writes its specs. If they are written, the marks are its successor's. */
function takeovers(written: readonly ClusterRound[], run: PacedRun): Problem[] {
  return written.flatMap((round) => {
    const cluster = liveCluster(round, run);
    const unfinished = round.steps.find((step) => !run.done.has(step.id));
    const holders = (cluster ? markedObjects(cluster) : []).map((object) => stampOn(object, Mark.hold)?.plan);
    const successor = holders.find((plan) => plan !== undefined && plan !== round.stamp.plan);
    if (!unfinished || !successor) return [];
    return [
      {
        step: unfinished.id,
        message: `expected this plan's holds on ${round.cluster.name}, found those of plan ${successor}`,
      },
    ];
  });
}

async function staleWritesAhead(run: PacedRun): Promise<Problem[]> {
  const touched = new Set<string>();
  const unfinished = run.plan.steps.filter((step) => !run.done.has(step.id));
  const stepOf = new Map(
    unfinished.flatMap((step) => {
      const untouched = step.writes.filter((write) => !touched.has(objectKey(write.object)));
      for (const write of step.writes) touched.add(objectKey(write.object));
      return isStartable(step, run) ? [] : untouched.map((write) => [write, step.id] as const);
    }),
  );
  const states = await readWrites([...stepOf.keys()], run);
  return states.flatMap((each) =>
    each.state === 'stale' ? [{ step: stepOf.get(each.write) ?? '', message: each.message }] : [],
  );
}
