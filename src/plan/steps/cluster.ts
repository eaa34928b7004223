import * as z from 'zod';
import { clusterIdSchema, groupId } from '../write.js';
import { certaintySchema, inCluster, stepSchema } from './base.js';

export const clusterSteps = [
  /** Writes a round's specs with every group held and every Machine braked, so that nothing moves yet. */
  stepSchema('spec.update', inCluster),
  /** With a write, refit creates the template. Without, a controller does, and refit verifies that it has. */
  stepSchema('template.regenerate', {
    ...inCluster,
    ...groupId,
    templateKind: z.string(),
    from: z.string().optional(),
    /** Absent when the name cannot be foreseen. */
    to: z.string().optional(),
    certainty: certaintySchema,
  }),
  /** Waits until the pods of a hosted control plane are ready, and run this version. */
  stepSchema('pods.await', { ...inCluster, version: z.string().optional() }),
  /** Deletes superseded templates once nothing refers to them. */
  stepSchema('template.remove', inCluster),
  /** Writes a ClusterClass and its templates, with the clusters that it reaches held first. */
  stepSchema('class.apply', { class: clusterIdSchema, reaches: z.array(clusterIdSchema) }),
] as const;
