import { type KubeObject, refTo } from '../../../kube/objects.js';
import { belongsTo, crdRef, HelmAnnotation, releaseOf } from '../../../model/stack.js';
import type { StepOf } from '../../../plan/step.js';
import { isDefined } from '../../../support/collections.js';
import type { Handler, Run, StepState } from '../../handler.js';

type Adoption = StepOf<'crd.adopt'>;

/** Told from the CRDs alone, since the release that they came with is gone by now. */
async function unadopted({ crds, release }: Adoption, run: Run): Promise<KubeObject[]> {
  const live = await Promise.all(crds.map((name) => run.api.get(crdRef(name))));
  return live.filter(isDefined).filter((crd) => !belongsTo(crd, release));
}

async function inspect(step: Adoption, run: Run): Promise<StepState> {
  const left = await unadopted(step, run);
  if (left.length === 0) return { state: 'done' };
  const foreign = left.find((crd) => ![undefined, step.from, step.release.name].includes(releaseOf(crd)));
  if (!foreign) return { state: 'pending' };
  const message = `CRD ${foreign.metadata.name}: expected it to belong to release ${step.from}, found ${releaseOf(foreign)}`;
  return { state: 'stale', message };
}

export const crdAdopt: Handler<Adoption> = {
  inspect,
  inspectAhead: inspect,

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
