import { z } from 'zod';
import { stepSchema } from './base.js';

export const providerSteps = [
  stepSchema('cert-manager.upgrade', {}),
  stepSchema('provider.upgrade', {
    providers: z.array(
      z.object({
        name: z.string(),
        type: z.string(),
        namespace: z.string(),
        from: z.string(),
        to: z.string(),
      }),
    ),
  }),
] as const;
