import { Kind } from '../../../kube/kinds.js';
import { isType, objectName, refTo } from '../../../kube/objects.js';
import { isKept, isPending } from '../../../model/stack.js';
import { objectsIn, type Release, readRelease } from '../../../observe/helm-releases.js';
import type { StepOf } from '../../../plan/step.js';
import { RefitError } from '../../../support/errors.js';
import { listOf } from '../../../support/words.js';
import type { Handler, Run } from '../../handler.js';
import { backUp, prepareBackups } from './backup.js';
import { helmOf, helmPatience, isHelmBusy, startHelm, untouched } from './helm.js';

/** Deleting one of these deletes everything in it. */
const CONTAINERS = [Kind.crd, Kind.namespace];

/** An uninstall goes by the stored manifest, so a keep policy on the live object alone protects nothing. */
async function refuseToLoseObjects(release: Release, run: Run): Promise<void> {
  const containers = objectsIn(release.manifest).filter((object) =>
    CONTAINERS.some((type) => isType(object, type)),
  );
  const atRisk: string[] = [];
  for (const object of containers) {
    const ref = { ...refTo(object), namespace: undefined };
    const live = await run.api.get(ref);
    if (live && !(isKept(object) && isKept(live))) atRisk.push(objectName(ref));
  }
  if (atRisk.length === 0) return;
  throw new RefitError(
    'step-failed',
    `Release ${release.name} was not uninstalled, since that could delete ${listOf(atRisk)} with every object in them. ` +
      'Upgrade it to a chart that marks them helm.sh/resource-policy: keep, and plan again.',
  );
}

export const chartUninstall: Handler<StepOf<'chart.uninstall'>> = {
  async prepare(_step, run) {
    helmOf(run);
    await prepareBackups(run);
  },

  async inspect(step, run) {
    const { release: id, versions } = step;
    const release = await readRelease(run.api, id);
    if (!release) return { state: 'done' };
    if (!versions.includes(release.version)) {
      const message = `Release ${id.name}: expected ${versions.join(' or ')}, found ${release.version}`;
      return { state: 'stale', message };
    }
    return release.status === 'uninstalling'
      ? { state: 'running', message: 'waiting for helm (uninstalling)' }
      : untouched(step, run);
  },

  async advance(step, run) {
    if (isHelmBusy(step, run)) return;
    const release = await readRelease(run.api, step.release);
    if (!release) return;
    if (isPending(release.status)) {
      throw new RefitError(
        'plan-stale',
        `Release ${release.name}: somebody else has left it ${release.status}`,
      );
    }
    await refuseToLoseObjects(release, run);
    await backUp(step, run, [release.record]);
    startHelm(step, run, () => helmOf(run).uninstall(step.release));
  },

  patience: helmPatience,
};
