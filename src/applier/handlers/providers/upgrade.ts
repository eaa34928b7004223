import { deploymentView } from '../../../api/kubernetes.js';
import type { Viewed } from '../../../api/view.js';
import { Kind } from '../../../kube/kinds.js';
import { hasCondition, type KubeObject, objectName, refTo } from '../../../kube/objects.js';
import { hasObservedGeneration } from '../../../model/group.js';
import { annotationOf, Mark } from '../../../model/marks.js';
import { listOf } from '../../../support/words.js';
import type { Run, StepState } from '../../handler.js';
import { componentsOf } from './components.js';
import type { Installation } from './installation.js';
import { deleteOldComponents, isWritten, writeComponents } from './replace.js';
import { probeWebhooks } from './webhooks.js';

type Deployment = Viewed<typeof deploymentView>;

/** An installation as the cluster has it now. */
export interface UpgradeState {
  installation: Installation;
  anchor?: KubeObject;
  deployments: Deployment[];
}

export async function readProgress(installation: Installation, { api }: Run): Promise<UpgradeState> {
  const { anchor: ref, namespace, labelSelector } = installation;
  const [anchor, deployments] = await Promise.all([
    api.get(ref),
    api.list(Kind.deployment, { namespace, labelSelector }),
  ]);
  return { installation, anchor, deployments: deployments.map(deploymentView.read) };
}

/** The two values of `Mark.upgrading`: before all components are written, and after. */
const installing = ({ stamp }: Installation) => `installing ${stamp}`;
const starting = ({ stamp }: Installation) => `starting ${stamp}`;

export function markOf({ anchor }: UpgradeState): string | undefined {
  return annotationOf(anchor, Mark.upgrading);
}

export function isUnderWay(progress: UpgradeState): boolean {
  return [installing, starting].some((mark) => markOf(progress) === mark(progress.installation));
}

function oldControllers({ installation, deployments }: UpgradeState): Deployment[] {
  const hasPods = ({ replicas, podCount }: Deployment) => replicas !== 0 || Boolean(podCount);
  return deployments.filter((each) => !isWritten(each.object, installation) && hasPods(each));
}

const nameOf = ({ object }: Deployment) => object.metadata.name;

function isInstalled(progress: UpgradeState): boolean {
  const { installation, deployments } = progress;
  const names = deployments.map(nameOf);
  return (
    markOf(progress) === starting(installation) && installation.awaited.every((name) => names.includes(name))
  );
}

export function unavailable({ installation, deployments }: UpgradeState): string[] {
  const isAvailable = ({ object }: Deployment) =>
    hasCondition(object, 'Available', 'True') && hasObservedGeneration({ object });
  const available = deployments.filter(isAvailable).map(nameOf);
  return installation.awaited.filter((name) => !available.includes(name));
}

async function setMark({ anchor }: Installation, mark: string | null, run: Run): Promise<void> {
  const annotations = { [Mark.upgrading]: mark };
  await run.api.write({ verb: 'patch', ref: anchor, patch: { metadata: { annotations } } });
}

async function begin(all: UpgradeState[], run: Run): Promise<void> {
  for (const { installation } of all) await setMark(installation, installing(installation), run);
}

async function stop(all: UpgradeState[], run: Run): Promise<void> {
  for (const { object, replicas } of all.flatMap(oldControllers)) {
    if (replicas === 0) continue;
    await run.api.write({ verb: 'patch', ref: refTo(object), patch: { spec: { replicas: 0 } } });
  }
}

async function install(all: UpgradeState[], run: Run): Promise<void> {
  for (const { installation } of all) {
    const components = await componentsOf(installation, run);
    await deleteOldComponents(installation, components, run.api);
    const waiting = await writeComponents(installation, components, run.api);
    if (waiting) return run.notice('info', `${objectName(waiting.object)} has to wait: ${waiting.reason}`);
    const annotations = { [Mark.upgrading]: starting(installation), [Mark.release]: installation.stamp };
    const patch = { ...installation.record, metadata: { annotations } };
    await run.api.write({ verb: 'patch', ref: installation.anchor, patch });
  }
}

async function finish(all: UpgradeState[], run: Run): Promise<void> {
  // Probing discovers the API anew, so later steps find each kind in the version that is stored from now on.
  for (const { installation } of all) {
    const problem = await probeWebhooks(installation, await componentsOf(installation, run), run.api);
    if (problem)
      return run.notice('info', `The webhooks of ${installation.title} do not answer yet: ${problem}`);
  }
  for (const { installation } of all) await setMark(installation, null, run);
}

interface Phase {
  /** Whether an installation has yet to get past this phase. */
  holds(progress: UpgradeState): boolean;
  describe(held: UpgradeState[]): string;
  act?(held: UpgradeState[], run: Run): Promise<void>;
}

const titles = (all: UpgradeState[]) => listOf(all.map(({ installation }) => installation.title));

/** All installations pass each phase before any enters the next, so old and new controllers never run together. */
const PHASES: Phase[] = [
  { holds: (progress) => !isUnderWay(progress), describe: (held) => `preparing ${titles(held)}`, act: begin },
  {
    holds: (progress) => oldControllers(progress).length > 0,
    describe: (held) => `stopping ${listOf(held.flatMap(oldControllers).map(nameOf))}`,
    act: stop,
  },
  {
    holds: (progress) => !isInstalled(progress),
    describe: (held) => `installing ${titles(held)}`,
    act: install,
  },
  {
    holds: (progress) => unavailable(progress).length > 0,
    describe: (held) => `waiting for ${listOf(held.flatMap(unavailable))} to become available`,
  },
  { holds: () => true, describe: (held) => `waiting for the webhooks of ${titles(held)}`, act: finish },
];

function phaseOf(unfinished: UpgradeState[]) {
  const done = PHASES.findIndex(({ holds }) => unfinished.some(holds));
  const phase = PHASES[done];
  return phase && { phase, done, held: unfinished.filter(phase.holds) };
}

export function stateOf(unfinished: UpgradeState[]): StepState {
  const current = phaseOf(unfinished);
  if (!current) return { state: 'done' };
  if (!unfinished.some(isUnderWay)) return { state: 'pending' };
  const { phase, held, done } = current;
  return { state: 'running', message: phase.describe(held), done, total: PHASES.length };
}

export async function advanceAll(unfinished: UpgradeState[], run: Run): Promise<void> {
  const current = phaseOf(unfinished);
  await current?.phase.act?.(current.held, run);
}
