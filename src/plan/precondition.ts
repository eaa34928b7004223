import * as z from 'zod';
import { hostSelectorSchema } from '../model/selector.js';
import { jsonObjectSchema, objectRefSchema } from '../model/snapshot.js';
import { clusterIdSchema, groupId } from './write.js';

const check = <Name extends string, Shape extends z.ZodRawShape>(name: Name, shape: Shape) =>
  z.object({
    check: z.literal(name),
    /** Steps that bring this about. Checking ahead skips it until they are done. */
    awaits: z.array(z.string()).optional(),
    ...shape,
  });

/** What a step depends on. Each of its writes also requires that the object is still as the plan recorded it. */
export const preconditionSchema = z.discriminatedUnion('check', [
  /** An object that the step does not write holds this content. Null: it does not exist. */
  check('content', {
    object: objectRefSchema,
    expected: jsonObjectSchema.nullable(),
    exact: z.boolean().optional(),
  }),
  /** Nobody but refit has paused the cluster or any of its groups. */
  check('not-paused', { cluster: clusterIdSchema }),
  /** No machine of the cluster is outdated, being built or being deleted. */
  check('no-rollout', { cluster: clusterIdSchema }),
  /** The manager has no unfinished edit of the cluster that it would take up. `source` is what it renders it from. */
  check('rendered', { cluster: clusterIdSchema, source: objectRefSchema }),
  /** Every host that the group runs on is one of `within`, or in the `mayWipe` of one of the steps `mayWipeOf`. */
  check('members', {
    cluster: clusterIdSchema,
    ...groupId,
    within: z.array(z.string()),
    mayWipeOf: z.array(z.string()).optional(),
  }),
  /** Enough hosts are free, or on loan to a rollout, and each free one is in the `mayWipe` of a step of `mayWipeOf`. */
  check('spares', {
    selector: hostSelectorSchema,
    needed: z.number(),
    /** Until the plan has begun, the hosts that its other steps will take and keep must be free as well. */
    neededAtStart: z.number().optional(),
    mayWipeOf: z.array(z.string()),
    /** By step id, hosts that an earlier step frees or takes away. Checking ahead expects those that may be wiped to be free. */
    changedBy: z.record(z.string(), z.array(z.string())).optional(),
  }),
  /** Before the plan begins, this pool has so many free addresses. */
  check('addresses', { object: objectRefSchema, needed: z.number() }),
  /** No BMC is known to be unreachable: those of these hosts, or else all in the hardware namespace. */
  check('bmcs', { hosts: z.array(z.string()).optional() }),
]);

export type Precondition = z.infer<typeof preconditionSchema>;
