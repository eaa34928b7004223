import { externalView } from '../../api/cluster-api.js';
import { groupViewOf } from '../../control-planes/registry.js';
import { hasObservedGeneration } from '../../model/group.js';
import type { StepOf } from '../../plan/step.js';
import { count } from '../../support/words.js';
import type { Handler } from '../handler.js';
import { whyUnverified } from '../rollout/comparison.js';
import { runs } from '../rollout/completion.js';
import { liveGroup } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';

/** `decide` lifts a hosted control plane's hold as soon as it is what the plan predicted. Its operator does the rest. */
export const podsHandler: Handler<StepOf<'pods.await'>, PacedRun> = {
  async inspect(step, run) {
    const id = { ...step, role: 'control-plane' as const };
    const group = liveGroup(id, run);
    if (!group) return { state: 'stale', message: 'expected a control plane, found none' };
    const { object, readyCount = 0 } = group;
    const { replicas = 1, machineCount: pods = 0 } = groupViewOf(object).read(object);
    const { runningVersion } = externalView.read(object);
    const isReady = readyCount === replicas && pods === replicas;
    const isAtVersion = runningVersion !== undefined && runs(step.version, runningVersion);
    if (isReady && isAtVersion && hasObservedGeneration(group)) return { state: 'done' };
    const found = `${readyCount} of ${count(replicas, 'pod')} ready, at ${runningVersion ?? 'no version'}`;
    return { state: 'running', message: whyUnverified(id, run) ?? found };
  },
};
