import { clusterClassView, clusterView } from '../api/cluster-api.js';
import type { View } from '../api/view.js';
import { Annotation } from '../kube/names.js';
import { conditionOf, type KubeObject } from '../kube/objects.js';
import { withoutQuotations } from '../secrets/text.js';
import { type JsonObject, numberAt, objectAt } from '../support/json.js';
import { WORKER_LISTS, type WorkerList } from './cluster-class.js';

/** A worker group in a Cluster's topology, or a worker class in a ClusterClass. */
export interface Entry {
  list: WorkerList;
  /** Its dotted path, with its index, in the object that it was read from. */
  path: string;
  name: string;
  class: string;
  content: JsonObject;
}

type Entries = Record<WorkerList, { name?: string; class?: string; written: JsonObject }[]>;

function entriesIn(object: KubeObject | undefined, view: View<Entries>): Entry[] {
  if (!object) return [];
  return WORKER_LISTS.flatMap((list) =>
    view.readField(object, list).map(({ name = '', written, ...item }, index) => ({
      list,
      path: `${view.pathOf(object, list)}.${index}`,
      name,
      class: item.class ?? '',
      content: written,
    })),
  );
}

export const entriesOf = (cluster: KubeObject | undefined) => entriesIn(cluster, clusterView);
export const workerClassesOf = (clusterClass: KubeObject | undefined) =>
  entriesIn(clusterClass, clusterClassView);

/** The same group's entry in another state of the Cluster. */
export function sameEntryIn(cluster: KubeObject | undefined, entry: Entry): Entry | undefined {
  return entriesOf(cluster).find(({ list, name }) => list === entry.list && name === entry.name);
}

export function workerClassIn(clusterClass: KubeObject | undefined, entry: Entry): Entry | undefined {
  return workerClassesOf(clusterClass).find((each) => each.list === entry.list && each.class === entry.class);
}

/** A group's settings in a topology. Here and below, an absent `entry` means the control plane. */
export function topologySettings(cluster: KubeObject, entry?: Entry): JsonObject {
  return entry?.content ?? clusterView.readField(cluster, 'controlPlaneSettings') ?? {};
}

/** A group's settings in a class, which apply wherever the topology sets none. */
export function classSettings(clusterClass: KubeObject | undefined, entry?: Entry): JsonObject {
  const settings = entry
    ? workerClassIn(clusterClass, entry)?.content
    : clusterClass && clusterClassView.readField(clusterClass, 'controlPlaneSettings');
  return settings ?? {};
}

/** A v1beta1 worker class keeps them under `template`. */
function ownMetadata(settings: JsonObject, map: 'labels' | 'annotations'): JsonObject {
  return objectAt(settings, `metadata.${map}`) ?? objectAt(settings, `template.metadata.${map}`) ?? {};
}

/** A group's labels and annotations: its class's, overridden by those in its own settings. */
export function metadataOf(settings: JsonObject, clusterClass: KubeObject | undefined, entry?: Entry) {
  const merged = (map: 'labels' | 'annotations') => ({
    ...ownMetadata(classSettings(clusterClass, entry), map),
    ...ownMetadata(settings, map),
  });
  return { labels: merged('labels'), annotations: merged('annotations') };
}

export function annotationsOf(entry: Entry, clusterClass: KubeObject | undefined): JsonObject {
  return metadataOf(entry.content, clusterClass, entry).annotations;
}

/** A group is autoscaled only if it has both bounds. */
export function isAutoscaled(entry: Entry, clusterClass: KubeObject | undefined): boolean {
  const annotations = annotationsOf(entry, clusterClass);
  return Annotation.autoscalerMin in annotations && Annotation.autoscalerMax in annotations;
}

/**
 * The size that a group gets when it is created, or when its topology stops giving one: 1, or under an autoscaler
 * its present size within the bounds. See `calculateMachineDeploymentReplicas` in upstream's webhook.
 */
export function defaultedSize(
  cluster: KubeObject,
  clusterClass: KubeObject | undefined,
  entry?: Entry,
  present = 0,
): number {
  const replicas = numberAt(topologySettings(cluster, entry), 'replicas');
  if (replicas !== undefined || !entry || !isAutoscaled(entry, clusterClass)) return replicas ?? 1;
  const bound = (name: string) => Number(annotationsOf(entry, clusterClass)[name]);
  const size = Math.min(Math.max(present, bound(Annotation.autoscalerMin)), bound(Annotation.autoscalerMax));
  return Number.isInteger(size) ? size : 1;
}

/** Whether an annotation defers the group's upgrade to the topology's version. */
export function isDeferred(cluster: KubeObject, entry: Entry): boolean {
  const has = (name: string) => (each: Entry) =>
    `topology.cluster.x-k8s.io/${name}` in ownMetadata(each.content, 'annotations');
  const list = entriesOf(cluster).filter((each) => each.list === entry.list);
  const upToIt = list.slice(0, list.findIndex(({ name }) => name === entry.name) + 1);
  return has('defer-upgrade')(entry) || upToIt.some(has('hold-upgrade-sequence'));
}

/** Why the topology controller has not brought a cluster to its spec. */
interface TopologyTrouble {
  reason: string;
  /** The reason and the controller's message, as one line. */
  description: string;
  /** It cannot render the topology, and changes nothing until it can. */
  isStalled: boolean;
}

/** What the condition TopologyReconciled says, unless it is True. v1beta1 spells a failure `TopologyReconcileFailed`. */
export function topologyTrouble(cluster: KubeObject | undefined): TopologyTrouble | undefined {
  const condition = conditionOf(cluster, 'TopologyReconciled');
  if (condition?.status !== 'False') return undefined;
  const reason = condition.reason ?? 'no reason given';
  const message = withoutQuotations(condition.message ?? '')
    .replace(/\s+/g, ' ')
    .replace(/[. ]+$/, '');
  return {
    reason,
    description: message ? `${reason}: ${message}` : reason,
    isStalled: reason.endsWith('ReconcileFailed'),
  };
}
