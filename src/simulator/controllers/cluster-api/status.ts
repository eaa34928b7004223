import type { KubeObject } from '../../../kube/objects.js';
import { type JsonObject, numberAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { generationOf } from '../../upstream.js';
import { type Condition, condition, withConditions } from '../common.js';
import { hasHealthyNode, isAvailable, isDeleting, replicasOf } from './machines.js';

/** A status in both generations' terms. Only the object's own generation is written. */
interface Report {
  fields?: JsonObject;
  conditions?: Condition[];
  v1beta1?: { fields?: JsonObject; conditions?: Condition[] };
  v1beta2?: JsonObject;
}

/** Writes the parts as one status. Where two set the same field or condition, the later one wins. */
export async function report(object: KubeObject, pass: Pass, ...parts: Report[]): Promise<void> {
  const latest = pass.latest(object);
  const listAt = (path: string, list: Condition[], generation?: number) =>
    list.length > 0 ? withConditions(latest, path, list, pass.now, generation) : undefined;
  const generation = latest.metadata.generation ?? 1;
  const newStyle = parts.flatMap(({ conditions = [] }) => conditions);
  const isOld = generationOf(latest) === 'v1beta1';
  const status: JsonObject = {};
  for (const part of parts) Object.assign(status, part.fields, isOld ? part.v1beta1?.fields : part.v1beta2);
  if (isOld) {
    const oldStyle = parts.flatMap(({ v1beta1 }) => v1beta1?.conditions ?? []);
    const conditions = listAt('status.v1beta2.conditions', newStyle, generation);
    status.conditions = listAt('status.conditions', oldStyle);
    status.v1beta2 = conditions && { conditions };
  } else {
    status.conditions = listAt('status.conditions', newStyle, generation);
  }
  await pass.patch(latest, { status }, 'status');
}

export function isStatusCurrent(object: KubeObject): boolean {
  return numberAt(object, 'status.observedGeneration') === object.metadata.generation;
}

/** What was last reported of each version of a Machine. A group reports on all of its Machines whenever one changes. */
const reported = new WeakMap<KubeObject, Condition>();

export async function reportUpToDate(
  machines: KubeObject[],
  upToDate: boolean,
  pass: Pass,
  reasons: string[] = [],
) {
  const message = reasons.map((reason) => `* ${reason}`).join('\n');
  const wanted = condition('UpToDate', upToDate, undefined, message);
  for (const machine of machines) {
    const last = reported.get(machine);
    if (last?.status === wanted.status && last.message === message) continue;
    await report(machine, pass, { conditions: [wanted] });
    reported.set(pass.latest(machine), wanted);
  }
}

/** The counters that every kind of group has. Deleting Machines still count as replicas. */
export function replicaCounts(group: KubeObject, machines: KubeObject[], upToDate: number): Report {
  const available = machines.filter(isAvailable).length;
  return {
    fields: { observedGeneration: group.metadata.generation, replicas: machines.length },
    v1beta1: { fields: { readyReplicas: machines.filter(hasHealthyNode).length } },
    v1beta2: { readyReplicas: available, availableReplicas: available, upToDateReplicas: upToDate },
  };
}

/** The counters, with the conditions that a control plane, a MachineDeployment and a MachineSet share. */
export function groupStatus(group: KubeObject, machines: KubeObject[], upToDate: number): Report {
  const conditions = [
    condition('MachinesReady', machines.every(isAvailable)),
    condition('MachinesUpToDate', upToDate === machines.length),
    condition('ScalingUp', machines.length < replicasOf(group)),
    condition('ScalingDown', machines.length > replicasOf(group)),
    condition('Deleting', isDeleting(group)),
    condition('Paused', false),
  ];
  return { ...replicaCounts(group, machines, upToDate), conditions };
}

/** A paused controller writes only this, so `observedGeneration` falls behind. See `util/paused/paused.go`. */
export function reportPaused(object: KubeObject, pass: Pass): Promise<void> {
  return report(object, pass, { conditions: [condition('Paused', true)] });
}
