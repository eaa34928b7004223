import semver from 'semver';
import { EKSA_NAMESPACE } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { type KubeObject, keyOf, objectName } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import { annotationOf } from '../../model/marks.js';
import { StackRelease } from '../../model/stack.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Step } from '../../plan/step.js';
import { givesUpDisks, isNodeStep, type NodeStep } from '../../plan/step-traits.js';
import { groupBy, sum, unique } from '../../support/collections.js';
import { type Json, objectsAt, textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import { readInstalled } from './releases.js';
import { findManagement } from './site.js';

/** The releases whose createValuesOverride, in pkg/providers/tinkerbell/stack/stack.go, sets no tolerations. */
const WORKERS_ONLY = '<0.22.8 || 0.23.0';
const TOLERATION = 'smee.singleNodeClusterConfig.controlPlaneTolerationsEnabled';
const GROUPS = 'spec.workerNodeGroupConfigurations';

/** Given all of a plan's steps. A stack with no node to run on can never build the host that would give it one. */
export function checkStackPlacement(context: PlanContext, steps: readonly Step[]): Finding[] {
  const stored = findManagement(context)?.live;
  if (!stored || !needsWorker(context, stored, steps)) return [];
  const { name } = stored.metadata;
  const wanted =
    context.desired.documents.find(({ object }) => keyOf(object) === keyOf(stored))?.object ?? stored;
  // A control plane with no workers, or with taints of the user's, lacks its usual taint.
  const controlPlane = valueAt(wanted, 'spec.controlPlaneConfiguration');
  const isOpen = objectsAt(controlPlane, 'taints').length > 0 && admitsAnyPod(controlPlane);
  if (isOpen || objectsAt(wanted, GROUPS).length === 0) return [];

  const untainted = [stored, wanted].flatMap((cluster) => objectsAt(cluster, GROUPS)).filter(admitsAnyPod);
  const names = unique(untainted.map((group) => textAt(group, 'name') ?? 'md-0'));
  const workers = context.fleet.clusters.get(clusterKey({ namespace: EKSA_NAMESPACE, name }))?.workers ?? [];
  const sizes = new Map(
    names.map((group) => [group, workers.find((each) => each.name === group)?.replicas ?? 0]),
  );
  const moves = steps
    .filter(isNodeStep)
    .filter((step) => step.cluster === name && names.includes(step.group ?? ''));
  const emptying = emptyingRound(sizes, moves, context.policy.maxHostsDown);
  if (!emptying) return [];
  const message =
    `The Tinkerbell stack does not tolerate control-plane nodes, and ${listOf(
      emptying.map(({ id }) => id),
      3,
    )} could leave it no untainted worker, ` +
    'after which no host can be built. Keep one up throughout: add a spare and use maxSurge 1 with maxUnavailable 0, and add a new ' +
    'group before you remove the old. Or first install the stack of EKS Anywhere v0.22.8, v0.23.1 or later.';
  return [blocker('stack-without-node', message, { cluster: name, object: objectName(stored) })];
}

/** The installed values decide. Where they were not read, the release that installed them does. */
function needsWorker(context: PlanContext, cluster: KubeObject, steps: readonly Step[]): boolean {
  if (steps.some((step) => step.kind === 'chart.upgrade' && step.release.name === StackRelease.tinkerbell))
    return false;
  const { stack } = readInstalled(context);
  if (stack) return stack.name === StackRelease.stack && valueAt(stack.values, TOLERATION) !== true;
  const release =
    annotationOf(cluster, EksaAnnotation.componentsVersion) ?? textAt(cluster, 'spec.eksaVersion');
  return semver.satisfies(release ?? '', WORKERS_ONLY);
}

function admitsAnyPod(group: Json | undefined): boolean {
  return objectsAt(group, 'taints').every(({ effect }) => effect === 'PreferNoSchedule');
}

/** The steps of the first round in which every one of these groups' nodes could be down at once. */
function emptyingRound(
  sizes: Map<string, number>,
  steps: NodeStep[],
  maxHostsDown = Number.POSITIVE_INFINITY,
) {
  for (const round of groupBy(steps, (step) => step.round).values()) {
    const staying = new Map(sizes);
    for (const step of round) {
      if (step.kind !== 'nodes.scale') continue;
      staying.set(step.group ?? '', Math.min(step.from, step.to));
      sizes.set(step.group ?? '', step.to);
    }
    const down = round.map((step) =>
      step.kind === 'nodes.rollout' && step.strategy !== 'InPlace'
        ? Math.min(Math.max(step.maxUnavailable, step.retires ? 1 : 0), staying.get(step.group ?? '') ?? 0)
        : 0,
    );
    const draining = round.filter(givesUpDisks);
    if (draining.length > 0 && sum([...staying.values()]) <= Math.min(sum(down), maxHostsDown))
      return draining;
  }
  return undefined;
}
