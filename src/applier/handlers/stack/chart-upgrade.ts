import type { Installation } from '../../../helm/helm.js';
import { Kind } from '../../../kube/kinds.js';
import { isType, refTo } from '../../../kube/objects.js';
import { crdRef, isKept, isPending, redactValues, releaseOf } from '../../../model/stack.js';
import { objectsIn, type Release, readRelease } from '../../../observe/helm-releases.js';
import type { StepOf } from '../../../plan/step.js';
import type { Revision } from '../../../plan/steps/stack.js';
import { RefitError } from '../../../support/errors.js';
import { diffFields } from '../../../support/fields.js';
import { sameJson } from '../../../support/json.js';
import { listOf } from '../../../support/words.js';
import type { Handler, Run, StepState } from '../../handler.js';
import { helmLifetime, helmOf, helmPatience, startHelm, untouched } from './helm.js';
import { revealValues } from './values.js';

type Upgrade = StepOf<'chart.upgrade'>;

const targetOf = ({ chart, values }: Upgrade): Revision => ({ version: chart.version, values });

function isAt(release: Release, { version, values }: Revision): boolean {
  return release.version === version && sameJson(redactValues(release.values), values);
}

/** Worked out once, before the first write, while a release that this one replaces still holds its secrets. */
async function installationOf(step: Upgrade, run: Run): Promise<Installation> {
  const { release, chart, skipCrds } = step;
  const known = run.once(`installation ${step.id}`, (): { installation?: Installation } => ({}));
  known.installation ??= { release, chart, skipCrds, values: await revealValues(step, run) };
  return known.installation;
}

async function inspect(step: Upgrade, run: Run): Promise<StepState> {
  const release = await readRelease(run.api, step.release);
  if (step.protects && (!release || release.status === 'uninstalling')) return { state: 'done' };
  if (!release)
    return step.from ? stale(step, 'expected it to be installed, found none') : untouched(step, run);

  const { status } = release;
  if (isAt(release, targetOf(step))) {
    if (isPending(status)) return { state: 'running', message: `waiting for helm (${status})` };
    const isDone = status === 'deployed' && (await unprotected(step, run)).length === 0;
    return isDone ? { state: 'done' } : untouched(step, run);
  }
  if (isPending(status)) return stale(step, `somebody else has left it ${status}`);
  if (step.from && isAt(release, step.from)) return untouched(step, run);
  return stale(step, departure(release, step.from));
}

function stale({ release }: Upgrade, message: string): StepState {
  return { state: 'stale', message: `Release ${release.name}: ${message}` };
}

function departure({ version, values }: Release, from: Revision | undefined): string {
  if (from?.version !== version) return `expected ${from?.version ?? 'none'}, found ${version}`;
  const paths = diffFields(from.values, redactValues(values)).map(({ path }) => path);
  return `its values have changed since the plan was made, at ${listOf(paths)}`;
}

/** Of the CRDs that the upgrade is to protect, those that still lack the keep policy. */
async function unprotected({ protects = [], release }: Upgrade, run: Run): Promise<string[]> {
  const crds = await Promise.all(protects.map((name) => run.api.get(crdRef(name))));
  return protects.filter((_, index) => releaseOf(crds[index]) === release.name && !isKept(crds[index]));
}

/** An upgrade deletes what the new chart no longer has, unless the live object says to keep it. */
async function refuseToDropCrds(step: Upgrade, manifest: string, run: Run): Promise<void> {
  const crdsIn = (text = '') =>
    objectsIn(text).flatMap((object) => (isType(object, Kind.crd) ? object.metadata.name : []));
  const staying = crdsIn(manifest);
  const installed = await readRelease(run.api, step.release);
  for (const name of crdsIn(installed?.manifest).filter((crd) => !staying.includes(crd))) {
    const live = await run.api.get(crdRef(name));
    if (!live || isKept(live)) continue;
    throw new RefitError(
      'step-failed',
      `Version ${step.chart.version} of release ${step.release.name} lacks the CRD ${name}, so helm would delete it with all its objects. ` +
        `To keep it, run this and apply again: kubectl annotate crd ${name} helm.sh/resource-policy=keep`,
    );
  }
}

export const chartUpgrade: Handler<Upgrade> = {
  async prepare(step, run) {
    await refuseToDropCrds(step, await helmOf(run).render(await installationOf(step, run)), run);
  },

  inspect,

  async advance(step, run) {
    const release = await readRelease(run.api, step.release);
    if (release && isPending(release.status)) {
      // Its helm was killed. The revision is this step's own, and helm does nothing while it stands.
      if (isAt(release, targetOf(step)) && run.clock.now() > release.startedAt + helmLifetime(run)) {
        const { uid, resourceVersion } = release.record.metadata;
        const ref = refTo(release.record);
        await run.api.write({ verb: 'delete', ref, preconditions: { uid, resourceVersion } });
        const message = `Deleted ${ref.name}, the ${release.status} revision that an interrupted helm left.`;
        run.emit({ type: 'notice', severity: 'info', step: step.id, message });
      }
      return;
    }
    const installation = await installationOf(step, run);
    startHelm(step, run, async () => {
      await helmOf(run).upgrade(installation);
      const exposed = await unprotected(step, run);
      if (exposed.length === 0) return;
      throw new RefitError(
        'step-failed',
        `Version ${step.chart.version} of release ${step.release.name} did not put the keep policy on ${listOf(exposed)}. It was not uninstalled, which would delete them.`,
      );
    });
  },

  patience: helmPatience,
};
