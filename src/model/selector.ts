import * as z from 'zod';
import { formatSelector, type Labels, matchesLabels, OPERATORS } from '../kube/label-selector.js';

export const labelSelectorSchema = z.object({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(
      z.object({
        key: z.string(),
        operator: z.enum(OPERATORS),
        values: z.array(z.string()).optional(),
      }),
    )
    .optional(),
});

const termSchema = labelSelectorSchema.extend({
  /** Set where machines claim only the hosts of their own namespace. */
  namespace: z.string().optional(),
  /** Of the hosts that are reserved for a group, it takes those reserved under this name. */
  reuses: z.string().optional(),
});

/** The hosts that a group may claim: those matching any one term. */
export const hostSelectorSchema = z.array(termSchema);
export type HostSelector = z.infer<typeof hostSelectorSchema>;

/** What a selector reads of a host. */
export interface Selectable {
  labels: Labels;
  /** Set where only the machines of this namespace may claim it. */
  namespace?: string;
  reservedFor?: string;
}

export function selects(selector: HostSelector, { labels, namespace, reservedFor }: Selectable): boolean {
  return selector.some(
    (term) =>
      term.namespace === namespace &&
      (reservedFor === undefined || reservedFor === term.reuses) &&
      matchesLabels(term, labels),
  );
}

/** The same hosts, but for those that are reserved. */
export function withoutReserved(selector: HostSelector): HostSelector {
  return selector.map(({ reuses: _reuses, ...term }) => term);
}

/** `type=gpu`, or `rack=a or rack=b`. Equal selectors read the same, so this is also their identity. */
export function describeSelector(selector: HostSelector): string {
  const describe = ({ namespace, reuses, ...term }: HostSelector[number]) =>
    `${formatSelector(term) || 'any host'}${namespace ? ` in ${namespace}` : ''}${reuses ? ` for ${reuses}` : ''}`;
  return [...new Set(selector.map(describe))].sort().join(' or ');
}
