// What `decide` is given for a world. It stands in for `src/applier/rollout/`, which reads that from real objects.

import type * as State from '../../../src/rollout/state.js';
import { MINUTE } from '../../../src/support/duration.js';
import {
  countOf,
  type Group,
  groupsOf,
  hasFailed,
  hasNode,
  isControlPlane,
  isDeleting,
  type Machine,
  setOf,
  type World,
} from './world.js';

export const MARKS = ['brake', 'shield', 'leaving', 'original'] as const;

/** Every reading is at this time, and every timer of an earlier one began long before it. */
const NOW = 1000 * MINUTE;
const [HOST_TIME, DRAIN_TIME] = [20 * MINUTE, 3 * MINUTE];
const DEADLINES = { open: undefined, closing: NOW + DRAIN_TIME, closed: NOW - 1 };
const POOL = 'type=any';

const isHeld = ({ hold }: Group) => hold === 'own' || hold === 'inherited';
export const isMarked = (group: Group) =>
  isHeld(group) ||
  group.seal !== undefined ||
  debtsOf(group).length > 0 ||
  group.steered !== undefined ||
  group.machines.some((machine) => MARKS.some((mark) => machine[mark]));
const bearsOwnMark = ({ hold, seal, machines }: Group) =>
  hold === 'own' ||
  seal !== undefined ||
  machines.some((machine) => !machine.isInherited && MARKS.some((mark) => machine[mark]));

const isHealthy = (machine: Machine) => machine.node === 'healthy' && !isDeleting(machine) && !machine.isDown;
export const isDiscarded = (machine: Machine) => machine.template === 'bad';
const hasStepLeft = ({ plan, step }: Group) => plan.kind !== undefined && step !== 'finished';
const hasDiscardLeft = ({ plan, discard }: Group) => plan.discards !== undefined && discard !== 'finished';

export function isComplete({ plan, replicas, machines, sets, template, isRendered }: Group): boolean {
  if (!isRendered) return false;
  if (plan.replaces)
    return machines.length === replicas && machines.every((each) => isHealthy(each) && !each.isNamed);
  if (plan.to < plan.from) return machines.length <= plan.to;
  if (!plan.rolls) return countOf(machines, isHealthy) >= plan.to;
  if (countOf(Object.values(sets), Boolean) > 1) return false;
  return (
    machines.length === replicas &&
    machines.every((machine) => isHealthy(machine) && machine.template === template)
  );
}

export function stageOf(world: World, cluster: number): State.Round['stage'] {
  const groups = groupsOf(world, cluster);
  if (world.specs[cluster] === 'awaited') return 'writing';
  if (world.specs[cluster] === 'written') return groups.some(hasStepLeft) ? 'written' : 'over';
  return groups.some(hasDiscardLeft) ? 'ahead' : 'due';
}

export function read(world: World, request: State.Request): State.RolloutState {
  const { scenario, window, run, listedSpares, unlistedSpares } = world;
  return {
    now: NOW,
    deadline: DEADLINES[window],
    request,
    maxHostsDown: scenario.maxHostsDown,
    racks: scenario.groups.some(({ racks }) => racks) ? racksIn(world) : undefined,
    hasAfterHost: scenario.hasAfterHost,
    readings: scenario.readings,
    rounds: world.specs.map((_, cluster) => readRound(world, cluster)),
    pools: { [POOL]: { free: listedSpares + unlistedSpares, overlaps: [POOL] } },
    answers: {},
    memory: run?.memory ?? {},
  };
}

function racksIn({ groups }: World): Record<string, string> {
  return Object.fromEntries(
    groups.flatMap(({ machines }) => machines.flatMap(({ id, rack }) => (rack ? [[id, rack]] : []))),
  );
}

function readRound(world: World, cluster: number): State.Round {
  const groups = groupsOf(world, cluster);
  const stage = stageOf(world, cluster);
  const isWritten = world.specs[cluster] === 'written';
  const isUnrendered = isWritten && groups.some(({ plan, isRendered }) => plan.kind && !isRendered);
  return {
    id: `round${cluster}`,
    cluster: `cluster${cluster}`,
    stage,
    writer: groups.some(({ plan }) => plan.replaces) ? undefined : `spec${cluster}`,
    isMerged: world.scenario.isMerged,
    isMarked: groups.some(bearsOwnMark),
    unrendered: isUnrendered ? 'waiting for the controller' : undefined,
    reserves: [],
    groups: groups.map((group) => {
      const isDue = isWritten && (isControlPlane(group) || !hasStepLeft(groups[0]));
      return readGroup(world, group, isWritten, isDue);
    }),
  };
}

/** An edit that comes after the seal is to a field that the plan does not predict, so only the seal shows it. */
function verdictOn(
  { plan, isRendered, template, seal, hasHiddenEdit }: Group,
  isWritten: boolean,
): State.Verdict {
  if (!isWritten || (plan.kind && !isRendered))
    return { is: 'awaited', message: 'waiting for the controller' };
  if (template === 'edited' && seal === undefined && !hasHiddenEdit)
    return { is: 'deviates', message: 'it has another template' };
  return { is: 'as-planned', isRendered: true };
}

