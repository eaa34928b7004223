import pLimit from 'p-limit';
import { Vault } from '../inputs/vault.js';
import { type KubeReader, type ListOptions, unlessForbidden } from '../kube/api.js';
import { type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import { redact } from '../secrets/redact.js';
import { keepsFieldHistory, withoutNoise } from './noise.js';

/** Each needs a connection, and opening one costs both sides more than a short list does. */
const LISTS_AT_ONCE = 6;

type Filter = (object: KubeObject) => boolean;

/** Lists each kind once, however often it is asked for, and redacts each list as it arrives. */
export class Lister {
  /** Everything listed so far. */
  readonly objects: KubeObject[] = [];
  /** The kinds that it was not allowed to list. */
  readonly unreadable = new Set<string>();
  /** Their hidden text. */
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
    const listing =
      this.#lists.get(key) ??
      unlessForbidden(
        this.#inTurn(() => this.#read(type, options, isWanted)),
        () => this.#noteUnreadable(type),
      );
    this.#lists.set(key, listing);
    return listing;
  }

  async #read(type: ResourceType, options: ListOptions, isWanted: Filter): Promise<KubeObject[]> {
    const listed = await this.#api.list(type, { ...options, managedFields: keepsFieldHistory(type) });
    return listed.filter(isWanted).map((object) => this.#admit(withoutNoise(object)));
  }

  #admit(original: KubeObject): KubeObject {
    const object = redact(original, this.vault);
    this.objects.push(object);
    return object;
  }

  #noteUnreadable(type: ResourceType): KubeObject[] {
    this.unreadable.add(typeKey(type));
    return [];
  }
}
