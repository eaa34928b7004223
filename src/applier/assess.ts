import { failedWith } from '../kube/api.js';
import { objectKey } from '../kube/objects.js';
import { ownerOfMark } from '../model/mark-owner.js';
import { Mark } from '../model/marks.js';
import type { EndedPlan } from '../model/plan-marks.js';
import type { Plan } from '../plan/plan.js';
import { isClusterStep, type Step } from '../plan/step.js';
import { isComponentStep, traitsOf } from '../plan/step-traits.js';
import type { ObjectWrite } from '../plan/write.js';
import { endedSteps, repeatOf } from './earlier-runs.js';
import type { StepState } from './handler.js';
import { handlerOf } from './handlers/index.js';
import { checkHostsAhead } from './host-checks.js';
import { type Problem, unmetPreconditions } from './preconditions.js';
import { isMarked, markedObjects } from './rollout/marks.js';
import { type ClusterRound, liveCluster, roundOf, roundsOf } from './rollout/rounds.js';
import { stalledSincePlanning } from './rollout/stalled.js';
import type { PacedRun } from './run.js';
import { readFleetFor } from './scope.js';
import { faultsInFiles, readWrites, rememberSent } from './writes.js';

/** Asks the step's handler. The last step of a round counts as running until the round's marks are removed. */
export async function inspect(step: Step, run: PacedRun): Promise<StepState> {
  const state = run.finishing.has(step.id)
    ? ({ state: 'done' } as const)
    : await handlerOf(step).inspect(step, run);
  if (state.state !== 'done' || !isClusterStep(step)) return state;
  const round = roundOf(step, run);
  if (round.steps.some((other) => other !== step && !run.done.has(other.id))) return state;
  run.finishing.add(step.id);
  const cluster = round.inert ? undefined : liveCluster(round, run);
  if (!cluster || markedObjects(cluster, round.owner).length === 0) return state;
  return { state: 'running', message: run.memory[round.key]?.awaited ?? 'lifting the brakes' };
}

/**
 * Adds the steps that are done to `run.done`, and gives the reasons why the rest of the plan no longer holds. It only
 * reads. Conditions that an unfinished earlier step has yet to bring about are not checked.
 */
