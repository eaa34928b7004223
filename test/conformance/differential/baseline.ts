import { failedWith, type KubeApi } from '../../../src/kube/api.js';
import { type KubeObject, keyOf, refTo } from '../../../src/kube/objects.js';
import { sameJson } from '../../../src/support/json.js';

/** What an edit can change. A MachineDeployment's revision only ever grows. */
function contentOf({
  spec,
  metadata: { labels, annotations = {}, ownerReferences, deletionTimestamp },
}: KubeObject) {
  const lasting = Object.entries(annotations).filter(([key]) => !key.includes('/revision'));
  return { spec, labels, annotations: Object.fromEntries(lasting), ownerReferences, deletionTimestamp };
}

/** A cluster's objects as they were before any edit, and the way back to that. */
export class Baseline {
  readonly #api: KubeApi;
  readonly #live: () => KubeObject[];
  #saved: KubeObject[];

  constructor(api: KubeApi, live: () => KubeObject[]) {
    this.#api = api;
    this.#live = live;
    this.#saved = live();
  }

  get(key: string): KubeObject | undefined {
    return this.#saved.find((object) => keyOf(object) === key);
  }

  /** The objects that have been changed, deleted or added. */
  strays(): KubeObject[] {
    const live = new Map(this.#live().map((object) => [keyOf(object), object]));
    const isIntact = (object: KubeObject) =>
      live.has(keyOf(object)) && sameJson(contentOf(object), contentOf(live.get(keyOf(object))));
    return [
      ...this.#saved.filter((object) => !isIntact(object)),
      ...[...live.values()].filter((object) => !this.get(keyOf(object))),
    ];
  }

  /** A controller may write at the same moment, so the caller looks for strays again. */
  async restore(stray: KubeObject): Promise<void> {
    try {
      const saved = this.get(keyOf(stray));
      const live = await this.#api.get(refTo(stray));
      const isKept = saved && live && !live.metadata.deletionTimestamp;
      if (live && !isKept) await this.#remove(live);
      if (saved) await this.#overwrite(isKept ? live : await this.#recreate(saved));
    } catch (error) {
      if (!failedWith(error, 'conflict', 'not-found')) throw error;
    }
  }

  async #remove(object: KubeObject): Promise<void> {
    const ref = refTo(object);
    await this.#api.write({ verb: 'delete', ref });
    if (object.metadata.finalizers)
      await this.#api.write({ verb: 'patch', ref, patch: { metadata: { finalizers: null } } });
  }

  /** What it owned is to name its new uid. */
  async #recreate(saved: KubeObject): Promise<KubeObject> {
    const metadata = { ...saved.metadata, uid: undefined, resourceVersion: undefined };
    const made = await this.#api.write({ verb: 'create', object: { ...saved, metadata } });
    this.#saved = JSON.parse(JSON.stringify(this.#saved).replaceAll(saved.metadata.uid, made.metadata.uid));
    return made;
  }

  /** The first write takes over the fields that it changes, and the second gives them back to their managers. */
  async #overwrite(live: KubeObject): Promise<void> {
    const saved = this.get(keyOf(live));
    const isApplied = saved.metadata.managedFields?.some(({ operation }) => operation === 'Apply');
    let { resourceVersion } = live.metadata;
    for (let writes = isApplied ? 2 : 1; writes > 0; ) {
      const object = { ...saved, metadata: { ...saved.metadata, resourceVersion } };
      try {
        ({ resourceVersion } = (await this.#api.write({ verb: 'replace', object })).metadata);
        writes--;
      } catch (error) {
        if (!failedWith(error, 'conflict')) throw error;
        ({ resourceVersion } = (await this.#api.get(refTo(live))).metadata);
      }
    }
  }
}
