import * as z from 'zod';
import { formatSelector, type Labels, matchesLabels } from '../kube/label-selector.js';
import type { KubeObject } from '../kube/objects.js';
import { type Json, objectAt, objectsAt } from '../support/json.js';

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

/** An affinity that requires nothing admits every host, and so does a term that cannot be read. */
export function selectorOfAffinity(affinity: Json | undefined): HostSelector {
  const terms = objectsAt(affinity, 'required').map(
    (term) => labelSelectorSchema.safeParse(term.labelSelector).data ?? {},
  );
  return terms.length > 0 ? terms : [{}];
}

export function selectorOfTemplate(machineTemplate: KubeObject): HostSelector {
  return selectorOfAffinity(objectAt(machineTemplate, 'spec.template.spec.hardwareAffinity'));
}

export function selectorOfMachineConfig(config: KubeObject): HostSelector {
  const matchLabels = objectAt(config, 'spec.hardwareSelector');
  const affinity = objectAt(config, 'spec.hardwareAffinity');
  return selectorOfAffinity(affinity ?? { required: [{ labelSelector: { matchLabels } }] });
}

export function selects(selector: HostSelector, labels: Labels): boolean {
  return selector.some((term) => matchesLabels(term, labels));
}

/** `type=gpu`, or `rack=a or rack=b`. Equal selectors read the same, so this is also their identity. */
export function describeSelector(selector: HostSelector): string {
  return [...new Set(selector.map((term) => formatSelector(term) || 'any host'))].sort().join(' or ');
}
