import { Kind } from '../../../kube/kinds.js';
import { Label } from '../../../kube/names.js';
import { type KubeObject, type ObjectRef, refTo } from '../../../kube/objects.js';
import { referenceAt } from '../../../model/api-versions.js';
import { slotsOf, type WorkerList, workerSlotId } from '../../../model/cluster-class.js';
import { type JsonObject, objectAt, objectsAt, textAt } from '../../../support/json.js';
import { Index, type Reader } from '../../engine/cache.js';
import { type Pass, Stall } from '../../engine/pass.js';
import { bootstrapTemplateOf, machineTemplateOf } from '../cluster-api/machines.js';
import { patchedContent, type Target } from './patches.js';

export const OWNED = 'topology.cluster.x-k8s.io/owned';

export const WORKER_SORTS = {
  machineDeployments: {
    type: Kind.machineDeployment,
    label: Label.topologyDeployment,
    builtin: 'machineDeployment',
  },
  machinePools: { type: Kind.machinePool, label: Label.topologyPool, builtin: 'machinePool' },
} as const;

/** The control plane or one worker entry of a Cluster's topology, with the object generated for it so far. */
export interface Member {
  list?: WorkerList;
  name: string;
  entry: JsonObject;
  /** What the class says about members of this sort. */
  defaults: JsonObject;
  live?: KubeObject;
}

export interface Blueprint {
  cluster: KubeObject;
  clusterClass: KubeObject;
  controlPlane: Member;
  /** MachineDeployments in list order, then MachinePools. */
  workers: Member[];
}

/** A template of the class, with its content as patched for one member. */
export interface Rendered {
  template: KubeObject;
  content: JsonObject;
}

export function generatedWorkers(cluster: KubeObject, list: WorkerList, reader: Reader): KubeObject[] {
  const { type, label } = WORKER_SORTS[list];
  return reader
    .find(Index.inCluster(type, refTo(cluster)))
    .filter(({ metadata }) => metadata.labels?.[label]);
}

function workersIn(list: WorkerList, cluster: KubeObject, clusterClass: KubeObject, pass: Pass): Member[] {
  const generated = generatedWorkers(cluster, list, pass);
  return objectsAt(cluster, `spec.topology.workers.${list}`).map((entry) => {
    const name = String(entry.name);
    const defaults = objectsAt(clusterClass, `spec.workers.${list}`).find(
      (sort) => sort.class === entry.class,
    );
    if (!defaults) throw new Stall(`worker class ${entry.class} not found in ${clusterClass.metadata.name}`);
    const live = generated.find(({ metadata }) => metadata.labels?.[WORKER_SORTS[list].label] === name);
    return { list, name, entry, defaults, live };
  });
}

export function readBlueprint(cluster: KubeObject, clusterClass: KubeObject, pass: Pass): Blueprint {
  const controlPlane = {
    name: cluster.metadata.name,
    entry: objectAt(cluster, 'spec.topology.controlPlane') ?? {},
    defaults: objectAt(clusterClass, 'spec.controlPlane') ?? {},
    live: pass.get(referenceAt(cluster, 'spec.controlPlaneRef')),
  };
  const workers = (['machineDeployments', 'machinePools'] as const).flatMap((list) =>
    workersIn(list, cluster, clusterClass, pass),
  );
  return { cluster, clusterClass, controlPlane, workers };
}

/** The templates that a member is made from. `kubeadm` is a control plane's own template, or a worker's bootstrap one. */
export type Use = 'machine' | 'kubeadm';

export function templateInUse({ list, live }: Member, use: Use): ObjectRef | undefined {
  if (!live) return undefined;
  if (use === 'machine') return machineTemplateOf(live);
  return list ? bootstrapTemplateOf(live) : refTo(live);
}

function renderSlot(blueprint: Blueprint, slot: string, target: Target, values: JsonObject, pass: Pass) {
  const ref = slotsOf(blueprint.clusterClass).find(({ id }) => id === slot)?.template;
  if (!ref) return undefined;
  const template = pass.require(ref, ref.kind);
  return { template, content: patchedContent(template, blueprint.clusterClass, target, values) };
}

function valuesFor({ cluster, clusterClass }: Blueprint, entry: JsonObject, builtin: JsonObject): JsonObject {
  const { name, namespace } = cluster.metadata;
  const topology = { version: textAt(cluster, 'spec.topology.version'), class: clusterClass.metadata.name };
  const settings = [
    ...objectsAt(cluster, 'spec.topology.variables'),
    ...objectsAt(entry, 'variables.overrides'),
  ];
  return {
    // Later settings win.
    ...Object.fromEntries(settings.map(({ name, value }) => [name, value])),
    builtin: { cluster: { name, namespace, topology }, ...builtin },
  };
}

export function renderInfrastructure(blueprint: Blueprint, pass: Pass): Rendered | undefined {
  return renderSlot(
    blueprint,
    'infrastructure',
    { resource: 'infrastructureCluster' },
    valuesFor(blueprint, {}, {}),
    pass,
  );
}

export function renderMember(
  blueprint: Blueprint,
  member: Member,
  use: Use,
  version: string,
  pass: Pass,
): Rendered | undefined {
  const { list, entry, name } = member;
  const own = { version, replicas: entry.replicas, class: entry.class, topologyName: name };
  if (!list) {
    const slot = use === 'machine' ? 'controlPlane.machineInfrastructure' : 'controlPlane';
    return renderSlot(
      blueprint,
      slot,
      { resource: 'controlPlane' },
      valuesFor(blueprint, entry, { controlPlane: own }),
      pass,
    );
  }
  const { builtin } = WORKER_SORTS[list];
  const workerClass = String(entry.class);
  const slot = workerSlotId(list, workerClass, use === 'machine' ? 'infrastructure' : 'bootstrap');
  return renderSlot(
    blueprint,
    slot,
    { resource: `${builtin}Class`, workerClass },
    valuesFor(blueprint, entry, { [builtin]: own }),
    pass,
  );
}
