import { keyOf } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import { type Group, groupLabel } from '../../model/group.js';
import type { Host } from '../../model/host.js';
import { hasFailed, type Machine } from '../../model/machine.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { listOf } from '../../support/words.js';
import { type ClusterChange, type GroupChange, unchangedGroup } from '../change.js';
import type { PlanContext } from '../context.js';
import { withKnownKinds } from '../known-kinds.js';
import { type HostConsumer, leavingOrder, turnoversOf } from './leavers.js';
import type { HostListing } from './listing.js';
import { unlistedHosts } from './prune.js';

/** The hosts that go out of service, and how they get there. */
export interface HostRemovals {
  /** To be deleted. */
  pruned: Host[];
  /** Not to be deleted, but unfit to be a spare: a scale-down lets them go, and their BMCs are dead. */
  dead: Host[];
  /** By the key of a group's object: pruned hosts that no scale-down or rollout would take away. */
  stranded: Map<string, string[]>;
  leavingOrder(group: Group): Machine[];
  findings: Finding[];
}

export function planRemovals(
  context: PlanContext,
  changes: ClusterChange[],
  consumers: ReadonlyMap<string, HostConsumer>,
  listing: HostListing | undefined,
): HostRemovals {
  const { fleet } = context;
  const { hosts: pruned, findings } = unlistedHosts(context, changes, consumers, listing);
  const isPruned = new Set(pruned.map(({ id }) => id));
  const listed = listing?.hosts ?? new Set();
  const inOrder = (group: Group) => {
    // A CSV of new hosts alone says nothing of those in use.
    const isListed = group.machines.some(({ host }) => host && listed.has(host));
    return leavingOrder(group, (host) => isPruned.has(host) || (isListed && !listed.has(host)));
  };
  const isWrittenOff = (machine: Machine, host: Host) =>
    host.bmc?.isDead && !isPruned.has(host.id) && (listing ? !listed.has(host.id) : hasFailed(machine));

  const turnoverOf = turnoversOf(changes);
  const dead: Host[] = [];
  const stranded = new Map<string, string[]>();
  for (const change of changes) {
    const { name, live } = change;
    for (const group of live ? groupsOf(live) : []) {
      const { shrinks, replaced } = turnoverOf(group);
      if (shrinks === 0 && pruned.length === 0) continue;
      const machines = inOrder(group);
      for (const machine of machines.slice(0, shrinks)) {
        const host = fleet.hosts.get(machine.host ?? '');
        if (host && isWrittenOff(machine, host)) dead.push(host);
      }
      const staying = replaced ? [] : machines.slice(shrinks).flatMap(({ host }) => host ?? []);
      const hosts = staying.filter((host) => isPruned.has(host)).sort();
      if (hosts.length === 0) continue;
      stranded.set(keyOf(group.object), hosts);
      findings.push(...checkRetirement(name, group, hosts), ...unknownKinds(change, group));
    }
  }
  return { pruned, dead, stranded, leavingOrder: inOrder, findings };
}

/** A retirement replaces Machines with no edit, so the cluster's own planner has not asked this. */
function unknownKinds(change: ClusterChange, group: Group): Finding[] {
  const replaced: GroupChange = { ...unchangedGroup(group), roll: { certainty: 'certain', reasons: [] } };
  const round = { title: '', writes: [], preconditions: [], groups: [replaced] };
  return withKnownKinds({ ...change, rounds: [round] }).findings;
}

/** Without a rollout to surge for it, a Machine is deleted before its replacement is built. */
function checkRetirement(cluster: string, group: Group, hosts: string[]): Finding[] {
  if (group.role !== 'control-plane' || group.replicas >= 3) return [];
  const message =
    `Removing ${listOf(hosts)} would take down the ${groupLabel(group)} of ${cluster}, which has fewer than 3 nodes. ` +
    'Keep it in the inventory, or remove it along with a change that replaces the control plane.';
  return [blocker('host-irreplaceable', message, { cluster })];
}
