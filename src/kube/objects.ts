import { isObject, type Json, type JsonObject, textAt, valueAt } from '../support/json.js';
import { memoized } from '../support/memoized.js';

export type OwnerReference = {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
};

export type Metadata = {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: JsonObject[];
};

export type KubeObject = {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: Json | undefined;
};

/** Without a version, the one that the server stores is meant. The core group is `''`. */
export type ResourceType = { group: string; kind: string; version?: string };
export type ObjectRef = ResourceType & { namespace?: string; name: string };

export const splitApiVersion = memoized((apiVersion): Readonly<{ group: string; version: string }> => {
  const slash = apiVersion.indexOf('/');
  return { group: slash < 0 ? '' : apiVersion.slice(0, slash), version: apiVersion.slice(slash + 1) };
});

export function refTo({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  // Not spread: that is much slower, and this runs several times for every object of a fleet.
  const { group, version } = splitApiVersion(apiVersion);
  return { group, version, kind, namespace: metadata.namespace, name: metadata.name };
}

export function refOf({ group, kind }: ResourceType, namespace: string | undefined, name: string): ObjectRef {
  return { group, kind, namespace, name };
}

export function isType(object: KubeObject, type: ResourceType): boolean {
  return object.kind === type.kind && splitApiVersion(object.apiVersion).group === type.group;
}

// A text that was joined once is much cheaper to look up than one that is joined anew for every object.
const typeKeys = memoized((kind) => memoized((group) => (group === '' ? kind : `${kind}.${group}`)));

/** `Machine.bmc.tinkerbell.org`: three unrelated kinds are called Machine, so the group is part of it. */
export function typeKey({ group, kind }: ResourceType): string {
  return typeKeys(kind)(group);
}

/** An object's identity, whichever API version it is read in. */
export function objectKey(ref: ObjectRef): string {
  return `${typeKey(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

export function keyOf(object: KubeObject): string {
  return objectKey(refTo(object));
}

/** `Cluster/prod`, as messages and diffs name an object. */
export function objectName(target: KubeObject | { kind: string; name: string }): string {
  return `${target.kind}/${'metadata' in target ? target.metadata.name : target.name}`;
}

export interface Condition {
  status?: string;
  reason?: string;
  message?: string;
}

/** Cluster API v1beta1 keeps its new-style conditions under `status.v1beta2`. */
function writtenCondition(object: KubeObject | undefined, type: string): JsonObject | undefined {
  const status = object?.status;
  if (!isObject(status)) return undefined;
  const find = (list: Json | undefined) =>
    Array.isArray(list)
      ? list.find((each): each is JsonObject => isObject(each) && each.type === type)
      : undefined;
  return find(status.conditions) ?? find(valueAt(status.v1beta2, 'conditions'));
}

export function conditionOf(object: KubeObject | undefined, type: string): Condition | undefined {
  const found = writtenCondition(object, type);
  return (
    found && {
      status: textAt(found, 'status'),
      reason: textAt(found, 'reason'),
      message: textAt(found, 'message'),
    }
  );
}

export function hasCondition(
  object: KubeObject | undefined,
  type: string,
  status: 'True' | 'False',
): boolean {
  return writtenCondition(object, type)?.status === status;
}

export function qualifiedName({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

/** `DockerCluster` for a `DockerClusterTemplate`. */
export function instanceKind({ kind }: { kind: string }): string {
  return kind.replace(/Template$/, '');
}
