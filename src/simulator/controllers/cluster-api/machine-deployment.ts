// Mirrors `internal/controllers/machinedeployment/machinedeployment_controller.go` in Cluster API.
import { Kind } from '../../../kube/kinds.js';
import { Annotation } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { numberAt, textAt, valueAt } from '../../../support/json.js';
import { type Pass, ReconcileError } from '../../engine/pass.js';
import { clusterNameOf, generationOf, machineTemplateOf, strategyAt, versionOf } from '../../upstream.js';
import { condition, controllerOf } from '../common.js';
import {
  createSet,
  currentSet,
  differencesOf,
  promote,
  pruneSets,
  REWRITTEN,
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
  replicasOf,
} from './machines.js';
import { type Limits, limitsOf, onDelete, rollingUpdate, type SetSize } from './rolling-update.js';
import { groupStatus, report, reportPaused, reportUpToDate } from './status.js';

const FINALIZER = 'cluster.x-k8s.io/machinedeployment';
const IN_PLACE_MARKER = 'machinedeployment.clusters.x-k8s.io/in-place-upgrade-needed';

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
async function reportsFalseCompletion(deployment: KubeObject, pass: Pass): Promise<boolean> {
  const { generation } = deployment.metadata;
  if (generationOf(deployment) === 'v1beta1') return false;
  if (pass.waited(`generation ${generation}`, pass.timing.falseCompletion)) return false;
  const conditions = [condition('Paused', false)];
  await report(deployment, pass, { fields: { observedGeneration: generation }, conditions });
  return true;
}

/**
 * In v1beta1 a deleting Machine counts as available while its Node is ready. An old set with more available Machines
 * than it wants stops the scale-down.
 */
function awaitsLeavingNode(deployment: KubeObject, old: KubeObject[], pass: Pass): boolean {
  const hasTooMany = (set: KubeObject) =>
    replicasOf(set) > 0 && machinesOf(set, pass).filter(hasHealthyNode).length > replicasOf(set);
  return generationOf(deployment) === 'v1beta1' && old.some(hasTooMany);
}

