// Mirrors `controlplane.go` and `workers.go` in EKS Anywhere's `pkg/controller/clusters/`.
import { EKSA_NAMESPACE, Kind, KubeadmKind, TinkerbellKind } from '../../../kube/kinds.js';
import { Annotation, Label } from '../../../kube/names.js';
import { type KubeObject, type ResourceType, refTo } from '../../../kube/objects.js';
import { type JsonObject, nested, numberAt, objectAt, textAt, valueAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { patched } from '../../store/content.js';
import { pathsOf } from '../../upstream.js';
import { referenceTo, replicasOf } from '../cluster-api/machines.js';
import { patchBetween } from '../common.js';
import { type ClusterSpec, isInPlace, type Part, rollingUpdateOf } from './spec.js';
import { type Draft, writeTemplate } from './templates.js';

function blank(type: ResourceType, version: string, name: string, cluster: string): KubeObject {
  const metadata = { name, namespace: EKSA_NAMESPACE, labels: { [Label.cluster]: cluster } };
  return { apiVersion: `${type.group}/${version}`, kind: type.kind, metadata };
}

/** Forces the rendered fields, and touches no others: somebody else's annotation, such as a pause, survives. */
function force(object: KubeObject, fields: JsonObject[], pass: Pass): Promise<KubeObject> {
  return pass.put(fields.reduce<KubeObject>(patched, pass.latest(object)));
}

function strategyOf(part: Part): JsonObject {
  if (isInPlace(part)) return { type: 'InPlace', rollingUpdate: null };
  const limits = rollingUpdateOf(part);
  const rollingUpdate = part.group === undefined ? { maxSurge: limits.maxSurge } : limits;
  return { type: 'RollingUpdate', rollingUpdate };
}

async function writeCluster({ cluster }: ClusterSpec, controlPlane: KubeObject, pass: Pass): Promise<void> {
  const { name } = cluster.metadata;
  const object = blank(Kind.cluster, pass.settings.clusterApi, name, name);
  if (pass.unwatched.get(refTo(object))) return;
  const provider = blank(TinkerbellKind.cluster, 'v1beta1', name, name);
  const infrastructure = await force(provider, [{ spec: {} }], pass);
  const host = textAt(cluster, 'spec.controlPlaneConfiguration.endpoint.host');
  const spec = {
    controlPlaneEndpoint: { host, port: 6443 },
    controlPlaneRef: referenceTo(controlPlane, object),
    infrastructureRef: referenceTo(infrastructure, object),
  };
  await pass.create({ ...object, spec });
}

export async function writeControlPlane(spec: ClusterSpec, draft: Draft, pass: Pass) {
  const { part, live, rendering, machineTemplate } = draft;
  const object = live ?? blank(KubeadmKind.controlPlane, pass.settings.clusterApi, part.name, part.name);
  const content = objectAt(live, 'spec.kubeadmConfigSpec') ?? {};
  const baseline = pass.baselines.get(live?.metadata.uid) ?? content;
  const kubeadmConfigSpec = patchBetween(content, baseline, rendering.kubeadm);
  const paths = pathsOf(object);
  const fields = [
    { spec: { version: rendering.version, replicas: part.count, kubeadmConfigSpec } },
    nested(paths.controlPlaneTemplate, referenceTo(machineTemplate, object)),
    nested(paths.controlPlaneStrategy, strategyOf(part)),
  ];
  const written = await force(object, fields, pass);
  pass.baselines.set(written.metadata.uid, rendering.kubeadm);
  await writeCluster(spec, written, pass);
  await writeTemplate(machineTemplate, pass);
}

/** An autoscaled group is given bounds, and its replicas are left to the autoscaler. */
function sizeOf({ config, count }: Part, live: KubeObject | undefined): JsonObject {
  const bound = (name: string) => numberAt(config, `autoscalingConfiguration.${name}`) ?? 0;
  if (!valueAt(config, 'autoscalingConfiguration')) {
    const annotations = { [Annotation.autoscalerMin]: null, [Annotation.autoscalerMax]: null };
    return { metadata: { annotations }, spec: { replicas: count } };
  }
  const annotations = {
    [Annotation.autoscalerMin]: String(bound('minCount')),
    [Annotation.autoscalerMax]: String(bound('maxCount')),
  };
  if (!live || live.metadata.annotations?.[Annotation.autoscalerMin] !== undefined)
    return { metadata: { annotations } };
  // The controller gives up the replicas that it set, and the webhook puts them back within the bounds.
  const replicas = Math.min(Math.max(replicasOf(live), bound('minCount')), bound('maxCount'));
  return { metadata: { annotations }, spec: { replicas } };
}

/** The MachineDeployment is written first, so it can come to name a leftover template that then cannot be updated. */
export async function writeWorkers({ cluster }: ClusterSpec, draft: Draft, pass: Pass) {
  const { part, live, rendering, machineTemplate, bootstrapTemplate } = draft;
  const clusterName = cluster.metadata.name;
  const object = live ?? blank(Kind.machineDeployment, pass.settings.clusterApi, part.name, clusterName);
  const labels = { [Label.cluster]: clusterName, pool: part.group };
  const machine = {
    version: rendering.version,
    infrastructureRef: referenceTo(machineTemplate, object),
    bootstrap: { configRef: bootstrapTemplate && referenceTo(bootstrapTemplate, object) },
  };
  const identity = {
    metadata: { labels },
    spec: {
      clusterName,
      selector: { matchLabels: {} },
      template: { metadata: { labels }, spec: { clusterName } },
    },
  };
  const fields = [
    live ? {} : identity,
    sizeOf(part, live),
    nested('spec.template.spec', machine),
    nested(pathsOf(object).workerStrategy, strategyOf(part)),
  ];
  await force(object, fields, pass);
  if (bootstrapTemplate) await writeTemplate(bootstrapTemplate, pass);
  await writeTemplate(machineTemplate, pass);
}
