// Where upstream keeps the fields that the simulated controllers read. They are spelt again here on purpose: if the
// planner's paths were reused, a wrong one would be wrong on both sides, and no test would notice.
import { K0sKind, K3sKind, Rke2Kind, TalosKind } from '../kube/control-plane-kinds.js';
import { Kind, KubeadmKind, Metal3Kind } from '../kube/kinds.js';
import { Label } from '../kube/names.js';
import { type KubeObject, type ObjectRef, refOf, splitApiVersion } from '../kube/objects.js';
import { objectAt, objectsAt, textAt, valueAt } from '../support/json.js';
import { parseVersion } from '../support/version.js';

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

export const generationOf = ({ apiVersion }: Pick<KubeObject, 'apiVersion'>): Generation =>
  apiVersion.endsWith('/v1beta1') ? 'v1beta1' : 'v1beta2';

const IN_SPEC = { controlPlaneTemplate: 'spec.infrastructureTemplate' };
const IN_MACHINE_TEMPLATE = { controlPlaneTemplate: PATHS.v1beta1.controlPlaneTemplate };
const ROLLOUT_STRATEGY = { controlPlaneStrategy: PATHS.v1beta1.controlPlaneStrategy };

/** Where the other control planes differ, by kind. Their API versions do not say which contract they follow. */
const OTHER_PATHS: Record<string, Partial<Record<Generation, Partial<typeof PATHS.v1beta1>>>> = {
  [Rke2Kind.controlPlane.kind]: { v1beta2: ROLLOUT_STRATEGY },
  [K3sKind.controlPlane.kind]: {
    v1beta1: { ...IN_SPEC, rolloutAfter: 'spec.upgradeAfter' },
    v1beta2: PATHS.v1beta1,
  },
  [TalosKind.controlPlane.kind]: { v1beta2: { ...IN_SPEC, ...ROLLOUT_STRATEGY } },
  [K0sKind.controlPlane.kind]: { v1beta2: IN_MACHINE_TEMPLATE },
};

export function pathsOf(object: KubeObject) {
  const generation = generationOf(object);
  const own = OTHER_PATHS[object.kind]?.[generation];
  return own ? { ...PATHS[generation], ...own } : PATHS[generation];
}

/** The kinds of control plane that make Machines. */
export const CONTROL_PLANE_KINDS = [KubeadmKind, Rke2Kind, K3sKind, TalosKind, K0sKind].map(
  ({ controlPlane }) => controlPlane,
);

export const makesMachines = (type: { kind: string } | undefined) =>
  CONTROL_PLANE_KINDS.some(({ kind }) => kind === type?.kind);

/** What a reference names, in its holder's namespace. */
function referenceAt(holder: KubeObject, path: string): ObjectRef | undefined {
  const [apiGroup, apiVersion = '', kind, name] = ['apiGroup', 'apiVersion', 'kind', 'name'].map((field) =>
    textAt(objectAt(holder, path), field),
  );
  if (!kind || !name) return undefined;
  const group = apiGroup ?? splitApiVersion(apiVersion).group;
  return { group, kind, namespace: holder.metadata.namespace, name };
}

export const infrastructureOf = (machine: KubeObject) => referenceAt(machine, 'spec.infrastructureRef');
export const controlPlaneOf = (cluster: KubeObject) => referenceAt(cluster, 'spec.controlPlaneRef');

export function machineTemplateOf(group: KubeObject): ObjectRef | undefined {
  const worker = referenceAt(group, 'spec.template.spec.infrastructureRef');
  return worker ?? referenceAt(group, pathsOf(group).controlPlaneTemplate);
}

export function bootstrapTemplateOf(group: KubeObject): ObjectRef | undefined {
  return referenceAt(group, 'spec.template.spec.bootstrap.configRef');
}

/** A field of a control plane's or a MachineDeployment's rollout strategy. */
export function strategyAt(group: KubeObject, path: string) {
  const strategy = makesMachines(group) ? 'controlPlaneStrategy' : 'workerStrategy';
  return valueAt(group, `${pathsOf(group)[strategy]}.${path}`);
}

/** Whether an infrastructure machine is built. The newer contract says so in another field. */
export const isProvisioned = (machine: KubeObject) =>
  valueAt(machine, 'status.ready') === true || valueAt(machine, 'status.initialization.provisioned') === true;

export const provisionedStatus = (machine: KubeObject) =>
  generationOf(machine) === 'v1beta2' && machine.kind === Metal3Kind.machine.kind
    ? { initialization: { provisioned: true } }
    : { ready: true };

export function clusterNameOf(object: KubeObject): string | undefined {
  return textAt(object, 'spec.clusterName') ?? object.metadata.labels?.[Label.cluster];
}

/** The version that a Machine, a control plane or a worker group asks for. */
export function versionOf(object: KubeObject | undefined): string | undefined {
  return textAt(object, 'spec.version') ?? textAt(object, 'spec.template.spec.version');
}

/** Orders versions by minor, then patch. */
export function versionRank(version: string | undefined): number {
  const { minor = 0, patch = 0 } = parseVersion(version) ?? {};
  return minor * 1000 + patch;
}

export function lowestVersion(machines: KubeObject[]): string | undefined {
  return machines.map(versionOf).sort((a, b) => versionRank(a) - versionRank(b))[0];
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