async function scaleSets(deployment: KubeObject, current: KubeObject, pass: Pass): Promise<void> {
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

/** See `machinedeployment_status.go`. */
async function reportOn(deployment: KubeObject, isUpToDate: (machine: KubeObject) => boolean, pass: Pass) {
  const sets = setsOf(deployment, pass);
  const machines = sets.flatMap((set) => machinesOf(set, pass));
  for (const set of sets) {
    const differences = differencesOf(set, deployment);
    const members = machinesOf(set, pass);
    await reportUpToDate(members.filter(isUpToDate), true, pass);
    await reportUpToDate(
      members.filter((machine) => !isUpToDate(machine)),
      false,
      pass,
      differences,
    );
  }
  const { replicas, maxUnavailable } = limitsFor(deployment);
  const upToDate = machines.filter(isUpToDate).length;
  const healthy = machines.filter(hasHealthyNode).length;
  const available = machines.filter(isAvailable).length;
  const availability = condition('Available', available >= replicas - maxUnavailable);
  const steadyPhase = machines.length > replicas ? 'ScalingDown' : 'Running';
  // In v1beta2 a Machine counts here from the moment it exists.
  const counted = generationOf(deployment) === 'v1beta1' ? available : machines.length;
  await report(deployment, pass, groupStatus(deployment, machines, upToDate), {
    fields: { phase: counted < replicas ? 'ScalingUp' : steadyPhase },
    // `RollingOut` ends when the last old Machine is gone, though the last new one may not be up.
    conditions: [availability, condition('RollingOut', upToDate < machines.length)],
    v1beta1: {
      fields: {
        updatedReplicas: upToDate,
        availableReplicas: healthy,
        unavailableReplicas: Math.max(0, replicas - healthy),
      },
      conditions: [availability, condition('Ready', availability.status === 'True')],
    },
  });
}

async function keepInPlace(deployment: KubeObject, set: KubeObject, pass: Pass): Promise<void> {
  // A new machine template upgrades every node. At an unchanged version no Machine shows that, so it is noted here.
  const templateKey = currentSet(deployment, [set], pass) ? undefined : templateKeyOf(deployment);
  const upgraded = pass.memory<string>('upgraded');
  const isUpToDate = (machine: KubeObject) =>
    versionOf(machine) === versionOf(deployment) &&
    (templateKey === undefined || upgraded.get(machine.metadata.name) === templateKey);
  const outdated = machinesOf(set, pass).filter((machine) => !isUpToDate(machine));
  const done = await upgradeInPlace(deployment, IN_PLACE_MARKER, outdated, pass);
  if (done && templateKey) upgraded.set(done.metadata.name, templateKey);
  if (outdated.length === 0) await scaleSets(deployment, await retarget(set, deployment, pass), pass);
  await reportOn(deployment, isUpToDate, pass);
}

/**
 * Upstream gives up a set that was rewritten on admission at its next pass. Passes take no time here, so the set is kept
 * until its Machines have had time to claim hosts.
 */
function isLingering(set: KubeObject, pass: Pass): boolean {
  const isRewritten = textAt(set, 'spec.template.spec.failureDomain') === REWRITTEN;
  return isRewritten && !pass.waited(set.metadata.name, pass.timing.provision / 2);
}

async function roll(deployment: KubeObject, pass: Pass): Promise<void> {
  const sets = setsOf(deployment, pass);
  const newest = sets.at(-1);
  if (newest && strategyAt(deployment, 'type') === 'InPlace') return keepInPlace(deployment, newest, pass);

  const matching = currentSet(deployment, sets, pass);
  const existing = matching ?? (newest && isLingering(newest, pass) ? newest : undefined);
  if (newest && !existing) {
    if (valueAt(deployment, 'spec.paused') === true)
      throw new ReconcileError('panic: nil pointer dereference');
    if (await reportsFalseCompletion(deployment, pass)) return;
  }
  pass.require(machineTemplateOf(deployment), 'machine template');
  const current = await promote(existing ?? (await createSet(deployment, pass)), deployment, pass);
  await scaleSets(deployment, current, pass);
  const upToDate = templateKeyOf(current) === templateKeyOf(deployment) ? machinesOf(current, pass) : [];
  const members = new Set(upToDate.map(({ metadata }) => metadata.name));
  await reportOn(deployment, ({ metadata }) => members.has(metadata.name), pass);
}

/**
 * In v1beta2 the Machine's own controller sets `UpToDate`, so pausing the deployment does not stop that. See
 * `setUpToDateCondition` in `internal/controllers/machine/machine_controller_status.go`.
 */
async function reportUpToDateWhilePaused(deployment: KubeObject, pass: Pass): Promise<void> {
  if (generationOf(deployment) === 'v1beta1' || strategyAt(deployment, 'type') === 'InPlace') return;
  const sets = setsOf(deployment, pass);
  const [current, cluster] = [currentSet(deployment, sets, pass), clusterOf(deployment, pass)];
  for (const set of sets) {
    const unpaused = machinesOf(set, pass).filter((machine) => !isPaused(machine, cluster));
    await reportUpToDate(unpaused, set === current, pass, differencesOf(set, deployment));
  }
}

export const machineDeploymentController = controllerOf(Kind.machineDeployment, async (deployment, pass) => {
  await labelAsMember(deployment, clusterNameOf(deployment), pass);
  await pass.addFinalizer(deployment, FINALIZER);
  if (isPaused(deployment, clusterOf(deployment, pass))) {
    await reportUpToDateWhilePaused(deployment, pass);
    return reportPaused(deployment, pass);
  }
  if (isDeleting(deployment)) return tearDown(deployment, pass);
  // Upstream's webhook fills this in.
  const replicas =
    numberAt(deployment, 'spec.replicas') ?? Number(annotationOf(deployment, Annotation.autoscalerMin) ?? 1);
  await roll(await pass.patch(deployment, { spec: { replicas } }), pass);
});