function tasksOf(world: World, group: Group, isDue: boolean): State.Task[] {
  const { plan, machines } = group;
  const times = { hostTime: HOST_TIME, drainTime: DRAIN_TIME };
  const tasks: State.Task[] = [];
  if (hasDiscardLeft(group)) {
    const hostsLeft = countOf(machines, isDiscarded);
    const progress = {
      isDue: true,
      isBegun: group.discard === 'begun',
      isComplete: hostsLeft === 0,
      hostsLeft,
    };
    tasks.push({ step: `${plan.name}/discard`, kind: 'discard', ...times, ...progress, unlistedSpares: [] });
  }
  if (plan.kind && hasStepLeft(group)) {
    const isOnUnlisted =
      plan.claims &&
      isDue &&
      machines.some(({ host, template }) => host === 'unlisted' && template !== 'old');
    tasks.push({
      step: `${plan.name}/step`,
      kind: plan.kind,
      ...times,
      isDue,
      isBegun: isDue && (group.step === 'begun' || group.isSealedAsBegun === true),
      isComplete: isDue && isComplete(group),
      rank: world.scenario.isOrdered ? world.groups.indexOf(group) : undefined,
      order: world.groups.indexOf(group),
      hostsLeft:
        plan.rolls || plan.replaces
          ? countOf(machines, ({ template, isNamed }) => template !== 'planned' || isNamed)
          : Math.abs(plan.to - machines.length),
      shrinksTo: plan.to < plan.from ? plan.to : undefined,
      claims: plan.claims ? { pool: POOL, hosts: plan.kind === 'grow' ? plan.to : plan.maxSurge } : undefined,
      unlistedSpares: plan.claims && isDue && world.unlistedSpares > 0 ? ['stranger'] : [],
      unlistedMember: isOnUnlisted ? `${plan.name} is on an unlisted host` : undefined,
    });
  }
  return tasks;
}

function sealOf({ seal, template, isSealedAsBegun, hold, hasHiddenEdit }: Group): State.Group['seal'] {
  // A hold records the fields that the plan does not predict.
  if (seal === undefined) return hasHiddenEdit && hold === 'own' ? 'broken' : 'none';
  if (seal !== template) return 'broken';
  return isSealedAsBegun ? 'begun' : 'verified';
}

/** Machines that have gone are not told apart, so their debts are only numbered. */
const goneId = ({ plan }: Group, index: number) => `${plan.name}/gone${index}`;

function debtsOf(group: Group): State.Debt[] {
  const gone = Array.from({ length: group.debts }, (_, index) => goneId(group, index));
  const present = group.machines.filter(({ isOwed }) => isOwed).map(({ id }) => id);
  return [...gone, ...present].map((machine) => ({
    machine,
    name: machine,
    isReplaced: group.plan.to >= group.plan.from,
  }));
}

function readGroup(world: World, group: Group, isWritten: boolean, isDue: boolean): State.Group {
  const { plan, replicas, hold, template } = group;
  return {
    id: plan.name,
    label: plan.name,
    role: plan.role,
    presence: 'present',
    replicas,
    maxUnavailable: plan.maxUnavailable,
    autoscaled: plan.autoscaled,
    isUnbrakable: plan.unbrakable !== undefined,
    steeredSize: group.steered,
    hold,
    seal: sealOf(group),
    machines: group.machines.map((machine) => readMachine(machine, group)),
    sets: Object.entries(group.sets).map(([each, size]) => ({
      id: `${plan.name}/${each}`,
      replicas: size,
      isCurrent: each === template,
    })),
    debts: debtsOf(group),
    verdict: verdictOn(group, isWritten),
    tasks: tasksOf(world, group, isDue),
  };
}

/** The worst case: every replacement is built on a host that the rollout lists. */
function listingOf(machine: Machine, group: Group): State.Machine['listedAs'] {
  if (hasDiscardLeft(group) && isDiscarded(machine)) return 'discarded';
  if (!hasStepLeft(group) || machine.host === 'none') return undefined;
  if (group.plan.rolls) return 'outdated';
  if (!machine.isNamed) return undefined;
  return group.plan.replaces ? 'replaced' : 'scale-down';
}

function readMachine(machine: Machine, group: Group): State.Machine {
  const { id, template, host, node } = machine;
  return {
    id,
    name: id,
    set: isControlPlane(group) ? undefined : `${group.plan.name}/${setOf(machine, group)}`,
    hasHost: host !== 'none',
    hasNode: hasNode(machine),
    upToDate: template === group.template,
    deleting: isDeleting(machine),
    healthy: isHealthy(machine),
    failed: hasFailed(machine) || (isDeleting(machine) && machine.isDown),
    unreachable: node === 'unknown',
    needsRemediation: machine.condemned,
    awaitsCleanup: machine.hooked && !group.plan.unbrakable,
    listedAs: listingOf(machine, group),
    marks: MARKS.filter((mark) => machine[mark]),
    replaces: machine.replaces === 'recorded' ? goneId(group, 0) : machine.replaces,
    isInherited: machine.isInherited,
  };
}
