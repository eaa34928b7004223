import { configurationAfter } from '../../control-planes/kubeadm/configuration.js';
import {
  type Drift,
  driftOf,
  PROXY_IMAGE,
  repairedConfiguration,
} from '../../control-planes/kubeadm/drift.js';
import { endpointsIn, missingKubeletConfig, proxyImageAfter } from '../../control-planes/kubeadm/effects.js';
import { type Intent, intentOf, ReconcileFailure } from '../../control-planes/kubeadm/intent.js';
import {
  containersOf,
  controlPlaneNodes,
  findKubeadmConfig,
  findKubeProxy,
  KUBE_PROXY,
  type KubeadmState,
  readKubeadmState,
  yamlDocument,
} from '../../control-planes/kubeadm/state.js';
import { readKubeadmObjects, trimKubeadmObjects } from '../../control-planes/kubeadm/workload.js';
import { Vault } from '../../inputs/vault.js';
import { failedWith, type KubeApi, type KubeWrite } from '../../kube/api.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { unmet } from '../../plan/checks.js';
import { clusterOf, type StepOf } from '../../plan/step.js';
import { blanked } from '../../secrets/placeholders.js';
import { redact } from '../../secrets/redact.js';
import { isDefined } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import { isObject, type Json, type JsonObject, keysOfBoth, sameJson, textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Handler, StepState } from '../handler.js';
import type { PacedRun } from '../run.js';

type Sync = StepOf<'kubeadm.sync'>;

/** The live state of a workload cluster and of its control plane. */
interface Reading {
  workload: KubeApi;
  controlPlane: Group;
  /** As they were read, for writing. */
  objects: KubeObject[];
  /** Without secrets, as a plan sees them, for deciding and for messages. */
  state: KubeadmState;
  intent: Intent;
}

/** `progress` is constant, since a new reason for waiting is not progress. */
const waiting = (message: string): StepState => ({ state: 'running', message, progress: 'waiting' });

/** Gives the reason if the workload cluster cannot be read, as often happens briefly around a rollout. */
async function read(step: Sync, run: PacedRun): Promise<Reading | string> {
  const controlPlane = run.fleet.clusters.get(clusterKey(clusterOf(step)))?.controlPlane;
  if (!controlPlane) return `waiting for the control plane of ${step.cluster} to exist`;
  try {
    const workload = await run.api.workload(clusterOf(step));
    const objects = await readKubeadmObjects(workload);
    const vault = new Vault();
    const state = readKubeadmState(trimKubeadmObjects(objects, vault));
    return { workload, controlPlane, objects, state, intent: intentOf(redact(controlPlane.object, vault)) };
  } catch (error) {
    if (!(error instanceof RefitError)) throw error;
    return `waiting for the workload cluster: ${error.message}`;
  }
}

function shortfalls(step: Sync, { controlPlane, state, intent }: Reading): string[] {
  const members = controlPlane.machines.map(({ node }) => node).filter(isDefined);
  const nodes = controlPlaneNodes(state, intent.release);
  const drifted = driftOf(state, intent).filter(({ field }) => !step.excused.includes(field));
  const kubelet = missingKubeletConfig(state.kubelets, intent);
  const left = step.leaving.filter(
    (node) => node in endpointsIn(state.clusterStatus) && !members.includes(node),
  );
  return [
    ...drifted.map(({ field }) => `${field} to match the control plane`),
    ...(kubelet ? [`ConfigMap ${kubelet}`] : []),
    ...left.map((node) => `${node} to leave ClusterStatus`),
    ...members
      .filter((member) => !nodes.some(({ name, ready }) => name === member && ready))
      .map((node) => `Node ${node} to be a Ready control-plane node`),
  ];
}

function checkState(step: Sync, reading: Reading): StepState {
  const { state, intent } = reading;
  const outcomes = [
    configurationAfter(state.configuration, intent),
    proxyImageAfter(state.proxyImage, intent),
  ];
  const wedge = outcomes.find((outcome) => outcome instanceof ReconcileFailure);
  if (wedge) return waiting(wedge.message);
  const awaited = shortfalls(step, reading);
  return awaited.length === 0 ? { state: 'done' } : waiting(`waiting for ${listOf(awaited, 4)}`);
}

