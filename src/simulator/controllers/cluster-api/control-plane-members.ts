// What the controllers of kubeadm, RKE2 and K3s share. The other two were written after kubeadm's.
import { Annotation, Label } from '../../../kube/names.js';
import { conditionOf, type KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { compareText } from '../../../support/collections.js';
import { objectAt, textAt, textMap } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import {
  type Generation,
  infrastructureOf,
  machineTemplateOf,
  strategyAt,
  versionOf,
} from '../../upstream.js';
import { createdAt } from '../common.js';
import { type Member, nextMove, nextToUnhook } from './control-plane-moves.js';
import {
  awaitsRemediation,
  createMachine,
  hasDeleteAnnotation,
  hasNode,
  isDeleting,
  replicasOf,
} from './machines.js';

export interface ControlPlane {
  object: KubeObject;
  cluster: string;
  /** Oldest first. */
  machines: KubeObject[];
  outdated: KubeObject[];
  /** The pre-terminate hook at which a Machine's etcd member is removed, if there is one. */
  hook?: string;
  /** That of its Machines, where its own API version does not give it. */
  generation?: Generation;
}

export function machinesIn(
  { metadata: { namespace } }: KubeObject,
  cluster: string,
  pass: Pass,
): KubeObject[] {
  return pass
    .find(Index.controlPlaneOf({ namespace, name: cluster }))
    .sort((a, b) => createdAt(a) - createdAt(b) || compareText(a.metadata.name, b.metadata.name));
}

export function hasTemplateOf(object: KubeObject, machine: KubeObject, pass: Pass): boolean {
  const origin = annotationOf(pass.get(infrastructureOf(machine)), Annotation.clonedFrom);
  return origin === undefined || origin === machineTemplateOf(object)?.name;
}

export function addMachine(
  { object, cluster, hook, generation }: ControlPlane,
  pass: Pass,
): Promise<KubeObject> {
  const machineTemplate = objectAt(object, 'spec.machineTemplate');
  return createMachine(object, pass, {
    cluster,
    generation,
    template: pass.require(machineTemplateOf(object), 'machine template'),
    labels: {
      ...textMap(objectAt(machineTemplate, 'metadata.labels')),
      [Label.controlPlane]: '',
      'cluster.x-k8s.io/control-plane-name': object.metadata.name,
    },
    annotations: {
      ...textMap(objectAt(machineTemplate, 'metadata.annotations')),
      ...(hook && { [hook]: '' }),
    },
    spec: {
      version: versionOf(object),
      deletion: objectAt(machineTemplate, 'spec.deletion'),
      nodeDrainTimeout: textAt(machineTemplate, 'nodeDrainTimeout'),
    },
  });
}

const NODE_STATES: Record<string, Member['node']> = {
  True: 'healthy',
  False: 'unhealthy',
  Unknown: 'unknown',
};

export function membersOf({ machines, outdated, hook }: ControlPlane): (Member & { machine: KubeObject })[] {
  return machines.map((machine) => {
    const { deletionTimestamp } = machine.metadata;
    const health = NODE_STATES[conditionOf(machine, 'NodeHealthy')?.status ?? 'True'] ?? 'unknown';
    return {
      machine,
      outdated: outdated.includes(machine),
      node: hasNode(machine) ? health : 'none',
      failed: awaitsRemediation(machine),
      chosen: hasDeleteAnnotation(machine),
      deletedAt: deletionTimestamp === undefined ? undefined : Date.parse(deletionTimestamp),
      hooked: hook !== undefined && annotationOf(machine, hook) !== undefined,
    };
  });
}

/** Adds or deletes at most one Machine. */
export async function move(controlPlane: ControlPlane, pass: Pass): Promise<void> {
  const { object } = controlPlane;
  const surge = Number(strategyAt(object, 'rollingUpdate.maxSurge') ?? 1) === 1 ? 1 : 0;
  const next = nextMove(membersOf(controlPlane), {
    replicas: replicasOf(object),
    maxSurge: strategyAt(object, 'type') === 'InPlace' ? undefined : surge,
    remediating: pass.notes.has('remediating'),
  });
  if (!next) return;
  await (next.type === 'add' ? addMachine(controlPlane, pass) : pass.delete(next.member.machine));
  if (next.type === 'add') pass.notes.delete('remediating');
  if (next.type === 'remediate') pass.notes.set('remediating', true);
}

/** The hook is removed with the etcd member, after the drain. */
export async function reconcileEtcdHooks(controlPlane: ControlPlane, pass: Pass): Promise<void> {
  const { hook } = controlPlane;
  if (!hook) return;
  for (const machine of controlPlane.machines) {
    if (!isDeleting(machine)) await pass.annotate(machine, { [hook]: '' });
  }
  const next = nextToUnhook(membersOf(controlPlane))?.machine;
  if (next && conditionOf(next, 'Deleting')?.reason === 'WaitingForPreTerminateHook') {
    await pass.annotate(next, { [hook]: null });
  }
}
