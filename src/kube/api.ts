import { RefitError } from '../support/errors.js';
import type { JsonObject } from '../support/json.js';
import type { KubeObject, ObjectRef, ResourceType } from './objects.js';

export interface ReadOptions {
  /** Keeps `metadata.managedFields`, which is often half of an object and is otherwise dropped. */
  managedFields?: boolean;
}

export interface ListOptions extends ReadOptions {
  /** Keeps the managed fields of just those objects that a manager whose name begins so has written. */
  managedFieldsOf?: string;
  /** All namespaces when absent. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Lets the server leave out everything but `metadata`. A CRD's schema can weigh half a megabyte. */
  metadataOnly?: boolean;
  /** Lets the server answer from its watch cache instead of etcd. The answer may be slightly stale, and is not paged. */
  fromCache?: boolean;
}

export interface ServedType extends ResourceType {
  version: string;
  plural: string;
  namespaced: boolean;
  verbs: string[];
}

/** Read-only access, which is all that planning gets. Callers must not modify the objects that it returns. */
export interface KubeReader {
  /** Reads all pages. The list is empty when the server does not serve the kind. */
  list(type: ResourceType, options?: ListOptions): Promise<KubeObject[]>;
  /** Like `list`, but a page at a time, for lists too large to hold in memory. */
  pages(type: ResourceType, options?: ListOptions): AsyncIterable<KubeObject[]>;
  get(ref: ObjectRef, options?: ReadOptions): Promise<KubeObject | undefined>;
  /** Lists the kinds and versions that the server serves, and refreshes the discovery cache. */
  discover(): Promise<ServedType[]>;
  /** A workload cluster's API, from the kubeconfig Secret that Cluster API keeps. Throws when there is none. */
  workload(cluster: { namespace: string; name: string }): Promise<KubeApi>;
}

/** A `metadata.resourceVersion` or `metadata.uid` in the object or the patch guards the write. */
export type KubeWrite = { dryRun?: boolean } & (
  | { verb: 'create'; object: KubeObject }
  | { verb: 'replace'; object: KubeObject }
  /** Forced server-side apply. */
  | { verb: 'apply'; object: KubeObject; fieldManager?: string }
  /** JSON merge patch. */
  | { verb: 'patch'; ref: ObjectRef; patch: JsonObject; subresource?: 'status' }
  /** Deleting what is already gone succeeds. */
  | { verb: 'delete'; ref: ObjectRef; preconditions?: { uid?: string; resourceVersion?: string } }
);

export interface KubeApi extends KubeReader {
  /** The only method that changes a cluster. Returns the stored object, or undefined after a delete. */
  write(write: KubeWrite): Promise<KubeObject | undefined>;
  /** When the credentials will stop working, if that is known. */
  credentialsExpiry?(): Promise<number | undefined>;
  /** The server's own metrics, in Prometheus's text format. */
  metrics?(): Promise<string>;
}

export type KubeFailure =
  /** Somebody else wrote first, or the object exists: read again and decide again. */
  | 'conflict'
  | 'not-found'
  /** The credentials are missing, wrong or expired, which says nothing of what their owner may do. */
  | 'unauthenticated'
  | 'forbidden'
  /** The server or a webhook rejected the content. Retrying will not help. */
  | 'invalid'
  /** No response, or a temporary error. A write may still have taken effect. */
  | 'unavailable';

export class KubeError extends RefitError {
  override readonly name = 'KubeError';
  readonly failure: KubeFailure;

  constructor(failure: KubeFailure, message: string, options: { cause?: unknown } = {}) {
    super(failure === 'unavailable' ? 'no-connection' : 'request-failed', message, options);
    this.failure = failure;
  }
}

export function failedWith(error: unknown, ...failures: KubeFailure[]): error is KubeError {
  return error instanceof KubeError && failures.includes(error.failure);
}

/** Returns the result of a read, or of `instead` if RBAC forbids the read. */
export function unlessForbidden<Result, Instead>(
  reading: Promise<Result>,
  instead: () => Instead,
): Promise<Result | Instead> {
  return reading.catch((error) => {
    if (!failedWith(error, 'forbidden')) throw error;
    return instead();
  });
}
