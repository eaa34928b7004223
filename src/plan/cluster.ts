import * as z from 'zod';
import { GITOPS_TOOLS } from '../model/gitops.js';
import { hostSelectorSchema } from '../model/selector.js';
import { objectRefSchema } from '../model/snapshot.js';
import { groupId } from './write.js';

/** The name that a template reference will have. `otherThan: []` admits any. */
const templateNameSchema = z.union([
  z.object({ oneOf: z.array(z.string()) }),
  z.object({ otherThan: z.array(z.string()) }),
]);

/** What a group's object must say after a round's write. Its hold is lifted only once it does. */
const groupTargetSchema = z.object({
  ...groupId,
  /** Whether the round edits the group's object. If the plan says `no` and it is edited, apply halts. */
  edited: z.enum(['no', 'maybe', 'yes', 'created', 'removed']),
  /** A minor alone admits any of its patches. */
  version: z.string().optional(),
  /** Absent when an autoscaler decides. */
  replicas: z.number().optional(),
  infrastructureTemplate: templateNameSchema.optional(),
  bootstrapTemplate: templateNameSchema.optional(),
  /** The OS image that the infrastructure template must name, when it changes. */
  image: z.string().optional(),
});

const plannedRoundSchema = z.object({
  /** Every group of the cluster, whether or not it changes. */
  groups: z.array(groupTargetSchema),
  /** Spares that EKS Anywhere's controller wants to see free until it has written the worker groups. */
  gate: z.array(z.object({ selector: hostSelectorSchema, needed: z.number() })),
  /** Its manager would start the next hop by itself. So it is paused, from this control plane's release until that hop. */
  chained: z.boolean().optional(),
});

export const plannedClusterSchema = z.object({
  name: z.string(),
  /** That of its Cluster API objects. */
  namespace: z.string(),
  manager: z.enum(['eks-anywhere', 'cluster-api', 'cluster-class']),
  /** The Cluster that the user's files describe: EKS Anywhere's, or Cluster API's. */
  object: objectRefSchema,
  /** A GitOps tool writes its specs, so apply waits for them to arrive. */
  gitOps: z.boolean(),
  /** Which one. Where `gitOps` is set without it, it is Flux. */
  gitOpsTool: z.enum(GITOPS_TOOLS).optional(),
  /** Counted from 1. */
  wave: z.number(),
  /** Kubernetes versions. A new cluster has no `from`. */
  from: z.string().optional(),
  to: z.string().optional(),
  rounds: z.array(plannedRoundSchema),
});

export type TemplateName = z.infer<typeof templateNameSchema>;
export type GroupTarget = z.infer<typeof groupTargetSchema>;
export type PlannedRound = z.infer<typeof plannedRoundSchema>;
export type PlannedCluster = z.infer<typeof plannedClusterSchema>;
