import { Metal3Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, refTo, typeKey } from '../../kube/objects.js';
import { sameJson } from '../../support/json.js';
import type { Reader } from '../engine/cache.js';
import { CLUSTER_API_RULES, fixedTemplate } from './cluster-api.js';
import { EKS_ANYWHERE_RULES } from './eks-anywhere.js';

const RULES = new Map(
  [...EKS_ANYWHERE_RULES, ...CLUSTER_API_RULES].map(([type, rules]) => [typeKey(type), rules]),
);

/** The refusals of upstream's webhooks that an upgrade can run into. */
export function webhookRefusals(next: KubeObject, stored: KubeObject | undefined, reader: Reader): string[] {
  if (stored && sameJson(stored.spec, next.spec)) return [];
  const isFixed = next.kind.endsWith('MachineTemplate') && !isType(next, Metal3Kind.machineTemplate);
  const rules = isFixed ? [fixedTemplate] : RULES.get(typeKey(refTo(next)));
  return (rules ?? []).flatMap((rule) => rule(next, stored ?? next, reader)).filter((each) => each !== false);
}
