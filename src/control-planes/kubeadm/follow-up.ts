import { KubeadmKind } from '../../kube/kinds.js';
import { isType } from '../../kube/objects.js';
import { type Cluster, clusterKey } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { Workload } from '../../model/snapshot.js';
import { unmet } from '../../plan/checks.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { ClusterChange, Round } from '../../planner/change.js';
import type { PlanContext } from '../../planner/context.js';
import { unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { fieldsErased } from './configuration.js';
import { driftOf, PROXY_IMAGE } from './drift.js';
import { effectsBetween, endpointsIn, stateAfter } from './effects.js';
import { type Intent, installedRelease, intentOf } from './intent.js';
import { controlPlaneNodes, type KubeadmState, readKubeadmState } from './state.js';
import { nodesOf, type Roll, repairRound, rollsOf, shownVersion, verification } from './steps.js';

interface Subject {
  cluster: Cluster;
  controlPlane: Group;
  /** What the control plane asks for today. */
  intent: Intent;
  rounds: Round[];
  rolls: Roll[];
}

interface Outcome {
  rounds: Round[];
  findings: Finding[];
}

/** Adds the checks that follow a control plane's rollouts, or else the repair of what has drifted. */
export function withKubeadm(
  context: PlanContext,
  change: ClusterChange,
): { change: ClusterChange; findings: Finding[] } {
  const { live: cluster } = change;
  const controlPlane = cluster?.controlPlane;
  if (!cluster || !controlPlane || !isType(controlPlane.object, KubeadmKind.controlPlane))
    return { change, findings: [] };
  const release = installedRelease(context.fleet.objects);
  const { rounds, findings } = outcomeOf(context, {
    cluster,
    controlPlane,
    intent: intentOf(controlPlane.object, { release }),
    rounds: change.rounds,
    rolls: rollsOf(change, controlPlane.object, release),
  });
  return {
    change: { ...change, rounds },
    findings: findings.map((finding) => ({ ...finding, cluster: cluster.name })),
  };
}

function outcomeOf(context: PlanContext, subject: Subject): Outcome {
  const workload = context.snapshot.workloads[clusterKey(subject.cluster)];
  if (!workload && context.snapshot.assumed) return planFromFiles(subject);
  const unknowns = subject.rounds.length > 0 ? unknownsOf(workload) : [];
  if (!workload || workload.unreachable !== undefined) return { rounds: subject.rounds, findings: unknowns };
  const state = readKubeadmState(workload.objects);
  const { rounds, findings } =
    subject.rolls.length > 0 ? planRollouts(subject, state) : planRepair(subject, state, context);
  return { rounds, findings: [...unknowns, ...findings] };
}

function unknownsOf(workload: Workload | undefined): Finding[] {
  if (!workload || workload.unreachable !== undefined) {
    const message =
      'The workload cluster was not read, so its kubeadm-config, kubelet ConfigMap, kube-proxy image, Nodes and ' +
      `disruption budgets are unknown, and apply will not verify them. ${workload?.unreachable ?? 'The snapshot does not hold it.'}`;
    return [warning('workload-unknown', message)];
  }
  if (workload.drainsUnread === undefined) return [];
  const message = `Disruption budgets and local volumes are unknown, and may hold up a drain. ${workload.drainsUnread}`;
  return [note('drains-unknown', message)];
}

function withSteps({ rounds, rolls }: Subject, stepOf: (roll: Roll) => Round['followUp']): Round[] {
  const steps = new Map(rolls.map((roll) => [roll.round, stepOf(roll)]));
  return rounds.map((round) => (steps.get(round) ? { ...round, followUp: steps.get(round) } : round));
}

/** Files do not show kubeadm's state. All that is known is that its version follows the control plane's. */
function planFromFiles(subject: Subject): Outcome {
  const stateAt = (kubernetesVersion: string) => ({
    ...readKubeadmState([]),
    configuration: { kubernetesVersion },
  });
  let present = shownVersion(subject.intent);
  const rounds = withSteps(subject, (roll) => {
    const effects = effectsBetween(stateAt(present), stateAt(roll.intent.version));
    present = roll.intent.version;
    return effects.length > 0 ? verification(subject.cluster, roll, { effects }) : undefined;
  });
  return { rounds, findings: [] };
}

function planRollouts(subject: Subject, today: KubeadmState): Outcome {
  const { cluster, intent } = subject;
  const stalls: string[] = [];
  const erased: string[] = [];
  let excused = driftOf(today, intent)
    .map(({ field }) => field)
    .filter((field) => field !== PROXY_IMAGE);
  let state = today;
  const rounds = withSteps(subject, (roll) => {
    const before = state;
    const { after, failures } = stateAfter(before, roll.intent, roll.leaving);
    stalls.push(...failures);
    if (before.configuration && after.configuration !== before.configuration) {
      erased.push(...fieldsErased(before.configuration, roll.intent));
    }
    if (roll.rewrites) excused = [];
    state = after;
    const remaining = endpointsIn(after.clusterStatus);
    const leaving = Object.keys(endpointsIn(before.clusterStatus)).filter((node) => !(node in remaining));
    return verification(cluster, roll, { effects: effectsBetween(before, after), excused, leaving });
  });
  const loss = `Cluster API will drop ${listOf(unique(erased))} when it rewrites kubeadm-config. Keep a copy if new nodes need that.`;
  return {
    rounds,
    findings: [
      ...unique(stalls).map((message) =>
        blocker('kubeadm-wedged', `The control plane's controller would stall. ${message}`),
      ),
      ...(erased.length > 0 ? [warning('kubeadm-fields-erased', loss)] : []),
      ...unreadyNodes(subject, today),
    ],
  };
}

function unreadyNodes({ controlPlane, intent }: Subject, state: KubeadmState): Finding[] {
  const members = nodesOf(controlPlane.machines.filter(({ deleting }) => !deleting));
  const unready = controlPlaneNodes(state, intent.release).filter(
    ({ name, ready }) => !ready && members.includes(name),
  );
  if (unready.length === 0) return [];
  const message = `Control-plane Nodes are not Ready: ${listOf(unready.map(({ name }) => name))}. The rollout may wait until they are.`;
  return [warning('control-plane-node-unready', message)];
}

function planRepair(
  { cluster, controlPlane, intent, rounds }: Subject,
  state: KubeadmState,
  { fleet }: PlanContext,
): Outcome {
  // kubeadm-config does not exist until kubeadm has finished on the first node.
  if (!state.hasConfig && nodesOf(controlPlane.machines).length === 0) return { rounds, findings: [] };
  const findings = stateAfter(state, intent, []).failures.map((message) =>
    warning('kubeadm-wedged', `The control plane's next rollout would not finish. ${message}`),
  );
  const drift = driftOf(state, intent);
  if (drift.length === 0) return { rounds, findings };
  const repair = repairRound(cluster, state, drift, intent);
  const isAtRest = repair.preconditions.every((each) => !unmet(each, fleet, { isDone: () => false }));
  if (isAtRest && rounds.length === 0) return { rounds: [repair], findings };
  const message =
    `The cluster differs from its KubeadmControlPlane in ${listOf(drift.map(({ field }) => field))}, which reaches any node that joins. ` +
    'Plan again once it is unpaused and has nothing else to do, and refit will offer the repair.';
  return { rounds, findings: [...findings, warning('kubeadm-drift', message)] };
}
