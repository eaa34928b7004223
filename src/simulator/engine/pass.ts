import { createHash } from 'node:crypto';
import { failedWith, type KubeApi, type KubeWrite } from '../../kube/api.js';
import {
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  type ResourceType,
  refTo,
} from '../../kube/objects.js';
import { applyMergePatch, type JsonObject, mergePatchBetween } from '../../support/json.js';
import type { ActiveFaults } from '../faults.js';
import type { Log } from '../log.js';
import { isApplied } from '../store/content.js';
import { type Timing, timingFor } from '../timing.js';
import { clusterNameOf, type Generation } from '../upstream.js';
import type { Cache, Reader } from './cache.js';
import { machineBehind } from './machine-behind.js';

export interface ControllerOptions {
  /** One host's whole cycle: provision, join, drain and release. 20 unless given. */
  minutesPerHost?: number;
  /** Decides the generated names, and with them the order in which a group's machines are replaced. */
  seed?: number;
  /** Whether failed Machines are replaced. They are unless this is false. */
  healthChecks?: boolean;
  /** For a snapshot whose inventory is not known: every machine finds a host, and none is named. */
  endlessHosts?: boolean;
  /** What goes in a cluster's kubeconfig Secret. A cluster without one has no Secret and no Node objects. */
  workloadKubeconfig?: (cluster: string) => string | undefined;
}

/** `clusterApi` is the generation in which new Cluster API objects are written. */
export type Settings = ControllerOptions & { clusterApi: Generation };

/** The time of a Machine's host, in place of `minutesPerHost`. */
export type MinutesOf = (machine: KubeObject) => number | undefined;

/** What all passes share. */
export interface World {
  api: KubeApi;
  cache: Cache;
  settings: Settings;
  timing: Timing;
  minutesOf?: MinutesOf;
  faults: ActiveFaults;
  log: Log;
  /**
   * By uid, what the simulator rendered for a generated object, or would have rendered for one from a snapshot. Its
   * renderings are not upstream's, so a new one is compared with this, and not with the object, to find an edit.
   */
  baselines: Map<string | undefined, JsonObject>;
  /** How many names have been generated from each prefix. */
  names: Map<string, number>;
}

export interface Controller {
  manages(type: ResourceType): boolean;
  reconcile(object: KubeObject, pass: Pass): Promise<void>;
}

/** Ends a pass. It is retried after a back-off, or when something that it watched changes. */
export class ReconcileError extends Error {}

/** What a pass watches when it reads the injected faults. */
export const FAULTS = 'faults';
const NAME_LETTERS = 'bcdfghjklmnpqrstvwxz2456789';

/** One call of a controller's `Reconcile` for one object. It is repeated when anything that it read changes. */
export class Pass implements Reader {
  readonly now: number;
  readonly settings: Settings;
  readonly log: Log;
  readonly baselines: World['baselines'];
  readonly latentFaults: ActiveFaults['latent'];
  /** Reads that wake nobody, for what the real controller does not watch. */
  readonly unwatched: Reader;
  /** What this controller remembers of this object from earlier passes. */
  readonly notes: Map<string, unknown>;
  wakeAt = Number.POSITIVE_INFINITY;
  readonly #world: World;
  readonly #object: KubeObject;
  readonly #watch: (subject: string) => void;

  constructor(
    world: World,
    object: KubeObject,
    now: number,
    notes: Pass['notes'],
    watch: (subject: string) => void,
  ) {
    this.#world = world;
    this.#object = object;
    this.#watch = watch;
    this.now = now;
    this.notes = notes;
    this.settings = world.settings;
    this.log = world.log;
    this.baselines = world.baselines;
    this.latentFaults = world.faults.latent;
    this.unwatched = world.cache;
  }

