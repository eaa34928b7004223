import { Kind, KubeadmKind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { isType, type KubeObject, type ResourceType, refOf, refTo, typeKey } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import { numberAt, objectsAt, sameJson, textAt, valueAt, withValue } from '../../support/json.js';
import { replicasOf, versionOf } from '../controllers/cluster-api/machines.js';
import { versionRank } from '../controllers/cluster-api/preflight.js';
import { isStatusCurrent } from '../controllers/cluster-api/status.js';
import { generatedWorkers } from '../controllers/topology/blueprint.js';
import { variableProblems, withDefaultVariables } from '../controllers/topology/variables.js';
import { Index, type Reader } from '../engine/cache.js';
import { classOf, generationOf, pathsOf, referenceAt, templatesOf, WORKER_LISTS } from '../upstream.js';
import { immutable, minor, oneMinorUp, type Rule, refuse } from './rules.js';

const CLUSTER_CONFIGURATION = 'spec.kubeadmConfigSpec.clusterConfiguration';

export const fixedTemplate: Rule = (next, stored) => immutable(next, stored, ['spec.template.spec']);

const controlPlaneLimits: Rule = (next, stored) => {
  const replicas = replicasOf(next);
  const surge = valueAt(next, `${pathsOf(next).controlPlaneStrategy}.rollingUpdate.maxSurge`);
  const step = minor(versionOf(next)) - minor(versionOf(stored));
  const externalEtcd = valueAt(next, `${CLUSTER_CONFIGURATION}.etcd.external`);
  return [
    ...refuse(step > 1, 'spec.version: cannot skip a minor version'),
    ...refuse(replicas % 2 === 0 && !externalEtcd, 'spec.replicas: cannot be even when etcd is stacked'),
    ...refuse(surge === 0 && replicas < 3, 'spec.replicas: must be at least 3 when maxSurge is 0'),
  ];
};

const fixedKubeadmSettings: Rule = (next, stored) => {
  const fields = [
    'controlPlaneEndpoint',
    'certificatesDir',
    'caCertificateValidityPeriodDays',
    'networking',
    'clusterName',
    'kubernetesVersion',
  ];
  return immutable(
    next,
    stored,
    fields.map((field) => `${CLUSTER_CONFIGURATION}.${field}`),
  );
};

const canMakeProgress: Rule = (next) => {
  const limit = (name: string) => valueAt(next, `${pathsOf(next).workerStrategy}.rollingUpdate.${name}`);
  return refuse(
    generationOf(next) === 'v1beta2' && limit('maxSurge') === 0 && (limit('maxUnavailable') ?? 0) === 0,
    'spec.rollout.strategy: maxSurge and maxUnavailable cannot both be 0',
  );
};

/** A version rises, by one minor at most, and only once every group and Machine has the one before. */
const topologyVersion: Rule = (next, stored, reader) => {
  const path = 'spec.topology.version';
  const [before, after] = [textAt(stored, path), textAt(next, path)];
  const unchecked = 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check';
  if (!before || before === after || next.metadata.annotations?.[unchecked] !== undefined) return [];
  const members = [
    reader.get(referenceAt(stored, 'spec.controlPlaneRef')),
    ...WORKER_LISTS.flatMap((list) => generatedWorkers(stored, list, reader)),
    ...reader.find(Index.inCluster(Kind.machine, refTo(stored))),
  ];
  return [
    ...oneMinorUp(path, before, after),
    ...refuse(versionRank(after) < versionRank(before), `${path}: cannot be decreased`),
    ...refuse(
      members.some((member) => versionOf(member) !== before),
      `${path}: cannot be changed before the previous upgrade is complete`,
    ),
  ];
};

function unknownWorkerClasses(cluster: KubeObject, clusterClass: KubeObject): string[] {
  return WORKER_LISTS.flatMap((list) => {
    const defined = objectsAt(clusterClass, `spec.workers.${list}`).map((entry) => entry.class);
    return objectsAt(cluster, `spec.topology.workers.${list}`)
      .filter((entry) => !defined.includes(entry.class))
      .map(
        (entry) => `Cluster ${cluster.metadata.name} uses worker class ${entry.class}, which is not defined`,
      );
  });
}

function changedTemplateKinds(next: KubeObject, stored: KubeObject): string[] {
  const before = templatesOf(stored);
  return [...templatesOf(next)].flatMap(([id, { path, template }]) => {
    const fixed = !id.endsWith('.bootstrap');
    const old = before.get(id)?.template;
    if (!fixed || !old || !template) return [];
    return refuse(typeKey(old) !== typeKey(template), `${path}: group and kind cannot be changed`);
  });
}

/** A Cluster can be created ahead of its class, but not updated. */
const fitsItsClass: Rule = (next, stored, reader) => {
  if (!classOf(next)) return refuse(classOf(stored) !== undefined, 'spec.topology: cannot be removed');
  const [before, after] = [reader.get(classOf(stored)), reader.get(classOf(next))];
  if (!before || !after) return refuse(next !== stored, 'spec.topology: its ClusterClass does not exist');
  return [...unknownWorkerClasses(next, after), ...changedTemplateKinds(after, before)];
};

/** Variables are neither defaulted nor checked against a class that its controller has yet to read. */
function readyClassOf(cluster: KubeObject, reader: Reader): KubeObject | undefined {
  const clusterClass = reader.get(classOf(cluster));
  return clusterClass && isStatusCurrent(clusterClass) ? clusterClass : undefined;
}

/** One, unless an autoscaler's range says otherwise. See `calculateMachineDeploymentReplicas` in Cluster API's webhooks. */
function defaultReplicas(group: KubeObject, reader: Reader): number {
  const bound = (annotation: string) => Number(annotationOf(group, annotation));
  const [min, max] = [bound(Annotation.autoscalerMin), bound(Annotation.autoscalerMax)];
  if (isType(group, KubeadmKind.controlPlane) || Number.isNaN(min + max)) return 1;
  return Math.min(Math.max(numberAt(reader.get(refTo(group)), 'spec.replicas') ?? min, min), max);
}

export function withWebhookDefaults(object: KubeObject, reader: Reader): KubeObject {
  const isGroup = [KubeadmKind.controlPlane, Kind.machineDeployment, Kind.machinePool].some((type) =>
    isType(object, type),
  );
  if (isGroup && valueAt(object, 'spec.replicas') === undefined)
    return withValue(object, 'spec.replicas', defaultReplicas(object, reader));
  const clusterClass = isType(object, Kind.cluster) && readyClassOf(object, reader);
  return clusterClass ? withDefaultVariables(object, clusterClass) : object;
}

const variablesFit: Rule = (next, _stored, reader) => {
  const clusterClass = readyClassOf(next, reader);
  return clusterClass ? variableProblems(next, clusterClass) : [];
};

const fitsItsClusters: Rule = (next, stored, reader) => {
  const users = reader
    .find(Index.all(Kind.cluster))
    .filter((cluster) =>
      sameJson(classOf(cluster), refOf(Kind.clusterClass, next.metadata.namespace, next.metadata.name)),
    );
  return [
    ...changedTemplateKinds(next, stored),
    ...users.flatMap((user) => unknownWorkerClasses(user, next)),
  ];
};

export const CLUSTER_API_RULES: [ResourceType, Rule[]][] = [
  [KubeadmKind.controlPlane, [controlPlaneLimits, fixedKubeadmSettings]],
  [KubeadmKind.controlPlaneTemplate, [fixedTemplate]],
  [Kind.machineDeployment, [canMakeProgress]],
  [Kind.cluster, [topologyVersion, fitsItsClass, variablesFit]],
  [Kind.clusterClass, [fitsItsClusters]],
];
