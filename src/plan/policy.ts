import * as z from 'zod';

/** How the operator wants the work done, with every default filled in. */
export const policySchema = z.object({
  /** Worker groups named here get spares first, in this order. */
  groupOrder: z.array(z.string()),
  /** The most hosts drained and not yet replaced at any moment, over all clusters. */
  maxHostsDown: z.number().optional(),
  minutesPerHost: z.number(),
  windowMinutes: z.number(),
  /** OS images for the minors on the way to the desired one. The most specific entry wins. */
  hopImages: z.array(
    z.object({
      kubernetesVersion: z.string(),
      osImageURL: z.string(),
      cluster: z.string().optional(),
      machineConfig: z.string().optional(),
    }),
  ),
  /** Cluster names, wave by wave. */
  waves: z.array(z.array(z.string())),
  /** Groups whose hosts may be drained with local data on them, as `group` or `cluster/group`. */
  acceptDataLoss: z.array(z.string()).optional(),
});

export type Policy = z.infer<typeof policySchema>;

export const DEFAULT_POLICY: Policy = {
  groupOrder: [],
  minutesPerHost: 20,
  windowMinutes: 240,
  hopImages: [],
  waves: [],
};

/** The share of `minutesPerHost` spent draining. The forecast assumes it, and so does apply until it has timed a drain. */
export const DRAIN_SHARE = 0.2;

/** The share of `minutesPerHost` that an in-place upgrade takes, since it needs no reimage. */
export const IN_PLACE_SHARE = 0.25;
