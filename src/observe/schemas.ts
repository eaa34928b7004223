import { crdView } from '../api/kubernetes.js';
import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { instanceKind, isType, type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { UPSTREAMS, WRITTEN_GROUPS } from '../model/upstreams.js';
import { isDefined, uniqueBy } from '../support/collections.js';
import { isObject, type Json, type JsonObject, mapMembers, objectAt } from '../support/json.js';

/** The API groups whose objects refit writes from the user's files. */
const IS_WRITTEN = new RegExp(`(^|\\.)(${WRITTEN_GROUPS})$`);

/** Read and never written, with schemas of several hundred kilobytes. */
const NEVER_WRITTEN = [
  Kind.provider,
  Kind.machine,
  Kind.machineSet,
  ...UPSTREAMS.flatMap(({ readOnly = [] }) => readOnly),
].map(typeKey);

/** A class turns such a template into an object of another kind, which its patches must fit. */
const withInstance = (type: ResourceType) =>
  /(Cluster|ControlPlane|MachinePool)Template$/.test(type.kind)
    ? [type, { ...type, kind: instanceKind(type) }]
    : [type];

/** Reads the schemas of these kinds' CRDs, skipping any that RBAC forbids. */
export async function observeSchemas(api: KubeReader, types: ResourceType[]): Promise<Snapshot['schemas']> {
  const wanted = uniqueBy(types.flatMap(withInstance), typeKey).filter(
    (type) => IS_WRITTEN.test(type.group) && !NEVER_WRITTEN.includes(typeKey(type)),
  );
  const crds = await Promise.all(wanted.map((type) => unlessForbidden(readCrd(api, type), () => undefined)));
  return schemasIn(crds.filter(isDefined));
}

/** A CRD's name has its kind's plural. Guessing that is cheaper than discovering every kind that the server has. */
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
    .map(crdView.read)
    .flatMap(({ group = '', kind = '', versions }) => {
      const specs = versions.flatMap(({ name, isServed, schema }) => {
        const spec = objectAt(schema, 'properties.spec');
        return spec && isServed ? [[String(name), withoutDescriptions(spec)] as const] : [];
      });
      return specs.length > 0 ? [[typeKey({ group, kind }), Object.fromEntries(specs)] as const] : [];
    });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Descriptions are most of a schema's size. */
function withoutDescriptions({ description: _description, ...schema }: JsonObject): JsonObject {
  const inner = (member: Json) => (isObject(member) ? withoutDescriptions(member) : member);
  return mapMembers(schema, (member, key) => {
    if (key === 'properties' && isObject(member)) return mapMembers(member, inner);
    return key === 'items' || key === 'additionalProperties' ? inner(member) : member;
  });
}
