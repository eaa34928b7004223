import { KubeError, type KubeWrite, type ListOptions, type ServedType } from './api.js';
import { versionPath } from './discovery.js';
import { withoutManagedFields } from './managed-fields.js';
import { type ObjectRef, objectName } from './objects.js';
import type { Request } from './transport.js';

const FIELD_MANAGER = 'refit';
const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export function describeRef(ref: ObjectRef): string {
  return ref.namespace ? `${objectName(ref)} in ${ref.namespace}` : objectName(ref);
}

/** Refuses an empty name or `..`, which would make a delete hit a whole collection or namespace. */
function segment(name: string | undefined, noun: string, { kind }: ServedType): string {
  if (name && name !== '.' && name !== '..') return encodeURIComponent(name);
  throw new KubeError('invalid', `A ${kind} needs a ${noun}, and "${name ?? ''}" is not one.`);
}

function collectionPath(type: ServedType, namespace: string | undefined): string {
  const scope = type.namespaced ? `/namespaces/${segment(namespace, 'namespace', type)}` : '';
  return `${versionPath(type)}${scope}/${type.plural}`;
}

export function objectPath(type: ServedType, ref: ObjectRef): string {
  return `${collectionPath(type, ref.namespace)}/${segment(ref.name, 'name', type)}`;
}

export function listRequest(type: ServedType, options: ListOptions, limit: number, token?: string): Request {
  const { namespace, labelSelector, fieldSelector, metadataOnly, fromCache, managedFields, managedFieldsOf } =
    options;
  const resourceVersion = fromCache && !token ? '0' : undefined;
  return {
    method: 'GET',
    path: namespace === undefined ? `${versionPath(type)}/${type.plural}` : collectionPath(type, namespace),
    query: { labelSelector, fieldSelector, resourceVersion, limit: String(limit), continue: token },
    accept: metadataOnly ? METADATA_ONLY : undefined,
    beforeParse: managedFields ? undefined : (json) => withoutManagedFields(json, managedFieldsOf),
  };
}

export function writeRequest(
  type: ServedType,
  ref: ObjectRef,
  write: KubeWrite,
  strictFields: boolean,
): Request {
  const { dryRun } = write;
  const query = {
    fieldManager: FIELD_MANAGER,
    fieldValidation: strictFields ? 'Strict' : undefined,
    dryRun: dryRun ? 'All' : undefined,
  };
  if (write.verb === 'create') {
    return { method: 'POST', path: collectionPath(type, ref.namespace), query, dryRun, body: write.object };
  }
  const path = objectPath(type, ref);
  switch (write.verb) {
    case 'replace':
      return { method: 'PUT', path, query, dryRun, body: write.object };
    case 'apply':
      return {
        method: 'PATCH',
        path,
        query: { ...query, fieldManager: write.fieldManager ?? FIELD_MANAGER, force: 'true' },
        dryRun,
        contentType: 'application/apply-patch+yaml',
        body: write.object,
      };
    case 'patch':
      return {
        method: 'PATCH',
        path: write.subresource ? `${path}/${write.subresource}` : path,
        query,
        dryRun,
        contentType: 'application/merge-patch+json',
        body: write.patch,
      };
    case 'delete': {
      // `dryRun` goes in both the body and the query. A proxy may drop the body, and the server ignores the query
      // when there is a body: see `pkg/endpoints/handlers/delete.go` in k8s.io/apiserver.
      const options = { propagationPolicy: 'Background', preconditions: write.preconditions };
      const body = { ...options, dryRun: dryRun ? ['All'] : undefined };
      return { method: 'DELETE', path, query: { dryRun: query.dryRun }, dryRun, body };
    }
  }
}
