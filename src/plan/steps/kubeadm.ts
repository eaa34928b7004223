import * as z from 'zod';
import type { Json } from '../../support/json.js';
import { inCluster, stepSchema } from './base.js';

const valueSchema = z.custom<Json>().meta({ description: 'Any JSON value' }).optional();

export const kubeadmSteps = [
  // It has no `writes`: the values come from the live control plane, secrets and all, and `effects` shows them.
  stepSchema('kubeadm.sync', {
    ...inCluster,
    /** The fields that refit puts right, as paths in ClusterConfiguration or `kube-proxy image`. Without any it verifies. */
    repairs: z.array(z.object({ field: z.string(), found: valueSchema, wanted: valueSchema })),
    /** Fields that had drifted beforehand, and stay so unless the control plane does roll. */
    excused: z.array(z.string()),
    /** The Nodes whose entries must leave ClusterStatus. */
    leaving: z.array(z.string()),
  }),
] as const;
