import { Kind, KubeadmKind } from '../../../kube/kinds.js';
import { Annotation, Label } from '../../../kube/names.js';
import { type KubeObject, type ObjectRef, refTo } from '../../../kube/objects.js';
import { type JsonObject, objectAt, objectsAt, textAt, textMap, valueAt } from '../../../support/json.js';
import { Index, type Reader } from '../../engine/cache.js';
import { type Pass, ReconcileError } from '../../engine/pass.js';
import {
  bootstrapTemplateOf,
  controlPlaneOf,
  machineTemplateOf,
  templatesOf,
  WORKER_LISTS,
  type WorkerList,
} from '../../upstream.js';
import { type Proven, patchedContent, type Target } from './patches.js';

export const WORKER_KINDS = {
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
  /** What the class says about members of this worker class, or about the control plane. */
  defaults: JsonObject;
  live?: KubeObject;
  newNames: Partial<Record<Use | 'group', string>>;
}

/** What one pass over a Cluster's topology works with. See `exp/topology/scope/`. */
export interface Scope {
  pass: Pass;
  cluster: KubeObject;
  clusterClass: KubeObject;
  controlPlane: Member;
  /** MachineDeployments in list order, then MachinePools. */
  workers: Member[];
  proven: Proven;
}

/** A template of the class, with its content as patched for one member. */
export interface Rendered {
  template: KubeObject;
  content: JsonObject;
}

export function generatedWorkers(cluster: KubeObject, list: WorkerList, reader: Reader): KubeObject[] {
  const { type, label } = WORKER_KINDS[list];
  return reader
    .find(Index.inCluster(type, refTo(cluster)))
    .filter(({ metadata }) => metadata.labels?.[label]);
}

function workersIn(list: WorkerList, cluster: KubeObject, clusterClass: KubeObject, pass: Pass): Member[] {
  const generated = generatedWorkers(cluster, list, pass);
  const classes = objectsAt(clusterClass, `spec.workers.${list}`);
  return objectsAt(cluster, `spec.topology.workers.${list}`).map((entry) => {
    const name = String(entry.name);
    const defaults = classes.find((each) => each.class === entry.class);
    if (!defaults)
      throw new ReconcileError(`worker class ${entry.class} not found in ${clusterClass.metadata.name}`);
    const live = generated.find(({ metadata }) => metadata.labels?.[WORKER_KINDS[list].label] === name);
    return { list, name, entry, defaults, live, newNames: {} };
  });
}

export function readScope(cluster: KubeObject, clusterClass: KubeObject, proven: Proven, pass: Pass): Scope {
  const controlPlane = {
    name: cluster.metadata.name,
    entry: objectAt(cluster, 'spec.topology.controlPlane') ?? {},
    defaults: objectAt(clusterClass, 'spec.controlPlane') ?? {},
    live: pass.get(controlPlaneOf(cluster)),
    newNames: {},
  };
  const workers = WORKER_LISTS.flatMap((list) => workersIn(list, cluster, clusterClass, pass));
  return { pass, cluster, clusterClass, controlPlane, workers, proven };
}

/** The templates that a member is made from. `kubeadm` is a control plane's own template, or a worker's bootstrap one. */
export type Use = 'machine' | 'kubeadm';

export function templateInUse({ list, live }: Member, use: Use): ObjectRef | undefined {
  if (!live) return undefined;
  if (use === 'machine') return machineTemplateOf(live);
  return list ? bootstrapTemplateOf(live) : refTo(live);
}

function slotOf({ list, entry }: Member, use: Use): string {
  if (!list) return use === 'machine' ? 'controlPlane.machineInfrastructure' : 'controlPlane';
  return `${list}[${entry.class}].${use === 'machine' ? 'infrastructure' : 'bootstrap'}`;
}

/** The name of a member's object or template. A patch may read it, so one that is yet to be made is named first. */
export function nameOf(scope: Scope, member: Member, part: Use | 'group'): string {
  const { cluster, clusterClass, pass } = scope;
  const { list, name, live, newNames } = member;
  const present = part === 'group' ? live?.metadata.name : templateInUse(member, part)?.name;
  if (present) return present;
  const groupType = list ? WORKER_KINDS[list].type : KubeadmKind.controlPlane;
  const type =
    (part !== 'group' && templatesOf(clusterClass).get(slotOf(member, part))?.template) || groupType;
  const prefix = list ? `${cluster.metadata.name}-${name}` : name;
  newNames[part] ??= pass.generateName(type, cluster.metadata.namespace, prefix);
  return newNames[part];
}

