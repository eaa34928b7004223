import pLimit from 'p-limit';
import { Vault } from '../inputs/vault.js';
import { type KubeReader, type ListOptions, unlessForbidden } from '../kube/api.js';
import { type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import { ARGO_MANAGER_PREFIX } from '../model/gitops.js';
import { redact } from '../secrets/redact.js';
import { keepsFieldHistory, withoutNoise } from './noise.js';

/** Each list needs a connection, and opening one costs more than a short list does. */
const LISTS_AT_ONCE = 6;

/**
 * For the kinds that grow with the number of hosts. Reading them from etcd costs the server five times as much. A
 * stale answer is safe, because apply reads again, without the cache, whatever it relies on.
 */
export const CACHED = { fromCache: true };

type Filter = (object: KubeObject) => boolean;

/** The kinds that RBAC did not allow to be read. */
export class Unreadable extends Set<string> {
  /** Returns the result of a read, or else records its kind and returns undefined. */
  unlessForbidden<Result>(kind: string, reading: Promise<Result>): Promise<Result | undefined> {
    return unlessForbidden(reading, () => void this.add(kind));
  }
}

/** Lists each kind once, however often it is asked for, and redacts each list as it arrives. */
export class Lister {
  /** Everything listed so far. */
  readonly objects: KubeObject[] = [];
  readonly unreadable = new Unreadable();
  /** The hidden text of `objects`. */
  readonly vault = new Vault();
  readonly #api: KubeReader;
  readonly #lists = new Map<string, Promise<KubeObject[]>>();
  readonly #inTurn = pLimit(LISTS_AT_ONCE);

  constructor(api: KubeReader) {
    this.#api = api;
  }

  list({ group, kind }: ResourceType, options: ListOptions = {}, isWanted: Filter = () => true) {
    const type = { group, kind };
    const key = `${typeKey(type)}/${options.namespace ?? ''}`;
    const listing = this.#lists.get(key) ?? this.#inTurn(() => this.#read(type, options, isWanted));
    this.#lists.set(key, listing);
    return listing;
  }

  async #read(type: ResourceType, options: ListOptions, isWanted: Filter): Promise<KubeObject[]> {
    // Where Argo CD tracks by a label, only an object's managed fields show that it applies the object.
    const history = { managedFields: keepsFieldHistory(type), managedFieldsOf: ARGO_MANAGER_PREFIX };
    const reading = this.#api.list(type, { ...options, ...history });
    const listed = (await this.unreadable.unlessForbidden(typeKey(type), reading)) ?? [];
    const objects = listed.filter(isWanted).map((object) => redact(withoutNoise(object), this.vault));
    for (const object of objects) this.objects.push(object);
    return objects;
  }
}
