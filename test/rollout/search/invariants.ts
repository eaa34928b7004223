// What must hold, stated from the world as it is. It takes only types from `src/rollout/`. Each function gives the
// words of the invariant that is broken, or nothing. docs/search.md sums them up.

import type { Action, Question, Request } from '../../../src/rollout/state.js';
import { sum } from '../../../src/support/collections.js';
import {
  countOf,
  type Group,
  groupOf,
  groupsOf,
  hasFailed,
  hasNode,
  isAtBrake,
  isControlPlane,
  isDeleting,
  type Machine,
  machineNamed,
  type Pending,
  serves,
  type World,
} from './world.js';

/** What the run had been asked, and which questions had passed, when it decided. */
export interface Occasion {
  request: Request;
  isHalting: boolean;
  passed: readonly string[];
  passedInRun: readonly string[];
}

/** The words of the first rule that does not hold. */
function firstBroken(rules: Record<string, unknown>): string | undefined {
  for (const words in rules) if (!rules[words]) return words;
  return undefined;
}

const QUESTIONS: Question[] = ['server', 'data', 'budgets', 'gate'];

const floorOf = ({ plan, replicas }: Group) =>
  Math.min(plan.from, plan.to, replicas) -
  (plan.kind === 'OnDelete' || plan.kind === 'InPlace' || plan.replaces
    ? 1
    : plan.rolls
      ? plan.maxUnavailable
      : 0);
const isOpen = ({ plan, wasReleased, step }: Group) =>
  plan.kind !== undefined && wasReleased && step !== 'finished';
const waitingForHosts = ({ machines }: Group) =>
  countOf(machines, (each) => each.host === 'none' && !isDeleting(each));
const isOnUnlistedHost = ({ plan, machines }: Group) =>
  plan.claims && machines.some(({ host, template }) => host === 'unlisted' && template !== 'old');

const isMidway = (group: Group) =>
  isControlPlane(group) &&
  isOpen(group) &&
  group.hold === 'none' &&
  group.machines.some(({ template, isNamed }) => template !== 'planned' || isNamed);

/** It would take a healthy Node from a group whose other Nodes are too few. */
const shrinksTooFar = ({ plan, machines }: Group) =>
  plan.kind === 'shrink' &&
  machines.some((each) => each.isNamed && serves(each) && !isDeleting(each)) &&
  countOf(machines, (each) => !each.isNamed && serves(each)) < plan.to - plan.maxUnavailable;

function keepsQuorum({ machines }: Group, leaving?: Machine): boolean {
  const members = machines.filter((machine) => machine !== leaving && hasNode(machine) && machine.hooked);
  return countOf(members, serves) > members.length / 2;
}

/** Why the plan, or the cluster's own upkeep, has this Machine go. */
function causeOf(machine: Machine, group: Group) {
  const { plan } = group;
  if (machine.condemned) return 'remediation';
  if (machine.template === 'bad') return 'discard';
  const staying = countOf(group.machines, (each) => !isDeleting(each));
  if (plan.autoscaled && machine.template === 'planned' && staying >= group.replicas) return 'autoscaling';
  if (!group.isRendered || group.step === 'finished') return undefined;
  if (plan.replaces) return machine.isNamed || hasFailed(machine) || machine.isDown ? 'rollout' : undefined;
  if (machine.isNamed || plan.to === 0) return 'scale-down';
  return plan.rolls &&
    (machine.template === 'old' || plan.kind === 'InPlace' || hasFailed(machine) || machine.isDown)
    ? 'rollout'
    : undefined;
}

/** Hosts that refit has taken out of service, and that are not yet replaced. */
function hostsDown({ groups }: World): number {
  const downIn = ({ plan, machines }: Group) => {
    const out = countOf(machines, (machine) => machine.wasLetGo || machine.isDown);
    return Math.max(out, Math.min(plan.from, plan.to) - countOf(machines, serves));
  };
  return sum(groups.map(downIn));
}

