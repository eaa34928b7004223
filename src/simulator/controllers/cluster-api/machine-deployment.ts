import { Kind } from '../../../kube/kinds.js';
import { Annotation } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { numberAt, valueAt } from '../../../support/json.js';
import { clusterNameOf } from '../../engine/cache.js';
import { type Pass, Stall } from '../../engine/pass.js';
import { generationOf, pathsOf } from '../../upstream.js';
import { condition, controllerOf } from '../common.js';
import {
  createSet,
  currentSet,
  promote,
  pruneSets,
  retarget,
  setsOf,
  syncSet,
  templateKeyOf,
} from './deployment-sets.js';
import { upgradeInPlace } from './in-place.js';
import {
  clusterOf,
  hasHealthyNode,
  isAvailable,
  isDeleting,
  isPaused,
  labelAsMember,
  machinesOf,
  machineTemplateOf,
  replicasOf,
  versionOf,
} from './machines.js';
import { type Limits, limitsOf, onDelete, rollingUpdate, type SetSize } from './rolling-update.js';
import { census, report, reportPaused, reportUpToDate } from './status.js';

const FINALIZER = 'cluster.x-k8s.io/machinedeployment';
const IN_PLACE_MARKER = 'machinedeployment.clusters.x-k8s.io/in-place-upgrade-needed';

const strategyAt = (deployment: KubeObject, path: string) =>
  valueAt(deployment, `${pathsOf(deployment).workerStrategy}.${path}`);

function limitsFor(deployment: KubeObject): Limits {
  const limit = (name: string) => strategyAt(deployment, `rollingUpdate.${name}`);
  return limitsOf(replicasOf(deployment), limit('maxSurge'), limit('maxUnavailable'));
}

function sizeOf(set: KubeObject, pass: Pass): SetSize {
  const machines = machinesOf(set, pass);
  return {
    wanted: replicasOf(set),
    machines: machines.length,
    leaving: machines.filter(isDeleting).length,
    available: machines.filter(isAvailable).length,
  };
}

async function tearDown(deployment: KubeObject, pass: Pass): Promise<void> {
  for (const set of setsOf(deployment, pass)) await pass.delete(set);
  if (setsOf(deployment, pass).length === 0) await pass.removeFinalizer(deployment, FINALIZER);
}

/**
 * In v1beta2 the counters come from conditions that other controllers write later. So for a moment the status
 * reports the new generation and still shows every Machine up to date.
 */
async function claimsCompletion(deployment: KubeObject, pass: Pass): Promise<boolean> {
  const { generation } = deployment.metadata;
  if (generationOf(deployment) === 'v1beta1') return false;
  if (pass.waited(`generation ${generation}`, pass.settings.timing.falseCompletion)) return false;
  await report(
    deployment,
    { fields: { observedGeneration: generation }, conditions: [condition('Paused', false)] },
    pass,
  );
  return true;
}

/** In v1beta1 a leaving Machine is available while its Node is ready, and a set with more of those than it wants stops the scale-down. */
function awaitsLeavingNode(deployment: KubeObject, old: KubeObject[], pass: Pass): boolean {
  return (
    generationOf(deployment) === 'v1beta1' &&
    old.some(
      (set) => replicasOf(set) > 0 && machinesOf(set, pass).filter(hasHealthyNode).length > replicasOf(set),
    )
  );
}

async function step(deployment: KubeObject, current: KubeObject, pass: Pass): Promise<void> {
  const old = setsOf(deployment, pass).filter(({ metadata }) => metadata.name !== current.metadata.name);
  const waitsForDeletion = strategyAt(deployment, 'type') === 'OnDelete';
  const sizes = (waitsForDeletion ? onDelete : rollingUpdate)(
    sizeOf(current, pass),
    old.map((set) => sizeOf(set, pass)),
    limitsFor(deployment),
  );
  if (valueAt(deployment, 'spec.paused') === true && old.some((set) => replicasOf(set) > 0)) return;
  const stays = !waitsForDeletion && awaitsLeavingNode(deployment, old, pass);
  await syncSet(deployment, current, { replicas: sizes.current, frozen: false }, pass);
  for (const [index, set] of old.entries()) {
    const replicas = stays ? replicasOf(set) : (sizes.old[index] ?? 0);
    await syncSet(deployment, set, { replicas, frozen: waitsForDeletion }, pass);
  }
  await pruneSets(deployment, old, pass);
}

