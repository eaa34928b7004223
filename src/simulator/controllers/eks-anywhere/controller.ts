// Mirrors `controllers/cluster_controller.go` and `pkg/providers/tinkerbell/reconciler/reconciler.go` in EKS Anywhere.
import { EksaKind } from '../../../kube/kinds.js';
import { EksaAnnotation } from '../../../kube/names.js';
import { hasCondition, type KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { unique } from '../../../support/collections.js';
import { parseDuration, SECOND } from '../../../support/duration.js';
import { type Json, type JsonObject, objectAt, sameJson, textAt, valueAt } from '../../../support/json.js';
import { type Pass, ReconcileError } from '../../engine/pass.js';
import { generationOf, versionOf } from '../../upstream.js';
import { isStatusCurrent } from '../cluster-api/status.js';
import { controllerOf, withConditions } from '../common.js';
import { conditionsOf } from './conditions.js';
import { writeControlPlane, writeWorkers } from './groups.js';
import { checkHardware } from './hardware-gate.js';
import { isControllerBefore, releaseOf } from './releases.js';
import { type Renderer, render } from './rendering.js';
import {
  type ClusterSpec,
  Failure,
  generationsOf,
  imageOf,
  isInPlace,
  kubeletSettingsOf,
  liveControlPlane,
  liveDeployments,
  type Part,
  readSpec,
} from './spec.js';
import { adopt, draft } from './templates.js';

const NO_FAILURE = { failureReason: null, failureMessage: null };

function rendererFor(spec: ClusterSpec, newerController: boolean, pass: Pass): Renderer {
  const release = releaseOf(spec.cluster, pass.unwatched);
  const metadataPort = isControllerBefore('v0.25.0', pass.unwatched) ? 50061 : 7172;
  return { spec, release, clusterApi: pass.settings.clusterApi, newerController, metadataPort };
}

/** What the provider finds wrong only after the write has been accepted. See `pkg/providers/tinkerbell/assert.go`. */
function specProblem(spec: ClusterSpec): string | undefined {
  const parts = [spec.controlPlane, ...spec.workers];
  const squeezed = (text: string) => text.replace(/[._-]/g, '');
  const mismatched = parts.find(
    (part) => !squeezed(imageOf(spec, part) ?? part.minor).includes(squeezed(part.minor)),
  );
  if (mismatched) return `missing kube version from OSImageURL: version=${mismatched.minor}`;
  const hasImage = (config: KubeObject) => textAt(config, 'spec.osImageURL') !== undefined;
  if (hasImage(spec.datacenter) && parts.some((part) => hasImage(part.machineConfig)))
    return 'cannot specify OSImageURL on both TinkerbellMachineConfig and TinkerbellDatacenterConfig';
  if (parts.some((part) => isInPlace(part) && part.config.autoscalingConfiguration))
    return 'autoscaling is not supported with InPlace upgrades';
  if (unique(parts.map(isInPlace)).length > 1)
    return 'all groups must have the same upgrade rollout strategy type';
  const families = unique(parts.map((part) => textAt(part.machineConfig, 'spec.osFamily')));
  return families.length > 1
    ? 'worker node group osFamily cannot be different from control plane osFamily'
    : undefined;
}

/**
 * Whether the workers may be written. `Available` holds throughout a rollout, so in v1beta2 they wait only for a change
 * of version. A pause is not checked, but if the spec changes under it the status falls behind. See
 * `CheckControlPlaneReady` in `pkg/controller/clusters/clusterapi.go`.
 */
function isControlPlaneReady(controlPlane: KubeObject | undefined): boolean {
  if (!controlPlane) return false;
  return (
    isStatusCurrent(controlPlane) &&
    textAt(controlPlane, 'status.version') === versionOf(controlPlane) &&
    hasCondition(controlPlane, generationOf(controlPlane) === 'v1beta1' ? 'Ready' : 'Available', 'True')
  );
}

/** Rendering fills in the spec's own kubelet settings, and the controller then saves the Cluster. */
async function writeBack({ cluster, controlPlane, workers }: ClusterSpec, pass: Pass): Promise<void> {
  const filled = (part: Part) => ({ ...part.config, kubeletConfiguration: kubeletSettingsOf(cluster, part) });
  const parts = [controlPlane, ...workers];
  if (parts.every((part) => sameJson(filled(part), part.config))) return;
  const spec = {
    controlPlaneConfiguration: filled(controlPlane),
    workerNodeGroupConfigurations: workers.length > 0 ? workers.map(filled) : undefined,
  };
  await pass.patch(cluster, { spec });
}

/** Errors of `preClusterProviderReconcile` and `postClusterProviderReconcile` set no `failureMessage`. */
function failIfInjected(spec: ClusterSpec, when: 'before-writing' | 'after-writing', pass: Pass): void {
  const fault = pass.latentFaults.failingEksaPass;
  if (fault?.when !== when) return;
  const configs = [spec.controlPlane, ...spec.workers].map((part) => part.machineConfig);
  const specs = [spec.cluster, spec.datacenter, ...configs].map((object) => object.spec);
  if (JSON.stringify(specs).includes(fault.text)) throw new ReconcileError(`cannot reconcile ${fault.text}`);
}

/** Cluster API's webhook refuses such a MachineHealthCheck. See `internal/webhooks/machinehealthcheck.go` there. */
function checkHealthChecks({ cluster, controlPlane, workers }: ClusterSpec): void {
  const timeoutOf = (holder: Json | undefined) => textAt(holder, 'machineHealthCheck.nodeStartupTimeout');
  for (const { config } of [controlPlane, ...workers]) {
    const timeout = parseDuration(timeoutOf(config) ?? timeoutOf(cluster.spec) ?? '');
    if (timeout && timeout < 30 * SECOND) throw new ReconcileError('nodeStartupTimeout must be at least 30s');
  }
}

/** One pass over a spec that has changed. Gives the fields to set in the status. */
async function reconcileChange(spec: ClusterSpec, pass: Pass): Promise<JsonObject> {
  const renderer = rendererFor(spec, pass.latentFaults.newerController ?? false, pass);
  failIfInjected(spec, 'before-writing', pass);
  const failureMessage = specProblem(spec);
  if (failureMessage) return { failureReason: 'ClusterInvalid', failureMessage };
  const strategy = objectAt(spec.controlPlane.config, 'upgradeRolloutStrategy');
  if (strategy?.type === 'RollingUpdate' && !strategy.rollingUpdate)
    throw new ReconcileError('panic: nil pointer dereference');

  await writeBack(spec, pass);
  const controlPlane = draft(spec.controlPlane, render(renderer, spec.controlPlane), pass);
  const workers = spec.workers.map((part) => draft(part, render(renderer, part), pass));
  if (!pass.settings.endlessHosts) checkHardware(spec, [controlPlane, ...workers], pass.unwatched);
  await writeControlPlane(spec, controlPlane, pass);
  const written = liveControlPlane(spec.cluster, pass.unwatched);
  if (!isControlPlaneReady(written)) {
    // One more poll after each move, by when the new Machine has taken its spare.
    pass.waited(`poll ${written?.metadata.resourceVersion}`, pass.timing.poll);
    return NO_FAILURE;
  }

  for (const worker of workers) await writeWorkers(spec, worker, pass);
  for (const deployment of liveDeployments(spec.cluster, pass.unwatched)) {
    if (!spec.workers.some(({ name }) => name === deployment.metadata.name)) await pass.delete(deployment);
  }
  checkHealthChecks(spec);
  failIfInjected(spec, 'after-writing', pass);
  return { ...NO_FAILURE, ...generationsOf(spec) };
}

async function reconcile(cluster: KubeObject, pass: Pass): Promise<JsonObject> {
  const spec = readSpec(cluster, pass, pass.unwatched);
  await pass.once('adoption', 'done', async () => adopt(rendererFor(spec, false, pass), pass));
  if (annotationOf(cluster, EksaAnnotation.paused) === 'true') return {};
  const generations = Object.entries(generationsOf(spec));
  const reconciled = generations.every(([field, value]) => valueAt(cluster, `status.${field}`) === value);
  return reconciled ? NO_FAILURE : reconcileChange(spec, pass);
}

export const eksAnywhereController = controllerOf(EksaKind.cluster, async (cluster, pass) => {
  if (textAt(cluster, 'spec.datacenterRef.kind') !== EksaKind.datacenterConfig.kind) return;
  const report = (status: JsonObject, reader = pass.unwatched) => {
    const conditions = withConditions(cluster, 'status.conditions', conditionsOf(cluster, reader), pass.now);
    return pass.patch(cluster, { status: { ...status, conditions } }, 'status');
  };
  try {
    const status = await reconcile(cluster, pass);
    // The real controller polls its groups when it has no error. Watching them is cheaper and has the same effect.
    await report({ ...status, observedGeneration: cluster.metadata.generation }, pass);
  } catch (error) {
    // After an error it only backs off. Nothing but a change to the Cluster or its configs cuts that short.
    if (error instanceof Failure)
      await report({ failureReason: error.reason, failureMessage: error.message });
    throw error;
  }
});
