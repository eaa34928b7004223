import type { KubeObject } from '../../kube/objects.js';
import { type Intent, intentOf } from '../../model/kubeadm/intent.js';
import { isVersion } from '../../support/version.js';
import type { ClusterChange, Round } from '../change.js';

/** A round in which the control plane rolls, or may. */
export interface Roll {
  round: Round;
  intent: Intent;
  /** Its controller is sure to rewrite kubeadm-config. */
  rewrites: boolean;
  /** What the forecast cannot show. */
  unknown?: string;
}

const UNKNOWN = {
  eksAnywhere:
    "EKS Anywhere sets the patch version, the etcd and CoreDNS tags and each minor's flags, so only today's settings are forecast",
  patched: "the class's patches decide kubeadm's settings, so only today's are forecast",
};

export function rollsOf(change: ClusterChange, today: KubeObject, release: number | undefined): Roll[] {
  let known = today;
  return change.rounds.flatMap((round) => {
    known = round.controlPlane ?? known;
    const { roll, target } = round.groups.find((group) => group.target.role === 'control-plane') ?? {};
    if (!roll) return [];
    const foreseen = intentOf(known, { release });
    const version = target?.version ?? foreseen.version;
    const intent = isVersion(foreseen.version, version) ? foreseen : intentOf(known, { release, version });
    const unknown =
      change.manager === 'eks-anywhere' ? UNKNOWN.eksAnywhere : !round.controlPlane && UNKNOWN.patched;
    return [
      {
        round,
        intent: intent.patch === undefined ? { ...intent, version: `${intent.version}.x` } : intent,
        rewrites: roll.certainty === 'certain',
        unknown: unknown || undefined,
      },
    ];
  });
}
