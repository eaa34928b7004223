import {
  type KubeApi,
  KubeError,
  type KubeWrite,
  type ListOptions,
  type ServedType,
} from '../../kube/api.js';
import { Kind } from '../../kube/kinds.js';
import {
  isType,
  type KubeObject,
  type Metadata,
  type ObjectRef,
  objectName,
  type ResourceType,
  refTo,
  typeKey,
} from '../../kube/objects.js';
import { isDefined } from '../../support/collections.js';
import { type JsonObject, keysOfBoth, sameJson, textAt } from '../../support/json.js';
import type { Generation } from '../upstream.js';
import {
  abandonedFields,
  patched,
  timestamp,
  transmitted,
  withSecretDefaults,
  withStoredVersion,
} from './content.js';
import { countsGenerations, isBuiltIn, isNamespaced, servedTypes } from './served.js';
import { Table } from './table.js';
import { validationProblem } from './validation.js';

interface MemoryOptions {
  now?: () => number;
  clusterApi?: Generation;
  /** Stands in for mutating webhooks: gives what is stored for a write. */
  defaulting?: (object: KubeObject) => KubeObject;
  /** Stands in for validating webhooks: gives the reasons to refuse a write. */
  admission?: (next: KubeObject, stored: KubeObject | undefined) => string[];
  /** Takes every namespace to exist. A snapshot does not say which do. */
  anyNamespace?: boolean;
  /** Unlike `onChange`, it also hears of what the workload clusters store. */
  onStore?: Listener;
}

type Listener = (object: KubeObject, gone: boolean) => void;
type Guard = { uid?: string; resourceVersion?: string };

const slotOf = (ref: ObjectRef) => `${isNamespaced(ref) ? (ref.namespace ?? 'default') : ''}/${ref.name}`;
const managerKey = ({ metadata }: KubeObject, manager = '') => `${metadata.uid} ${manager}`;

export function namespaceObject(name: string, uid?: string): KubeObject {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name, uid } };
}

/** An API server in memory. A stored object is never changed, only replaced, so reads copy nothing. */
export class MemoryApi implements KubeApi {
  readonly #options: MemoryOptions;
  readonly #tables = new Map<string, Table>();
  /** By `managerKey`, what a field manager last applied to an object. */
  readonly #applied = new Map<string, JsonObject>();
  readonly #workloads = new Map<string, MemoryApi>();
  readonly #listeners: Listener[] = [];
  #revision = 0;

  constructor(options: MemoryOptions = {}) {
    this.#options = options;
    this.load([namespaceObject('default'), namespaceObject('kube-system')]);
  }

