import { objectName } from '../../../kube/objects.js';
import { isKept, isPending } from '../../../model/stack.js';
import { objectsIn, type Release, readRelease } from '../../../observe/helm-releases.js';
import type { StepOf } from '../../../plan/step.js';
import { RefitError } from '../../../support/errors.js';
import { listOf } from '../../../support/words.js';
import type { Handler, Run, StepState } from '../../handler.js';
import { backUp, prepareBackups } from './backup.js';
import { containersOf, isAmong } from './containers.js';
import { helmOf, helmPatience, isHelmBusy, startHelm, untouched } from './helm.js';

type Uninstall = StepOf<'chart.uninstall'>;

/** An uninstall goes by the stored manifest, so a keep policy on the live object alone protects nothing. */
async function refuseToLoseObjects(release: Release, run: Run): Promise<void> {
  const unprotected = objectsIn(release.manifest).filter((stored) => !isKept(stored));
  const atRisk = (await containersOf(release, run))
    .filter((live) => !isKept(live) || isAmong(unprotected, live))
    .map(objectName);
  if (atRisk.length === 0) return;
  const message =
    `Release ${release.name} was not uninstalled, since that could delete ${listOf(atRisk)} with every object in them. ` +
    'Upgrade it to a chart that marks them helm.sh/resource-policy: keep, and plan again.';
  throw new RefitError('step-failed', message);
}

async function inspect(step: Uninstall, run: Run): Promise<StepState> {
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
}

export const chartUninstall: Handler<Uninstall> = {
  async prepare(_step, run) {
    helmOf(run);
    await prepareBackups(run);
  },

  inspect,
  inspectAhead: inspect,

  async advance(step, run) {
    if (isHelmBusy(step, run)) return;
    const release = await readRelease(run.api, step.release);
    if (!release) return;
    const { name, status } = release;
    if (isPending(status))
      throw new RefitError('plan-stale', `Release ${name}: somebody else has left it ${status}`);
    await refuseToLoseObjects(release, run);
    await backUp(step, run, [release.record]);
    startHelm(step, run, (signal) => helmOf(run).uninstall(step.release, signal));
  },

  patience: helmPatience,
};