/** Of those hosts. One that has gone was in the rack that its group last let go of. */
function racksDown({ groups }: World): Set<string | undefined> {
  const downIn = ({ plan, machines, lastRack }: Group) => {
    const out = machines.filter((machine) => machine.wasLetGo || machine.isDown);
    const hasGone = plan.from - countOf(machines, serves) > out.length;
    return [...out.map(({ rack }) => rack), ...(hasGone ? [lastRack] : [])];
  };
  return new Set(groups.filter(({ plan }) => plan.racks).flatMap(downIn));
}

/** In every state, as long as nothing has befallen the clusters. After that, `judgeAction` still holds refit to these. */
export function judgeWorld(world: World, isAtRest: boolean): string | undefined {
  if (world.isTroubled) return undefined;
  const { groups, scenario, outcome, listedSpares } = world;
  const returning = sum(
    groups.map(({ machines }) => countOf(machines, (each) => isDeleting(each) && !isAtBrake(each))),
  );
  const isFull = ({ plan, machines }: Group) =>
    !(plan.rolls || plan.replaces) ||
    countOf(machines, serves) >= plan.to ||
    !machines.some((each) => each.template === 'planned' && serves(each));
  return firstBroken({
    "a group stays at or above its strategy's floor": groups.every(
      (group) => countOf(group.machines, serves) >= floorOf(group),
    ),
    'no more hosts are down than maxHostsDown':
      hostsDown(world) <= (scenario.maxHostsDown ?? Number.POSITIVE_INFINITY),
    'the hosts that are down are all in one rack': racksDown(world).size <= 1,
    'no Machine waits for a host that is not coming':
      sum(groups.map(waitingForHosts)) <= listedSpares + returning,
    'a parked group is at full strength': outcome !== 'parked' || !isAtRest || groups.every(isFull),
    'a run does not halt on a sound cluster': outcome !== 'halted' || scenario.image === 'bad',
  });
}

/** A deletion that the plan causes. refit cannot brake a Machine that comes and goes between two readings. */
export function judgeDrain({ deletedBy, wasBraked, wasLetGo }: Machine): string | undefined {
  const isPlanned = deletedBy === 'its controller' || deletedBy === 'refit';
  return firstBroken({
    'the plan drains no Node that refit has not let go': !isPlanned || !wasBraked || wasLetGo,
  });
}

/** A control plane without brakes takes a member out of etcd. */
export function judgeRemoval({ wasLetGo }: Machine, { plan }: Group): string | undefined {
  return firstBroken({
    'a steered control plane removes no member that refit has not checked':
      plan.kind !== 'Stepwise' || wasLetGo,
  });
}

/** A controller acts on a group's spec. */
export function judgeStart({ isRendered, wasReleased, wasPaused }: Group): string | undefined {
  return firstBroken({
    'no group moves before refit has released it': !isRendered || wasReleased || wasPaused,
  });
}

/** A MachineDeployment asks for one more Machine, which would claim any spare that is registered meanwhile. */
export function judgeAsking({ run, outcome }: World, { template, wasPaused }: Group): string | undefined {
  const isClosed = !run && outcome !== 'crashed' && !wasPaused && template !== 'edited';
  return firstBroken({ 'once a run has ended, no worker group asks for another Machine': !isClosed });
}

export function judgeEnding({ outcome, groups }: World): string | undefined {
  return firstBroken({
    'a control plane is never parked': outcome !== 'parked' || !groups.some(isMidway),
    'no plan is done until the after-host command has passed for every host':
      outcome !== 'done' || groups.every(({ unfollowed }) => unfollowed === 0),
  });
}

