import { deploymentView } from '../../api/kubernetes.js';
import type { HostInventory } from '../../hosts/inventory.js';
import { INVENTORIES } from '../../hosts/registry.js';
import { Kind } from '../../kube/kinds.js';
import { hardwareGateOf } from '../../managers/planners.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import { hostObjectName } from '../../model/host.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { minutesPerHostIn, type Policy } from '../../plan/policy.js';
import { hostsAtRisk, isNodeStep, traitsOf } from '../../plan/step-traits.js';
import { disksIn } from '../../plan/steps/nodes.js';
import { unique } from '../../support/collections.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { listOf } from '../../support/words.js';
import { byPool } from '../hardware/pools.js';
import { exposedSpares } from '../providers/exposure.js';
import { Flow } from './flow.js';
import type { Task } from './timeline.js';
import { endsBefore, listMoves, type Move, type Scheduled } from './work.js';

/** Some providers do not lock a host while they claim it. */
export function doubleClaims({ fleet, moves, supply }: Scheduled, inventory: HostInventory): Finding[] {
  const { title, serialClaimsFlag } = inventory;
  const containers = fleet.objects
    .ofType(Kind.deployment)
    .flatMap((each) => deploymentView.read(each).containers);
  if (!serialClaimsFlag || containers.some(({ args }) => args.includes(serialClaimsFlag))) return [];
  const claimers = byPool(moves.filter((move) => move.claims > 0 && move.group.inventory === inventory));
  const areSideBySide = (a: Move, b: Move) => a !== b && !endsBefore(a, b) && !endsBefore(b, a);
  const racing = [...claimers].flatMap(([pool, ofPool]) => {
    const rivals = supply.rivalsOf(pool).flatMap((rival) => claimers.get(rival) ?? []);
    return ofPool.filter((move) => rivals.some((rival) => areSideBySide(move, rival)));
  });
  if (racing.length === 0) return [];
  const message =
    `${listMoves(racing)} draw on the same spares, and ${title}'s provider can give one host ` +
    'to two machines that ask at once. Apply staggers their starts and halts if it happens. ' +
    `Run the provider with ${serialClaimsFlag} to rule it out.`;
  return [warning('double-claim', message)];
}

/** Apply starts nothing that it could not finish or park within its window. */
export function overlongSteps(tasks: Task[], policy: Policy): Finding[] {
  const { windowMinutes, minutesPerHost } = policy;
  const time = (minutes: number) => formatDuration(minutes * MINUTE);
  const advice = `so it does not fit a window of ${time(windowMinutes)}. Give it a longer window.`;
  const tooLong = (subject: string, cluster?: string) =>
    warning('window-too-short', `${subject}, ${advice}`, { cluster });
  const times = tasks.flatMap(({ step }) => (isNodeStep(step) ? minutesPerHostIn(policy, step) : []));
  if (minutesPerHost >= windowMinutes && times.length > 0 && times.every((each) => each === minutesPerHost)) {
    return [tooLong(`One host takes about ${time(minutesPerHost)}`)];
  }
  return tasks.flatMap(({ step, pace }) => {
    const { commitment } = new Flow(pace);
    if (commitment < windowMinutes * 60 || !isNodeStep(step)) return [];
    const group = `${step.cluster} ${groupLabel(step)}`;
    return tooLong(`${group} takes about ${time(commitment / 60)} before it can be parked`, step.cluster);
  });
}

/** Uncounted spares block, except in a plan from spec files alone, which can never be applied. */
export function uncountedSpares({ snapshot, moves }: Scheduled): Finding[] {
  const uncounted = moves.filter((move) => move.claims > 0 && !move.pool);
  const withInventory = uncounted.filter(({ group }) => group.selector);
  const elsewhere = uncounted.filter(({ group }) => !group.selector);
  const findings: Finding[] = [];
  if (withInventory.length > 0) {
    const kinds = listOf(unique(withInventory.flatMap(({ group }) => group.inventory?.hostKind.kind ?? [])));
    const message = `Spares were not counted for ${listMoves(withInventory)}, and no host is named: refit saw no ${kinds}, so it cannot say what would be wiped. Let it list that kind, or give the hosts with --current.`;
    findings.push((snapshot.assumed ? warning : blocker)('spares-not-counted', message));
  }
  if (elsewhere.length > 0) {
    const message = `Spares were not counted for ${listMoves(elsewhere)}: there is no ${INVENTORIES.map(({ title }) => title).join(' or ')} hardware selector, so steps name Machines. Make sure that the infrastructure has room for the new ones.`;
    findings.push(note('spares-not-counted', message));
  }
  return findings;
}

