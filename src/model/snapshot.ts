import * as z from 'zod';
import type { KubeObject } from '../kube/objects.js';
import { measuredTimeSchema } from '../plan/record.js';
import type { ObservedSecrets } from '../secrets/key.js';
import { isObject, type JsonObject, textAt } from '../support/json.js';

// These check only the top level. The input is parsed JSON already, and walking a whole fleet would be slow.
export const jsonObjectSchema = z.custom<JsonObject>(isObject, 'expected an object').meta({ type: 'object' });

export const kubeObjectSchema = z
  .custom<KubeObject>(
    (value) =>
      isObject(value) && ['apiVersion', 'kind', 'metadata.name'].every((path) => textAt(value, path)),
    'expected an object with apiVersion, kind and metadata.name',
  )
  .meta({ type: 'object', required: ['apiVersion', 'kind', 'metadata'] });

export const objectRefSchema = z.object({
  group: z.string(),
  version: z.string().optional(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

const workloadSchema = z.object({
  /** Why it could not be read, if so. */
  unreachable: z.string().optional(),
  /** Why its budgets, volumes and pods could not be read, when the rest could. */
  drainsUnread: z.string().optional(),
  /** Its volumes, hostPaths and Node labels were read. Older snapshots lack that. */
  storageRead: z.literal(true).optional(),
  objects: z.array(kubeObjectSchema),
});

const helmReleaseSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  chart: z.string(),
  version: z.string(),
  /** Helm's own word, such as `deployed` or `pending-upgrade`. */
  status: z.string(),
  values: jsonObjectSchema,
  /** The redacted values whose secrets differ from those that the cluster or the files now give. */
  outdatedSecrets: z.array(z.string()).optional(),
});

/** What the planner knows of a management cluster. It holds no secret, and nothing to test a guess against. */
export const snapshotSchema = z.object({
  kind: z.literal('RefitSnapshot'),
  formatVersion: z.literal(1),
  /** The uid of the `kube-system` namespace. Without it a plan can be read and rehearsed, but not applied. */
  identity: z.string().optional(),
  /** The Cluster API objects and the claims on hosts were derived from spec files, not observed. */
  assumed: z.boolean(),
  objects: z.array(kubeObjectSchema),
  /** Kinds that could not be read, by `typeKey`. */
  unreadable: z.array(z.string()),
  /** The object whose uid is the key to the digests of hidden text. */
  key: z.object({ object: objectRefSchema, publicKey: z.string() }).optional(),
  /** Always empty. The format requires it. */
  secretDifferences: z.record(z.string(), z.array(z.string())),
  /** By `clusterKey`. No entry: not looked at. */
  workloads: z.record(z.string(), workloadSchema),
  /** Absent when they were not read. */
  helmReleases: z.array(helmReleaseSchema).optional(),
  /** How long a host took in each group that earlier runs have timed. */
  hostTimes: z.array(measuredTimeSchema).optional(),
  /** By `typeKey` and then by version, the schema of `spec` in each CRD that could be read. */
  schemas: z.record(z.string(), z.record(z.string(), jsonObjectSchema)).optional(),
});

/** A saved snapshot has no vault. */
export type Snapshot = z.infer<typeof snapshotSchema> & { vault?: ObservedSecrets };
export type Workload = z.infer<typeof workloadSchema>;
export type HelmRelease = z.infer<typeof helmReleaseSchema>;