/** What must halt a run as soon as it is believed. */
export function judgeDecision(world: World, actions: readonly Action[]): string | undefined {
  if (world.scenario.readings > 1 || actions.some((action) => action.do === 'halt')) return undefined;
  const groups = world.groups.filter(({ plan }) => world.specs[plan.cluster] === 'written');
  const isUnexplained = (group: Group) =>
    group.isRendered && group.machines.some((each) => isAtBrake(each) && !causeOf(each, group));
  return firstBroken({
    'a Machine that is deleted for no known cause halts the run': !groups.some(isUnexplained),
    'the second new Machine that is deleted before it joins halts the run': (world.run?.lost ?? 0) < 2,
  });
}

export function judgeAction(world: World, action: Pending, occasion: Occasion): string | undefined {
  switch (action.do) {
    case 'let-go':
      return judgeLetGo(world, action.machine, occasion);
    case 'settle':
      return judgeSettling(world, action.machine, occasion);
    case 'mark':
      return firstBroken({
        'no brake is set where it would leave etcd a member short':
          !action.marks.includes('brake') || !groupOf(world, action.machine).plan.unbrakable,
      });
    case 'steer':
      return judgeSteer(world, groupOf(world, action.group), action.size, occasion);
    case 'unmark': {
      const machine = machineNamed(world, action.machine);
      return firstBroken({
        'only a let-go lifts the brake of a deleted Machine':
          !action.marks.includes('brake') || !machine || !isAtBrake(machine),
      });
    }
    case 'delete': {
      const [group, machine] = [groupOf(world, action.machine), machineNamed(world, action.machine)];
      if (machine?.template === 'bad') return undefined;
      return (
        firstBroken({
          'a replace deletes only the Machines that it names':
            !group.plan.replaces || !machine || machine.isNamed,
        }) ?? judgeClaims(world, group)
      );
    }
    case 'scale':
      return action.replicas > Number(action.read)
        ? judgeClaims(world, groupOf(world, action.set))
        : undefined;
    case 'hold':
    case 'hold-for-edit': {
      const group = groupOf(world, action.group);
      const isLeaving = group.machines.some(
        (machine) => isDeleting(machine) && hasNode(machine) && machine.hooked && !machine.brake,
      );
      return firstBroken({
        'a control plane is never parked': !isMidway(group) || occasion.isHalting,
        "refit takes over nobody else's pause": group.hold !== 'foreign',
        'a control plane is not newly held while one of its etcd members is being drained':
          !isControlPlane(group) || group.hold !== 'none' || !isLeaving,
      });
    }
    case 'begin':
      return action.step.endsWith('/step')
        ? judgeRelease(world, groupOf(world, action.step), occasion)
        : undefined;
    case 'release': {
      const { plan, template, isRendered, isSealedAsBegun, step } = groupOf(world, action.group);
      return firstBroken({
        'no group is released before its step has begun':
          !isRendered || isSealedAsBegun || step === 'finished',
        'no group is released unless it matches the plan': !plan.kind || !isRendered || template !== 'edited',
      });
    }
    case 'write':
      return judgeWrite(world, Number(action.step.at(-1)), occasion);
    default:
      return undefined;
  }
}

/** Anything that leads a group to build a Machine. */
function judgeClaims(world: World, group: Group): string | undefined {
  return firstBroken({
    'nothing is started while a spare outside mayWipe could be claimed':
      !group.plan.claims || !group.isRendered || world.unlistedSpares === 0,
    'nothing more is started once a host outside mayWipe has been claimed': !isOnUnlistedHost(group),
    'nothing is started in a group that has been edited by hand': group.template !== 'edited',
  });
}

