import { stringify } from 'yaml';
import { apiVersionOf, deploymentOf, referenceTo } from '../../api/build.js';
import { controlPlaneOf } from '../../control-planes/build.js';
import { kubeadm } from '../../control-planes/kubeadm/profile.js';
import { EKSA_NAMESPACE, Kind, KubeadmKind, TinkerbellKind } from '../../kube/kinds.js';
import { Annotation, Label } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { sum } from '../../support/collections.js';
import { mapTexts } from '../../support/fields.js';
import { type JsonObject, numberAt } from '../../support/json.js';
import { readUnquoted } from '../../support/yaml-scalars.js';
import { affinityIn, childrenOf, configRef, fullVersion, templateRefOf } from './objects.js';
import {
  datacenterView,
  eksaClusterView,
  machineConfigView,
  readIf,
  templateConfigView,
  type WrittenGroup,
  writtenGroupsOf,
} from './views.js';

/** What EKS Anywhere's controller has made of a Cluster that it has reconciled once, and the Cluster as it leaves it. */
export function renderEksAnywhere(cluster: KubeObject, objects: Objects): KubeObject[] {
  const { name } = cluster.metadata;
  const [groupConfig, ...workerConfigs] = writtenGroupsOf(eksaClusterView.read(cluster));
  const template = machineTemplate(`${name}-control-plane-1`, groupConfig, cluster, objects);
  const controlPlane = controlPlaneOf(kubeadm, 'v1beta2', {
    metadata: { name, namespace: EKSA_NAMESPACE },
    replicas: groupConfig.count,
    version: versionOf(groupConfig, cluster, objects),
    strategy: strategyOf(groupConfig, { maxSurge: 1 }),
    template,
  });
  const rendered: KubeObject = {
    apiVersion: apiVersionOf(Kind.cluster, 'v1beta2'),
    kind: Kind.cluster.kind,
    metadata: { name, namespace: EKSA_NAMESPACE, labels: { [Label.cluster]: name } },
    spec: { controlPlaneRef: referenceTo('v1beta2', controlPlane) },
  };
  const workers = workerConfigs.flatMap((group, index) =>
    workerGroup(`${name}-${group.name ?? `md-${index}`}`, group, cluster, objects),
  );
  return [...reconciled(cluster, objects), rendered, controlPlane, template, ...workers];
}

function workerGroup(name: string, group: WrittenGroup, cluster: KubeObject, objects: Objects): KubeObject[] {
  const template = machineTemplate(`${name}-1`, group, cluster, objects);
  const bootstrap: KubeObject = {
    apiVersion: apiVersionOf(KubeadmKind.bootstrapTemplate, 'v1beta2'),
    kind: KubeadmKind.bootstrapTemplate.kind,
    metadata: { name: `${name}-1`, namespace: EKSA_NAMESPACE },
    spec: { template: { spec: {} } },
  };
  const { count, autoscaling, minCount = 0, maxCount = 0 } = group;
  const annotations = autoscaling && {
    [Annotation.autoscalerMin]: String(minCount),
    [Annotation.autoscalerMax]: String(maxCount),
  };
  const deployment = deploymentOf('v1beta2', {
    metadata: { name, namespace: EKSA_NAMESPACE, annotations },
    cluster: cluster.metadata.name,
    replicas: count ?? (autoscaling && minCount),
    version: versionOf(group, cluster, objects),
    strategy: strategyOf(group, { maxSurge: 1, maxUnavailable: 0 }),
    template,
    bootstrap,
  });
  return [deployment, template, bootstrap];
}

/**
 * The controller always writes a strategy. The defaults apply only without `rollingUpdate`. Within it, an absent
 * number is 0.
 */
function strategyOf(group: WrittenGroup, defaults: Record<string, number>): JsonObject {
  if (group.strategyType === 'InPlace') return { type: 'InPlace' };
  const numbers = Object.keys(defaults).map((name) => [
    name,
    numberAt(group.rollingUpdate ?? defaults, name) ?? 0,
  ]);
  return { type: 'RollingUpdate', rollingUpdate: Object.fromEntries(numbers) };
}

function machineTemplate(
  name: string,
  group: WrittenGroup,
  cluster: KubeObject,
  objects: Objects,
): KubeObject {
  const config = objects.get(configRef(cluster, group.machineRef));
  const datacenter = objects.get(configRef(cluster, eksaClusterView.read(cluster).datacenterRef));
  const { image: sharedImage = '', isoBoot } = readIf(datacenterView, datacenter);
  const { image = sharedImage } = readIf(machineConfigView, config);
  const defaultWorkflow = { tasks: [{ actions: [{ environment: { IMG_URL: image } }] }] };
  const { workflow = defaultWorkflow } = readIf(
    templateConfigView,
    objects.get(templateRefOf(cluster, config)),
  );
  const hardwareAffinity = mapTexts(affinityIn(config), readUnquoted);
  const bootOptions = { bootMode: isoBoot ? 'iso' : 'netboot' };
  const templateOverride = stringify(workflow, { lineWidth: 0 });
  return {
    apiVersion: apiVersionOf(TinkerbellKind.machineTemplate, 'v1beta1'),
    kind: TinkerbellKind.machineTemplate.kind,
    metadata: { name, namespace: EKSA_NAMESPACE },
    spec: { template: { spec: { hardwareAffinity, bootOptions, templateOverride } } },
  };
}

/** Only the release's Bundles know the patch. Without them the version is the minor alone, as in `v1.33`. */
function versionOf(group: WrittenGroup, cluster: KubeObject, objects: Objects): string | undefined {
  const minor = group.minor ?? eksaClusterView.read(cluster).minor;
  return minor && (fullVersion(cluster.spec, minor, objects) ?? `v${minor}`);
}

/** The Cluster and its configs, with the generations and status that say nothing is left to do. */
function reconciled(cluster: KubeObject, objects: Objects): KubeObject[] {
  if (cluster.status) return [];
  const children = childrenOf(cluster, objects).flatMap((child) => objects.get(child) ?? []);
  const generationOf = ({ metadata }: KubeObject) => metadata.generation ?? 1;
  const status = {
    observedGeneration: generationOf(cluster),
    reconciledGeneration: generationOf(cluster),
    childrenReconciledGeneration: sum(children.map(generationOf)),
    conditions: ['Ready', 'ControlPlaneReady', 'WorkersReady'].map((type) => ({ type, status: 'True' })),
  };
  return [{ ...cluster, status }, ...children].map((object) => ({
    ...object,
    metadata: { ...object.metadata, generation: generationOf(object) },
  }));
}