function plannedAmong(drift: readonly Drift[], step: Sync): Drift[] {
  return drift.filter(({ field }) => step.repairs.some((repair) => repair.field === field));
}

function repairState(step: Sync, { state, intent }: Reading, run: PacedRun): StepState {
  const left = plannedAmong(driftOf(state, intent), step);
  if (left.length === 0) return { state: 'done' };
  const changed = left.filter(
    (drift) => !step.repairs.some((repair) => sameJson(blanked(repair), blanked(drift))),
  );
  const problems = [
    ...step.preconditions.map((each) => unmet(each, run.fleet, { isDone: () => true })).filter(isDefined),
    ...changed.map(({ field }) => `${field} has changed since the plan, in the cluster or its control plane`),
  ];
  return problems.length > 0 ? { state: 'stale', message: problems.join('\n') } : { state: 'pending' };
}

/** Edits the text where the values differ, which keeps its comments and its order. */
function edited(text: string, before: JsonObject, after: JsonObject): string {
  const document = yamlDocument(text);
  const edit = (path: string[], old: Json | undefined, next: Json | undefined): void => {
    if (isObject(old) && isObject(next)) {
      for (const key of keysOfBoth(old, next)) edit([...path, key], old[key], next[key]);
    } else if (next === undefined) document.deleteIn(path);
    else if (!sameJson(old, next)) document.setIn(path, document.createNode(next));
  };
  edit([], before, after);
  return document.toString({ lineWidth: 0 });
}

function guardedPatch(object: KubeObject, patch: JsonObject): KubeWrite {
  const { resourceVersion } = object.metadata;
  return { verb: 'patch', ref: refTo(object), patch: { ...patch, metadata: { resourceVersion } } };
}

/** Computed from the live objects, so that no placeholder from the plan is ever written. */
function repairWrites(step: Sync, { objects, controlPlane }: Reading): KubeWrite[] {
  const [state, intent] = [readKubeadmState(objects), intentOf(controlPlane.object)];
  const drift = plannedAmong(driftOf(state, intent), step);
  const [config, proxy] = [findKubeadmConfig(objects), findKubeProxy(objects)];
  const image = drift.find(({ field }) => field === PROXY_IMAGE)?.wanted;
  const writes: KubeWrite[] = [];
  if (config && state.configuration && drift.some(({ field }) => field !== PROXY_IMAGE)) {
    const text = textAt(config, 'data.ClusterConfiguration') ?? '';
    const repaired = repairedConfiguration(state.configuration, drift, intent);
    writes.push(
      guardedPatch(config, { data: { ClusterConfiguration: edited(text, state.configuration, repaired) } }),
    );
  }
  if (proxy && image) {
    const containers = containersOf(proxy).map((each) =>
      each.name === KUBE_PROXY ? { ...each, image } : each,
    );
    writes.push(guardedPatch(proxy, { spec: { template: { spec: { containers } } } }));
  }
  return writes;
}

/** A check that has passed stays passed, unless this run has advanced the rollout before it again. */
function hasPassed(step: Sync, run: PacedRun): boolean {
  return (
    run.journal.step(step.id)?.finishedAt !== undefined && !step.needs.some((need) => run.advanced.has(need))
  );
}

export const kubeadmHandler: Handler<Sync, PacedRun> = {
  async inspect(step, run) {
    const isRepair = step.repairs.length > 0;
    if (!isRepair && hasPassed(step, run)) return { state: 'done' };
    const reading = await read(step, run);
    if (typeof reading === 'string') return hasPassed(step, run) ? { state: 'done' } : waiting(reading);
    return isRepair ? repairState(step, reading, run) : checkState(step, reading);
  },

  async advance(step, run) {
    if (step.repairs.length === 0) return;
    const reading = await read(step, run);
    if (typeof reading === 'string' || repairState(step, reading, run).state !== 'pending') return;
    try {
      for (const write of repairWrites(step, reading)) await reading.workload.write(write);
    } catch (error) {
      // The next turn finds out whether the write landed. Other clusters' steps need not wait for that.
      if (!failedWith(error, 'unavailable')) throw error;
    }
  },
};
