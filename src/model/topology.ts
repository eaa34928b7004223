import { Annotation } from '../kube/names.js';
import type { KubeObject } from '../kube/objects.js';
import { isObject, type JsonObject, listAt, numberAt, objectAt, textAt } from '../support/json.js';
import { WORKER_LISTS, type WorkerList } from './cluster-class.js';

/** A worker group in a Cluster's topology, or a worker class in a ClusterClass. */
export interface Entry {
  list: WorkerList;
  /** With its index, as in the object that it was read from. */
  path: string;
  name: string;
  class: string;
  content: JsonObject;
}

function entriesAt(object: KubeObject | undefined, workers: string): Entry[] {
  return WORKER_LISTS.flatMap((list) =>
    listAt(object, `${workers}.${list}`).map((item, index) => ({
      list,
      path: `${workers}.${list}.${index}`,
      name: textAt(item, 'name') ?? '',
      class: textAt(item, 'class') ?? '',
      content: isObject(item) ? item : {},
    })),
  );
}

export const entriesOf = (cluster: KubeObject | undefined) => entriesAt(cluster, 'spec.topology.workers');
export const workerClassesOf = (clusterClass: KubeObject | undefined) =>
  entriesAt(clusterClass, 'spec.workers');

/** The same group's entry in another state of the Cluster. */
export function sameEntryIn(cluster: KubeObject | undefined, entry: Entry): Entry | undefined {
  return entriesOf(cluster).find(({ list, name }) => list === entry.list && name === entry.name);
}

export function workerClassIn(clusterClass: KubeObject | undefined, entry: Entry): Entry | undefined {
  return workerClassesOf(clusterClass).find((each) => each.list === entry.list && each.class === entry.class);
}

/** What a topology says of a group. Here and below, no entry means the control plane. */
export function topologySettings(cluster: KubeObject, entry?: Entry): JsonObject {
  return entry?.content ?? objectAt(cluster, 'spec.topology.controlPlane') ?? {};
}

/** What a class says of a group, which holds wherever the topology is silent. */
export function classSettings(clusterClass: KubeObject | undefined, entry?: Entry): JsonObject {
  const settings = entry
    ? workerClassIn(clusterClass, entry)?.content
    : objectAt(clusterClass, 'spec.controlPlane');
  return settings ?? {};
}

function ownAnnotations(settings: JsonObject): JsonObject {
  return (
    objectAt(settings, 'metadata.annotations') ?? objectAt(settings, 'template.metadata.annotations') ?? {}
  );
}

/** The annotations that a group gets: its class's, and its own over those. */
export function annotationsOf(entry: Entry, clusterClass: KubeObject | undefined): JsonObject {
  return { ...ownAnnotations(classSettings(clusterClass, entry)), ...ownAnnotations(entry.content) };
}

/** A group is an autoscaler's only with both bounds. */
export function isAutoscaled(entry: Entry, clusterClass: KubeObject | undefined): boolean {
  const annotations = annotationsOf(entry, clusterClass);
  return Annotation.autoscalerMin in annotations && Annotation.autoscalerMax in annotations;
}

/** How many machines a group is created with. An autoscaled one starts at its lower bound. */
export function initialSize(
  cluster: KubeObject,
  clusterClass: KubeObject | undefined,
  entry?: Entry,
): number {
  const replicas = numberAt(topologySettings(cluster, entry), 'replicas');
  if (replicas !== undefined || !entry || !isAutoscaled(entry, clusterClass)) return replicas ?? 1;
  const smallest = Number(annotationsOf(entry, clusterClass)[Annotation.autoscalerMin]);
  return Number.isInteger(smallest) ? smallest : 1;
}

/** An annotation keeps the topology's version from it. */
export function isDeferred(cluster: KubeObject, entry: Entry): boolean {
  const has = (name: string) => (each: Entry) =>
    `topology.cluster.x-k8s.io/${name}` in ownAnnotations(each.content);
  const list = entriesOf(cluster).filter((each) => each.list === entry.list);
  const upToIt = list.slice(0, list.findIndex(({ name }) => name === entry.name) + 1);
  return has('defer-upgrade')(entry) || upToIt.some(has('hold-upgrade-sequence'));
}
