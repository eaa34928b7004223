import type { Installation } from '../../../helm/helm.js';
import { objectName, refTo } from '../../../kube/objects.js';
import { crdRef, HelmAnnotation, helmLifetime, isKept, isPending, releaseOf } from '../../../model/stack.js';
import { redactValues } from '../../../model/stack-values.js';
import { objectsIn, type Release, readRelease } from '../../../observe/helm-releases.js';
import type { StepOf } from '../../../plan/step.js';
import type { Revision } from '../../../plan/steps/stack.js';
import { RefitError } from '../../../support/errors.js';
import { diffFields } from '../../../support/fields.js';
import { sameJson } from '../../../support/json.js';
import { listOf } from '../../../support/words.js';
import type { Handler, Run, StepState } from '../../handler.js';
import { containersOf, isAmong } from './containers.js';
import { helmOf, helmPatience, startHelm, untouched } from './helm.js';
import { revealValues } from './values.js';

type Upgrade = StepOf<'chart.upgrade'>;

const targetOf = ({ chart, values }: Upgrade): Revision => ({ version: chart.version, values });

/** An older plan may show values that are now hidden. */
function isAt(release: Release, { version, values }: Revision): boolean {
  return release.version === version && sameJson(redactValues(release.values), redactValues(values));
}

/** Worked out once, before the first write, while a release that this one replaces still holds its secrets. */
function installationOf(step: Upgrade, run: Run): Promise<Installation> {
  const { release, chart, skipCrds } = step;
  const reveal = async () => ({ release, chart, skipCrds, values: await revealValues(step, run) });
  return run.once(`installation ${step.id}`, reveal);
}

/** For a release with the step's version and redacted values. A renewed secret must be compared in full. */
async function isFinished(release: Release, step: Upgrade, run: Run): Promise<boolean> {
  if (release.status !== 'deployed' || (await unprotected(step, run)).length > 0) return false;
  return !step.renews || sameJson(release.values, await revealValues(step, run));
}

async function inspect(step: Upgrade, run: Run): Promise<StepState> {
  const release = await readRelease(run.api, step.release);
  if (step.protects && (!release || release.status === 'uninstalling')) return { state: 'done' };
  if (!release)
    return step.from ? stale(step, 'expected it to be installed, found none') : untouched(step, run);

  const { status } = release;
  if (isAt(release, targetOf(step))) {
    if (isPending(status)) return { state: 'running', message: `waiting for helm (${status})` };
    return (await isFinished(release, step, run)) ? { state: 'done' } : untouched(step, run);
  }
  if (isPending(status)) return stale(step, `somebody else has left it ${status}`);
  if (step.from && isAt(release, step.from)) return untouched(step, run);
  return stale(step, difference(release, step.from));
}

function stale({ release }: Upgrade, message: string): StepState {
  return { state: 'stale', message: `Release ${release.name}: ${message}` };
}

function difference({ version, values }: Release, from: Revision | undefined): string {
  if (from?.version !== version) return `expected ${from?.version ?? 'none'}, found ${version}`;
  const paths = diffFields(redactValues(from.values), redactValues(values)).map(({ path }) => path);
  return `its values have changed since the plan was made, at ${listOf(paths)}`;
}

/** Of the CRDs that the upgrade is to protect, those that still lack the keep policy. */
async function unprotected({ protects = [], release }: Upgrade, run: Run): Promise<string[]> {
  const crds = await Promise.all(protects.map((name) => run.api.get(crdRef(name))));
  return protects.filter((_, index) => releaseOf(crds[index]) === release.name && !isKept(crds[index]));
}

/** An upgrade deletes what the new chart no longer has, unless the live object says to keep it. */
async function refuseToLoseObjects(step: Upgrade, run: Run): Promise<void> {
  const next = objectsIn(await helmOf(run).render(await installationOf(step, run)));
  const release = await readRelease(run.api, step.release);
  const containers = release ? await containersOf(release, run) : [];
  const dropped = containers.filter((live) => !isAmong(next, live) && !isKept(live)).map(objectName);
  if (dropped.length === 0) return;
  const message =
    `Version ${step.chart.version} of release ${step.release.name} lacks ${listOf(dropped)}, which helm would delete with every object in them. ` +
    `To keep them, run this and apply again: kubectl annotate ${dropped.join(' ')} ${HelmAnnotation.policy}=keep`;
  throw new RefitError('step-failed', message);
}

/** Helm refuses to work while a revision is pending. Deletes the step's own, once no helm can still be running. */
async function clearIfAbandoned(release: Release, step: Upgrade, run: Run): Promise<void> {
  const isOld = run.clock.now() > release.startedAt + helmLifetime(run.options.helmTimeout);
  if (!isOld || !isAt(release, targetOf(step))) return;
  const { uid, resourceVersion } = release.record.metadata;
  const ref = refTo(release.record);
  await run.api.write({ verb: 'delete', ref, preconditions: { uid, resourceVersion } });
  const message = `Deleted ${ref.name}, the ${release.status} revision that an interrupted helm left.`;
  run.emit({ type: 'notice', severity: 'info', step: step.id, message });
}

async function upgrade(step: Upgrade, run: Run, signal: AbortSignal): Promise<void> {
  await helmOf(run).upgrade(await installationOf(step, run), signal);
  const exposed = await unprotected(step, run);
  if (exposed.length === 0) return;
  const message = `Version ${step.chart.version} of release ${step.release.name} did not put the keep policy on ${listOf(exposed)}. It was not uninstalled, which would delete them.`;
  throw new RefitError('step-failed', message);
}

export const chartUpgrade: Handler<Upgrade> = {
  prepare: refuseToLoseObjects,
  inspect,
  inspectAhead: inspect,

  async advance(step, run) {
    const release = await readRelease(run.api, step.release);
    if (release && isPending(release.status)) await clearIfAbandoned(release, step, run);
    else startHelm(step, run, (signal) => upgrade(step, run, signal));
  },

  patience: helmPatience,
};
