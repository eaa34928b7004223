import { Annotation } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { WORKER_LISTS, type WorkerList } from '../../model/cluster-class.js';
import { isObject, type Json, type JsonObject, listAt, objectAt, textAt } from '../../support/json.js';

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

export function twinIn(cluster: KubeObject | undefined, entry: Entry): Entry | undefined {
  return entriesOf(cluster).find(({ list, name }) => list === entry.list && name === entry.name);
}

export function workerClassIn(clusterClass: KubeObject | undefined, entry: Entry): Entry | undefined {
  return workerClassesOf(clusterClass).find((each) => each.list === entry.list && each.class === entry.class);
}

function annotationsOf(content: Json | undefined): JsonObject {
  return (
    objectAt(content, 'metadata.annotations') ?? objectAt(content, 'template.metadata.annotations') ?? {}
  );
}

function hasAnnotation(content: Json | undefined, ...names: string[]): boolean {
  return names.some((name) => name in annotationsOf(content));
}

/** A group is an autoscaler's only with both bounds, from its own annotations or its class's. */
export function autoscalerBounds(entry: Entry, clusterClass: KubeObject | undefined) {
  const { [Annotation.autoscalerMin]: min, [Annotation.autoscalerMax]: max } = {
    ...annotationsOf(workerClassIn(clusterClass, entry)?.content),
    ...annotationsOf(entry.content),
  };
  return min === undefined || max === undefined ? undefined : { min: Number(min), max: Number(max) };
}

export function hasAutoscalerBounds(content: Json | undefined): boolean {
  return hasAnnotation(content, Annotation.autoscalerMin, Annotation.autoscalerMax);
}

/** An annotation keeps the topology's version from it. */
export function isDeferred(cluster: KubeObject, entry: Entry): boolean {
  const list = entriesOf(cluster).filter((each) => each.list === entry.list);
  const upToIt = list.slice(0, list.findIndex(({ name }) => name === entry.name) + 1);
  return (
    hasAnnotation(entry.content, 'topology.cluster.x-k8s.io/defer-upgrade') ||
    upToIt.some(({ content }) => hasAnnotation(content, 'topology.cluster.x-k8s.io/hold-upgrade-sequence'))
  );
}

/** `spec.workers.machineDeployments[1].class`, which is how Kubernetes spells a path in its errors. */
export const spelled = (path: string) => path.replace(/\.(\d+)(?=\.|$)/g, '[$1]');