export async function assessProgress(run: PacedRun): Promise<Problem[]> {
  try {
    return await assessSteps(run);
  } catch (error) {
    const cause = failedWith(error, 'unavailable') ? await disruptingStep(run) : undefined;
    if (!cause) throw error;
    // The outage ends only when that step is finished. The steps after it are checked when they start.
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

async function assessSteps(run: PacedRun): Promise<Problem[]> {
  const ended = await endedSteps(run);
  const hasFinished = (step: Step) =>
    run.journal.step(step.id)?.finishedAt !== undefined || isCompleted(step, ended);
  for (const step of run.plan.steps.filter(hasFinished)) rememberSent(step.writes, run);
  run.fleet = await readFleetFor(run.plan.steps, run);
  const written = await writtenRounds(run);
  for (const round of written) markEarlierStepsDone(round, run);
  await markCompletedStepsDone(ended, run);

  const stale: Problem[] = [];
  const unbegun: Step[] = [];
  const hasRunBefore = (step: Step) => hasFinished(step) || written.some(({ spec }) => spec === step);
  for (const step of run.unfinished) {
    if (!run.canStart(step)) {
      const ahead = await handlerOf(step).inspectAhead?.(step, run);
      if (ahead?.state === 'stale') stale.push({ step: step.id, message: ahead.message });
      if (!hasRunBefore(step)) unbegun.push(step);
      continue;
    }
    const found = await inspect(step, run);
    if (found.state === 'done') run.done.add(step.id);
    if (found.state === 'stale') stale.push({ step: step.id, message: found.message });
    if (found.state === 'pending' || (found.state === 'stale' && !hasRunBefore(step))) unbegun.push(step);
  }
  const repeats = run.unfinished.flatMap((step) => repeatOf(step, ended.get(step.id)));
  return [
    ...repeats,
    ...written.flatMap((round) => takeoverOf(round, run) ?? []),
    ...stale,
    ...(await staleWritesAhead(run)),
    ...(await stalledSincePlanning(run)),
    ...(await editedSecrets(run)),
    ...(await unmetPreconditions(unbegun, run)),
    ...(await checkHostsAhead(run)),
  ];
}

/**
 * The rounds whose specs are at least partly written, provided that their earlier rounds' specs are all written. A later
 * round with nothing to write shows by its marks that it has begun.
 */
async function writtenRounds(run: PacedRun): Promise<ClusterRound[]> {
  const rounds = [...roundsOf(run).values()];
  const writesOf = ({ spec }: ClusterRound) => spec?.writes ?? [];
  const states = await readWrites(rounds.flatMap(writesOf), run);
  const landed = new Set(states.filter(({ state }) => state === 'landed').map(({ write }) => write));
  const hasLanded = (write: ObjectWrite) => landed.has(write);
  const hasBegun = (round: ClusterRound) => {
    if (round.spec) return writesOf(round).some(hasLanded);
    const cluster = liveCluster(round, run);
    return round.owner.round > 1 && cluster !== undefined && isMarked(cluster, round.owner);
  };
  return rounds.filter(
    (round) => hasBegun(round) && roundsBefore(round, run).flatMap(writesOf).every(hasLanded),
  );
}

function roundsBefore({ cluster, owner }: ClusterRound, run: PacedRun): ClusterRound[] {
  return [...roundsOf(run).values()].filter(
    (other) => other.cluster === cluster && other.owner.round < owner.round,
  );
}

/** Marks the steps before a round's specs as done. Once those are written, the cluster no longer shows their results. */
function markEarlierStepsDone(round: ClusterRound, run: PacedRun): void {
  const earlier = roundsBefore(round, run).flatMap(({ steps }) => steps);
  const preceding = round.steps.filter((step) => traitsOf(step).precedesSpecs);
  for (const { id } of [...earlier, ...preceding]) run.done.add(id);
}

function isCompleted({ id }: Step, ended: ReadonlyMap<string, EndedPlan>): boolean {
  const found = ended.get(id);
  return found !== undefined && !found.by && !found.isAbandoned;
}

/**
 * Marks a completed plan's steps as done if its writes are still in place. Later changes, such as a failed Node, are
 * ignored.
 */
async function markCompletedStepsDone(ended: ReadonlyMap<string, EndedPlan>, run: PacedRun): Promise<void> {
  // These change objects that their `writes` do not show, so only their handlers can tell.
  const isAsked = (step: Step) => isComponentStep(step) || traitsOf(step).hasOtherWrites;
  const finished = run.plan.steps.filter(
    (step) => (run.journal.completedSteps.has(step.id) || isCompleted(step, ended)) && !isAsked(step),
  );
  const writes = finished.filter((step) => !traitsOf(step).hasOptionalWrites).flatMap((step) => step.writes);
  if ((await readWrites(writes, run)).some(({ state }) => state !== 'landed')) return;
  for (const { id } of finished) run.done.add(id);
}

/** A plan may take over another's holds until it writes its own specs. After that, other holds are a later plan's. */
function takeoverOf(round: ClusterRound, run: PacedRun): Problem | undefined {
  const cluster = liveCluster(round, run);
  const unfinished = round.steps.find((step) => !run.done.has(step.id));
  if (!cluster || !unfinished) return undefined;
  const holders = markedObjects(cluster).flatMap((object) => ownerOfMark(object, Mark.hold)?.plan ?? []);
  const successor = holders.find((plan) => plan !== round.owner.plan);
  if (successor === undefined) return undefined;
  const message = `expected this plan's holds on ${cluster.name}, found those of plan ${successor}`;
  return { step: unfinished.id, message };
}

/** A parking run starts no write that needs the files. */
async function editedSecrets(run: PacedRun): Promise<Problem[]> {
  return (await faultsInFiles(run.stopping ? [] : run.unfinished, run))
    .filter(({ error }) => error.code === 'plan-stale')
    .map(({ step, error }) => ({ step, message: error.message }));
}

/** The writes of steps that cannot start yet, to objects that no unfinished step writes first. */
async function staleWritesAhead(run: PacedRun): Promise<Problem[]> {
  const touched = new Set<string>();
  const stepOf = new Map<ObjectWrite, string>();
  for (const step of run.unfinished) {
    const first = step.writes.filter((write) => !touched.has(objectKey(write.object)));
    for (const write of first) touched.add(objectKey(write.object));
    if (!run.canStart(step)) for (const write of first) stepOf.set(write, step.id);
  }
  const states = await readWrites([...stepOf.keys()], run);
  return states.flatMap((each) =>
    each.state === 'stale' ? [{ step: stepOf.get(each.write) ?? '', message: each.message }] : [],
  );
}
