import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { UPSTREAMS, WRITTEN_GROUPS } from '../model/upstreams.js';
import { isDefined, uniqueBy } from '../support/collections.js';
import { isObject, type JsonObject, objectAt, objectsAt, textAt } from '../support/json.js';

/** The API groups whose objects refit writes from the user's files. */
const IS_WRITTEN = new RegExp(`(^|\\.)(${WRITTEN_GROUPS})$`);

/** Read and never written, with schemas of several hundred kilobytes. */
const NEVER_WRITTEN = [
  Kind.provider,
  Kind.machine,
  Kind.machineSet,
  ...UPSTREAMS.flatMap(({ readOnly = [] }) => readOnly),
].map(typeKey);

/** The schemas of these kinds' CRDs, where they may be read. */
export async function observeSchemas(api: KubeReader, types: ResourceType[]): Promise<Snapshot['schemas']> {
  const wanted = uniqueBy(types, typeKey).filter(
    (type) => IS_WRITTEN.test(type.group) && !NEVER_WRITTEN.includes(typeKey(type)),
  );
  const crds = await Promise.all(wanted.map((type) => unlessForbidden(readCrd(api, type), () => undefined)));
  return schemasIn(crds.filter(isDefined));
}

/** A CRD is named by its plural, and guessing that costs less than asking for every kind that the server has. */
async function readCrd(api: KubeReader, { group, kind }: ResourceType): Promise<KubeObject | undefined> {
  for (const ending of ['s', 'es', '']) {
    const crd = await api.get({ ...Kind.crd, name: `${kind.toLowerCase()}${ending}.${group}` });
    if (crd) return crd;
  }
  return undefined;
}

/** The schemas of the CRDs among these objects. */
export function schemasIn(objects: readonly KubeObject[]): Snapshot['schemas'] {
  const entries = objects
    .filter((object) => isType(object, Kind.crd))
    .flatMap((crd) => {
      const type = { group: textAt(crd, 'spec.group') ?? '', kind: textAt(crd, 'spec.names.kind') ?? '' };
      const versions = objectsAt(crd, 'spec.versions').flatMap((version) => {
        const spec = objectAt(version, 'schema.openAPIV3Schema.properties.spec');
        return spec && version.served ? [[String(version.name), withoutProse(spec)] as const] : [];
      });
      return versions.length > 0 ? [[typeKey(type), Object.fromEntries(versions)] as const] : [];
    });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Descriptions are most of a schema's weight. */
function withoutProse({ description: _description, ...schema }: JsonObject): JsonObject {
  const { properties, items, additionalProperties } = schema;
  const members = Object.entries(isObject(properties) ? properties : {});
  return {
    ...schema,
    ...(members.length > 0 && {
      properties: Object.fromEntries(
        members.map(([key, each]) => [key, isObject(each) ? withoutProse(each) : each]),
      ),
    }),
    ...(isObject(items) && { items: withoutProse(items) }),
    ...(isObject(additionalProperties) && { additionalProperties: withoutProse(additionalProperties) }),
  };
}
