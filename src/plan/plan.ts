import * as z from 'zod';
import { snapshotSchema } from '../model/snapshot.js';
import { bindingsSchema, oneTimeBindingsSchema } from './bindings.js';
import { plannedClusterSchema } from './cluster.js';
import { findingSchema } from './finding.js';
import { forecastSchema } from './forecast.js';
import { policySchema } from './policy.js';
import { anyStepSchema } from './step.js';
import { traitsOf } from './step-traits.js';
import { mirrorAccessSchema } from './steps/base.js';

export const PLAN_FORMAT_VERSION = 1;

export const planSchema = z.object({
  formatVersion: z.literal(PLAN_FORMAT_VERSION),
  /** Covers everything but `context` and the findings' locations. */
  digest: z.string(),
  /** The management cluster that the plan is for. Without one it cannot be applied. */
  identity: z.string().optional(),
  /** Hosts elsewhere are named `namespace/name`. */
  hardwareNamespace: z.string(),
  policy: policySchema,
  /** The clusters that have steps, or that an edit to their class reaches. */
  clusters: z.array(plannedClusterSchema),
  /** In an order that could be run one by one. Where steps compete for spares, the earlier goes first. */
  steps: z.array(anyStepSchema),
  /** By host, the server that was approved under that name. Plans of older releases have none. */
  servers: z
    .record(
      z.string(),
      z.object({ macs: z.array(z.string()), disks: z.array(z.string()), bmc: z.string().optional() }),
    )
    .optional(),
  /** By host, its value of the policy's `rackLabel`. */
  racks: z.record(z.string(), z.string()).optional(),
  /** By `host:port`, the registry mirrors that the steps' artifacts are in. */
  mirrors: z.record(z.string(), mirrorAccessSchema).optional(),
  /** By cluster, the generations of a stalled edit that the plan may start because it moves no host. */
  harmlessEdits: z.record(z.string(), z.array(z.number())).optional(),
  /** Ties each `(secret)<number>` in the steps to its text. */
  bindings: bindingsSchema.optional(),
  findings: z.array(findingSchema),
  forecast: forecastSchema,
  /** What may differ between two plans with the same digest. */
  context: z.object({
    /** The files that apply reads secrets from, unless it is given others. */
    sources: z.array(z.string()),
    /** They were read with `--no-variables`. */
    variables: z.literal(false).optional(),
    /** The folder that apply reads a release's files from, unless it is given another. */
    releaseDirectory: z.string().optional(),
    bindings: oneTimeBindingsSchema.optional(),
    /** What a rehearsal starts from. A real apply never reads it. */
    observed: snapshotSchema.optional(),
  }),
});

export type Plan = z.infer<typeof planSchema>;

export function isBlocked(plan: Pick<Plan, 'findings'>): boolean {
  return plan.findings.some((finding) => finding.severity === 'error');
}

/**
 * Whether it takes over the brakes that an earlier plan set for a change of controllers. Any other plan might lift them
 * before those controllers have started.
 */
export function finishesComponents({ steps, findings }: Pick<Plan, 'steps' | 'findings'>): boolean {
  return (
    steps.some((step) => traitsOf(step).installs === 'providers') &&
    !findings.some(({ code }) => code === 'provider-upgrade-unfinished')
  );
}
