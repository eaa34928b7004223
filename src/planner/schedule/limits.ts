import { hostsProtectedBy, namesHost } from '../../model/host-names.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { hostsTouchedBy } from '../../plan/servers.js';
import type { Step } from '../../plan/step.js';
import { drainedBy, hasNoBrakes, hostsAtRisk } from '../../plan/step-traits.js';
import { disksIn } from '../../plan/steps/nodes.js';
import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import { exposedSpares } from '../providers/exposure.js';
import { policyDocuments } from './policy.js';
import { listMoves, type Move, type Scheduled } from './work.js';

/** By host. */
export type Racks = Record<string, string>;

/** Holds the plan to the policy's `protect` and `maxHostsWiped`, and says where `rackLabel` finds no rack. */
export function checkLimits(scheduled: Scheduled, racks: Racks | undefined): Finding[] {
  return [
    ...protectedHosts(scheduled),
    ...unreadLabels(scheduled),
    ...tooManyWiped(scheduled),
    ...unknownRacks(scheduled, racks),
  ];
}

function placeOf({ desired }: Scheduled, field: string) {
  return { location: policyDocuments(desired)[0]?.locate(['spec', field]) };
}

/** The host as it is today, and as the plan leaves it. */
function statesOf(host: string, { fleet, hardware }: Scheduled) {
  return [fleet.hosts.get(host), hardware.pools.stock.get(host)].filter(isDefined);
}

function protectedHosts(scheduled: Scheduled): Finding[] {
  const { policy, steps, moves } = scheduled;
  const exposed = exposedSpares(scheduled);
  return (policy.protect ?? []).flatMap((name) => {
    // A label that this same plan takes off still protects.
    const today = new Set(hostsProtectedBy(name, scheduled.fleet));
    const isProtected = (id: string) =>
      today.has(id) || namesHost(name, scheduled.hardware.pools.stock.get(id) ?? { id });
    const draining = moves.filter(({ step }) => drainedBy(step).some(isProtected));
    const drained = unique(draining.flatMap(({ step }) => drainedBy(step)).filter(isProtected)).sort();
    const claimed = unique(steps.flatMap(hostsAtRisk)).filter(
      (id) => isProtected(id) && !drained.includes(id),
    );
    const open = exposed.filter((id) => today.has(id));
    const ways = [
      drained.length > 0 &&
        `${listOf(
          draining.map(({ step }) => step.id),
          3,
        )} would drain ${listOf(drained)}. Leave that change out`,
      claimed.length > 0 &&
        `a new Machine could claim and wipe ${listOf(claimed.sort())}. Take off the labels that its group selects by`,
      open.length > 0 &&
        `the new providers could begin a rollout that wipes ${listOf(open)}. In an earlier plan, take off the labels that groups select by`,
    ];
    return ways.flatMap((way) => {
      const message = `The policy protects ${name}, and ${way}, or change the policy.`;
      return way ? blocker('host-protected', message, placeOf(scheduled, 'protect')) : [];
    });
  });
}

/** A plan from files alone can never be applied, so there it only warns. */
function unreadLabels(scheduled: Scheduled): Finding[] {
  const { policy, moves, hardware, snapshot } = scheduled;
  const labels = policy.protect?.filter((name) => name.includes('=')) ?? [];
  const unread = moves.filter(({ step, group }) => {
    const inventory = group.inventory ?? group.live?.inventory;
    return inventory && !hardware.isCounted(inventory) && drainedBy(step).length > 0;
  });
  if (labels.length === 0 || unread.length === 0) return [];
  const message = `The policy protects ${listOf(labels)}, and refit cannot see the labels of the hosts that leave ${listMoves(unread)}. Let it list the hosts, or give them with --current.`;
  return [(snapshot.assumed ? warning : blocker)('host-protected', message, placeOf(scheduled, 'protect'))];
}

function tooManyWiped(scheduled: Scheduled): Finding[] {
  const { maxHostsWiped } = scheduled.policy;
  if (maxHostsWiped === undefined) return [];
  const most = mostWiped(scheduled);
  if (most <= maxHostsWiped) return [];
  const message =
    `This plan could wipe ${count(most, 'host')}, and the policy's maxHostsWiped is ${maxHostsWiped}. ` +
    'Make the change in smaller parts, or raise the limit.';
  return [blocker('too-many-wiped', message, placeOf(scheduled, 'maxHostsWiped'))];
}

/** A `mayWipe` lists every host that the provider could choose, but each new machine takes only one of them. */
function mostWiped({ steps, moves, hardware, supply }: Scheduled): number {
  const candidates = (some: Step[]) => new Set(some.flatMap(hostsAtRisk)).size;
  const ofPools = [...groupBy(moves, ({ pool }) => pool)].map(([pool, ofPool]) => {
    const waiting = (pool ? supply.rivalsOf(pool) : []).map((rival) => supply.waiting.of(rival));
    const wipes = sum([...waiting, ...ofPool.map((move) => move.claims + cleanedBy(move).length)]);
    return Math.min(wipes, candidates(ofPool.map(({ step }) => step)));
  });
  const named = Math.min(candidates(steps), candidates(hardware.steps) + sum(ofPools));
  return named + sum(moves.map(unnamedWipes));
}

function cleanedBy({ step, group, released }: Move): string[] {
  const uncleaned = disksIn(step)?.uncleaned ?? [];
  const cleans = (group.inventory ?? group.live?.inventory)?.cleansOnRelease;
  return cleans ? released.filter((host) => !uncleaned.includes(host)) : [];
}

/** Where hosts are not known, each claim may write another, and each release that cleans erases one. */
function unnamedWipes({ step, pool, claims, leaving }: Move): number {
  if (pool) return 0;
  const cleaned = disksIn(step)?.cleans ? leaving.filter(({ machine }) => machine && !machine.host) : [];
  return claims + cleaned.length;
}

/** For the hosts that the plan drains or builds on. Nothing unless the policy has a `rackLabel`. */
export function racksOf(scheduled: Scheduled): Racks | undefined {
  const { rackLabel } = scheduled.policy;
  if (rackLabel === undefined) return undefined;
  const entries = hostsTouchedBy(scheduled.steps)
    .sort()
    .flatMap((host) => {
      const labels = statesOf(host, scheduled).findLast((each) =>
        Object.hasOwn(each.labels, rackLabel),
      )?.labels;
      return labels ? [[host, labels[rackLabel]]] : [];
    });
  return Object.fromEntries(entries);
}

export function soleRackOf({ step, leaving }: Move, racks: Racks): string | undefined {
  // A machine that the plan builds could be on any host of its pool.
  const [rack, ...others] = unique(
    leaving.map(({ host = '', claimedFrom }) => (claimedFrom ? undefined : racks[host])),
  );
  return others.length === 0 && !hasNoBrakes(step) ? rack : undefined;
}

function unknownRacks(scheduled: Scheduled, racks: Racks | undefined): Finding[] {
  if (!racks) return [];
  const hosts = unique(scheduled.steps.flatMap(drainedBy)).filter((host) => !Object.hasOwn(racks, host));
  if (hosts.length === 0) return [];
  const message =
    `There is no label ${scheduled.policy.rackLabel} on ${listOf(hosts.sort())}, so apply takes each down only while no ` +
    "other host is. Label the hosts, or check the spelling of the policy's rackLabel.";
  return [warning('rack-unknown', message, placeOf(scheduled, 'rackLabel'))];
}
