import { INVENTORY_PLANNERS } from '../../hosts/planners.js';
import { Annotation } from '../../kube/names.js';
import { keyOf } from '../../kube/objects.js';
import { clusterKey, groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import { type Group, groupLabel } from '../../model/group.js';
import type { Host } from '../../model/host.js';
import { hostsProtectedBy } from '../../model/host-names.js';
import { hasFailed, type Machine, nameInPlan } from '../../model/machine.js';
import { annotationOf } from '../../model/marks.js';
import { FEWEST_TO_LOSE_ONE } from '../../model/strategy.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { deletion } from '../../plan/write.js';
import { compareText, groupBy, sortedBy, sum, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { type ClusterChange, type GroupChange, selectorsOf, unchangedGroup } from '../change.js';
import { withKnownKinds } from '../known-kinds.js';
import { documentFor } from '../scope.js';
import type { HardwareContext } from './listing.js';
import { Pools } from './pools.js';
import { fencedBmc, type Removal } from './retire.js';

/** The hosts that go out of service, and how they get there. */
interface HostRemovals {
  /** To be deleted. */
  pruned: Host[];
  /** To be fenced but not deleted: a scale-down releases them, and their BMCs do not answer. */
  dead: Host[];
  /** By the key of a group's object: pruned hosts that no scale-down or rollout would take away. */
  stranded: Map<string, string[]>;
  leavingOrder(group: Group): Machine[];
  findings: Finding[];
}

export function planRemovals(context: HardwareContext): HostRemovals {
  const { fleet, changes, listing, policy } = context;
  const kept = new Set(policy.protect?.flatMap((name) => hostsProtectedBy(name, fleet)));
  const { hosts: pruned, findings } = hostsToPrune(context);
  const isPruned = new Set(pruned.map(({ id }) => id));
  const listed = listing?.hosts ?? new Set();
  const inOrder = (group: Group) => {
    // A CSV that lists none of the group's hosts does not say which should go.
    const isListed = group.machines.some(({ host }) => host && listed.has(host));
    return leavingOrder(group, (host) => isPruned.has(host) || (isListed && !listed.has(host)), kept);
  };
  const isWrittenOff = (machine: Machine, host: Host) =>
    host.bmc?.isDead && !isPruned.has(host.id) && (listing ? !listed.has(host.id) : hasFailed(machine));

  const dead: Host[] = [];
  const stranded = new Map<string, string[]>();
  for (const change of changes) {
    const { name, live } = change;
    const roundsOf = groupBy(
      change.rounds.flatMap(({ groups }) => groups),
      (group) => group.live && keyOf(group.live.object),
    );
    for (const group of live ? groupsOf(live) : []) {
      const { shrinks, replaced } = turnoverOf(roundsOf.get(keyOf(group.object)));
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

/** A retirement replaces Machines with no edit, so the cluster's manager has not checked its kinds. */
function unknownKinds(change: ClusterChange, group: Group): Finding[] {
  const replaced: GroupChange = { ...unchangedGroup(group), roll: { certainty: 'certain', reasons: [] } };
  const round = { title: '', writes: [], preconditions: [], groups: [replaced] };
  return withKnownKinds({ ...change, rounds: [round] }).findings;
}

/** A retired Machine is deleted before its replacement is built, which a small control plane cannot survive. */
function checkRetirement(cluster: string, group: Group, hosts: string[]): Finding[] {
  if (group.role !== 'control-plane' || group.replicas >= FEWEST_TO_LOSE_ONE) return [];
  const message =
    `Removing ${listOf(hosts)} would take down the ${groupLabel(group)} of ${cluster}, which has fewer than ${FEWEST_TO_LOSE_ONE} nodes. ` +
    'Keep it in the inventory, or remove it along with a change that replaces the control plane.';
  return [blocker('host-irreplaceable', message, { cluster })];
}

/** The hosts that `--prune-hardware` removes: those that the inventory lacks, of the clusters that the files describe. */
function hostsToPrune(context: HardwareContext): { hosts: Host[]; findings: Finding[] } {
  const { fleet, pruneHardware, changes, consumers, listing } = context;
  if (!pruneHardware) return { hosts: [], findings: [] };
  if (!listing) {
    const message =
      '--prune-hardware needs a hardware CSV or Hardware documents to say which hosts stay. Give a CSV with -z.';
    return { hosts: [], findings: [blocker('prune-without-csv', message)] };
  }
  const described = changes.filter(({ object }) => documentFor(context, object));
  if (described.length === 0) {
    const message =
      '--prune-hardware removes only hosts of the clusters in the files, and there is none. Give their files with -f.';
    return { hosts: [], findings: [warning('prune-without-cluster', message)] };
  }

  const unlisted = [...fleet.hosts.values()].filter(
    ({ id, object }) => !listing.hosts.has(id) && listing.namespaces.has(object.metadata.namespace),
  );
  const pools = new Pools(unlisted.map((host) => ({ ...host, spare: true })));
  const ourPools = unique(described.flatMap(selectorsOf).map((selector) => pools.of(selector)));
  const matching = new Set(ourPools.flatMap((pool) => pool.spares));
  const ours = new Set(described.flatMap(({ live }) => (live ? clusterKey(live) : [])));
  const isOurs = (host: Host) => {
    if (host.isInstalledByOthers) return false;
    if (!host.owner) return matching.has(host.id) || fencedBmc(host) !== undefined;
    const cluster = consumers.get(host.id)?.cluster;
    return cluster !== undefined && ours.has(clusterKey(cluster));
  };
  const foreign = unlisted.filter((host) => matching.has(host.id) && !isOurs(host)).map(({ id }) => id);
  const message = `Not pruned, because no cluster in the files owns them: ${listOf(foreign)}.`;
  return {
    hosts: unlisted.filter(isOurs),
    findings: foreign.length > 0 ? [note('prune-skipped', message)] : [],
  };
}

/** Which of a group's Machines a scale-down takes first. */
function leavingOrder(
  group: Group,
  isUnwanted: (host: string) => boolean,
  kept: ReadonlySet<string>,
): Machine[] {
  // Such a controller takes no hint: the outdated go first, and then the oldest.
  if (group.strategy.type === 'Unbraked') {
    return sortedBy(
      group.machines,
      ({ deleting, upToDate, object }) =>
        `${Number(!deleting)}${Number(upToDate)}${object.metadata.creationTimestamp}`,
    );
  }
  // refit cannot overrule the first two: the controller deletes those Machines first.
  const preferences: ((machine: Machine) => boolean)[] = [
    (machine) => machine.deleting,
    (machine) => annotationOf(machine.object, Annotation.deleteMachine) !== undefined,
    (machine) => machine.host !== undefined && isUnwanted(machine.host),
    (machine) => !machine.hasJoined || hasFailed(machine),
    (machine) => !machine.upToDate,
    (machine) => !kept.has(nameInPlan(machine)),
    () => true,
  ];
  return group.machines
    .map((machine) => ({ machine, rank: preferences.findIndex((prefers) => prefers(machine)) }))
    .sort((a, b) => a.rank - b.rank || compareText(nameInPlan(b.machine), nameInPlan(a.machine)))
    .map(({ machine }) => machine);
}

/** How many of a group's present Machines a scale-down takes, and whether the rest are certain to be replaced. */
function turnoverOf(rounds: GroupChange[] = []) {
  const replacedIn = rounds.findIndex(
    ({ roll, strategy }) => roll?.certainty === 'certain' && !roll.pending && strategy.type !== 'InPlace',
  );
  const early = replacedIn < 0 ? rounds : rounds.slice(0, replacedIn + 1);
  const shrinks = sum(early.map(({ replicas }) => Math.max(0, replicas.from - replicas.to)));
  return { shrinks, replaced: replacedIn >= 0 };
}

/** Deletes each host, and then its BMC and its Secret, unless another host uses them too. */
export function removalsOf(fleet: Fleet, hosts: readonly Host[]): Removal[] {
  if (hosts.length === 0) return [];
  const belongings = (host: Host) => INVENTORY_PLANNERS[host.inventory.name].belongingsOf(fleet, host);
  const uses = groupBy([...fleet.hosts.values()].flatMap(belongings), (object) => object);
  return hosts.map((host) => {
    const unshared = belongings(host).filter((object) => uses.get(object)?.length === 1);
    const identity = INVENTORY_PLANNERS[host.inventory.name].identityOf(host.object);
    return { host, writes: [deletion(host.object, identity), ...unshared.map((object) => deletion(object))] };
  });
}
