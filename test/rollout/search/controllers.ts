// Every move that a manager, Cluster API, the provider or a host could make next.
// The choices come from the simulator, and nothing here knows how refit decides.

import {
  nextMove,
  nextToUnhook,
} from '../../../src/simulator/controllers/cluster-api/control-plane-moves.js';
import { onDelete, rollingUpdate } from '../../../src/simulator/controllers/cluster-api/rolling-update.js';
import { k0sMove, talosMove } from '../../../src/simulator/controllers/control-planes/moves.js';
import { judgeAsking, judgeDrain, judgeRemoval, judgeStart } from './invariants.js';
import {
  BLANK_MACHINE,
  changed,
  countOf,
  type Group,
  groupsOf,
  hasFailed,
  hasNode,
  isControlPlane,
  isDeleting,
  type Machine,
  type Move,
  setOf,
  type Template,
  type World,
  withDeleted,
  withGroup,
  withMachine,
} from './world.js';

export function controllerMoves(world: World): Move[] {
  const moves: Move[] = [];
  for (const [cluster, state] of world.specs.entries()) {
    if (state === 'awaited')
      moves.push({
        says: 'the merge lands',
        world: { ...world, specs: world.specs.with(cluster, 'written') },
      });
  }
  for (const group of world.groups) {
    moves.push(...render(world, group));
    const passes =
      group.hold === 'none' ? [...(isControlPlane(group) ? controlPlane : deployment)(world, group)] : [];
    for (const template of Object.keys(group.sets) as Template[])
      passes.push(...machineSet(world, group, template));
    moves.push(...passes);
    if (group.plan.kind === 'InPlace') moves.push(...upgrader(world, group));
    // A group's deployment and MachineSets share a process with its Machines' controller, and are quicker than a host.
    const isBusy = !isControlPlane(group) && passes.length > 0;
    for (const machine of group.machines)
      moves.push(...(isDeleting(machine) ? leave : live)(world, group, machine, isBusy));
  }
  return moves;
}

/** The plan's spec reaches the control plane first, and then the workers in any order. A hold does not stop that. */
function* render(world: World, group: Group): Generator<Move> {
  const { name, kind, cluster, to } = group.plan;
  if (!kind || group.isRendered || world.specs[cluster] !== 'written') return;
  const [first] = groupsOf(world, cluster);
  if (first !== group && first.plan.kind && !first.isRendered) return;
  const template = group.plan.rolls && !group.hasHiddenEdit ? 'planned' : group.template;
  yield {
    says: `the new spec reaches ${name}`,
    world: withGroup(world, group, { isRendered: true, replicas: to, template }),
  };
}

function withNewMachine(world: World, group: Group, template: Template, change?: Partial<Group>): Move {
  // A name is not used again while the run could still mean an earlier Machine by it.
  const taken = `${JSON.stringify(world.run)} ${group.machines.map(({ id }) => id)}`;
  let serial = group.plan.from + 1;
  while (taken.includes(`${group.plan.name}-${serial}`)) serial++;
  const id = `${group.plan.name}-${serial}`;
  const machines = [
    ...group.machines,
    changed(BLANK_MACHINE, { id, template, hooked: isControlPlane(group) }),
  ];
  return {
    says: `${id} is created from the ${template} template`,
    world: withGroup(world, group, { ...change, machines }),
  };
}

function* controlPlane(world: World, group: Group): Generator<Move> {
  const { plan, replicas, template, isRemediating = false } = group;
  const members = group.machines.map((machine) => ({
    machine,
    outdated: machine.template !== template,
    node: machine.node === 'starting' ? 'unhealthy' : machine.node,
    failed: machine.condemned === true,
    chosen: machine.leaving === true,
    deletedAt: machine.deletedAt,
    hooked: machine.hooked === true,
  }));
  if (plan.unbrakable) return yield* unbrakable(world, group, members);
  const cleaned = nextToUnhook(members)?.machine;
  if (cleaned && ((cleaned.isDown && !cleaned.brake) || !hasNode(cleaned)))
    yield { says: `${cleaned.id} leaves etcd`, world: withMachine(world, cleaned.id, { hooked: false }) };

  const maxSurge = plan.kind === 'InPlace' ? undefined : plan.maxSurge;
  const next = nextMove(members, { replicas, maxSurge, remediating: isRemediating });
  if (next?.type === 'add') {
    const isShort = members.length < Math.min(plan.from, replicas);
    yield {
      ...withNewMachine(world, group, template, { isRemediating: false }),
      breaks: isShort ? undefined : judgeStart(group),
    };
  } else if (next) {
    const { id } = next.member.machine;
    const isFailed = next.type === 'remediate';
    const deleted = withDeleted(world, id, isFailed ? 'a health check' : 'its controller');
    yield {
      says: `the control plane ${next.type}s ${id}`,
      world: withGroup(deleted, group, { isRemediating: isRemediating || isFailed }),
      breaks: isFailed ? undefined : judgeStart(group),
    };
  }
}

