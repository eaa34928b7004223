import type { ListOptions } from '../../kube/api.js';
import type { KubeObject } from '../../kube/objects.js';
import { sortedBy } from '../../support/collections.js';
import { listFilter } from './selectors.js';

/** A drain asks for the pods of one Node, and never again, so only the latest lists are kept. */
const MOST_LISTS = 32;

/** The answer to one list request. Every write updates it, so that a poll does not filter and sort its kind again. */
class List {
  readonly #includes: (object: KubeObject) => boolean;
  readonly #slots: string[];
  readonly objects: KubeObject[];

  constructor(options: ListOptions, stored: ReadonlyMap<string, KubeObject>) {
    this.#includes = listFilter(options);
    const included = [...stored].filter(([, object]) => this.#includes(object));
    const sorted = sortedBy(included, ([slot]) => slot);
    this.#slots = sorted.map(([slot]) => slot);
    this.objects = sorted.map(([, object]) => object);
  }

  set(slot: string, object: KubeObject | undefined): void {
    const index = this.#placeOf(slot);
    const replaced = this.#slots[index] === slot ? 1 : 0;
    const added = object && this.#includes(object) ? [object] : [];
    this.objects.splice(index, replaced, ...added);
    this.#slots.splice(index, replaced, ...added.map(() => slot));
  }

  #placeOf(slot: string): number {
    let [low, high] = [0, this.#slots.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#slots[middle] ?? slot) < slot) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** The stored objects of one kind. A slot is `namespace/name`, by which a server orders its lists. */
export class Table {
  readonly #objects = new Map<string, KubeObject>();
  /** By request, the one asked for longest ago first. */
  readonly #lists = new Map<string, List>();

  get(slot: string): KubeObject | undefined {
    return this.#objects.get(slot);
  }

  /** Without an object, it empties the slot. */
  set(slot: string, object: KubeObject | undefined): void {
    if (object) this.#objects.set(slot, object);
    else this.#objects.delete(slot);
    for (const list of this.#lists.values()) list.set(slot, object);
  }

  list({ namespace, labelSelector, fieldSelector }: ListOptions = {}): KubeObject[] {
    const options = { namespace, labelSelector, fieldSelector };
    const request = JSON.stringify(options);
    const list = this.#lists.get(request) ?? new List(options, this.#objects);
    this.#lists.delete(request);
    this.#lists.set(request, list);
    const [oldest] = this.#lists.keys();
    if (oldest && this.#lists.size > MOST_LISTS) this.#lists.delete(oldest);
    return [...list.objects];
  }
}
