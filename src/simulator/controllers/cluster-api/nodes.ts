import type { KubeApi } from '../../../kube/api.js';
import { Kind } from '../../../kube/kinds.js';
import { matchesLabels } from '../../../kube/label-selector.js';
import { type KubeObject, refTo } from '../../../kube/objects.js';
import { labelSelectorSchema } from '../../../model/selector.js';
import { type JsonObject, numberAt, objectAt, textAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { type Generation, infrastructureOf, versionOf } from '../../upstream.js';
import type { Condition, Status } from '../common.js';
import { hostOf, isControlPlaneMachine } from './machines.js';

const JOINING = 'joining';

export function nodeInfo(machine: KubeObject): JsonObject {
  const unknown = [
    'bootID',
    'containerRuntimeVersion',
    'kernelVersion',
    'kubeProxyVersion',
    'machineID',
    'systemUUID',
  ];
  return {
    ...Object.fromEntries(unknown.map((field) => [field, ''])),
    architecture: 'amd64',
    operatingSystem: 'linux',
    osImage: 'simulated',
    kubeletVersion: versionOf(machine) ?? '',
  };
}

function runsOneOf(images: Set<string>, machine: KubeObject, pass: Pass): boolean {
  if (images.size === 0) return false;
  const built = JSON.stringify(pass.get(infrastructureOf(machine))?.spec ?? {});
  return [...images].some((image) => built.includes(image));
}

/** Whether the kubelet of a provisioned host has got as far as creating its Node. */
export function registers(machine: KubeObject, pass: Pass): boolean {
  const { join, notReady } = pass.timing;
  return !runsOneOf(pass.faults.badImages, machine, pass) && pass.waited(JOINING, join - notReady);
}

/** A Node is not ready at first, until its network plugin runs. */
function isStarting(machine: KubeObject, pass: Pass): boolean {
  if (!pass.notes.has(JOINING)) return false;
  if (runsOneOf(pass.faults.unreadyImages, machine, pass)) return true;
  if (!pass.waited(JOINING, pass.timing.join)) return true;
  pass.notes.delete(JOINING);
  return false;
}

export function readinessOf(machine: KubeObject, pass: Pass): Status {
  return pass.faults.failedNodes.get(hostOf(machine)) ?? (isStarting(machine, pass) ? 'False' : 'True');
}

/**
 * `NodeHealthy` for each readiness of a Node, and for no Node. See
 * `internal/controllers/machine/machine_controller_status.go`.
 */
const NODE_HEALTH = {
  v1beta1: {
    True: { status: 'True', reason: 'NodeHealthy' },
    False: { status: 'False', reason: 'NodeConditionsFailed' },
    Unknown: { status: 'Unknown', reason: 'NodeConditionsFailed' },
    absent: { status: 'False', reason: 'NodeProvisioning' },
  },
  v1beta2: {
    True: { status: 'True', reason: 'NodeHealthy' },
    False: { status: 'False', reason: 'NodeNotHealthy' },
    Unknown: { status: 'Unknown', reason: 'NodeHealthyUnknown' },
    absent: { status: 'Unknown', reason: 'InspectionFailed' },
  },
} as const;

export function nodeHealth(generation: Generation, readiness: Status | undefined): Condition {
  return { type: 'NodeHealthy', ...NODE_HEALTH[generation][readiness ?? 'absent'] };
}

/** Stands in for the kubelet: registers the Node, and reports its readiness and version whenever they change. */
export async function runKubelet(machine: KubeObject, name: string, pass: Pass): Promise<void> {
  const ready = readinessOf(machine, pass);
  await pass.once('kubelet', `${ready} ${versionOf(machine)}`, async () => {
    const workload = await pass.workloadOf(machine);
    if (!workload) return;
    const role = isControlPlaneMachine(machine) && { 'node-role.kubernetes.io/control-plane': '' };
    const status = { conditions: [{ type: 'Ready', status: ready }], nodeInfo: nodeInfo(machine) };
    const node = {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, labels: { 'kubernetes.io/hostname': name.slice(0, 63), ...role } },
      spec: { providerID: textAt(machine, 'spec.providerID') },
      status,
    };
    if (await pass.createIfAbsent(node, workload)) return;
    await workload.write({ verb: 'patch', ref: refTo(node), patch: { status }, subresource: 'status' });
  });
}

function needsEviction(pod: KubeObject): boolean {
  const { ownerReferences = [], annotations = {}, deletionTimestamp } = pod.metadata;
  const staysWithNode =
    ownerReferences.some(({ kind }) => kind === 'DaemonSet') || 'kubernetes.io/config.mirror' in annotations;
  return !staysWithNode && deletionTimestamp === undefined;
}

function forbidsEviction(budget: KubeObject, pod: KubeObject): boolean {
  const selector = labelSelectorSchema.safeParse(objectAt(budget, 'spec.selector')).data;
  return (
    selector !== undefined &&
    budget.metadata.namespace === pod.metadata.namespace &&
    matchesLabels(selector, pod.metadata.labels ?? {}) &&
    !['Succeeded', 'Failed'].includes(textAt(pod, 'status.phase') ?? '') &&
    (numberAt(budget, 'status.disruptionsAllowed') ?? 0) < 1
  );
}

/**
 * Cordons the Node and evicts what it can. Gives a line for each pod that a disruption budget keeps there. See
 * `drain.go` and `filters.go` in `internal/controllers/machine/drain/`.
 */
export async function evictPods(workload: KubeApi, node: string): Promise<string[]> {
  const ref = { ...Kind.node, name: node };
  if (await workload.get(ref))
    await workload.write({ verb: 'patch', ref, patch: { spec: { unschedulable: true } } });
  const fieldSelector = `spec.nodeName=${node}`;
  const pods = (await workload.list(Kind.pod, { fieldSelector })).filter(needsEviction);
  const budgets = pods.length > 0 ? await workload.list(Kind.disruptionBudget) : [];
  const refusals: string[] = [];
  for (const pod of pods) {
    const budget = budgets.find((candidate) => forbidsEviction(candidate, pod));
    const { namespace, name } = pod.metadata;
    if (budget)
      refusals.push(`Pod ${namespace}/${name}: disruption budget ${budget.metadata.name} allows no eviction`);
    else await workload.write({ verb: 'delete', ref: refTo(pod) });
  }
  return refusals;
}