/** The member is out of etcd and out of service by the time that its Machine is seen deleting. */
function* unbrakable(world: World, group: Group, members): Generator<Move> {
  const { plan, template, steered } = group;
  const size = { replicas: steered ?? group.replicas, maxSurge: plan.maxSurge };
  const judged = steered === undefined ? members : members.map((member) => ({ ...member, outdated: false }));
  const next = plan.unbrakable === 'talos' ? talosMove(judged, size) : k0sMove(judged, size, false);
  if (next?.type === 'add') {
    const isShort = members.length < Math.min(plan.from, size.replicas);
    yield { ...withNewMachine(world, group, template), breaks: isShort ? undefined : judgeStart(group) };
  } else if (next) {
    const { machine } = next.member;
    yield {
      says: `${machine.id} leaves etcd, and the control plane deletes it`,
      world: withMachine(withDeleted(world, machine.id, 'its controller'), machine.id, {
        hooked: false,
        isDown: true,
      }),
      breaks: judgeStart(group) ?? judgeRemoval(machine, group),
    };
  }
}

function* deployment(world: World, group: Group): Generator<Move> {
  const { plan, replicas, template, sets } = group;
  if (plan.kind === 'InPlace') return;
  const sizeOf = (of: Template) => {
    const machines = group.machines.filter((machine) => machine.template === of);
    const leaving = countOf(machines, isDeleting);
    const available = countOf(machines, (machine) => machine.node === 'healthy' && !isDeleting(machine));
    return { wanted: sets[of] ?? 0, machines: machines.length, leaving, available };
  };
  const old = (Object.keys(sets) as Template[]).filter((each) => each !== template);
  const { maxSurge, maxUnavailable } = plan;
  const limits = {
    replicas,
    maxSurge,
    maxUnavailable: group.isLoosened ? replicas : Math.min(replicas, maxUnavailable),
  };
  const sizes = (plan.kind === 'OnDelete' ? onDelete : rollingUpdate)(
    sizeOf(template),
    old.map(sizeOf),
    limits,
  );
  const next = { ...sets, [template]: sizes.current };
  for (const [index, each] of old.entries()) {
    next[each] = sizes.old[index];
    if (sizes.old[index] === 0 && sizeOf(each).machines === 0) delete next[each];
  }
  if (group.newest === template && JSON.stringify(next) === JSON.stringify(sets)) return;
  const asks = sizes.current > (sets[template] ?? 0);
  const moves = asks || Object.entries(sets).some(([each, size]) => (next[each] ?? 0) < size);
  yield {
    says: `${plan.name} scales its MachineSets to ${Object.entries(next)
      .map(([each, size]) => `${size} ${each}`)
      .join(' and ')}`,
    world: withGroup(world, group, { sets: next, newest: template }),
    breaks: (moves ? judgeStart(group) : undefined) ?? (asks ? judgeAsking(world, group) : undefined),
  };
}

/** An unreachable Node gets no priority. See `isMachineHealthy` in Cluster API's `machineset_deletion_order.go`. */
const FIRST_TO_GO = [
  (machine: Machine) => machine.leaving,
  ({ node, condemned }: Machine) => condemned || (node !== 'healthy' && node !== 'unknown'),
  () => true,
];