function judgeLetGo(world: World, id: string, { request, passed }: Occasion): string | undefined {
  const [group, machine] = [groupOf(world, id), machineNamed(world, id)];
  if (!machine) return undefined;
  const cause = causeOf(machine, group);
  const others = group.machines.filter((other) => other !== machine);
  const isRoutine = cause === 'remediation' || cause === 'autoscaling';
  const required = isRoutine ? ['server'] : QUESTIONS;
  const always = firstBroken({
    'only a deleted Machine is let go': isDeleting(machine),
    'no Machine is let go without a cause': cause,
    'no drain breaks quorum': !isControlPlane(group) || keepsQuorum(group, machine),
    ...Object.fromEntries(
      required.map((each) => [
        `no drain without a fresh pass of the ${each} check`,
        passed.includes(`${each} ${id}`),
      ]),
    ),
  });
  if (always || cause === 'remediation') return always;
  const keepsFloor = !serves(machine) || countOf(others, serves) >= floorOf(group);
  if (isRoutine) return firstBroken({ "no drain takes a group below its strategy's floor": keepsFloor });

  const mustFinish = isControlPlane(group) && cause !== 'discard';
  // A control plane builds and heals nothing until its deleted Machine has gone. If it is short, only quorum can be kept.
  const mustHeal =
    isControlPlane(group) && countOf(others, (other) => serves(other) && !isDeleting(other)) < floorOf(group);
  const isOut = (each: Machine) => each.wasLetGo && !each.condemned;
  const out = sum(world.groups.map(({ machines }) => countOf(machines, isOut)));
  return (
    (cause === 'rollout' ? judgeClaims(world, group) : undefined) ??
    firstBroken({
      'no drain starts after Ctrl-C, or once the window has closed':
        mustFinish || (request !== 'stop' && world.window !== 'closed'),
      "no drain takes a group below its strategy's floor": keepsFloor || cause === 'scale-down' || mustHeal,
      'no drain exceeds maxHostsDown':
        !serves(machine) || out < (world.scenario.maxHostsDown ?? Number.POSITIVE_INFINITY),
      'no second host goes before a replacement is healthy':
        machine.template !== 'old' || group.canary !== 'awaited' || mustHeal,
      'a group goes on only when the after-host command has passed':
        group.unfollowed < Math.max(1, group.plan.maxUnavailable) || !serves(machine) || mustHeal,
      'a scale-down drains one host at a time': cause !== 'scale-down' || !others.some(isOut),
    })
  );
}

function judgeSettling(world: World, id: string, { passed }: Occasion): string | undefined {
  const { plan, machines, unfollowed } = groupOf(world, id);
  const hasPassed = passed.some((each) => each.startsWith(`afterHost ${plan.name}`));
  const old = machineNamed(world, id);
  return firstBroken({
    'a debt is settled only by a pass of the after-host command':
      hasPassed || machines.some(({ replaces }) => replaces === 'recorded'),
    'the after-host command runs only once the host has gone, or has been upgraded in place':
      !old || (plan.kind === 'InPlace' && old.template === 'planned' && !old.isDown),
    "the after-host command runs only once the host's replacement is ready":
      !hasPassed || world.isTroubled || countOf(machines, serves) > plan.to - unfollowed,
  });
}

function judgeSteer(world: World, group: Group, size: number, { passed }: Occasion): string | undefined {
  const { steered, machines, replicas, isSealedAsBegun } = group;
  if (steered === undefined)
    return firstBroken({ 'no group is released before its step has begun': isSealedAsBegun });
  if (size >= steered) return size > steered ? judgeClaims(world, group) : undefined;
  if (size >= countOf(machines, (each) => !isDeleting(each))) return undefined;
  const machine = machines.find(({ leaving }) => leaving);
  return firstBroken({
    'a steered control plane is told which Machine goes': machine,
    'no drain breaks quorum': keepsQuorum(group, machine),
    'no member goes without a fresh pass of every check': QUESTIONS.every((each) =>
      passed.includes(`${each} ${machine?.id}`),
    ),
    "no drain takes a group below its strategy's floor": size >= replicas - group.plan.maxUnavailable,
  });
}

