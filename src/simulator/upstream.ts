// Where upstream keeps what the simulated controllers read. It is spelt here a second time on purpose: with the
// planner's paths, a wrong one would be wrong on both sides, and no test would see it.
import { Kind } from '../kube/kinds.js';
import { type KubeObject, type ObjectRef, refOf, splitApiVersion } from '../kube/objects.js';
import { objectAt, objectsAt, textAt } from '../support/json.js';

export type Generation = 'v1beta1' | 'v1beta2';

const PATHS = {
  v1beta1: {
    controlPlaneTemplate: 'spec.machineTemplate.infrastructureRef',
    controlPlaneStrategy: 'spec.rolloutStrategy',
    workerStrategy: 'spec.strategy',
    rolloutAfter: 'spec.rolloutAfter',
    upToDateReplicas: 'status.updatedReplicas',
  },
  v1beta2: {
    controlPlaneTemplate: 'spec.machineTemplate.spec.infrastructureRef',
    controlPlaneStrategy: 'spec.rollout.strategy',
    workerStrategy: 'spec.rollout.strategy',
    rolloutAfter: 'spec.rollout.after',
    upToDateReplicas: 'status.upToDateReplicas',
  },
};

export const generationOf = ({ apiVersion }: KubeObject): Generation =>
  apiVersion.endsWith('/v1beta1') ? 'v1beta1' : 'v1beta2';

export const pathsOf = (object: KubeObject) => PATHS[generationOf(object)];

/** What a reference names, in its holder's namespace. */
export function referenceAt(holder: KubeObject, path: string): ObjectRef | undefined {
  const [apiGroup, apiVersion = '', kind, name] = ['apiGroup', 'apiVersion', 'kind', 'name'].map((field) =>
    textAt(objectAt(holder, path), field),
  );
  if (!kind || !name) return undefined;
  return {
    group: apiGroup ?? splitApiVersion(apiVersion).group,
    kind,
    namespace: holder.metadata.namespace,
    name,
  };
}

export function classOf(cluster: KubeObject): ObjectRef | undefined {
  const fields =
    generationOf(cluster) === 'v1beta1'
      ? ['class', 'classNamespace']
      : ['classRef.name', 'classRef.namespace'];
  const [name, namespace = cluster.metadata.namespace] = fields.map((field) =>
    textAt(cluster, `spec.topology.${field}`),
  );
  return name === undefined ? undefined : refOf(Kind.clusterClass, namespace, name);
}

export const WORKER_LISTS = ['machineDeployments', 'machinePools'] as const;
export type WorkerList = (typeof WORKER_LISTS)[number];

/** A class's templates, by `controlPlane` or `machineDeployments[gpu].bootstrap`. */
export function templatesOf(clusterClass: KubeObject): Map<string, { path: string; template?: ObjectRef }> {
  const [workerPart, field] =
    generationOf(clusterClass) === 'v1beta1' ? ['template.', 'ref'] : ['', 'templateRef'];
  const own = ['infrastructure', 'controlPlane', 'controlPlane.machineInfrastructure'].filter((id) =>
    objectAt(clusterClass, `spec.${id}`),
  );
  const workers = WORKER_LISTS.flatMap((list) =>
    objectsAt(clusterClass, `spec.workers.${list}`).flatMap((entry, index) =>
      ['infrastructure', 'bootstrap'].map(
        (part) =>
          [`${list}[${entry.class}].${part}`, `workers.${list}.${index}.${workerPart}${part}`] as const,
      ),
    ),
  );
  return new Map(
    [...own.map((id) => [id, id] as const), ...workers].map(([id, holder]) => {
      const path = `spec.${holder}.${field}`;
      return [id, { path, template: referenceAt(clusterClass, path) }];
    }),
  );
}
