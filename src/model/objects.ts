import {
  isType,
  type KubeObject,
  type ObjectRef,
  type ResourceType,
  refTo,
  typeKey,
} from '../kube/objects.js';
import { groupBy } from '../support/collections.js';

/** By name, where the objects of one kind and namespace are in the list of all. */
type Places = Map<string, number>;

/**
 * Objects by identity and by kind, whichever API version they were read in. Of two copies, the later one counts. Apply
 * builds this on every turn, so it joins no key for each object, which would cost several times as much.
 */
export class Objects {
  readonly all: readonly KubeObject[];
  readonly #places = new Map<string, Map<string, Places>>();
  readonly #byKind: Map<string, KubeObject[]>;
  readonly #byType = new Map<string, KubeObject[]>();

  constructor(objects: readonly KubeObject[]) {
    const all: KubeObject[] = [];
    let last: { object: KubeObject; places: Places } | undefined;
    for (const object of objects) {
      if (!last || !areNeighbours(last.object, object))
        last = { object, places: this.#placesFor(refTo(object)) };
      const place = last.places.get(object.metadata.name) ?? all.length;
      last.places.set(object.metadata.name, place);
      all[place] = object;
    }
    this.all = all;
    this.#byKind = groupBy(all, ({ kind }) => kind);
  }

  get(ref: ObjectRef | undefined): KubeObject | undefined {
    const place =
      ref &&
      this.#places
        .get(typeKey(ref))
        ?.get(ref.namespace ?? '')
        ?.get(ref.name);
    return place === undefined ? undefined : this.all[place];
  }

  ofType(type: ResourceType): readonly KubeObject[] {
    const found =
      this.#byType.get(typeKey(type)) ??
      (this.#byKind.get(type.kind) ?? []).filter((object) => isType(object, type));
    this.#byType.set(typeKey(type), found);
    return found;
  }

  #placesFor(ref: ObjectRef): Places {
    const byNamespace = this.#places.get(typeKey(ref)) ?? new Map<string, Places>();
    const places = byNamespace.get(ref.namespace ?? '') ?? new Map();
    this.#places.set(typeKey(ref), byNamespace.set(ref.namespace ?? '', places));
    return places;
  }
}

function areNeighbours(a: KubeObject, b: KubeObject): boolean {
  return a.kind === b.kind && a.apiVersion === b.apiVersion && a.metadata.namespace === b.metadata.namespace;
}
