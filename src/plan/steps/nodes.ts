import * as z from 'zod';
import { hostSelectorSchema } from '../../model/selector.js';
import { groupId } from '../write.js';
import { certaintySchema, inCluster, stepSchema } from './base.js';

/**
 * Under `OnDelete` refit deletes the Machines, one at a time. `Provider` is a MachinePool's own way. The last two are for
 * control planes that cannot be braked: refit changes the size for each host, or leaves it all to the controller.
 */
export const ROLLOUT_STRATEGIES = [
  'RollingUpdate',
  'OnDelete',
  'InPlace',
  'Provider',
  'Stepwise',
  'Unbraked',
] as const;

/** What becomes of disks, where a provider can clean them. Without it, a claim writes a disk and a release touches none. */
const disksSchema = z.object({
  /** Every disk of some host is erased. */
  cleans: z.boolean(),
  /** The drained hosts that are released with their disks as they are. Apply lets none go that would now be cleaned. */
  uncleaned: z.array(z.string()),
  /** Each node is rebuilt on the host that it had, and only the root disk is written. */
  keepsData: z.boolean(),
  /** Where data is kept: by host, the device that is written, if it has a name. */
  rootDisks: z.record(z.string(), z.string()).optional(),
  /** All of `mayWipe` is there for being cleaned. */
  claimsNone: z.boolean(),
});

export type Disks = z.infer<typeof disksSchema>;

export const disksIn = (step: { kind: string; disks?: Disks }) => step.disks;

const movesHosts = {
  ...inCluster,
  ...groupId,
  /** Those that are drained. Where there are no hosts, these are Machine names. */
  hosts: z.array(z.string()),
  /** Every host that could be claimed, which writes its disk, and every host that is cleaned when it is released. */
  mayWipe: z.array(z.string()),
  /** Where its hosts come from, and how many must be free for it to start. Absent when hosts are not counted. */
  pool: z.object({ selector: hostSelectorSchema, needed: z.number(), free: z.number() }).optional(),
  disks: disksSchema.optional(),
};

export const nodeSteps = [
  stepSchema('nodes.rollout', {
    ...movesHosts,
    /** How many it replaces. `hosts` is shorter where they have no names: in a MachinePool, or when yet to be built. */
    nodes: z.number(),
    strategy: z.enum(ROLLOUT_STRATEGIES),
    maxSurge: z.number(),
    maxUnavailable: z.number(),
    certainty: certaintySchema,
    /** An extension may update some of its nodes in place, which no brake stops. */
    mayBeInPlace: z.boolean().optional(),
    /** Hosts that are being taken out of service, so their Machines go even if they are up to date. */
    retires: z.array(z.string()).optional(),
  }),
  /** Rebuilds nodes with no edit to a spec. It is paced as an `OnDelete` rollout of just these Machines. */
  stepSchema('nodes.replace', {
    ...movesHosts,
    /** The Machines on `hosts` when the plan was made. One that is built there later stays, so each host goes once. */
    machines: z.array(z.string()),
    nodes: z.number(),
    strategy: z.literal('OnDelete'),
    maxSurge: z.literal(0),
    maxUnavailable: z.literal(1),
    certainty: z.literal('certain'),
  }),
  /** A new group grows from 0, and a removed one shrinks to it. */
  stepSchema('nodes.scale', { ...movesHosts, from: z.number(), to: z.number() }),
  /** Frees the hosts of Machines that never became ready, under a hold, so that a repair has its spares back. */
  stepSchema('nodes.discard', { ...inCluster, ...groupId, hosts: z.array(z.string()) }),
] as const;
