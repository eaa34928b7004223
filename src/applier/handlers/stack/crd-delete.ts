import { TinkerbellKind } from '../../../kube/kinds.js';
import { objectName, refTo } from '../../../kube/objects.js';
import { Objects } from '../../../model/objects.js';
import { connectionOf, crdRef, needsRepointing } from '../../../model/stack.js';
import type { StepOf } from '../../../plan/step.js';
import { RefitError } from '../../../support/errors.js';
import { uncovered } from '../../../support/fields.js';
import { listOf } from '../../../support/words.js';
import type { Handler, Run } from '../../handler.js';
import { backUp, prepareBackups } from './backup.js';

/** Goes by what is live, so that it also finds objects made or edited since the plan was. */
async function unmigrated({ api }: Run): Promise<string[]> {
  const machines = new Objects(await api.list(TinkerbellKind.bmc));
  const unconverted = (await api.list(TinkerbellKind.legacyBmc)).filter((old) => {
    const machine = machines.get({
      ...TinkerbellKind.bmc,
      namespace: old.metadata.namespace,
      name: old.metadata.name,
    });
    return !machine || uncovered(connectionOf(machine), connectionOf(old)).length > 0;
  });
  const unpointed = (await api.list(TinkerbellKind.hardware)).filter(needsRepointing);
  return [...unconverted, ...unpointed].map(objectName);
}

export const crdDelete: Handler<StepOf<'crd.delete'>> = {
  prepare: (_step, run) => prepareBackups(run),

  async inspect(step, run) {
    const crd = await run.api.get(crdRef(step.crd));
    if (!crd) return { state: 'done' };
    if (!crd.metadata.deletionTimestamp) return { state: 'pending' };
    return { state: 'running', message: 'waiting for its objects to go, which a finalizer can hold up' };
  },

  async advance(step, run) {
    const crd = await run.api.get(crdRef(step.crd));
    if (!crd || crd.metadata.deletionTimestamp) return;
    const left = await unmigrated(run);
    if (left.length > 0) {
      const message = `The CRD ${step.crd} was not deleted, since the migration has missed ${listOf(left)}. A new plan will take that in.`;
      throw new RefitError('plan-stale', message);
    }
    await backUp(step, run);
    await run.api.write({ verb: 'delete', ref: refTo(crd), preconditions: { uid: crd.metadata.uid } });
  },
};
