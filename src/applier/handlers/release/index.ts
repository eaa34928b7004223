import semver from 'semver';
import { number, view } from '../../../api/view.js';
import { EKSA_NAMESPACE, Kind } from '../../../kube/kinds.js';
import { hasCondition, isType, type KubeObject, objectName } from '../../../kube/objects.js';
import { hasObservedGeneration } from '../../../model/group.js';
import { Objects } from '../../../model/objects.js';
import { CONTROLLER, lackingOf, runningRelease, UPGRADERS, upgradersOf } from '../../../model/release.js';
import { readObjects } from '../../../observe/scope.js';
import { installedBy } from '../../../plan/steps/release.js';
import { asObject } from '../../../plan/write.js';
import { MINUTE } from '../../../support/duration.js';
import type { Handler, Run, StepState } from '../../handler.js';
import { inspectWrites, makeWrites } from '../../writes.js';
import { checkAcceptable } from '../providers/preflight.js';
import { isWritten, writeComponents } from '../providers/replace.js';
import { probeWebhooks } from '../providers/webhooks.js';
import { contentOf, type Install, installationOf } from './content.js';

const CONTROLLER_TIMEOUT = 10 * MINUTE;

const rolloutView = view({
  wanted: number('spec.replicas'),
  pods: number('status.replicas'),
  updated: number('status.updatedReplicas'),
  available: number('status.availableReplicas'),
});

/** `Available` alone is not enough, since the old pod satisfies it. This is `kubectl rollout status`. */
function isRolledOut(deployment: KubeObject): boolean {
  const { wanted = 1, pods, updated, available } = rolloutView.read(deployment);
  return (
    hasObservedGeneration({ object: deployment }) &&
    hasCondition(deployment, 'Available', 'True') &&
    [pods, updated, available].every((count) => count === wanted)
  );
}

async function inspect(step: Install, run: Run): Promise<StepState> {
  const installed = installedBy(step);
  const live = new Objects(await readObjects(run.api, [CONTROLLER, step.manager, ...installed.objects]));
  const recording = await inspectWrites(step.writes, run);
  if (recording.state === 'stale') return recording;
  const running = runningRelease(live);
  if (running && semver.gt(running, step.to))
    return {
      state: 'stale',
      message: `${objectName(CONTROLLER)}: expected ${step.to} at most, found ${running}`,
    };

  const deployment = live.get(CONTROLLER);
  const isStarted = deployment !== undefined && isWritten(deployment, installationOf(step, run));
  // The writes are made only once the controller runs, so a later restart of it does not reopen the step.
  const isWaiting = isStarted && !isRolledOut(deployment);
  const hasRecorded = recording.state === 'done' && (step.writes.length > 0 || !isWaiting);
  if (hasRecorded && lackingOf(installed, live).length === 0) return { state: 'done' };
  if (!isStarted) return { state: 'pending' };
  const message = isWaiting ? `waiting for ${CONTROLLER.name} to roll out` : 'writing the release objects';
  return { state: 'running', message, done: isWaiting ? 1 : 2, total: 3 };
}

/** These may hold what an operator or upstream's CLI added, such as a proxy's address, which replacing would drop. */
const isMerged = (object: KubeObject) => isType(object, Kind.deployment) || object.kind === 'ServiceAccount';

/** The old controller is not stopped first: it serves the webhooks, which fail closed, until the new one is ready. */
async function writeController(step: Install, run: Run): Promise<void> {
  const { components } = await contentOf(step, run);
  const replaced = components.filter((object) => !isMerged(object));
  const waiting = await writeComponents(installationOf(step, run), replaced, run.api);
  if (waiting) return run.notice('info', `${objectName(waiting.object)} has to wait: ${waiting.reason}`);
  for (const object of components.filter(isMerged)) await run.api.write({ verb: 'apply', object });
}

async function writeUpgraders({ distributions }: Install, { api }: Run): Promise<void> {
  const images = upgradersOf(distributions);
  if (images.length === 0) return;
  const patch = { data: Object.fromEntries(images) };
  const object = asObject({ ...UPGRADERS, version: 'v1' }, patch);
  await api.write(
    (await api.get(UPGRADERS)) ? { verb: 'patch', ref: UPGRADERS, patch } : { verb: 'create', object },
  );
}

export const releaseHandler: Handler<Install> = {
  prepare: async (step, run) => void (await contentOf(step, run)),
  inspect,
  inspectAhead: inspect,

  async dryRun(step, run) {
    await checkAcceptable(installationOf(step, run), (await contentOf(step, run)).components, run.api);
  },

  async advance(step, run) {
    const [installation, deployment] = [installationOf(step, run), await run.api.get(CONTROLLER)];
    if (!deployment || !isWritten(deployment, installation)) return writeController(step, run);
    if (!isRolledOut(deployment)) return;
    const { components, objects } = await contentOf(step, run);
    const problem = await probeWebhooks(installation, components, run.api);
    if (problem)
      return run.notice('info', `The webhooks of ${installation.title} do not answer yet: ${problem}`);
    await writeUpgraders(step, run);
    for (const object of objects) await run.api.write({ verb: 'apply', object });
    await makeWrites(step.writes, run);
  },

  explain: async () => `See the controller's pods: kubectl get pods -n ${EKSA_NAMESPACE}`,
  patience: (_step, run) => run.options.providerTimeout ?? CONTROLLER_TIMEOUT,
};
