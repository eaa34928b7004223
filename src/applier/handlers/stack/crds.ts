import { TinkerbellKind } from '../../../kube/kinds.js';
import { type KubeObject, objectName, refTo } from '../../../kube/objects.js';
import { Objects } from '../../../model/objects.js';
import { belongsTo, crdRef, HelmAnnotation, releaseOf } from '../../../model/stack.js';
import { connectionOf, needsRepointing } from '../../../model/stack-objects.js';
import type { StepOf } from '../../../plan/step.js';
import { isDefined } from '../../../support/collections.js';
import { RefitError } from '../../../support/errors.js';
import { uncovered } from '../../../support/fields.js';
import { listOf } from '../../../support/words.js';
import type { Handler, Run, StepState } from '../../handler.js';
import { inspectWrites, makeWritesByKind, readWrites } from '../../writes.js';
import { backUp, prepareBackups } from './backup.js';
import { advanceStorage, inspectStorage } from './storage.js';

type Adoption = StepOf<'crd.adopt'>;

/** Reads only the CRDs, since the release that they came with is gone by now. */
async function unadopted({ crds, release }: Adoption, run: Run): Promise<KubeObject[]> {
  const live = await Promise.all(crds.map((name) => run.api.get(crdRef(name))));
  return live.filter(isDefined).filter((crd) => !belongsTo(crd, release));
}

async function inspectAdoption(step: Adoption, run: Run): Promise<StepState> {
  const left = await unadopted(step, run);
  if (left.length === 0) return { state: 'done' };
  const foreign = left.find((crd) => ![undefined, step.from, step.release.name].includes(releaseOf(crd)));
  if (!foreign) return { state: 'pending' };
  const message = `CRD ${foreign.metadata.name}: expected it to belong to release ${step.from}, found ${releaseOf(foreign)}`;
  return { state: 'stale', message };
}

export const crdAdopt: Handler<Adoption> = {
  inspect: inspectAdoption,
  inspectAhead: inspectAdoption,

  async advance(step, run) {
    const { name, namespace } = step.release;
    const annotations = { [HelmAnnotation.release]: name, [HelmAnnotation.namespace]: namespace };
    const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
    for (const crd of await unadopted(step, run)) {
      const metadata = { resourceVersion: crd.metadata.resourceVersion, annotations, labels };
      await run.api.write({ verb: 'patch', ref: refTo(crd), patch: { metadata } });
    }
  },
};

export const crdMigrate: Handler<StepOf<'crd.migrate'>> = {
  async inspect({ crd, storage, writes }, run) {
    if (storage) return inspectStorage({ crd, ...storage }, run);
    // Once the old kind is gone, later steps are free to change or remove the hosts that this one wrote.
    const isOver =
      !(await run.api.get(crdRef(crd))) &&
      !(await run.api.list(TinkerbellKind.hardware)).some(needsRepointing);
    return isOver ? { state: 'done' } : inspectWrites(writes, run);
  },

  async advance({ crd, storage, writes }, run) {
    if (storage) return advanceStorage({ crd, ...storage }, run);
    // The new kind may have come with a chart a moment ago.
    await run.api.discover();
    const order = [TinkerbellKind.bmc.kind, TinkerbellKind.hardware.kind];
    await makeWritesByKind(await readWrites(writes, run), run, order);
  },
};

/** Goes by what is live, so that it also finds objects made or edited since the plan was. */
async function unmigrated({ api }: Run): Promise<string[]> {
  const machines = new Objects(await api.list(TinkerbellKind.bmc));
  const unconverted = (await api.list(TinkerbellKind.legacyBmc)).filter((old) => {
    const machine = machines.get({ ...refTo(old), ...TinkerbellKind.bmc });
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
