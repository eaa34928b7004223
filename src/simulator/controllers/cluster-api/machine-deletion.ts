// Mirrors `reconcileDelete` in Cluster API's `internal/controllers/machine/machine_controller.go`.
import { Kind } from '../../../kube/kinds.js';
import { Annotation } from '../../../kube/names.js';
import { type KubeObject, refTo } from '../../../kube/objects.js';
import { parseDuration, SECOND } from '../../../support/duration.js';
import { numberAt, textAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { timestamp } from '../../store/content.js';
import { controlPlaneOf, infrastructureOf, makesMachines } from '../../upstream.js';
import { condition } from '../common.js';
import {
  clusterOf,
  hostOf,
  isControlPlaneMachine,
  isDeleting,
  MACHINE_FINALIZER,
  nodeOf,
  PRE_TERMINATE_HOOK,
} from './machines.js';
import { evictPods, nodeHealth, readinessOf, runKubelet } from './nodes.js';
import { report } from './status.js';

/** The stages at which a deletion can wait, in order, each with the v1beta1 condition that reports it. */
const STAGES = [
  ['WaitingForPreDrainHook', 'PreDrainDeleteHookSucceeded'],
  ['DrainingNode', 'DrainingSucceeded'],
  ['WaitingForPreTerminateHook', 'PreTerminateDeleteHookSucceeded'],
  ['WaitingForInfrastructureDeletion', undefined],
] as const;

type Wait = { stage: (typeof STAGES)[number][0]; message: string };

function waitForHooks(machine: KubeObject, prefix: string, stage: Wait['stage']): Wait | undefined {
  const hooks = Object.keys(machine.metadata.annotations ?? {}).filter((name) => name.startsWith(prefix));
  return hooks.length > 0 ? { stage, message: `Waiting for hooks: ${hooks.join(', ')}` } : undefined;
}

function drainTimeout(machine: KubeObject): number {
  const seconds = numberAt(machine, 'spec.deletion.nodeDrainTimeoutSeconds') ?? 0;
  const legacy = parseDuration(textAt(machine, 'spec.nodeDrainTimeout') ?? '');
  return seconds * SECOND || legacy || Number.POSITIVE_INFINITY;
}

async function drain(machine: KubeObject, node: string, pass: Pass): Promise<Wait | undefined> {
  const { timing } = pass;
  if (pass.waited('drain', drainTimeout(machine))) return undefined;
  if (!pass.notes.has('evicted')) {
    const workload = await pass.workloadOf(machine);
    const refusals = workload ? await evictPods(workload, node) : [];
    if (refusals.length > 0) {
      pass.reached(pass.now + timing.evictionRetry);
      return { stage: 'DrainingNode', message: refusals.join('\n') };
    }
  }
  if (pass.waited('evicted', timing.drain)) return undefined;
  return { stage: 'DrainingNode', message: 'Waiting for pods to terminate' };
}

async function removeInfrastructure(machine: KubeObject, pass: Pass): Promise<Wait | undefined> {
  const reference = infrastructureOf(machine);
  const infrastructure = pass.get(reference);
  if (infrastructure) await pass.delete(infrastructure);
  if (!pass.get(reference)) return undefined;
  const message = `Waiting for ${reference?.kind} to be deleted`;
  return { stage: 'WaitingForInfrastructureDeletion', message };
}

async function reportWait(machine: KubeObject, { stage, message }: Wait, pass: Pass): Promise<void> {
  const reached = STAGES.slice(0, STAGES.findIndex(([name]) => name === stage) + 1);
  const legacy = reached.flatMap(([name, type]) =>
    type ? [name === stage ? condition(type, false, stage, message) : condition(type, true)] : [],
  );
  const etcd = isControlPlaneMachine(machine) ? [condition('EtcdMemberHealthy', false, 'Deleting')] : [];
  const readiness = nodeOf(machine) ? readinessOf(machine, pass) : undefined;
  const drainStart = pass.notes.get('drain');
  const deletion =
    drainStart === undefined ? undefined : { nodeDrainStartTime: timestamp(Number(drainStart)) };
  await report(machine, pass, {
    fields: { observedGeneration: machine.metadata.generation, phase: 'Deleting', deletion },
    conditions: [
      condition('Deleting', true, stage, message),
      condition('Ready', false, 'Deleting'),
      condition('Available', false, 'Deleting'),
      nodeHealth('v1beta2', readiness),
      ...etcd,
    ],
    v1beta1: { conditions: [...legacy, nodeHealth('v1beta1', readiness), ...etcd] },
  });
}

/**
 * A Node is not drained, and pre-drain hooks are skipped, if its cluster or control plane is being deleted or every
 * control-plane Machine is. See `isDeleteNodeAllowed`.
 */
function hasControlPlane(machine: KubeObject, pass: Pass): boolean {
  const cluster = clusterOf(machine, pass);
  if (!cluster) return true;
  const reference = controlPlaneOf(cluster);
  const controlPlane = pass.get(reference);
  if (isDeleting(cluster) || (controlPlane && isDeleting(controlPlane))) return false;
  const members = pass.find(Index.controlPlaneOf(refTo(cluster)));
  const isHosted = members.length === 0 && !makesMachines(reference);
  return isHosted || !members.every(isDeleting);
}

/** A Machine without a Node skips pre-drain hooks too. */
export async function removeMachine(machine: KubeObject, pass: Pass): Promise<void> {
  const node = hasControlPlane(machine, pass) ? nodeOf(machine) : undefined;
  const drainWait = node
    ? (waitForHooks(machine, Annotation.preDrainHookPrefix, 'WaitingForPreDrainHook') ??
      (await drain(machine, node, pass)))
    : undefined;
  const wait =
    drainWait ??
    waitForHooks(machine, PRE_TERMINATE_HOOK, 'WaitingForPreTerminateHook') ??
    (await removeInfrastructure(machine, pass));
  if (node && drainWait) await runKubelet(machine, node, pass);
  if (wait) return reportWait(machine, wait, pass);

  if (node)
    await (await pass.workloadOf(machine))?.write({ verb: 'delete', ref: { ...Kind.node, name: node } });
  pass.faults.failedNodes.delete(hostOf(machine));
  await pass.removeFinalizer(machine, MACHINE_FINALIZER);
}
