import type { Labels } from '../../kube/label-selector.js';
import { type Cluster, type ClusterId, clusterKey, groupsOf } from '../../model/cluster.js';
import { hardwareFailureOf, isReconciled, UNRECONCILED_EDIT } from '../../model/eks-anywhere.js';
import { describeSelector, type HostSelector, selects } from '../../model/selector.js';
import { isPausedByOthers } from '../../plan/checks.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isDrainingStep, type Step } from '../../plan/step.js';
import { uniqueBy } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import { loadSpecs } from './load.js';
import { nameOf, nodeGroupsOf, selectorOf } from './specs.js';

// An edit that has stalled for want of hardware starts by itself once the hardware is there. So a change to the
// hardware reaches that cluster, whether or not it is in the files.

/** The pools that a stalled edit draws on. None if the cluster has no such edit, or if a pause keeps it still. */
function awaitedPools(cluster: Cluster, { fleet: { objects } }: PlanContext): HostSelector[] {
  const { eksaCluster } = cluster;
  const groups = groupsOf(cluster);
  if (!eksaCluster || isReconciled(eksaCluster, objects)) return [];
  const lacksHost = groups.some(({ machines }) => machines.some(({ host, node }) => !host && !node));
  const isStill = [eksaCluster, cluster.object].some(isPausedByOthers) || groups.every(({ held }) => held);
  if (isStill || !(hardwareFailureOf(eksaCluster) || lacksHost)) return [];
  const { specs } = loadSpecs(eksaCluster, objects);
  return uniqueBy((specs ? nodeGroupsOf(specs) : []).map(selectorOf), describeSelector);
}

function poolsOf(labels: Labels | undefined, pools: HostSelector[]): HostSelector[] {
  return labels ? pools.filter((pool) => selects(pool, labels)) : [];
}

/** Whether the CSV adds a spare to the pools of the cluster's stalled edit, or relabels one of theirs. */
export function isReleasedByRows(cluster: Cluster, context: PlanContext): boolean {
  const pools = awaitedPools(cluster, context);
  if (pools.length === 0) return false;
  return (context.desired.hosts ?? []).some(({ hostname, labels }) => {
    const live = context.fleet.hosts.get(hostname);
    return !live?.owner && !sameJson(poolsOf(live?.labels, pools), poolsOf(labels, pools));
  });
}

/** Given all of a plan's steps, and the clusters that it has planned. Nothing would pace the others. */
export function checkStalledEdits(
  context: PlanContext,
  planned: readonly ClusterId[],
  steps: readonly Step[],
): Finding[] {
  if (steps.length === 0) return [];
  const keys = new Set(planned.map(clusterKey));
  return [...context.fleet.clusters.values()].flatMap((cluster) => {
    const { name, eksaCluster } = cluster;
    if (!eksaCluster || keys.has(clusterKey(cluster))) return [];
    const place = { cluster: name, object: nameOf({ object: eksaCluster }) };
    const pools = awaitedPools(cluster, context);
    const failure = hardwareFailureOf(eksaCluster);
    const releasing = pools.length > 0 ? steps.filter((step) => releases(step, pools, failure, context)) : [];
    if (releasing.length > 0) {
      const message =
        `An earlier edit to ${name} waits for hardware, and ${listOf(
          releasing.map(({ id }) => id),
          3,
        )} could start it with no brake. ` +
        "Add that cluster's file to the plan, so that its rollout is paced, or first undo the edit.";
      return [blocker('edit-stalled', message, place)];
    }
    const message = `An earlier edit to ${name} has stalled with ${failure}. This plan does not start it.`;
    return failure ? [warning(UNRECONCILED_EDIT, message, place)] : [];
  });
}

function releases(
  step: Step,
  pools: HostSelector[],
  failure: string | undefined,
  { fleet }: PlanContext,
): boolean {
  const matches = (host: string) => poolsOf(fleet.hosts.get(host)?.labels, pools).length;
  if (step.kind === 'hardware.update' || step.kind === 'hardware.remove') {
    // The controller also stalls on any BMC that does not answer, and on a spare that is in two of its pools.
    return failure === 'MachineInvalid' || step.hosts.some((host) => matches(host) > 1);
  }
  const isInPlace = step.kind === 'nodes.rollout' && step.strategy === 'InPlace';
  return isDrainingStep(step) && !isInPlace && step.hosts.some((host) => matches(host) > 0);
}
