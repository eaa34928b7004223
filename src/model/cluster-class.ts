import { clusterClassView, clusterView } from '../api/cluster-api.js';
import { pathsOf } from '../api/versions.js';
import { Kind } from '../kube/kinds.js';
import {
  hasCondition,
  type KubeObject,
  type ObjectRef,
  objectKey,
  splitApiVersion,
} from '../kube/objects.js';
import { type JsonObject, objectAt, textAt } from '../support/json.js';

export const CONTROL_PLANE_MACHINES = 'controlPlane.machineInfrastructure';

export const WORKER_LISTS = ['machineDeployments', 'machinePools'] as const;
export type WorkerList = (typeof WORKER_LISTS)[number];

/** A place in a ClusterClass that names a template. */
export interface Slot {
  /** Independent of the API generation, and of a worker class's position in its list. */
  id: string;
  /** The path of the reference, with list items by index. */
  path: string;
  /** Its template's group and kind can never change. */
  fixed: boolean;
  written?: JsonObject;
  template?: ObjectRef;
}

export function workerSlotId(list: WorkerList, workerClass: string, part: 'infrastructure' | 'bootstrap') {
  return `${list}[${workerClass}].${part}`;
}

export function slotsOf(clusterClass: KubeObject): Slot[] {
  const paths = pathsOf(clusterClass);
  const slot = (id: string, holder: string, fixed = true): Slot => {
    const path = `${holder}.${paths.templateRef}`;
    const written = objectAt(clusterClass, path);
    const [apiVersion = '', kind, name] = ['apiVersion', 'kind', 'name'].map((key) => textAt(written, key));
    const { namespace } = clusterClass.metadata;
    const template = kind && name ? { ...splitApiVersion(apiVersion), kind, namespace, name } : undefined;
    return { id, path, fixed, written, template };
  };
  const own = ['infrastructure', 'controlPlane'];
  if (objectAt(clusterClass, `spec.${CONTROL_PLANE_MACHINES}`)) own.push(CONTROL_PLANE_MACHINES);
  const workers = WORKER_LISTS.flatMap((list) =>
    clusterClassView
      .readField(clusterClass, list)
      .flatMap((entry, index) =>
        (['infrastructure', 'bootstrap'] as const).map((part) =>
          slot(
            workerSlotId(list, entry.class ?? '', part),
            `spec.workers.${list}.${index}.${paths.workerClass[part]}`,
            part === 'infrastructure',
          ),
        ),
      ),
  );
  return [...own.map((id) => slot(id, `spec.${id}`)), ...workers];
}

export function slotIn(clusterClass: KubeObject | undefined, id: string): Slot | undefined {
  return clusterClass && slotsOf(clusterClass).find((slot) => slot.id === id);
}

/** The condition in which the class's controller reports on its variables. Each generation has its own name for it. */
export function hasVariablesCondition(clusterClass: KubeObject, status: 'True' | 'False'): boolean {
  return ['VariablesReady', 'VariablesReconciled'].some((type) => hasCondition(clusterClass, type, status));
}

/** The class that a Cluster's topology names. */
export function classOf(cluster: KubeObject): ObjectRef | undefined {
  const { className: name, classNamespace: namespace = cluster.metadata.namespace } =
    clusterView.read(cluster);
  return name === undefined ? undefined : { ...Kind.clusterClass, namespace, name };
}

export function usesClass(cluster: KubeObject, clusterClass: ObjectRef): boolean {
  const used = classOf(cluster);
  return used !== undefined && objectKey(used) === objectKey(clusterClass);
}
