import { Kind } from '../../kube/kinds.js';
import { objectKey } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import { readScope } from '../../observe/scope.js';
import type { StepOf } from '../../plan/step.js';
import { isDefined } from '../../support/collections.js';
import { MINUTE } from '../../support/duration.js';
import type { Handler } from '../handler.js';
import { whyUnverified } from '../rollout/comparison.js';
import { roundOf } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';
import { inspectWrites, makeWrites } from '../writes.js';

/** A control plane is held for this wait, and cannot heal meanwhile. */
const CONTROL_PLANE_PATIENCE = 10 * MINUTE;

export const regenerateHandler: Handler<StepOf<'template.regenerate'>, PacedRun> = {
  async inspect(step, run) {
    if (step.writes.length > 0) return inspectWrites(step.writes, run);
    const message = whyUnverified(step, run);
    if (message === undefined) return { state: 'done' };
    // A parking run waits only for a control plane whose spec it has just written.
    const isCommitted = step.role === 'control-plane' && run.memory[roundOf(step, run).key]?.isCommitted;
    return run.stopping && !isCommitted ? { state: 'pending' } : { state: 'running', message };
  },
  advance: (step, run) => makeWrites(step.writes, run),
  patience: ({ role }, { hostTimeout }) =>
    role === 'control-plane' ? Math.min(CONTROL_PLANE_PATIENCE, hostTimeout) : hostTimeout,
};

/** A template that anything still refers to is left in place, which harms nothing. */
export const removeTemplatesHandler: Handler<StepOf<'template.remove'>, PacedRun> = {
  inspect: async (step, run) => inspectWrites(await unreferenced(step, run), run),
  advance: async (step, run) => makeWrites(await unreferenced(step, run), run),
};

async function unreferenced(step: StepOf<'template.remove'>, run: PacedRun) {
  // Templates can be shared by the clusters of a namespace.
  const neighbours = await run.api.list(Kind.cluster, { namespace: step.namespace, metadataOnly: true });
  const clusters = neighbours.map(({ metadata }) => ({ namespace: step.namespace, name: metadata.name }));
  const fleet = await readScope(run.api, { hardwareNamespace: run.plan.hardwareNamespace, clusters });
  const groups = [...fleet.clusters.values()].flatMap(groupsOf);
  const references = groups.flatMap((group) => [
    group.infrastructureTemplate,
    group.bootstrapTemplate,
    ...group.machineSets.flatMap(({ replicas = 0, template, bootstrap }) =>
      replicas > 0 ? [template, bootstrap] : [],
    ),
  ]);
  const inUse = new Set(references.filter(isDefined).map(objectKey));
  return step.writes.filter((write) => !inUse.has(objectKey(write.object)));
}