/** A server that was dropped from the inventory may since have been put to another use. */
export function unlistedSpares(scheduled: Scheduled): Finding[] {
  const { fleet, hardware, steps, moves, supply } = scheduled;
  const { listing, objectOf } = hardware;
  if (!listing || listing.onlyAdds) return [];
  // One that is only cleaned on its way out is a node of this cluster, and so has no other use.
  const leaving = new Set(moves.flatMap(({ step, released }) => (disksIn(step) ? released : [])));
  const isClaimed = (host: string) =>
    moves.some((move) => move.wipes && move.pool && supply.reachOf(move, move.pool).includes(host));
  const isUnlisted = (host: string) => !listing.hosts.has(host);
  // New providers reach every cluster, and one that runs on no listed host has an inventory of its own.
  const isListed = (cluster: Cluster) =>
    groupsOf(cluster).some(({ machines }) => machines.some(({ host }) => host && listing.hosts.has(host)));
  const exposed = exposedSpares(scheduled, [...fleet.clusters.values()].filter(isListed)).filter(isUnlisted);
  const hosts = unique([...exposed, ...steps.flatMap(hostsAtRisk)]).filter(
    (host) => isUnlisted(host) && (!leaving.has(host) || isClaimed(host)),
  );
  if (hosts.length === 0) return [];
  const message =
    `This plan could wipe ${listOf(hosts.sort())}, which the inventory does not list. ` +
    `A host stays claimable until its object is deleted. Add what is missing, or plan with --prune-hardware${exposed.length > 0 ? ' before the providers change' : ''}.`;
  return [blocker('spare-not-listed', message, { object: objectOf(hosts[0]) })];
}

/** Adding a host to the inventory does not make it a node, which surprises people. */
export function idleAdditions({ steps, hardware }: Scheduled): Finding[] {
  const atRisk = new Set(steps.flatMap(hostsAtRisk));
  const added = hardware.steps.flatMap((step) => (traitsOf(step).listsHosts === 'added' ? step.hosts : []));
  const idle = added.filter((host) => !atRisk.has(host));
  if (idle.length === 0) return [];
  const [stay, them] = idle.length === 1 ? ['stays a spare', 'it'] : ['stay spares', 'them'];
  const message = `${listOf(idle)} ${stay}: no count goes up in a group that could claim ${them}, and no such group is rebuilt. Raise a count to make a host join.`;
  return [note('hosts-stay-spare', message)];
}

/** The provider neither starts nor stops such a host, and apply can only wait for it. */
export function hostsWithoutBmc({ works, hardware }: Scheduled): Finding[] {
  return works.flatMap(({ change, moves }) => {
    const used = moves.flatMap(({ step, released }) => [...hostsAtRisk(step), ...released]);
    const hosts = unique(used).filter((host) => !hardware.hasBmc(host));
    if (hosts.length === 0) return [];
    const isUpgrade = hardwareGateOf(change) && moves.some(({ step }) => step.kind === 'nodes.rollout');
    const message =
      `There is no BMC for ${listOf(hosts.sort())}. Somebody must power-cycle each into a network boot when it is claimed, ` +
      `and power it off when it is released. The forecast and a rehearsal leave that wait out.${isUpgrade ? ` ${change.manager.title} does not support upgrades without BMCs.` : ''}`;
    return warning('host-without-bmc', message, { cluster: change.name });
  });
}

/** Such a control plane chooses for itself which member goes, and a Machine that refit deleted would get no brake. */
export function unpacedRetirements({ moves }: Scheduled): Finding[] {
  return moves.flatMap(({ work: { change }, group: { roll, live, strategy } }) => {
    if (!roll?.retired || !live?.isUnbrakable || (strategy.type === 'Stepwise' && !change.gitOps)) return [];
    const message = `refit cannot pace the removal of ${listOf(roll.retired)} from the control plane of ${change.name}. Delete its Machine with kubectl, or put the host back in the inventory.`;
    return blocker('strategy-unsupported', message, { cluster: change.name });
  });
}

/** The hosts that the plan releases and that their provider would never let go. */
export function unreleasableHosts({ fleet, moves, hardware }: Scheduled): Finding[] {
  return moves
    .flatMap(({ leaving }) => leaving)
    .flatMap(({ machine }) => {
      const host = fleet.hosts.get(machine?.host ?? '');
      const why = host?.inventory.whyNotReleasable?.(
        hardware.foreseen.host(host.id) ?? host.object,
        machine?.infrastructure,
      );
      return host && why
        ? blocker('host-not-releasable', `${host.id} cannot be released: ${why}.`, {
            object: hostObjectName(host),
          })
        : [];
    });
}