function judgeRelease(world: World, group: Group, { request, passedInRun }: Occasion): string | undefined {
  const { plan, machines } = group;
  const unbraked =
    plan.kind === 'InPlace' || plan.kind === 'Unbraked'
      ? machines.filter((each) => each.template === 'old' && serves(each))
      : [];
  const rivals = world.groups.filter(
    (other) => other !== group && other.plan.claims && isOpen(other) && other.hold === 'none',
  );
  return firstBroken({
    'no group is released unless it matches the plan': group.isRendered && group.template !== 'edited',
    "no scale-down begins that would go below the strategy's floor": !shrinksTooFar(group),
    'no step begins on a group that somebody else has paused': group.hold !== 'foreign',
    'no worker group starts in a run that is stopping':
      isControlPlane(group) || (request === 'run' && world.window !== 'closed'),
    'groups on one pool do not ask for hosts at once':
      !plan.claims || rivals.every((other) => waitingForHosts(other) === 0),
    'a control plane without brakes is released only while every member serves':
      plan.kind !== 'Unbraked' || group.hold === 'none' || machines.every(serves),
    'every host of a group without brakes has passed every check': unbraked.every(({ id }) =>
      QUESTIONS.every((each) => passedInRun.includes(`${each} ${id}`)),
    ),
  });
}

function judgeWrite(world: World, cluster: number, { request }: Occasion): string | undefined {
  const groups = groupsOf(world, cluster);
  const [controlPlane] = groups;
  const surgeOf = ({ plan, machines }: Group) =>
    plan.claims ? plan.from + plan.maxSurge - countOf(machines, ({ host }) => host !== 'none') : 0;
  const promised = world.groups.filter(
    (other) =>
      isControlPlane(other) && world.specs[other.plan.cluster] !== 'unwritten' && other.step !== 'finished',
  );
  return firstBroken({
    'no spec is written in a run that is stopping': request === 'run' && world.window !== 'closed',
    'no spec is written until every group is held and every Machine braked': groups.every(
      ({ plan, hold, machines }) =>
        hold === 'own' &&
        machines.every((machine) => machine.brake || isDeleting(machine) || plan.unbrakable),
    ),
    "no scale-down is written that would go below the strategy's floor": !groups.some(shrinksTooFar),
    'no control plane is held to wait for a spare':
      world.isTroubled || sum([controlPlane, ...promised].map(surgeOf)) <= world.listedSpares,
  });
}

/** Somebody has deleted a whole control plane, or too many of its Nodes have failed. Only a restore helps. */
export function hasLostControlPlane({ groups }: World): boolean {
  const isAlive = ({ node }: Machine) => node === 'healthy';
  return groups.filter(isControlPlane).some(({ machines }) => {
    const members = machines.filter(
      (machine) => machine.hooked && hasNode(machine) && machine.node !== 'starting',
    );
    // Its own controller counts a deleted member as unhealthy, and so finishes neither of two deletions out of three.
    const joined = countOf(machines, hasNode);
    const deleted = countOf(machines, (machine) => hasNode(machine) && isDeleting(machine));
    return (
      machines.every(isDeleting) ||
      (deleted > 1 && joined - deleted <= (joined - 1) / 2) ||
      countOf(members, isAlive) <= members.length / 2
    );
  });
}

export const needsRepair = (group: Group) =>
  isControlPlane(group) &&
  group.machines.some((machine) => isDeleting(machine) && machine.hooked && !keepsQuorum(group, machine));

/** The runbook sends these to a new plan, or to `abandon`. From any other state, the same plan must be able to finish. */
export function needsAnotherPlan(world: World): boolean {
  const isBeyondThePlan = (group: Group) =>
    group.template === 'edited' ||
    isOnUnlistedHost(group) ||
    group.machines.some((machine) => isAtBrake(machine) && !causeOf(machine, group));
  // The plan does not list the host of a failed Machine that it was not going to drain.
  const hasFreedUnlisted =
    world.unlistedSpares > Number(world.hasNewSpare) && world.groups.some(({ plan }) => plan.claims);
  return world.scenario.image === 'bad' || hasFreedUnlisted || world.groups.some(isBeyondThePlan);
}
