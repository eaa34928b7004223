import type { Cluster } from '../../model/cluster.js';
import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { type Round, unchangedRound } from '../../planner/change.js';
import { textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { type Drift, PROXY_IMAGE, repairedConfiguration } from './drift.js';
import { effectsBetween } from './effects.js';
import type { Intent } from './intent.js';
import type { Roll } from './rolls.js';
import type { KubeadmState } from './state.js';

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
  const reasons = unknown ? [{ message: unknown }] : [];
  return syncStep(cluster, 'Verify kubeadm-config, kube-proxy and the control-plane Nodes', {
    reasons,
    ...fields,
  });
}

export function repairRound(cluster: Cluster, state: KubeadmState, drift: Drift[], intent: Intent): Round {
  const imageDrift = drift.find(({ field }) => field === PROXY_IMAGE);
  const repaired = {
    ...state,
    configuration: state.configuration && repairedConfiguration(state.configuration, drift, intent),
    proxyImage: textAt(imageDrift, 'wanted') ?? state.proxyImage,
  };
  const fields = drift.map(({ field }) => field);
  const id = { namespace: cluster.namespace, name: cluster.name };
  return {
    ...unchangedRound(cluster, 'Repair kubeadm state'),
    preconditions: [
      { check: 'no-rollout', cluster: id },
      { check: 'not-paused', cluster: id },
    ],
    followUp: syncStep(cluster, `Repair kubeadm state: ${listOf(fields, 4)}`, {
      reasons: [{ message: 'the cluster has drifted from its KubeadmControlPlane' }],
      repairs: drift,
      effects: effectsBetween(state, repaired),
    }),
  };
}
