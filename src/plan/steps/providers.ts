import * as z from 'zod';
import { isReleaseVersion, PROVIDER_TYPES } from '../../model/provider.js';
import { stepSchema } from './base.js';

export const versionSchema = z.string().refine(isReleaseVersion, 'expected a version such as v1.2.3');

/** Apply fetches and renders the components again, and checks them against this. */
export const pinnedReleaseSchema = z.object({
  /** Of the components file as published. */
  digest: z.string(),
  /** The names of the variables that had a value. */
  variables: z.array(z.string()),
  /** By name, the hidden text that binds each one's value. */
  assignments: z.record(z.string(), z.string()).optional(),
  /** By Deployment name, its settings, with any value that could be a secret hidden. */
  deployments: z.record(z.string(), z.record(z.string(), z.string())),
  /** By CRD name, the version in which its objects will be stored. */
  storage: z.record(z.string(), z.string()),
  /** It is read from this file and gets these images, whatever clusterctl's configuration says. */
  bundled: z
    .object({
      reference: z.string(),
      images: z.record(z.string(), z.string()),
      gates: z.array(z.string()).optional(),
    })
    .optional(),
});

/** `from` equals `to` where an earlier installation has to be finished or repaired. */
const move = { from: versionSchema, to: versionSchema, release: pinnedReleaseSchema };

export const providerSteps = [
  stepSchema('cert-manager.upgrade', { ...move, timeoutSeconds: z.number() }),
  /** Stops all of its providers, then replaces them in order, so that old and new never run together. */
  stepSchema('provider.upgrade', {
    providers: z.array(
      z.object({ name: z.string(), type: z.enum(PROVIDER_TYPES), namespace: z.string(), ...move }),
    ),
  }),
] as const;

export type PinnedRelease = z.infer<typeof pinnedReleaseSchema>;