  /** Puts objects in as they are, status and all, as a restore from backup would. */
  load(objects: readonly KubeObject[]): void {
    for (const given of objects) {
      const object = withSecretDefaults(transmitted(given));
      const fresh = this.#newMetadata(object);
      const { uid, generation, creationTimestamp, deletionTimestamp } = { ...fresh, ...object.metadata };
      if (fresh.namespace && !this.#hasNamespace(fresh.namespace))
        this.load([namespaceObject(fresh.namespace)]);
      const metadata = { ...fresh, uid: uid || fresh.uid, generation, creationTimestamp, deletionTimestamp };
      this.#store({ ...object, metadata });
    }
  }

  onChange(listener: Listener): void {
    this.#listeners.push(listener);
  }

  /** Everything stored, of one kind or of all, in the order in which a server lists. */
  objects(type?: ResourceType): readonly KubeObject[] {
    if (type) return this.#tables.get(typeKey(type))?.list() ?? [];
    return [...this.#tables.values()].flatMap((table) => table.list());
  }

  async list(type: ResourceType, options: ListOptions = {}): Promise<KubeObject[]> {
    const found = this.#tables.get(typeKey(type))?.list(options) ?? [];
    if (!options.metadataOnly) return found;
    return found.map(({ apiVersion, kind, metadata }) => ({ apiVersion, kind, metadata }));
  }

  async *pages(type: ResourceType, options?: ListOptions): AsyncIterable<KubeObject[]> {
    yield await this.list(type, options);
  }

  async get(ref: ObjectRef): Promise<KubeObject | undefined> {
    return this.#find(ref);
  }

  async discover(): Promise<ServedType[]> {
    const samples = [...this.#tables.values()].map((table) => table.list()[0]).filter(isDefined);
    return servedTypes(samples.map(refTo), this.#options.clusterApi ?? 'v1beta2');
  }

  async workload({ namespace, name }: { namespace: string; name: string }): Promise<MemoryApi> {
    if (!this.#find({ ...Kind.secret, namespace, name: `${name}-kubeconfig` })) {
      throw new KubeError('not-found', `Secret ${namespace}/${name}-kubeconfig does not exist.`);
    }
    return this.workloadStore(`${namespace}/${name}`);
  }

  /** The store behind `workload`, by `namespace/name`, whether or not its kubeconfig exists yet. */
  workloadStore(cluster: string): MemoryApi {
    const { now, onStore } = this.#options;
    const store = this.#workloads.get(cluster) ?? new MemoryApi({ now, onStore, anyNamespace: true });
    this.#workloads.set(cluster, store);
    return store;
  }

  async write(write: KubeWrite): Promise<KubeObject | undefined> {
    const ref = 'ref' in write ? write.ref : refTo(write.object);
    const stored = this.#find(ref);
    let next = this.#outcome(write, ref, stored);
    if (next && !write.dryRun) {
      if (write.verb === 'delete' && isType(next, Kind.crd)) this.#deleteInstances(next);
      if (write.verb === 'apply')
        this.#applied.set(managerKey(next, write.fieldManager), transmitted(write.object));
      if (next !== stored) next = this.#store(next);
    }
    return write.verb === 'delete' ? undefined : next;
  }

  #deleteInstances(crd: KubeObject): void {
    const type = { group: textAt(crd, 'spec.group') ?? '', kind: textAt(crd, 'spec.names.kind') ?? '' };
    const present = this.objects(type).filter(({ metadata }) => !metadata.deletionTimestamp);
    for (const object of present) this.#store(this.#markedForDeletion(object));
  }

  #outcome(write: KubeWrite, ref: ObjectRef, stored: KubeObject | undefined): KubeObject | undefined {
    if (write.verb === 'delete') return stored && this.#markedForDeletion(stored, write.preconditions);
    if (!stored) {
      if (write.verb === 'create' && write.object.metadata.resourceVersion) {
        throw new KubeError('unavailable', 'resourceVersion should not be set on objects to be created');
      }
      if (write.verb === 'apply' && write.object.metadata.uid) {
        throw new KubeError('conflict', `${objectName(ref)} has been deleted.`);
      }
      if (write.verb === 'create' || write.verb === 'apply') return this.#created(transmitted(write.object));
      throw new KubeError('not-found', `${objectName(ref)} does not exist.`);
    }
    switch (write.verb) {
      case 'create':
        throw new KubeError('conflict', `${objectName(ref)} already exists.`);
      case 'replace':
        if (!isBuiltIn(ref) && !write.object.metadata.resourceVersion) {
          throw invalid(stored, ['metadata.resourceVersion: must be specified for an update']);
        }
        return this.#updated(stored, transmitted(write.object));
      case 'apply': {
        const before = this.#applied.get(managerKey(stored, write.fieldManager)) ?? {};
        const trimmed = patched(stored, abandonedFields(stored, before, write.object));
        return this.#updated(stored, patched(trimmed, transmitted(write.object)));
      }
      case 'patch': {
        const next = patched(stored, transmitted(write.patch));
        return write.subresource ? withStatus(stored, next) : this.#updated(stored, next);
      }
    }
  }

  #created(object: KubeObject): KubeObject {
    const metadata = this.#newMetadata(object);
    if (metadata.namespace && !this.#options.anyNamespace && !this.#hasNamespace(metadata.namespace)) {
      throw new KubeError('not-found', `Namespace/${metadata.namespace} does not exist.`);
    }
    // A kubelet registers its Node with a status. Every other status has to come through the subresource.
    const { status: _, ...withoutStatus } = object;
    const content = isType(object, Kind.node) ? object : withoutStatus;
    return this.#admitted(this.#defaulted({ ...content, metadata }), undefined);
  }

  #updated(stored: KubeObject, written: KubeObject): KubeObject {
    checkGuard(stored, written.metadata);
    const { name, namespace, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp } =
      stored.metadata;
    const owned = { name, namespace, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp };
    const next = this.#defaulted({
      ...written,
      apiVersion: stored.apiVersion,
      kind: stored.kind,
      metadata: { ...withoutEmptyMembers(written.metadata), ...owned },
      status: stored.status,
    });
    if (sameJson(stored, next)) return stored;
    const edited = keysOfBoth(stored, next).some(
      (key) => key !== 'metadata' && !sameJson(stored[key], next[key]),
    );
    if (edited && generation !== undefined) next.metadata.generation = generation + 1;
    return this.#admitted(next, stored);
  }

  #markedForDeletion(stored: KubeObject, guard: Guard = {}): KubeObject {
    checkGuard(stored, guard);
    const { deletionTimestamp, generation } = stored.metadata;
    if (deletionTimestamp) return stored;
    const mark = { deletionTimestamp: this.#timestamp(), generation: generation && generation + 1 };
    return { ...stored, metadata: { ...stored.metadata, ...mark } };
  }

  #defaulted(object: KubeObject): KubeObject {
    return withSecretDefaults(this.#options.defaulting?.(object) ?? object);
  }

  #admitted(next: KubeObject, stored: KubeObject | undefined): KubeObject {
    const problems = [validationProblem(next, stored), ...(this.#options.admission?.(next, stored) ?? [])];
    if (problems.some(isDefined)) throw invalid(next, problems.filter(isDefined));
    return withStoredVersion(next);
  }

  #newMetadata(object: KubeObject): Metadata {
    const ref = refTo(object);
    return {
      ...withoutEmptyMembers(object.metadata),
      namespace: isNamespaced(ref) ? (ref.namespace ?? 'default') : undefined,
      uid: `00000000-0000-4000-8000-${String(++this.#revision).padStart(12, '0')}`,
      generation: countsGenerations(ref) ? 1 : undefined,
      creationTimestamp: this.#timestamp(),
      deletionTimestamp: undefined,
    };
  }

  #store(given: KubeObject): KubeObject {
    const object = definedPart(given);
    object.metadata = definedPart(given.metadata);
    const ref = refTo(object);
    const type = typeKey(ref);
    const table = this.#tables.get(type) ?? new Table();
    const gone = object.metadata.deletionTimestamp !== undefined && !object.metadata.finalizers?.length;
    object.metadata.resourceVersion = String(++this.#revision);
    table.set(slotOf(ref), gone ? undefined : object);
    this.#tables.set(type, table);
    this.#options.onStore?.(object, gone);
    for (const listener of this.#listeners) listener(object, gone);
    return object;
  }

  #find(ref: ObjectRef): KubeObject | undefined {
    return this.#tables.get(typeKey(ref))?.get(slotOf(ref));
  }

  #hasNamespace(name: string): boolean {
    return this.#find({ ...Kind.namespace, name }) !== undefined;
  }

  #timestamp(): string {
    return timestamp((this.#options.now ?? Date.now)());
  }
}

