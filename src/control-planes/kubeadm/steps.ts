import type { KubeObject } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import type { Machine } from '../../model/machine.js';
import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { type ClusterChange, type Round, unchangedRound } from '../../planner/change.js';
import { isDefined } from '../../support/collections.js';
import { isVersion } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import { type Drift, PROXY_IMAGE, repairedConfiguration } from './drift.js';
import { effectsBetween } from './effects.js';
import { type Intent, intentOf } from './intent.js';
import type { KubeadmState } from './state.js';

/** A round in which the control plane rolls, or may. */
export interface Roll {
  round: Round;
  intent: Intent;
  /** Its controller is sure to rewrite kubeadm-config. */
  rewrites: boolean;
  /** The Nodes that it replaces. */
  leaving: string[];
  /** Why kubeadm's settings after the round cannot be predicted, if they cannot. */
  unknown?: string;
}

export function rollsOf(change: ClusterChange, today: KubeObject, release: number | undefined): Roll[] {
  let latest = today;
  return change.rounds.flatMap((round) => {
    latest = round.controlPlane ?? latest;
    const group = round.groups.find(({ target }) => target.role === 'control-plane');
    if (!group?.roll) return [];
    const { roll, target, live } = group;
    const predicted = intentOf(latest, { release });
    const version = target.version ?? predicted.version;
    const intent = isVersion(predicted.version, version) ? predicted : intentOf(latest, { release, version });
    return {
      round,
      intent: { ...intent, version: shownVersion(intent) },
      rewrites: roll.certainty === 'certain',
      leaving: nodesOf(live?.machines.filter(({ upToDate }) => !roll.pending || !upToDate) ?? []),
      unknown:
        change.unforeseen ??
        (round.controlPlane ? undefined : "the class's patches decide kubeadm's settings"),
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

type Sync = StepOf<'kubeadm.sync'>;

function syncStep({ name: cluster, namespace }: Cluster, summary: string, fields: Partial<Sync>): Sync {
  const lists = { repairs: [], excused: [], leaving: [] };
  return {
    ...blankStep(),
    id: 'kubeadm',
    kind: 'kubeadm.sync',
    cluster,
    namespace,
    summary,
    ...lists,
    ...fields,
  };
}

export function verification(cluster: Cluster, { unknown }: Roll, fields: Partial<Sync>): Sync {
  const summary = 'Verify kubeadm-config, kube-proxy and the control-plane Nodes';
  const reasons = unknown ? [{ message: `${unknown}, so only today's settings are forecast` }] : [];
  return syncStep(cluster, summary, { reasons, ...fields });
}

export function repairRound(cluster: Cluster, state: KubeadmState, drift: Drift[], intent: Intent): Round {
  const image = drift.find(({ field }) => field === PROXY_IMAGE)?.wanted;
  const repaired = {
    ...state,
    configuration: state.configuration && repairedConfiguration(state.configuration, drift, intent),
    proxyImage: typeof image === 'string' ? image : state.proxyImage,
  };
  const fields = drift.map(({ field }) => field);
  const id = { namespace: cluster.namespace, name: cluster.name };
  const round = unchangedRound(cluster, 'Repair kubeadm state');
  return {
    ...round,
    preconditions: [{ check: 'no-rollout', cluster: id }, ...round.preconditions],
    followUp: syncStep(cluster, `Repair kubeadm state: ${listOf(fields, 4)}`, {
      reasons: [{ message: 'the cluster has drifted from its KubeadmControlPlane' }],
      repairs: drift,
      effects: effectsBetween(state, repaired),
    }),
  };
}
