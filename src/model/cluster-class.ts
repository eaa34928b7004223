import { Kind } from '../kube/kinds.js';
import { type KubeObject, type ObjectRef, splitApiVersion } from '../kube/objects.js';
import { type JsonObject, listAt, objectAt, textAt } from '../support/json.js';
import { clusterApiVersionOf, pathsOf } from './api-versions.js';

export const WORKER_LISTS = ['machineDeployments', 'machinePools'] as const;
export type WorkerList = (typeof WORKER_LISTS)[number];

/** A place in a ClusterClass that names a template. */
export interface Slot {
  /** The same in both generations and wherever a worker class stands in its list. */
  id: string;
  /** Of the reference, with list items by index. */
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
  const isOld = clusterApiVersionOf(clusterClass) === 'v1beta1';
  const slot = (id: string, holder: string, fixed = true): Slot => {
    const path = `${holder}.${isOld ? 'ref' : 'templateRef'}`;
    const written = objectAt(clusterClass, path);
    const [apiVersion = '', kind, name] = ['apiVersion', 'kind', 'name'].map((key) => textAt(written, key));
    const { namespace } = clusterClass.metadata;
    const template = kind && name ? { ...splitApiVersion(apiVersion), kind, namespace, name } : undefined;
    return { id, path, fixed, written, template };
  };
  const hasMachines = objectAt(clusterClass, 'spec.controlPlane.machineInfrastructure') !== undefined;
  const own = [
    'infrastructure',
    'controlPlane',
    ...(hasMachines ? ['controlPlane.machineInfrastructure'] : []),
  ];
  const workers = WORKER_LISTS.flatMap((list) =>
    listAt(clusterClass, `spec.workers.${list}`).flatMap((entry, index) =>
      (['infrastructure', 'bootstrap'] as const).map((part) =>
        slot(
          workerSlotId(list, textAt(entry, 'class') ?? '', part),
          `spec.workers.${list}.${index}.${isOld ? 'template.' : ''}${part}`,
          part === 'infrastructure',
        ),
      ),
    ),
  );
  return [...own.map((id) => slot(id, `spec.${id}`)), ...workers];
}

/** The class that a Cluster's topology names. */
export function classOf(cluster: KubeObject): ObjectRef | undefined {
  const paths = pathsOf(cluster);
  const name = textAt(cluster, paths.className);
  const namespace = textAt(cluster, paths.classNamespace) ?? cluster.metadata.namespace;
  return name === undefined ? undefined : { ...Kind.clusterClass, namespace, name };
}
