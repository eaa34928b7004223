import * as z from 'zod';
import { jsonObjectSchema } from '../../model/snapshot.js';
import { mirrorAccessSchema, stepSchema } from './base.js';

const releaseSchema = z.object({ namespace: z.string(), name: z.string() });

const chartSchema = z.object({
  /** Such as `oci://registry.example/tinkerbell/stack`. Its last part is the chart's name. */
  repository: z.string(),
  version: z.string(),
  mirror: mirrorAccessSchema.optional(),
});

/** A release as it was when the plan was made, its values redacted. */
const revisionSchema = z.object({ version: z.string(), values: jsonObjectSchema });

export const stackSteps = [
  /** Installs the release when there is no `from`. */
  stepSchema('chart.upgrade', {
    release: releaseSchema,
    chart: chartSchema,
    /** All of them, redacted. A secret is taken from the installed release where that has it. */
    values: jsonObjectSchema,
    from: revisionSchema.optional(),
    /** The redacted values whose secrets are taken anew from the cluster or the files. */
    renews: z.array(z.string()).optional(),
    skipCrds: z.boolean().optional(),
    /** The release is upgraded only so that these CRDs outlive it, and a later step uninstalls it. */
    protects: z.array(z.string()).optional(),
  }),
  /** Refuses to run while it would take a CRD or a namespace with it. */
  stepSchema('chart.uninstall', { release: releaseSchema, versions: z.array(z.string()) }),
  /** Hands those of the CRDs that exist from one release to another. */
  stepSchema('crd.adopt', { crds: z.array(z.string()), from: z.string(), release: releaseSchema }),
  /** With `storage`, has every object stored anew. Without, its writes turn the objects into another kind. */
  stepSchema('crd.migrate', {
    crd: z.string(),
    storage: z.object({ version: z.string(), drops: z.array(z.string()) }).optional(),
  }),
  /** Deletes Rufio's former CRD once every one of its objects is found again as a Machine. */
  stepSchema('crd.delete', { crd: z.string() }),
] as const;

export type ReleaseId = z.infer<typeof releaseSchema>;
export type Chart = z.infer<typeof chartSchema>;
export type Revision = z.infer<typeof revisionSchema>;