/** A hold on its deployment does not stop it. */
function* machineSet(world: World, group: Group, template: Template): Generator<Move> {
  const wanted = group.sets[template] ?? 0;
  const members = group.machines.filter((machine) => setOf(machine, group) === template);
  const staying = members.filter((machine) => !isDeleting(machine));
  const isFrozen = group.plan.kind === 'OnDelete' && template !== group.newest;
  if (members.length < wanted && !isFrozen) yield withNewMachine(world, group, template);
  if (staying.length > wanted) {
    const rank = FIRST_TO_GO.find((applies) => staying.some(applies));
    for (const { id } of staying.filter((machine) => rank?.(machine)))
      yield { says: `its MachineSet deletes ${id}`, world: withDeleted(world, id, 'its controller') };
  }
  for (const { id, condemned } of template === group.newest ? staying : [])
    if (condemned)
      yield { says: `its MachineSet remediates ${id}`, world: withDeleted(world, id, 'a health check') };
}

/** EKS Anywhere upgrades one node at a time, and no brake stops it. */
function* upgrader(world: World, group: Group): Generator<Move> {
  const outdated = group.machines.filter(
    (machine) => machine.template !== group.template && !isDeleting(machine),
  );
  const upgrading = outdated.find(({ isDown }) => isDown);
  if (upgrading) {
    const upgraded = withMachine(world, upgrading.id, { isDown: false, template: group.template });
    const isLast = outdated.length === 1 && !isControlPlane(group);
    const retargeted = { sets: { [group.template]: group.replicas }, newest: group.template };
    yield {
      says: `${upgrading.id} is upgraded`,
      world: isLast ? withGroup(upgraded, group, retargeted) : upgraded,
    };
    return;
  }
  const next = outdated.find(({ node }) => node === 'healthy');
  if (next && group.hold === 'none')
    yield {
      says: `${next.id} starts its upgrade in place`,
      world: withMachine(world, next.id, { isDown: true }),
      breaks: judgeStart(group),
    };
}

function* live(world: World, group: Group, machine: Machine, isBusy: boolean): Generator<Move> {
  const { id, host, node, template, shield, condemned } = machine;
  const isBad = template === 'bad' || (template === 'planned' && world.scenario.image === 'bad');
  if (host === 'none') {
    for (const kind of ['listed', 'unlisted'] as const) {
      const spares = `${kind}Spares` as const;
      if (world[spares] === 0) continue;
      const claimed = withMachine(world, id, { host: kind });
      yield {
        says: `${id} claims and wipes a spare that is ${kind} in the plan`,
        world: { ...claimed, [spares]: world[spares] - 1 },
      };
    }
  } else if (node === 'none' && !isBad && !isBusy && machine.refuses !== 'server') {
    yield { says: `the Node of ${id} registers`, world: withMachine(world, id, { node: 'starting' }) };
  } else if (node === 'starting' && !isBad) {
    const canary = template === 'planned' ? 'passed' : group.canary;
    yield {
      says: `${id} becomes healthy`,
      world: withGroup(withMachine(world, id, { node: 'healthy' }), group, { canary }),
    };
  } else if (hasFailed(machine) && !shield && !condemned) {
    yield { says: `a health check condemns ${id}`, world: withMachine(world, id, { condemned: true }) };
  }
}

/** Pre-drain hooks are skipped for a Machine without a Node, and once every control-plane Machine is deleting. */
function* leave(world: World, group: Group, machine: Machine, isBusy: boolean): Generator<Move> {
  const { id, host, brake, isDown, hooked, refuses, deletedAt = 0 } = machine;
  const hasControlPlane = !groupsOf(world, group.plan.cluster)[0].machines.every(isDeleting);
  if (hasNode(machine) && brake && hasControlPlane) return;
  if (hasNode(machine) && !isDown) {
    yield {
      says: `${id} is drained`,
      world: withMachine(world, id, { isDown: true }),
      breaks: hasControlPlane ? judgeDrain(machine) : undefined,
    };
  } else if ((!hooked || group.plan.unbrakable) && !isBusy && refuses !== 'server') {
    const machines = group.machines
      .filter((other) => other !== machine)
      .map((other) =>
        (other.deletedAt ?? 0) > deletedAt
          ? changed(other, { deletedAt: (other.deletedAt ?? 0) - 1 })
          : other,
      );
    const freed = host === 'none' ? {} : { [`${host}Spares`]: world[`${host}Spares`] + 1 };
    yield { says: `${id} is gone`, world: { ...withGroup(world, group, { machines }), ...freed } };
  }
}