/** The labels and annotations of a member's object: its class's, with the topology's over them. */
export function metadataOf({ cluster }: Scope, { list, name, entry, defaults }: Member) {
  const inherited = (field: string) => ({
    ...textMap(objectAt(defaults, `template.metadata.${field}`) ?? objectAt(defaults, `metadata.${field}`)),
    ...textMap(objectAt(entry, `metadata.${field}`)),
  });
  const matchLabels = {
    [Label.cluster]: cluster.metadata.name,
    [Label.topologyOwned]: '',
    ...(list && { [WORKER_KINDS[list].label]: name }),
  };
  const annotations = Object.entries(inherited('annotations')).filter(
    ([key]) => !key.startsWith('topology.'),
  );
  const metadata = {
    labels: { ...inherited('labels'), ...matchLabels },
    annotations: annotations.length > 0 ? Object.fromEntries(annotations) : undefined,
  };
  return { metadata, matchLabels };
}

function renderSlot(scope: Scope, slot: string, target: Target, values: JsonObject) {
  const { clusterClass, proven, pass } = scope;
  const ref = templatesOf(clusterClass).get(slot)?.template;
  if (!ref) return undefined;
  // Upstream does not watch a class's templates, so an edit to one waits for whatever else wakes the controller.
  const template = pass.unwatched.get(ref) ?? pass.require(ref, ref.kind);
  return { template, content: patchedContent(template, clusterClass, { target, values, proven }) };
}

/** See `Global` in `patches/variables/variables.go`. */
function clusterBuiltins({ cluster, clusterClass }: Scope): JsonObject {
  const { name, namespace, uid, labels } = cluster.metadata;
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = cluster.metadata.annotations ?? {};
  const classRef = { name: clusterClass.metadata.name, namespace: clusterClass.metadata.namespace };
  const network = (path: string) => valueAt(cluster, `spec.clusterNetwork.${path}`);
  return {
    name,
    namespace,
    uid,
    metadata: { labels: { ...labels, [Label.cluster]: name, [Label.topologyOwned]: '' }, annotations },
    topology: {
      version: textAt(cluster, 'spec.topology.version'),
      class: classRef.name,
      classNamespace: classRef.namespace,
      classRef,
    },
    network: {
      serviceDomain: network('serviceDomain'),
      services: network('services.cidrBlocks'),
      pods: network('pods.cidrBlocks'),
      ipFamily: 'IPv4',
    },
  };
}

function valuesFor(scope: Scope, entry: JsonObject, builtin: JsonObject): JsonObject {
  const settings = [
    ...objectsAt(scope.cluster, 'spec.topology.variables'),
    ...objectsAt(entry, 'variables.overrides'),
  ];
  return {
    // Later settings win.
    ...Object.fromEntries(settings.map(({ name, value }) => [name, value])),
    builtin: { cluster: clusterBuiltins(scope), ...builtin },
  };
}

export function renderInfrastructure(scope: Scope): Rendered | undefined {
  return renderSlot(scope, 'infrastructure', { resource: 'infrastructureCluster' }, valuesFor(scope, {}, {}));
}

export function renderMember(scope: Scope, member: Member, use: Use, version: string): Rendered | undefined {
  const { list, entry, name } = member;
  const named = (part: Use | 'group') => ({ name: nameOf(scope, member, part) });
  const { metadata } = metadataOf(scope, member);
  const common = { ...named('group'), version, replicas: entry.replicas, metadata };
  const infrastructureRef = named('machine');
  const render = (target: Target, builtin: JsonObject) =>
    renderSlot(scope, slotOf(member, use), target, valuesFor(scope, entry, builtin));
  if (!list) {
    const controlPlane = { ...common, machineTemplate: { infrastructureRef } };
    return render({ resource: 'controlPlane' }, { controlPlane });
  }
  const { builtin } = WORKER_KINDS[list];
  const workerClass = String(entry.class);
  const bootstrap = { configRef: named('kubeadm') };
  return render(
    { resource: `${builtin}Class`, workerClass },
    { [builtin]: { ...common, class: workerClass, topologyName: name, infrastructureRef, bootstrap } },
  );
}
