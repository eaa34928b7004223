import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { listOf } from '../../support/words.js';

interface StorageMigration {
  /** Such as `machines.cluster.x-k8s.io`. */
  crd: string;
  /** The CRD's storage version when the step runs. */
  version: string;
  /** The other entries of its `status.storedVersions` by then. */
  drops: string[];
  reason: string;
}

/** The caller supplies `needs`, and puts it ahead of the upgrade while the old conversion webhooks still serve. */
export function storageMigration({ crd, version, drops, reason }: StorageMigration): StepOf<'crd.migrate'> {
  return {
    ...blankStep(),
    id: `crd/${crd}/store-${version}`,
    kind: 'crd.migrate',
    summary: `Store all ${crd} as ${version}, no longer as ${listOf(drops)}`,
    crd,
    storage: { version, drops },
    reasons: [{ message: reason }],
    effects: [
      {
        subject: `CustomResourceDefinition/${crd}`,
        before: { status: { storedVersions: [...drops, version] } },
        after: { status: { storedVersions: [version] } },
      },
    ],
  };
}
