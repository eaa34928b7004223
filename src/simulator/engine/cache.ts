import { EKSA_NAMESPACE, EksaKind, Kind, TinkerbellKind } from '../../kube/kinds.js';
import { Label, TinkerbellLabel } from '../../kube/names.js';
import {
  hasCondition,
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  type ResourceType,
  refTo,
  typeKey,
} from '../../kube/objects.js';
import { textAt } from '../../support/json.js';
import { clusterNameOf } from '../upstream.js';

export type Named = { namespace?: string; name: string };

/** Names of the sets of objects that the cache keeps up to date, like the field indexes of controller-runtime. */
export const Index = {
  all: (type: ResourceType) => typeKey(type),
  ownedBy: (type: ResourceType, owner: Named & { kind: string }) =>
    `${typeKey(type)} of ${owner.kind} ${owner.namespace}/${owner.name}`,
  inCluster: (type: ResourceType, cluster: Named) =>
    `${typeKey(type)} in ${cluster.namespace}/${cluster.name}`,
  controlPlaneOf: (cluster: Named) => `control plane of ${cluster.namespace}/${cluster.name}`,
  eksaClusterOf: (cluster: Named) => `source of ${cluster.namespace}/${cluster.name}`,
  spares: 'spare hardware',
  claimedBy: (machine: Named) => `hardware of ${machine.namespace}/${machine.name}`,
  behindBmc: (bmc: Named) => `hardware behind ${bmc.namespace}/${bmc.name}`,
  claimantsOf: (providerId: string) => `claimants of ${providerId}`,
  unreachableBmcs: 'unreachable BMCs',
};

function hardwareIndexes(hardware: KubeObject): string[] {
  const { namespace, labels = {} } = hardware.metadata;
  const [owner, bmc] = [labels[TinkerbellLabel.owner], textAt(hardware, 'spec.bmcRef.name')];
  const ownerNamespace = labels[TinkerbellLabel.ownerNamespace] ?? namespace;
  return [
    owner === undefined ? Index.spares : Index.claimedBy({ namespace: ownerNamespace, name: owner }),
    ...(bmc ? [Index.behindBmc({ namespace, name: bmc })] : []),
  ];
}

function machineIndexes(machine: KubeObject): string[] {
  const { namespace, labels = {} } = machine.metadata;
  return Label.controlPlane in labels
    ? [Index.controlPlaneOf({ namespace, name: clusterNameOf(machine) ?? '' })]
    : [];
}

const SPECIAL_INDEXES = new Map<string, (object: KubeObject) => string[]>([
  [typeKey(Kind.machine), machineIndexes],
  [typeKey(TinkerbellKind.hardware), hardwareIndexes],
  [
    typeKey(TinkerbellKind.bmc),
    (bmc) => (hasCondition(bmc, 'Contactable', 'False') ? [Index.unreachableBmcs] : []),
  ],
  [
    typeKey(TinkerbellKind.machine),
    (machine) => [Index.claimantsOf(textAt(machine, 'spec.providerID') ?? '')],
  ],
  [
    typeKey(EksaKind.cluster),
    ({ metadata }) => [Index.eksaClusterOf({ namespace: EKSA_NAMESPACE, name: metadata.name })],
  ],
]);

function indexesOf(object: KubeObject): string[] {
  const type = refTo(object);
  const { namespace, ownerReferences = [] } = object.metadata;
  const cluster = clusterNameOf(object);
  return [
    Index.all(type),
    ...ownerReferences.map(({ kind, name }) => Index.ownedBy(type, { kind, namespace, name })),
    ...(cluster ? [Index.inCluster(type, { namespace, name: cluster })] : []),
    ...(SPECIAL_INDEXES.get(typeKey(type))?.(object) ?? []),
  ];
}

export interface Reader {
  get(ref: ObjectRef | undefined): KubeObject | undefined;
  /** The members of one of the sets that `Index` names. */
  find(index: string): KubeObject[];
}

export interface Change {
  key: string;
  before?: KubeObject;
  after?: KubeObject;
  /** The indexes that held the object before, or hold it now. */
  indexes: string[];
}

/** The controllers' copy of the cluster, as an informer keeps one. A cached object is only ever replaced. */
export class Cache implements Reader {
  readonly #entries = new Map<string, { object: KubeObject; indexes: string[] }>();
  readonly #indexes = new Map<string, Map<string, KubeObject>>();
  readonly #onChange: (change: Change) => void;

  constructor(onChange: (change: Change) => void) {
    this.#onChange = onChange;
  }

  get(ref: ObjectRef | undefined): KubeObject | undefined {
    return ref && this.byKey(objectKey(ref));
  }

  byKey(key: string): KubeObject | undefined {
    return this.#entries.get(key)?.object;
  }

  find(index: string): KubeObject[] {
    return [...(this.#indexes.get(index)?.values() ?? [])];
  }

  /** Records an object as the server last gave it. Says whether it had changed. */
  see(object: KubeObject, gone = false): boolean {
    const key = keyOf(object);
    const old = this.#entries.get(key);
    if (gone ? !old : old?.object.metadata.resourceVersion === object.metadata.resourceVersion) return false;
    const indexes = gone ? [] : indexesOf(object);
    const left = old?.indexes.filter((index) => !indexes.includes(index)) ?? [];
    for (const index of left) this.#indexes.get(index)?.delete(key);
    for (const index of indexes)
      this.#indexes.set(index, (this.#indexes.get(index) ?? new Map()).set(key, object));
    if (gone) this.#entries.delete(key);
    else this.#entries.set(key, { object, indexes });
    const after = gone ? undefined : object;
    this.#onChange({ key, before: old?.object, after, indexes: [...left, ...indexes] });
    return true;
  }

  /** `see` for a fresh list of one kind. Objects that it lacks are gone. */
  seeAll(type: ResourceType, objects: KubeObject[]): boolean {
    const listed = new Set(objects.map(keyOf));
    const vanished = this.find(Index.all(type)).filter((object) => !listed.has(keyOf(object)));
    const changes = [
      ...vanished.map((each) => this.see(each, true)),
      ...objects.map((each) => this.see(each)),
    ];
    return changes.includes(true);
  }
}
