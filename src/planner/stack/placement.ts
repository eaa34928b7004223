import semver from 'semver';
import { EKSA_NAMESPACE } from '../../kube/kinds.js';
import { objectName } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import { StackRelease } from '../../model/stack.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Step } from '../../plan/step.js';
import { givesUpDisks, isNodeStep, type NodeStep, traitsOf } from '../../plan/step-traits.js';
import { groupBy, sum } from '../../support/collections.js';
import { valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import { TOLERATING } from './charts.js';
import { readInstalled, upgradesIn } from './releases.js';
import { findManagement, type Management } from './site.js';

const TOLERATION = 'smee.singleNodeClusterConfig.controlPlaneTolerationsEnabled';

/** Blocks a plan that could leave the stack without a node to run on, since no host could then be provisioned. */
export function checkStackPlacement(context: PlanContext, steps: readonly Step[]): Finding[] {
  const management = findManagement(context);
  if (!management || !needsWorker(context, management, steps)) return [];
  const { live, wanted } = management;
  const { name } = live.object.metadata;
  // A control plane with no workers, or with taints of the user's, lacks its usual taint.
  if (wanted.workers.length === 0 || (wanted.taints.length > 0 && admitsAnyPod(wanted))) return [];

  const names = [...live.workers, ...wanted.workers]
    .filter(admitsAnyPod)
    .map((group) => group.name ?? 'md-0');
  const workers = context.fleet.clusters.get(clusterKey({ namespace: EKSA_NAMESPACE, name }))?.workers ?? [];
  const sizes = new Map(
    names.map((group) => [group, workers.find((each) => each.name === group)?.replicas ?? 0]),
  );
  const moves = steps
    .filter(isNodeStep)
    .filter((step) => step.cluster === name && names.includes(step.group ?? ''));
  const emptying = emptyingRound(sizes, moves, context.policy.maxHostsDown);
  if (!emptying) return [];
  const ids = emptying.map(({ id }) => id);
  const message =
    `The Tinkerbell stack does not tolerate control-plane nodes, and ${listOf(ids, 3)} could leave it no untainted worker, ` +
    'after which no host can be built. Keep one up throughout: add a spare and use maxSurge 1 with maxUnavailable 0, and add a new ' +
    'group before you remove the old. Or first install the stack of EKS Anywhere v0.22.8, v0.23.1 or later.';
  return [blocker('stack-without-node', message, { cluster: name, object: objectName(live.object) })];
}

/** The installed values decide. Where they were not read, the release that installed them does. */
function needsWorker(context: PlanContext, { release = '' }: Management, steps: readonly Step[]): boolean {
  if (upgradesIn(steps).some(({ name }) => name === StackRelease.tinkerbell)) return false;
  const { stack } = readInstalled(context);
  if (stack) return stack.name === StackRelease.stack && valueAt(stack.values, TOLERATION) !== true;
  return semver.satisfies(release, '>=0.0.0') && !semver.satisfies(release, TOLERATING);
}

function admitsAnyPod({ taints }: { taints: { effect?: string }[] }): boolean {
  return taints.every(({ effect }) => effect === 'PreferNoSchedule');
}

/** The steps of the first round in which every one of these groups' nodes could be down at once. */
function emptyingRound(sizes: Map<string, number>, steps: NodeStep[], maxHostsDown = Infinity) {
  for (const round of groupBy(steps, (step) => step.round).values()) {
    const staying = new Map(sizes);
    for (const step of round) {
      const { resizes } = traitsOf(step);
      if (!resizes) continue;
      staying.set(step.group ?? '', Math.min(resizes.from, resizes.to));
      sizes.set(step.group ?? '', resizes.to);
    }
    const down = round.map((step) =>
      Math.min(traitsOf(step).mostDown ?? 0, staying.get(step.group ?? '') ?? 0),
    );
    const draining = round.filter(givesUpDisks);
    if (draining.length > 0 && sum([...staying.values()]) <= Math.min(sum(down), maxHostsDown))
      return draining;
  }
  return undefined;
}
