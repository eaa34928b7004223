import { standingOf } from '../hosts/registry.js';
import { type Cluster, describedBy, groupsOf, isUnrendered } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import type { Group } from '../model/group.js';
import { isSpare } from '../model/host.js';
import { isBraked, isWaitingForHost } from '../model/machine.js';
import { describeSelector, type HostSelector, type Selectable, selects } from '../model/selector.js';
import { isDefined } from '../support/collections.js';
import { isPausedByOthers } from './checks.js';
import { hardwareAfter } from './servers.js';
import type { Step } from './step.js';
import { givesUpDisks, isHardwareStep, traitsOf } from './step-traits.js';

// An edit that has stalled for lack of hardware resumes by itself once there is some. So a hardware change can
// affect a cluster that is not in the files. Plan, verify and apply all use these checks.

/** The pools that the cluster's stalled edit waits for. Empty if it has no such edit, or is paused. */
export function awaitedPools(cluster: Cluster): HostSelector[] {
  if ([describedBy(cluster), cluster.object].some(isPausedByOthers)) return [];
  const rolling = groupsOf(cluster).filter(isStalledRollout);
  return [...poolsOfUnrenderedEdit(cluster), ...rolling.map(({ selector }) => selector).filter(isDefined)];
}

/** Its controller has asked for the first new machine, and will drain the old ones as soon as that has a host. */
function isStalledRollout({ held, strategy, machines }: Group): boolean {
  const hasMoreToDrain = machines.some((each) => !each.upToDate && each.node && !isBraked(each));
  return !held && strategy.type === 'RollingUpdate' && hasMoreToDrain && machines.some(isWaitingForHost);
}

/** A manager with a source renders nothing until it has enough spares, and no worker until the control plane is up. */
function poolsOfUnrenderedEdit(cluster: Cluster): HostSelector[] {
  const { source } = cluster;
  const groups = groupsOf(cluster);
  if (!source || !isUnrendered(cluster) || groups.every(({ held }) => held)) return [];
  const awaitsHardware =
    source.hardwareFailure || groups.some(({ machines }) => machines.some(isWaitingForHost));
  return awaitsHardware ? source.selectors() : [];
}

/** Whether relabelling a spare adds it to a pool, or ends its being in several, which also stalls the controller. */
export function couldServe(pools: readonly HostSelector[], before?: Selectable, after?: Selectable): boolean {
  const poolsOf = (host?: Selectable) =>
    new Set(pools.filter((pool) => host && selects(pool, host)).map(describeSelector));
  const [from, to] = [poolsOf(before), poolsOf(after)];
  return [...to].some((pool) => !from.has(pool)) || (from.size > 1 && to.size < from.size);
}

/** Those of the steps that could start the cluster's stalled edit. `fleet` must have the hosts that they name. */
export function stepsReleasing(cluster: Cluster, fleet: Fleet, steps: readonly Step[]): Step[] {
  const pools = awaitedPools(cluster);
  if (pools.length === 0) return [];
  return steps.filter((step) => {
    if (givesUpDisks(step)) return step.hosts.some((id) => couldServe(pools, undefined, fleet.hosts.get(id)));
    if (!isHardwareStep(step)) return false;
    const { listsHosts } = traitsOf(step);
    if (cluster.source?.awaitsBmc && listsHosts !== 'added') return true;
    const hardwareOf = hardwareAfter(fleet, [step]);
    return step.hosts.some((id) => {
      const [live, written] = [fleet.hosts.get(id), listsHosts === 'removed' ? undefined : hardwareOf(id)];
      const before = live && isSpare(live) ? live : undefined;
      const after = written && standingOf(written);
      return (
        !live?.owner && couldServe(pools, before, after?.availability === 'withheld' ? undefined : after)
      );
    });
  });
}
