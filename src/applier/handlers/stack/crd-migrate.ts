import { TinkerbellKind } from '../../../kube/kinds.js';
import { crdRef, needsRepointing } from '../../../model/stack.js';
import type { StepOf } from '../../../plan/step.js';
import type { Handler } from '../../handler.js';
import { inspectWrites, makeWritesByKind, readWrites } from '../../writes.js';
import { advanceStorage, inspectStorage } from './storage.js';

export const crdMigrate: Handler<StepOf<'crd.migrate'>> = {
  async inspect({ crd, storage, writes }, run) {
    if (storage) return inspectStorage({ crd, ...storage }, run);
    // Once the old kind is gone, later steps are free to change or remove the hosts that this one wrote.
    const isHistory =
      !(await run.api.get(crdRef(crd))) &&
      !(await run.api.list(TinkerbellKind.hardware)).some(needsRepointing);
    return isHistory ? { state: 'done' } : inspectWrites(writes, run);
  },

  async advance({ crd, storage, writes }, run) {
    if (storage) return advanceStorage({ crd, ...storage }, run);
    // The new kind may have come with a chart a moment ago.
    await run.api.discover();
    await makeWritesByKind(await readWrites(writes, run), run, [
      TinkerbellKind.bmc.kind,
      TinkerbellKind.hardware.kind,
    ]);
  },
};
