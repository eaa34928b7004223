import { failedWith, type KubeReader, type ListOptions } from '../kube/api.js';
import { type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import { keepsFieldHistory, withoutNoise } from './noise.js';

/** Lists each kind once, however often it is asked for, and notes the kinds that it may not read. */
export class Lister {
  readonly unreadable = new Set<string>();
  readonly #api: KubeReader;
  readonly #lists = new Map<string, Promise<KubeObject[]>>();

  constructor(api: KubeReader) {
    this.#api = api;
  }

  list(
    type: ResourceType,
    options: ListOptions = {},
    isWanted = (_: KubeObject) => true,
  ): Promise<KubeObject[]> {
    const key = `${typeKey(type)}/${options.namespace ?? ''}`;
    const listing = this.#lists.get(key) ?? this.#read(type, options, isWanted);
    this.#lists.set(key, listing);
    return listing;
  }

  /** Everything listed so far. It still holds its secrets. */
  async objects(): Promise<KubeObject[]> {
    return (await Promise.all(this.#lists.values())).flat();
  }

  async #read(
    { group, kind }: ResourceType,
    options: ListOptions,
    isWanted: (object: KubeObject) => boolean,
  ) {
    const managedFields = keepsFieldHistory({ group, kind });
    const objects: KubeObject[] = [];
    try {
      for await (const page of this.#api.pages({ group, kind }, { ...options, managedFields })) {
        for (const object of page.filter(isWanted)) objects.push(withoutNoise(object));
      }
      return objects;
    } catch (error) {
      if (!failedWith(error, 'forbidden')) throw error;
      this.unreadable.add(typeKey({ group, kind }));
      return [];
    }
  }
}