async function reportOn(deployment: KubeObject, isUpToDate: (machine: KubeObject) => boolean, pass: Pass) {
  const machines = setsOf(deployment, pass).flatMap((set) => machinesOf(set, pass));
  for (const machine of machines) await reportUpToDate(machine, isUpToDate(machine), pass);
  const { replicas, maxUnavailable } = limitsFor(deployment);
  const upToDate = machines.filter(isUpToDate).length;
  const { fields, legacyFields, v1beta2, conditions, available } = census(
    deployment,
    replicas,
    machines,
    upToDate,
  );
  const availability = condition('Available', available >= replicas - maxUnavailable);
  const steadyPhase = machines.length > replicas ? 'ScalingDown' : 'Running';
  // In v1beta2 a Machine counts here from the moment it exists.
  const counted = generationOf(deployment) === 'v1beta1' ? available : machines.length;
  await report(
    deployment,
    {
      fields: { ...fields, phase: counted < replicas ? 'ScalingUp' : steadyPhase },
      // It stops saying `RollingOut` when the last old Machine is gone, though the last new one may not be up.
      conditions: [...conditions, availability, condition('RollingOut', upToDate < machines.length)],
      v1beta1: {
        fields: {
          ...legacyFields,
          updatedReplicas: upToDate,
          availableReplicas: legacyFields.readyReplicas,
          unavailableReplicas: Math.max(0, replicas - legacyFields.readyReplicas),
        },
        conditions: [availability, condition('Ready', availability.status === 'True')],
      },
      v1beta2,
    },
    pass,
  );
}

async function keepInPlace(deployment: KubeObject, set: KubeObject, pass: Pass): Promise<void> {
  const version = versionOf(deployment);
  const template = machineTemplateOf(deployment)?.name;
  // Any new machine template sends the upgrader to every node, and at the same version it leaves no trace on a Machine.
  const templateKey = currentSet(deployment, [set], pass) ? undefined : templateKeyOf(deployment);
  const note = ({ metadata }: KubeObject) => `upgraded ${metadata.name}`;
  const isUpToDate = (machine: KubeObject) =>
    versionOf(machine) === version &&
    (templateKey === undefined || pass.notes.get(note(machine)) === templateKey);
  const outdated = machinesOf(set, pass).filter((machine) => !isUpToDate(machine));
  const upgrade = { group: deployment, marker: IN_PLACE_MARKER, outdated, version, template };
  const done = await upgradeInPlace(upgrade, pass);
  if (done && templateKey) pass.notes.set(note(done), templateKey);
  if (outdated.length === 0) await step(deployment, await retarget(set, deployment, pass), pass);
  await reportOn(deployment, isUpToDate, pass);
}

async function roll(deployment: KubeObject, pass: Pass): Promise<void> {
  const sets = setsOf(deployment, pass);
  const newest = sets.at(-1);
  if (newest && strategyAt(deployment, 'type') === 'InPlace') return keepInPlace(deployment, newest, pass);

  const existing = currentSet(deployment, sets, pass);
  if (newest && !existing) {
    if (valueAt(deployment, 'spec.paused') === true) throw new Stall('panic: nil pointer dereference');
    if (await claimsCompletion(deployment, pass)) return;
  }
  pass.require(machineTemplateOf(deployment), 'machine template');
  const current = await promote(existing ?? (await createSet(deployment, pass)), deployment, pass);
  await step(deployment, current, pass);
  const members = new Set(machinesOf(current, pass).map(({ metadata }) => metadata.name));
  await reportOn(deployment, ({ metadata }) => members.has(metadata.name), pass);
}

/** In v1beta2 it is the Machine's own controller that judges `UpToDate`, and a paused deployment does not stop it. */
async function judgeWhilePaused(deployment: KubeObject, pass: Pass): Promise<void> {
  if (generationOf(deployment) === 'v1beta1' || strategyAt(deployment, 'type') === 'InPlace') return;
  const sets = setsOf(deployment, pass);
  const current = currentSet(deployment, sets, pass);
  for (const set of sets) {
    for (const machine of machinesOf(set, pass)) {
      if (!isPaused(machine, clusterOf(machine, pass))) await reportUpToDate(machine, set === current, pass);
    }
  }
}

export const machineDeploymentController = controllerOf(Kind.machineDeployment, async (deployment, pass) => {
  await labelAsMember(deployment, clusterNameOf(deployment), pass);
  await pass.addFinalizer(deployment, FINALIZER);
  if (isPaused(deployment, clusterOf(deployment, pass))) {
    await judgeWhilePaused(deployment, pass);
    return reportPaused(deployment, pass);
  }
  if (isDeleting(deployment)) return tearDown(deployment, pass);
  // Upstream's webhook fills this in.
  const replicas =
    numberAt(deployment, 'spec.replicas') ?? Number(annotationOf(deployment, Annotation.autoscalerMin) ?? 1);
  await roll(await pass.patch(deployment, { spec: { replicas } }), pass);
});