  get timing(): Timing {
    return this.timingOf(this.#object);
  }

  timingOf(object: KubeObject): Timing {
    const { timing, minutesOf, cache } = this.#world;
    const machine = minutesOf && machineBehind(object, cache);
    const minutes = machine && minutesOf(machine);
    return minutes === undefined ? timing : timingFor(minutes);
  }

  get faults(): ActiveFaults {
    this.#watch(FAULTS);
    return this.#world.faults;
  }

  get(ref: ObjectRef | undefined): KubeObject | undefined {
    if (!ref) return undefined;
    const key = objectKey(ref);
    this.#watch(key);
    return this.#world.cache.byKey(key);
  }

  require(ref: ObjectRef | undefined, what: string): KubeObject {
    const object = this.get(ref);
    if (!object) throw new ReconcileError(`${what} ${ref?.name ?? 'reference'} not found`);
    return object;
  }

  find(index: string): KubeObject[] {
    this.#watch(index);
    return this.#world.cache.find(index);
  }

  /** Whether `time` has come. If not, the pass is repeated when it does. */
  reached(time: number): boolean {
    if (time > this.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.now;
  }

  /** Whether `duration` has passed since a pass first asked about `activity`. */
  waited(activity: string, duration: number): boolean {
    const since = Number(this.notes.get(activity) ?? this.now);
    this.notes.set(activity, since);
    return this.reached(since + duration);
  }

  /** A map that lasts from one pass over this object to the next. */
  memory<Value>(name: string): Map<string | undefined, Value> {
    if (!this.notes.has(name)) this.notes.set(name, new Map());
    return this.notes.get(name) as Map<string | undefined, Value>;
  }

  /** Does `work` unless it was last done for the same `occasion`. */
  async once(task: string, occasion: string, work: () => Promise<unknown>): Promise<void> {
    if (this.notes.get(task) === occasion) return;
    await work();
    this.notes.set(task, occasion);
  }

  /** An unused name. It depends on the seed and the prefix, and not on what other objects were doing. */
  generateName(type: ResourceType, namespace: string | undefined, prefix: string): string {
    const series = objectKey({ ...type, namespace, name: prefix });
    const serial = (this.#world.names.get(series) ?? 0) + 1;
    this.#world.names.set(series, serial);
    const bytes = createHash('sha256')
      .update(`${this.settings.seed ?? 0} ${series} ${serial}`)
      .digest();
    const suffix = [...bytes.subarray(0, 5)].map((byte) => NAME_LETTERS[byte % NAME_LETTERS.length]).join('');
    const name = `${prefix.slice(0, 57)}-${suffix}`;
    return this.unwatched.get({ ...type, namespace, name })
      ? this.generateName(type, namespace, prefix)
      : name;
  }

  create(object: KubeObject): Promise<KubeObject> {
    return this.#write({ verb: 'create', object }, object);
  }

  /** Writes nothing if nothing would change. Fails with a conflict if the cached object is stale. */
  async patch(object: KubeObject, patch: JsonObject, subresource?: 'status'): Promise<KubeObject> {
    const latest = this.latest(object);
    if (isApplied(patch, latest)) return latest;
    const { resourceVersion } = latest.metadata;
    const guarded = { ...patch, metadata: applyMergePatch(patch.metadata, { resourceVersion }) };
    return this.#write({ verb: 'patch', ref: refTo(latest), patch: guarded, subresource }, latest);
  }

  async delete(object: KubeObject): Promise<void> {
    if (object.metadata.deletionTimestamp) return;
    const { api, cache } = this.#world;
    await api.write({ verb: 'delete', ref: refTo(object), preconditions: { uid: object.metadata.uid } });
    const remains = await api.get(refTo(object));
    cache.see(remains ?? object, !remains);
  }

  /** Creates the object, or patches the cached one to match it. */
  put(object: KubeObject): Promise<KubeObject> {
    const live = this.unwatched.get(refTo(object));
    return live ? this.patch(live, mergePatchBetween(live, object)) : this.create(object);
  }

  /** Sets annotations, and removes those given as `null`. */
  async annotate(object: KubeObject, annotations: Record<string, string | null>): Promise<void> {
    const present = this.latest(object).metadata.annotations ?? {};
    if (Object.entries(annotations).every(([name, value]) => (present[name] ?? null) === value)) return;
    await this.patch(object, { metadata: { annotations } });
  }

  async addFinalizer(object: KubeObject, finalizer: string): Promise<void> {
    const { finalizers = [], deletionTimestamp } = this.latest(object).metadata;
    if (deletionTimestamp || finalizers.includes(finalizer)) return;
    await this.patch(object, { metadata: { finalizers: [...finalizers, finalizer] } });
  }

  async removeFinalizer(object: KubeObject, finalizer: string): Promise<void> {
    const latest = this.latest(object);
    const { finalizers = [], deletionTimestamp, resourceVersion } = latest.metadata;
    if (!finalizers.includes(finalizer)) return;
    const others = finalizers.filter((name) => name !== finalizer);
    const patch = { metadata: { finalizers: others, resourceVersion } };
    const stored = await this.#world.api.write({ verb: 'patch', ref: refTo(latest), patch });
    this.#world.cache.see(stored ?? latest, deletionTimestamp !== undefined && others.length === 0);
  }

  /** The object with this pass's own writes in it. */
  latest(object: KubeObject): KubeObject {
    return this.#world.cache.byKey(keyOf(object)) ?? object;
  }

  /** For objects that are not cached, on this cluster or a workload cluster. Says whether it created the object. */
  async createIfAbsent(object: KubeObject, api = this.#world.api): Promise<boolean> {
    if (await api.get(refTo(object))) return false;
    await api.write({ verb: 'create', object });
    return true;
  }

  /** The workload cluster that a Machine or a control plane belongs to. */
  async workloadOf(member: KubeObject): Promise<KubeApi | undefined> {
    const [namespace, name] = [member.metadata.namespace ?? 'default', clusterNameOf(member) ?? ''];
    if (this.settings.workloadKubeconfig?.(name) === undefined) return undefined;
    return this.#world.api.workload({ namespace, name }).catch((error) => {
      if (failedWith(error, 'not-found')) return undefined;
      throw error;
    });
  }

  async #write(write: KubeWrite, sent: KubeObject): Promise<KubeObject> {
    const stored = (await this.#world.api.write(write)) ?? sent;
    this.#world.cache.see(stored);
    return stored;
  }
}
