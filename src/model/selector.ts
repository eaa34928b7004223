import * as z from 'zod';
import { formatSelector, type Labels, matchesLabels } from '../kube/label-selector.js';

export const labelSelectorSchema = z.object({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(
      z.object({
        key: z.string(),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
        values: z.array(z.string()).optional(),
      }),
    )
    .optional(),
});

/** The hosts that a group may claim: those matching any one term. */
export const hostSelectorSchema = z.array(labelSelectorSchema);
export type HostSelector = z.infer<typeof hostSelectorSchema>;

export function selects(selector: HostSelector, labels: Labels): boolean {
  return selector.some((term) => matchesLabels(term, labels));
}

/** `type=gpu`, or `rack=a or rack=b`. Equal selectors read the same, so this is also their identity. */
export function describeSelector(selector: HostSelector): string {
  return [...new Set(selector.map((term) => formatSelector(term) || 'any host'))].sort().join(' or ');
}
