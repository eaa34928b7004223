import { type KubeObject, type ObjectRef, type ResourceType, refTo, typeKey } from '../kube/objects.js';

/** The objects of one kind, and by namespace and name their places in that list and in the list of all. */
interface Table {
  objects: KubeObject[];
  places: Map<string, Map<string, { inKind: number; inAll: number }>>;
}

/** Objects by identity and by kind, whichever API version they were read in. Of two copies, the later one counts. */
export class Objects {
  readonly all: readonly KubeObject[];
  /** Apply builds this on every turn. Nested maps cost a fraction of what joining a key for each object does. */
  readonly #tables = new Map<string, Table>();

  constructor(objects: readonly KubeObject[]) {
    const all: KubeObject[] = [];
    for (const object of objects) {
      const { namespace = '', name } = object.metadata;
      const table = entryOf(
        this.#tables,
        typeKey(refTo(object)),
        (): Table => ({ objects: [], places: new Map() }),
      );
      const names = entryOf(table.places, namespace, () => new Map());
      const { inKind, inAll } = entryOf(names, name, () => ({
        inKind: table.objects.length,
        inAll: all.length,
      }));
      table.objects[inKind] = object;
      all[inAll] = object;
    }
    this.all = all;
  }

  get(ref: ObjectRef | undefined): KubeObject | undefined {
    const place =
      ref &&
      this.#tables
        .get(typeKey(ref))
        ?.places.get(ref.namespace ?? '')
        ?.get(ref.name);
    return place && this.all[place.inAll];
  }

  ofType(type: ResourceType): readonly KubeObject[] {
    return this.#tables.get(typeKey(type))?.objects ?? [];
  }
}

function entryOf<Value>(map: Map<string, Value>, key: string, make: () => Value): Value {
  const known = map.get(key);
  if (known !== undefined) return known;
  const made = make();
  map.set(key, made);
  return made;
}
