import {
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  type ResourceType,
  refTo,
  typeKey,
} from '../kube/objects.js';
import { groupBy } from '../support/collections.js';

/** Objects by identity and by kind, whichever API version they were read in. */
export class Objects {
  readonly all: readonly KubeObject[];
  readonly #byKey = new Map<string, KubeObject>();
  readonly #byType: Map<string, KubeObject[]>;

  constructor(objects: readonly KubeObject[]) {
    for (const object of objects) this.#byKey.set(keyOf(object), object);
    this.all = [...this.#byKey.values()];
    this.#byType = groupBy(this.all, (object) => typeKey(refTo(object)));
  }

  get(ref: ObjectRef | undefined): KubeObject | undefined {
    return ref && this.#byKey.get(objectKey(ref));
  }

  ofType(type: ResourceType): readonly KubeObject[] {
    return this.#byType.get(typeKey(type)) ?? [];
  }
}
