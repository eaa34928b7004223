import { clusterApiVersionOf, pathsOf } from '../../api/versions.js';
import { Annotation } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { WORKER_LISTS } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import {
  annotationsOf,
  classSettings,
  type Entry,
  entriesOf,
  sameEntryIn,
  topologySettings,
  workerClassesOf,
} from '../../model/topology.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { checkReplicas, checkStrategy } from '../../planner/manifests/edit-checks.js';
import type { Edit } from '../../planner/manifests/edits.js';
import { placeIn } from '../../planner/scope.js';
import { withBrackets } from '../../support/fields.js';
import { isObject, type JsonObject, objectAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { CONTROL_PLANE_SETTINGS, classView, versionOf } from './views.js';

const CONCURRENCY = 'topology.cluster.x-k8s.io/upgrade-concurrency';

const NAME_RULES = {
  v1beta1: { pattern: /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i, alphabet: 'letters, digits, "-", "_" and "."' },
  v1beta2: {
    pattern: /^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/,
    alphabet: 'lower-case letters, digits, "-" and "."',
  },
};

/** Whether a group enables a health check that neither it nor the class defines. No entry means the control plane. */
export function lacksHealthCheck(cluster: KubeObject, clusterClass: KubeObject, entry?: Entry): boolean {
  const checkIn = (holder: KubeObject, settings: JsonObject) =>
    objectAt(settings, pathsOf(holder).entry.healthCheck);
  const { enable, enabled, ...own } = checkIn(cluster, topologySettings(cluster, entry)) ?? {};
  const defined = { ...own, ...checkIn(clusterClass, classSettings(clusterClass, entry)) };
  return (enable ?? enabled) === true && Object.keys(defined).length === 0;
}

/** The webhook refuses `replicas` on a group that has either of the autoscaler's annotations. */
export function setsAutoscaledReplicas(entry: Entry, clusterClass: KubeObject | undefined): boolean {
  const annotations = annotationsOf(entry, clusterClass);
  const hasBound = Annotation.autoscalerMin in annotations || Annotation.autoscalerMax in annotations;
  return entry.list === 'machineDeployments' && entry.content.replicas !== undefined && hasBound;
}

function invalid(document: Document, path: string, problem: string): Finding {
  return blocker('topology-invalid', `${withBrackets(path)} ${problem}.`, placeIn(document, path));
}

/** A Cluster's document against the class that it will have. Paths are those of the document. */
export function* checkTopology(edit: Edit, clusterClass: KubeObject | undefined): Generator<Finding> {
  const { document, next } = edit;
  const cluster = document.object;
  yield* checkWorkerLists(document);
  for (const entry of [undefined, ...entriesOf(cluster)]) {
    const path = entry?.path ?? CONTROL_PLANE_SETTINGS;
    if (entry) yield* checkEntry(edit, entry, clusterClass);
    yield* checkReplicas(topologySettings(cluster, entry).replicas, placeIn(document, `${path}.replicas`));
    if (clusterClass && lacksHealthCheck(cluster, clusterClass, entry)) {
      const healthCheck = `${path}.${pathsOf(cluster).entry.healthCheck}`;
      yield invalid(document, healthCheck, 'is enabled, but neither it nor the class defines one');
    }
  }
  const concurrency = cluster.metadata.annotations?.[CONCURRENCY];
  if (concurrency !== undefined && !/^\+?0*[1-9]\d*$/.test(concurrency)) {
    const message = `The annotation ${CONCURRENCY} must be a whole number, 1 or more.`;
    yield blocker('topology-invalid', message, placeIn(document, 'metadata.annotations'));
  }
  const allowed = clusterClass ? classView.read(clusterClass).kubernetesVersions : [];
  const version = versionOf(next);
  const badVersion = (problem: string) => invalid(document, 'spec.topology.version', problem);
  if (version === undefined) yield badVersion('must be a full Kubernetes version, such as v1.34.2');
  else if (allowed.length > 0 && !allowed.includes(version)) {
    yield badVersion(`must be one that the class lists: ${listOf(allowed)}. Extend that list first`);
  }
}

/** Without this check, a malformed list would look like the removal of all its groups. */
function* checkWorkerLists(document: Document): Generator<Finding> {
  const path = 'spec.topology.workers';
  const workers = valueAt(document.object, path) ?? {};
  const lists = WORKER_LISTS.join(' or ');
  if (!isObject(workers)) {
    yield invalid(document, path, `must hold ${lists}`);
    return;
  }
  for (const [key, list] of Object.entries(workers)) {
    if (!WORKER_LISTS.some((name) => name === key))
      yield invalid(document, `${path}.${key}`, `must be ${lists}`);
    else if (!Array.isArray(list)) yield invalid(document, `${path}.${key}`, 'must be a list');
  }
}

function* checkEntry(
  { document, next }: Edit,
  entry: Entry,
  clusterClass: KubeObject | undefined,
): Generator<Finding> {
  const fault = (field: string, problem: string) => invalid(document, `${entry.path}.${field}`, problem);
  const generation = clusterApiVersionOf(next);
  const { pattern, alphabet } = NAME_RULES[generation];
  if (entry.name === '') yield fault('name', 'must not be empty');
  else if (!pattern.test(entry.name)) {
    yield fault('name', `must be at most 63 ${alphabet}, with a letter or digit at each end`);
  }
  if (entry.name !== '' && sameEntryIn(document.object, entry)?.path !== entry.path) {
    yield fault('name', `repeats the name ${entry.name}`);
  }

  const offered = workerClassesOf(clusterClass)
    .filter(({ list }) => list === entry.list)
    .map((each) => each.class);
  if (clusterClass && !offered.includes(entry.class)) {
    yield fault('class', `must be one of the class's ${entry.list}: ${listOf(offered) || 'it has none'}`);
  }
  if (setsAutoscaledReplicas(entry, clusterClass)) {
    yield fault('replicas', 'must not be set on a group that belongs to the autoscaler');
  }
  const { strategy } = pathsOf(document.object).entry;
  yield* checkStrategy(valueAt(entry.content, strategy), generation, (path) =>
    placeIn(document, `${entry.path}.${strategy}.${path}`),
  );
}
