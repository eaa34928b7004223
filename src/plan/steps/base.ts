import * as z from 'zod';
import { jsonObjectSchema } from '../../model/snapshot.js';
import { preconditionSchema } from '../precondition.js';
import { objectWriteSchema } from '../write.js';

export const certaintySchema = z.enum(['certain', 'possible']);
export type Certainty = z.infer<typeof certaintySchema>;

export const reasonSchema = z.object({
  message: z.string(),
  /** The edit behind it, if there is one: `Cluster/prod` and `spec.kubernetesVersion`. Views mark that field. */
  object: z.string().optional(),
  field: z.string().optional(),
});
export type Reason = z.infer<typeof reasonSchema>;

/** A change that is not one of the step's writes: what a controller or helm will do. Views diff it all the same. */
export const effectSchema = z.object({
  subject: z.string(),
  before: jsonObjectSchema.nullable(),
  after: jsonObjectSchema.nullable(),
});
export type Effect = z.infer<typeof effectSchema>;

/** Something that apply fetches, or makes the cluster fetch, so that a mirror can be filled beforehand. */
export const artifactSchema = z.object({
  type: z.enum(['chart', 'image', 'file']),
  reference: z.string(),
  digest: z.string().optional(),
  /** The reference in the site's registry mirror, if a node fetches it from there instead. */
  mirror: z.string().optional(),
});
export type Artifact = z.infer<typeof artifactSchema>;

/** How to reach a registry mirror. */
export const mirrorAccessSchema = z.object({
  authenticate: z.boolean(),
  insecure: z.boolean(),
  certificate: z.string().optional(),
});
export type MirrorAccess = z.infer<typeof mirrorAccessSchema>;

/** What every step has. It is enough to draw any step, so a new kind needs no change to a view. */
const baseSchema = z.object({
  id: z.string(),
  /** One line, in the imperative. */
  summary: z.string(),
  /** These steps finish before this one starts. */
  needs: z.array(z.string()),
  /** Counted from 1 within its cluster. 0 for a step that belongs to no round. */
  round: z.number(),
  reasons: z.array(reasonSchema),
  preconditions: z.array(preconditionSchema),
  /** Made in this order. */
  writes: z.array(objectWriteSchema),
  effects: z.array(effectSchema),
  /** What is lost for good, when the step cannot be undone. */
  irreversible: z.string().optional(),
  /** A write that is made only to clear up after an interrupted run. */
  recovery: z.string().optional(),
  artifacts: z.array(artifactSchema).optional(),
});

export function stepSchema<Kind extends string, Shape extends z.ZodRawShape>(kind: Kind, shape: Shape) {
  const { id, ...rest } = baseSchema.shape;
  return z.object({ id, kind: z.literal(kind), ...shape, ...rest });
}

/** Spread this first, then give the fields that a step does have. */
export function blankStep(): Omit<z.infer<typeof baseSchema>, 'id' | 'summary'> {
  return { needs: [], round: 0, reasons: [], preconditions: [], writes: [], effects: [] };
}

export const inCluster = { cluster: z.string(), namespace: z.string() };
