import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import { sum } from '../../support/collections.js';
import { type JsonObject, objectAt, objectsAt, sameJson, textsAt, valueAt } from '../../support/json.js';

const NAME = /^[a-z0-9]([a-z0-9.:-]{0,251}[a-z0-9])?$/;
const KEY = /^([a-z0-9.-]{1,253}\/)?[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;
const LABEL_VALUE = /^([a-z0-9]([\w.-]{0,61}[a-z0-9])?)?$/i;
const DATA_LIMIT = 1024 * 1024;
const ANNOTATIONS_LIMIT = 256 * 1024;

/** By kind, the field that can be set only at creation. */
const FIXED_FIELDS = new Map([
  ['Secret', 'type'],
  ['Deployment', 'spec.selector'],
  ['DaemonSet', 'spec.selector'],
  ['RoleBinding', 'roleRef'],
  ['ClusterRoleBinding', 'roleRef'],
]);

const sizeOf = (members: JsonObject = {}) =>
  sum(Object.values(members).map((value) => Buffer.byteLength(String(value))));

function contentProblem(object: KubeObject): string | undefined {
  const { name, labels = {}, annotations = {} } = object.metadata;
  if (!NAME.test(name)) return 'metadata.name: must be a lowercase RFC 1123 subdomain';
  const badKey = [...Object.keys(labels), ...Object.keys(annotations)].find((key) => !KEY.test(key));
  if (badKey !== undefined) return `metadata: ${badKey} is not a valid key`;
  const badLabel = Object.entries(labels).find(([, value]) => !LABEL_VALUE.test(value));
  if (badLabel) return `metadata.labels: the value of ${badLabel[0]} is not a valid label value`;
  if (sizeOf(annotations) > ANNOTATIONS_LIMIT)
    return `metadata.annotations: more than ${ANNOTATIONS_LIMIT} bytes`;
  if (sizeOf(objectAt(object, 'data')) > DATA_LIMIT) return `data: more than ${DATA_LIMIT} bytes`;
  return undefined;
}

function updateProblem(next: KubeObject, stored: KubeObject): string | undefined {
  const { deletionTimestamp, finalizers = [] } = stored.metadata;
  if (deletionTimestamp && next.metadata.finalizers?.some((name) => !finalizers.includes(name)))
    return 'metadata.finalizers: none can be added to an object that is being deleted';
  const fixed = FIXED_FIELDS.get(next.kind);
  if (fixed && !sameJson(valueAt(stored, fixed), valueAt(next, fixed))) return `${fixed}: field is immutable`;
  if (!isType(next, Kind.crd)) return undefined;
  const versions = objectsAt(next, 'spec.versions').map(({ name }) => name);
  const dropped = textsAt(stored, 'status.storedVersions').find((version) => !versions.includes(version));
  return dropped && `status.storedVersions: ${dropped} must appear in spec.versions`;
}

/** What the API server itself refuses, before any webhook. */
export function validationProblem(next: KubeObject, stored: KubeObject | undefined): string | undefined {
  return contentProblem(next) ?? (stored && updateProblem(next, stored));
}
