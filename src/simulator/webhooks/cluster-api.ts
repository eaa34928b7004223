// The upstream paths here are Cluster API's, unless said otherwise.
import { Kind, KubeadmKind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { isType, type KubeObject, type ResourceType, refOf, refTo, typeKey } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import { numberAt, objectsAt, sameJson, textAt, valueAt, withValue } from '../../support/json.js';
import { minorNumberOf } from '../../support/version.js';
import { replicasOf } from '../controllers/cluster-api/machines.js';
import { isStatusCurrent } from '../controllers/cluster-api/status.js';
import { generatedWorkers } from '../controllers/topology/scope.js';
import { variableProblems, withDefaultVariables } from '../controllers/topology/variables.js';
import { Index, type Reader } from '../engine/cache.js';
import {
  CONTROL_PLANE_KINDS,
  classOf,
  controlPlaneOf,
  generationOf,
  makesMachines,
  strategyAt,
  templatesOf,
  versionOf,
  versionRank,
  WORKER_LISTS,
} from '../upstream.js';
import { immutable, oneMinorUp, type Refusal, type Rule } from './rules.js';

const CLUSTER_CONFIGURATION = 'spec.kubeadmConfigSpec.clusterConfiguration';

/**
 * See `controlplane/kubeadm/internal/webhooks/kubeadmcontrolplanetemplate.go`, and Tinkerbell's provider's
 * `api/v1beta1/tinkerbellmachinetemplate_webhook.go`.
 */
export const fixedTemplate: Rule = (next, stored) => immutable(next, stored, ['spec.template.spec']);

/** This rule and the next mirror `controlplane/kubeadm/internal/webhooks/kubeadmcontrolplane.go`. */
const controlPlaneLimits: Rule = (next, stored) => {
  const replicas = replicasOf(next);
  const surge = strategyAt(next, 'rollingUpdate.maxSurge');
  const step = minorNumberOf(versionOf(next)) - minorNumberOf(versionOf(stored));
  const externalEtcd = valueAt(next, `${CLUSTER_CONFIGURATION}.etcd.external`);
  return [
    step > 1 && 'spec.version: cannot skip a minor version',
    replicas % 2 === 0 && !externalEtcd && 'spec.replicas: cannot be even when etcd is stacked',
    surge === 0 && replicas < 3 && 'spec.replicas: must be at least 3 when maxSurge is 0',
  ];
};

const fixedKubeadmSettings: Rule = (next, stored) => {
  const paths = [
    'controlPlaneEndpoint',
    'certificatesDir',
    'caCertificateValidityPeriodDays',
    'networking',
    'clusterName',
    'kubernetesVersion',
  ].map((field) => `${CLUSTER_CONFIGURATION}.${field}`);
  return immutable(next, stored, paths);
};

/** See `validateRolloutStrategy` in `internal/webhooks/machinedeployment.go`. */
const canMakeProgress: Rule = (next) => {
  const limit = (name: string) => strategyAt(next, `rollingUpdate.${name}`);
  const isStuck =
    generationOf(next) === 'v1beta2' && limit('maxSurge') === 0 && (limit('maxUnavailable') ?? 0) === 0;
  return [isStuck && 'spec.rollout.strategy: maxSurge and maxUnavailable cannot both be 0'];
};

/**
 * A version may rise by one minor, or by more if the class lists its versions, and only once every group and Machine has the previous one. See
 * `validateTopologyVersionUpdate` in `internal/webhooks/cluster.go`.
 */
const topologyVersion: Rule = (next, stored, reader) => {
  const path = 'spec.topology.version';
  const [before, after] = [textAt(stored, path), textAt(next, path)];
  const unchecked = 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check';
  if (!before || before === after || next.metadata.annotations?.[unchecked] !== undefined) return [];
  const members = [
    reader.get(controlPlaneOf(stored)),
    ...WORKER_LISTS.flatMap((list) => generatedWorkers(stored, list, reader)),
    ...reader.find(Index.inCluster(Kind.machine, refTo(stored))),
  ];
  const isChained = valueAt(reader.get(classOf(next)), 'spec.kubernetesVersions') !== undefined;
  const isUpgrading = members.some((member) => versionOf(member) !== before);
  return [
    !isChained && oneMinorUp(path, before, after),
    versionRank(after) < versionRank(before) && `${path}: cannot be decreased`,
    isUpgrading && `${path}: cannot be changed before the previous upgrade is complete`,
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

/** See `ClusterClassesAreCompatible` in `internal/topology/check/compatibility.go`. */
function changedTemplateKinds(next: KubeObject, stored: KubeObject): Refusal[] {
  const before = templatesOf(stored);
  return [...templatesOf(next)].map(([id, { path, template }]) => {
    const old = before.get(id)?.template;
    if (id.endsWith('.bootstrap') || !old || !template) return false;
    return typeKey(old) !== typeKey(template) && `${path}: group and kind cannot be changed`;
  });
}

/**
 * A Cluster can be created before its class, but not updated. See `validateTopology` in `internal/webhooks/cluster.go`.
 */
const fitsItsClass: Rule = (next, stored, reader) => {
  if (!classOf(next)) return [classOf(stored) !== undefined && 'spec.topology: cannot be removed'];
  const [before, after] = [reader.get(classOf(stored)), reader.get(classOf(next))];
  if (!before || !after) return [next !== stored && 'spec.topology: its ClusterClass does not exist'];
  return [...unknownWorkerClasses(next, after), ...changedTemplateKinds(after, before)];
};

/** Variables are neither defaulted nor checked against a class that its controller has yet to read. */
function readyClassOf(cluster: KubeObject, reader: Reader): KubeObject | undefined {
  const clusterClass = reader.get(classOf(cluster));
  return clusterClass && isStatusCurrent(clusterClass) ? clusterClass : undefined;
}

/**
 * One, unless an autoscaler's range says otherwise. See `calculateMachineDeploymentReplicas` in
 * `internal/webhooks/machinedeployment.go`.
 */
function defaultReplicas(group: KubeObject, reader: Reader): number {
  const bound = (annotation: string) => Number(annotationOf(group, annotation));
  const [min, max] = [bound(Annotation.autoscalerMin), bound(Annotation.autoscalerMax)];
  if (makesMachines(group) || Number.isNaN(min + max)) return 1;
  return Math.min(Math.max(numberAt(reader.get(refTo(group)), 'spec.replicas') ?? min, min), max);
}

export function withWebhookDefaults(object: KubeObject, reader: Reader): KubeObject {
  const isGroup = [...CONTROL_PLANE_KINDS, Kind.machineDeployment, Kind.machinePool].some((type) =>
    isType(object, type),
  );
  if (isGroup && valueAt(object, 'spec.replicas') === undefined)
    return withValue(object, 'spec.replicas', defaultReplicas(object, reader));
  const clusterClass = isType(object, Kind.cluster) && readyClassOf(object, reader);
  return clusterClass ? withDefaultVariables(object, clusterClass) : object;
}

/** See `DefaultAndValidateVariables` in `internal/webhooks/cluster.go`. */
const variablesFit: Rule = (next, _stored, reader) => {
  const clusterClass = readyClassOf(next, reader);
  return clusterClass ? variableProblems(next, clusterClass) : [];
};

/** See `internal/webhooks/clusterclass.go`. */
const fitsItsClusters: Rule = (next, stored, reader) => {
  const ref = refOf(Kind.clusterClass, next.metadata.namespace, next.metadata.name);
  const users = reader.find(Index.all(Kind.cluster)).filter((cluster) => sameJson(classOf(cluster), ref));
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