function withStatus(stored: KubeObject, written: KubeObject): KubeObject {
  checkGuard(stored, written.metadata);
  if (sameJson(stored.status, written.status)) return stored;
  return { ...stored, status: written.status };
}

function checkGuard(stored: KubeObject, guard: Guard): void {
  for (const field of ['resourceVersion', 'uid'] as const) {
    if (guard[field] && guard[field] !== stored.metadata[field]) {
      throw new KubeError('conflict', `${objectName(stored)} has been modified: its ${field} differs.`);
    }
  }
}

function invalid(object: KubeObject, problems: string[]): KubeError {
  return new KubeError('invalid', `${objectName(object)} is invalid: ${problems.join('; ')}`);
}

function withoutEmptyMembers(metadata: Metadata): Metadata {
  const result = { ...metadata };
  for (const member of ['labels', 'annotations', 'finalizers', 'ownerReferences'] as const) {
    if (result[member] && Object.keys(result[member]).length === 0) result[member] = undefined;
  }
  return result;
}

/** Copied key by key, so that objects of one shape share a hidden class in V8, as parsed ones do. */
function definedPart<Value extends JsonObject>(object: Value): Value {
  const copy: JsonObject = {};
  for (const key in object) if (object[key] !== undefined) copy[key] = object[key];
  return copy as Value;
}
