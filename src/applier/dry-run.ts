import pLimit from 'p-limit';
import { failedWith } from '../kube/api.js';
import { objectKey, objectName } from '../kube/objects.js';
import { clusterKey } from '../model/cluster.js';
import { isClusterStep, type Step } from '../plan/step.js';
import { isComponentStep, specsWrittenBy, traitsOf } from '../plan/step-traits.js';
import type { ObjectWrite } from '../plan/write.js';
import { groupBy, isDefined, unique } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';
import { holdNeededBy } from './handlers/spec.js';
import type { Problem } from './preconditions.js';
import { roundOf } from './rollout/rounds.js';
import type { PacedRun } from './run.js';
import { faultInFiles } from './secrets.js';
import { readWrites, send, type WriteState } from './writes.js';

const AT_ONCE = 12;

const TOO_EARLY = 'an earlier step has to run first';
const NO_FILES = 'the files with their hidden text were not found';
const NOT_ALLOWED = 'this role may not write them, even as a dry run';

type Answer = { problem?: Problem; untried?: { object: string; why: string } };

/**
 * Sends each write that can be tried now as a server-side dry run. Gives the refusals, and one sentence for each reason
 * why a write was not tried.
 */
export async function dryRunWrites(run: PacedRun): Promise<{ problems: Problem[]; untried: string[] }> {
  const { ready, early } = writesAhead(run);
  const states = await readWrites([...ready.keys()], run);
  const pending = states.filter(({ state }) => state !== 'landed');
  const answers = [
    ...(await pLimit(AT_ONCE).map(pending, (state) => attempt(state, ready.get(state.write) as Step, run))),
    ...early.map(({ object }): Answer => ({ untried: { object: objectName(object), why: TOO_EARLY } })),
  ];
  const byReason = groupBy(answers.map(({ untried }) => untried).filter(isDefined), ({ why }) => why);
  return {
    problems: answers.map(({ problem }) => problem).filter(isDefined),
    untried: [...byReason].map(([why, all]) => `${listOf(unique(all.map(({ object }) => object)))}: ${why}`),
  };
}

/**
 * A webhook's answer depends on the controllers, the classes and the cluster's specs. A write is too early to try while
 * an earlier step has yet to change one of those.
 */
function writesAhead(run: PacedRun): { ready: Map<ObjectWrite, Step>; early: ObjectWrite[] } {
  const [touched, blocking, edited] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const [ready, early] = [new Map<ObjectWrite, Step>(), [] as ObjectWrite[]];
  for (const step of run.unfinished) {
    const isBlocked = step.needs.some((need) => blocking.has(need));
    if (isBlocked || isComponentStep(step) || traitsOf(step).area === 'class') blocking.add(step.id);
    const written = specsWrittenBy(step);
    const cluster = written && clusterKey(written);
    const isEarly = isBlocked || (cluster !== undefined && edited.has(cluster));
    if (cluster !== undefined) edited.add(cluster);
    for (const write of step.writes) {
      if (isEarly || touched.has(objectKey(write.object))) early.push(write);
      else ready.set(write, step);
      touched.add(objectKey(write.object));
    }
  }
  return { ready, early };
}

async function attempt(state: WriteState, step: Step, run: PacedRun): Promise<Answer> {
  const { write, live } = state;
  const untried = (why: string) => ({ untried: { object: objectName(write.object), why } });
  // The assessment has found nothing stale, so this write expects what an earlier step leaves behind.
  if (state.state === 'stale') return untried(TOO_EARLY);
  if (faultInFiles(state, run)) return untried(NO_FILES);
  const annotations = isClusterStep(step) ? holdNeededBy(state, roundOf(step, run)) : undefined;
  // Nothing is stored, so a status update since the read should not be a conflict.
  const unguarded = live && { ...live, metadata: { ...live.metadata, resourceVersion: undefined } };
  try {
    await send({ ...state, live: unguarded }, run, { dryRun: true, annotations });
    return {};
  } catch (error) {
    if (failedWith(error, 'forbidden')) return untried(NOT_ALLOWED);
    if (!(error instanceof RefitError) || failedWith(error, 'unavailable')) throw error;
    return { problem: { step: step.id, message: error.message } };
  }
}
