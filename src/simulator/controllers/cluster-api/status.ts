import type { KubeObject } from '../../../kube/objects.js';
import { type JsonObject, numberAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { generationOf } from '../../upstream.js';
import { type Condition, condition, withConditions } from '../common.js';
import { hasHealthyNode, isAvailable, isDeleting } from './machines.js';

/** A status in both generations' terms. Only the object's own generation is written. */
export interface Report {
  fields?: JsonObject;
  conditions?: Condition[];
  v1beta1?: { fields?: JsonObject; conditions?: Condition[] };
  v1beta2?: JsonObject;
}

export async function report(object: KubeObject, status: Report, pass: Pass): Promise<KubeObject> {
  const latest = pass.latest(object);
  const { fields, conditions = [], v1beta1 = {}, v1beta2 } = status;
  const listAt = (path: string, list: Condition[], generation?: number) =>
    list.length > 0 ? withConditions(latest, path, list, pass.now, generation) : undefined;
  const generation = latest.metadata.generation ?? 1;
  if (generationOf(latest) === 'v1beta2') {
    const modern = { ...fields, ...v1beta2, conditions: listAt('status.conditions', conditions, generation) };
    return pass.patch(latest, { status: modern }, 'status');
  }
  const newStyle = listAt('status.v1beta2.conditions', conditions, generation);
  const legacy = {
    ...fields,
    ...v1beta1.fields,
    conditions: listAt('status.conditions', v1beta1.conditions ?? []),
    v1beta2: newStyle && { conditions: newStyle },
  };
  return pass.patch(latest, { status: legacy }, 'status');
}

export function isStatusCurrent(object: KubeObject): boolean {
  return numberAt(object, 'status.observedGeneration') === object.metadata.generation;
}

export function reportUpToDate(
  machine: KubeObject,
  upToDate: boolean,
  pass: Pass,
  differences: string[] = [],
): Promise<KubeObject> {
  const message = differences.map((difference) => `* ${difference}`).join('\n');
  return report(machine, { conditions: [condition('UpToDate', upToDate, undefined, message)] }, pass);
}

/** The counters and conditions that every kind of group has. Machines on their way out still count as replicas. */
export function census(group: KubeObject, wanted: number, machines: KubeObject[], upToDate: number) {
  const available = machines.filter(isAvailable).length;
  return {
    available,
    fields: { observedGeneration: group.metadata.generation, replicas: machines.length },
    legacyFields: { readyReplicas: machines.filter(hasHealthyNode).length },
    v1beta2: { readyReplicas: available, availableReplicas: available, upToDateReplicas: upToDate },
    conditions: [
      condition('MachinesReady', available === machines.length),
      condition('MachinesUpToDate', upToDate === machines.length),
      condition('ScalingUp', machines.length < wanted),
      condition('ScalingDown', machines.length > wanted),
      condition('Deleting', isDeleting(group)),
      condition('Paused', false),
    ],
  };
}

/** All that a paused controller writes. `observedGeneration` stays behind. */
export async function reportPaused(object: KubeObject, pass: Pass): Promise<void> {
  await report(object, { conditions: [condition('Paused', true)] }, pass);
}
