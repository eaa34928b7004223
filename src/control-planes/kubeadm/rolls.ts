import type { KubeObject } from '../../kube/objects.js';
import type { Machine } from '../../model/machine.js';
import type { ClusterChange, Round } from '../../planner/change.js';
import { isDefined } from '../../support/collections.js';
import { isVersion } from '../../support/version.js';
import { type Intent, intentOf } from './intent.js';

/** A round in which the control plane rolls, or may. */
export interface Roll {
  round: Round;
  intent: Intent;
  /** Its controller is sure to rewrite kubeadm-config. */
  rewrites: boolean;
  /** The Nodes that it replaces. */
  leaving: string[];
  /** What the forecast cannot show. */
  unknown?: string;
}

export function rollsOf(change: ClusterChange, today: KubeObject, release: number | undefined): Roll[] {
  let lastForeseen = today;
  return change.rounds.flatMap((round) => {
    lastForeseen = round.controlPlane ?? lastForeseen;
    const group = round.groups.find(({ target }) => target.role === 'control-plane');
    if (!group?.roll) return [];
    const { roll, target, live } = group;
    const foreseen = intentOf(lastForeseen, { release });
    const version = target.version ?? foreseen.version;
    const intent = isVersion(foreseen.version, version)
      ? foreseen
      : intentOf(lastForeseen, { release, version });
    return {
      round,
      intent: { ...intent, version: shownVersion(intent) },
      rewrites: roll.certainty === 'certain',
      leaving: nodesOf(live?.machines.filter(({ upToDate }) => !roll.pending || !upToDate) ?? []),
      unknown: limitOfForecast(change, round),
    };
  });
}

/** `v1.34.x` while the patch is not known. */
export function shownVersion({ version, patch }: Intent): string {
  return patch === undefined ? `${version}.x` : version;
}

export function nodesOf(machines: readonly Machine[]): string[] {
  return machines.map(({ node }) => node).filter(isDefined);
}

function limitOfForecast({ unforeseen }: ClusterChange, { controlPlane }: Round): string | undefined {
  if (unforeseen) return `${unforeseen}, so only today's settings are forecast`;
  return controlPlane
    ? undefined
    : "the class's patches decide kubeadm's settings, so only today's are forecast";
}
