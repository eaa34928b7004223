import { EksaKind } from '../kube/kinds.js';
import type { Labels } from '../kube/label-selector.js';
import { childrenOf, hardwareFailureOf, isReconciled } from '../managers/eks-anywhere/objects.js';
import { type Cluster, groupsOf } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import type { Group } from '../model/group.js';
import { isBraked, isWaitingForHost } from '../model/machine.js';
import { describeSelector, type HostSelector, selectorOfMachineConfig, selects } from '../model/selector.js';
import { isDefined } from '../support/collections.js';
import { objectAt, textMap } from '../support/json.js';
import { isPausedByOthers } from './checks.js';
import { hardwareAfter } from './servers.js';
import type { Step } from './step.js';
import { givesUpDisks, isHardwareStep, traitsOf } from './step-traits.js';

// An edit that has stalled for want of hardware goes on by itself once the hardware is there. So a change to the
// hardware reaches that cluster, whether or not it is in the files. Plan, verify and apply all ask here.

/** The pools that the cluster's stalled edit waits for. None if it has no such edit, or if a pause keeps it still. */
export function awaitedPools(cluster: Cluster, fleet: Fleet): HostSelector[] {
  if ([cluster.eksaCluster, cluster.object].filter(isDefined).some(isPausedByOthers)) return [];
  const rolling = groupsOf(cluster).filter(isStalledRollout);
  return [
    ...poolsOfUnrenderedEdit(cluster, fleet),
    ...rolling.map(({ selector }) => selector).filter(isDefined),
  ];
}

/** Its controller has asked for the first new machine, and will drain the old ones as soon as that has a host. */
function isStalledRollout({ held, strategy, machines }: Group): boolean {
  const hasMoreToDrain = machines.some((each) => !each.upToDate && each.node && !isBraked(each));
  return !held && strategy.type === 'RollingUpdate' && hasMoreToDrain && machines.some(isWaitingForHost);
}

/** EKS Anywhere renders nothing until it has counted the spares, and no worker until the control plane is up. */
function poolsOfUnrenderedEdit(cluster: Cluster, { objects }: Fleet): HostSelector[] {
  const { eksaCluster } = cluster;
  const groups = groupsOf(cluster);
  if (!eksaCluster || isReconciled(eksaCluster, objects) || groups.every(({ held }) => held)) return [];
  if (!hardwareFailureOf(eksaCluster) && !groups.some(({ machines }) => machines.some(isWaitingForHost)))
    return [];
  return childrenOf(eksaCluster, objects)
    .filter(({ kind }) => kind === EksaKind.machineConfig.kind)
    .flatMap((ref) => objects.get(ref) ?? [])
    .map(selectorOfMachineConfig);
}

/** Whether a spare with new labels enters one of the pools. The controller also stalls on one that is in several. */
export function couldServe(pools: readonly HostSelector[], before?: Labels, after?: Labels): boolean {
  const poolsOf = (labels?: Labels) =>
    new Set(pools.filter((pool) => labels && selects(pool, labels)).map(describeSelector));
  const [from, to] = [poolsOf(before), poolsOf(after)];
  return [...to].some((pool) => !from.has(pool)) || (from.size > 1 && to.size < from.size);
}

/** Those of the steps that could start the cluster's stalled edit. `fleet` must have the hosts that they name. */
export function stepsReleasing(cluster: Cluster, fleet: Fleet, steps: readonly Step[]): Step[] {
  const pools = awaitedPools(cluster, fleet);
  if (pools.length === 0) return [];
  const awaitsBmc = cluster.eksaCluster && hardwareFailureOf(cluster.eksaCluster) === 'MachineInvalid';
  return steps.filter((step) => {
    if (givesUpDisks(step))
      return step.hosts.some((id) => couldServe(pools, undefined, fleet.hosts.get(id)?.labels));
    if (!isHardwareStep(step)) return false;
    const { listsHosts } = traitsOf(step);
    if (awaitsBmc && listsHosts !== 'added') return true;
    const hardwareOf = hardwareAfter(fleet, [step]);
    return step.hosts.some((id) => {
      const [live, written] = [fleet.hosts.get(id), listsHosts === 'removed' ? undefined : hardwareOf(id)];
      const labels = written ? (textMap(objectAt(written, 'metadata.labels')) ?? {}) : undefined;
      return !live?.owner && couldServe(pools, live?.labels, labels);
    });
  });
}
