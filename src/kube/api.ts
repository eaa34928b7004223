import { RefitError } from '../support/errors.js';
import type { JsonObject } from '../support/json.js';
import type { KubeObject, ObjectRef, ResourceType } from './objects.js';

export interface ReadOptions {
  /** Keeps `metadata.managedFields`, which is often half of an object and is otherwise dropped. */
  managedFields?: boolean;
}

export interface ListOptions extends ReadOptions {
  /** All namespaces when absent. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Lets the server leave out everything but `metadata`. A CRD's schema can weigh half a megabyte. */
  metadataOnly?: boolean;
  /** Lets the server answer from its cache, which may be a moment behind and is not paged, and spare etcd the read. */
  fromCache?: boolean;
}

export interface ServedType extends ResourceType {
  version: string;
  plural: string;
  namespaced: boolean;
  verbs: string[];
}

/** All that planning may do. Callers must not change the objects they are given. */
export interface KubeReader {
  /** Every object, however many pages that takes. None when the server does not know the kind. */
  list(type: ResourceType, options?: ListOptions): Promise<KubeObject[]>;
  /** The same, a page at a time, for work on more objects than should be held at once. */
  pages(type: ResourceType, options?: ListOptions): AsyncIterable<KubeObject[]>;
  get(ref: ObjectRef, options?: ReadOptions): Promise<KubeObject | undefined>;
  /** Asks the server afresh which kinds it serves, and in which versions. Later calls go by the answer. */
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
  /** The one way to change a cluster. Gives the object as stored, or nothing after a delete. */
  write(write: KubeWrite): Promise<KubeObject | undefined>;
}

export type KubeFailure =
  /** Somebody else wrote first, or the object exists: read again and decide again. */
  | 'conflict'
  | 'not-found'
  | 'forbidden'
  /** The server or a webhook refuses this content, and will again. */
  | 'invalid'
  /** No answer, or one that says to come back later. A write may have landed all the same. */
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

/** For a read that a narrow role may not make. `instead` notes that, and gives what stands in for the answer. */
export function unlessForbidden<Result, Instead>(
  reading: Promise<Result>,
  instead: () => Instead,
): Promise<Result | Instead> {
  return reading.catch((error) => {
    if (!failedWith(error, 'forbidden')) throw error;
    return instead();
  });
}
