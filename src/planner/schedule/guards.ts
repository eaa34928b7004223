import { groupViewOf } from '../../control-planes/registry.js';
import { INVENTORY_PLANNERS } from '../../hosts/planners.js';
import { refTo } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { type Finding, warning } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import { clusterOf, type Step } from '../../plan/step.js';
import { hostsAtRisk, isNodeStep, type NodeStep, specsWrittenBy } from '../../plan/step-traits.js';
import { sum, unique } from '../../support/collections.js';
import { applyMergePatch, nested } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { HardwarePlan } from '../hardware/index.js';
import { byPool, type Pool } from '../hardware/pools.js';
import type { Supply } from './supply.js';
import { type ClusterWork, endsBefore, type Move, type Scheduled } from './work.js';

type NodeMove = Move & { step: NodeStep };

/** Gives a cluster's steps the hosts that they may wipe, and the preconditions that hold them to that. */
export function guardSteps(work: ClusterWork, scheduled: Scheduled): void {
  const { supply, hardware } = scheduled;
  const moves = work.moves.filter((move): move is NodeMove => isNodeStep(move.step));
  for (const move of moves) {
    const { step, pool, needed, group } = move;
    // No spec is written ahead of it, and its new Machines must be built from what was approved.
    if (step.kind === 'nodes.replace' && group.live && isFirstChange(step, work))
      step.preconditions.push(startingPoint(group.live));
    if (!pool) continue;
    const free = Math.max(0, pool.spares.length - supply.takenBefore(move, pool));
    step.pool = { selector: pool.selector, needed: Math.max(0, needed), free };
    if (move.wipes) step.mayWipe = supply.reachOf(move, pool);
    step.preconditions.push(
      ...members(move, supply),
      ...(move.wipes ? [spares([move], pool, scheduled)] : []),
      ...bmcs(move, hardware),
    );
  }
  for (const spec of work.steps.filter(specsWrittenBy)) {
    const started = moves.filter(({ step, pool }) => pool && step.round === spec.round);
    const firstOfEachGroup = started.filter(
      (move) => move === started.find(({ step }) => step.group === move.step.group),
    );
    spec.preconditions.push(
      ...startingPoints(spec, work),
      ...firstOfEachGroup.flatMap((move) => members(move, supply)),
      ...sparesForRound(spec, started, scheduled),
    );
  }
}

/** Only the first change can expect the groups as they are today. A class edit or an earlier round alters them. */
function isFirstChange({ round }: Step, { change }: ClusterWork): boolean {
  return round === 1 && change.needs.length === 0;
}

function startingPoints(spec: Step, work: ClusterWork): Precondition[] {
  const { live } = work.change;
  return live && isFirstChange(spec, work) ? groupsOf(live).map(startingPoint) : [];
}

/** The predictions depend on the version and the template names that a group has today. */
function startingPoint(group: Group): Precondition {
  const { role, object, version, infrastructureTemplate, bootstrapTemplate } = group;
  const named = (template?: { name: string }) => template && { name: template.name };
  const machines = {
    version,
    infrastructureRef: named(infrastructureTemplate),
    bootstrap: bootstrapTemplate && { configRef: named(bootstrapTemplate) },
  };
  const expected =
    role === 'worker'
      ? nested('spec.template.spec', machines)
      : applyMergePatch(
          { spec: { version } },
          nested(groupViewOf(object).pathOf(object, 'template'), named(infrastructureTemplate) ?? {}),
        );
  return { check: 'content', object: refTo(object), expected };
}

/** The hosts that the group may be running on: today's, and any that its steps so far could have claimed. */
function members(move: Move, supply: Supply): Precondition[] {
  const { work, step, group } = move;
  if (!group.live) return [];
  const ofGroup = work.moves.filter((other) => other.step.group === step.group);
  const soFar = ofGroup.slice(0, ofGroup.indexOf(move) + 1);
  const today = group.live.machines.flatMap((machine) => machine.host ?? []);
  // A Machine that already waits takes a host even while its step builds nothing.
  const forWaiting = soFar
    .filter(({ wipes, before }) => !wipes && before.some((planned) => planned.claimedFrom && planned.machine))
    .flatMap((each) => (each.pool ? supply.reachOf(each, each.pool) : []));
  const { role, group: name } = step;
  const within = unique([...today, ...forWaiting]);
  const mayWipeOf = soFar.filter(({ wipes }) => wipes).map((each) => each.step.id);
  return [{ check: 'members', cluster: clusterOf(step), role, group: name, within, mayWipeOf }];
}

/** A spec is not written unless its controller will accept it, and the rollouts that it starts can finish. */
function sparesForRound(spec: Step, moves: Move[], scheduled: Scheduled): Precondition[] {
  return [...byPool(moves.filter(({ wipes }) => wipes))].map(([pool, ofPool]) => {
    const gates = ofPool[0]?.work.gates.filter((gate) => gate.step === spec && gate.pool === pool) ?? [];
    const condition = spares(ofPool, pool, scheduled);
    const needed = Math.max(condition.needed, ...gates.map((gate) => gate.needed));
    const totals = [...ofPool, ...gates].map(
      (each) => each.needed + scheduled.supply.takenByPlanBefore(each, pool),
    );
    const total = Math.max(...totals);
    return { ...condition, needed, neededAtStart: total > needed ? total : undefined };
  });
}

/** For steps of one round on one pool. */
function spares(moves: Move[], pool: Pool, { supply, hardware }: Scheduled) {
  const changes = supply.changesTo(pool);
  const kept = sum(changes.filter(({ move }) => moves.includes(move)).map(({ taken }) => taken));
  const freed = changes
    .filter(({ move, taken }) => taken < 0 && moves.some((later) => endsBefore(move, later)))
    .map(({ move }) => [move.step.id, move.step.hosts] as const);
  const changedBy = [...hardware.sparesChangedBy(pool), ...freed];
  return {
    check: 'spares',
    selector: pool.selector,
    needed: Math.max(0, kept, ...moves.map((move) => move.needed)),
    mayWipeOf: moves.map(({ step }) => step.id),
    changedBy: changedBy.length > 0 ? Object.fromEntries(changedBy) : undefined,
  } satisfies Precondition;
}

/** A host is not released until its BMC has powered it off. */
function bmcs({ released }: Move, { bmcRepairs }: HardwarePlan): Precondition[] {
  const hosts = released.toSorted();
  if (hosts.length === 0) return [];
  return [{ check: 'bmcs', hosts, awaits: bmcRepairs.length > 0 ? bmcRepairs : undefined }];
}

/**
 * A machine that already waits, in any cluster, wipes the first host that fits it. So a step that builds
 * nothing may still wipe a host, just by making a spare of it. Adds those hosts to its `mayWipe`.
 */
export function guardAgainstWaiting({ moves, hardware, supply }: Scheduled): Finding[] {
  return [...supply.waiting.keys()].flatMap((pool) => {
    const offered: string[] = [];
    const offer = (
      step: Step & { mayWipe?: string[] },
      hosts: string[],
      reach: () => string[] = () => [],
    ) => {
      if (hosts.length === 0) return;
      step.mayWipe = unique([...hostsAtRisk(step), ...reach(), ...hosts]);
      offered.push(...hosts);
    };
    const entering = new Map(hardware.sparesChangedBy(pool));
    for (const step of hardware.steps)
      offer(step, entering.get(step.id)?.filter((host) => pool.hosts.has(host)) ?? []);
    for (const move of moves) {
      const { step, pool: own } = move;
      if (!isNodeStep(step) || !own || move.leaving.length === 0) continue;
      const hosts = step.hosts.filter((host) => pool.hosts.has(host) && !step.mayWipe.includes(host));
      offer(step, hosts, () => supply.reachOf(move, own));
    }
    if (offered.length === 0) return [];
    const message =
      `A machine already waits for a host matching ${pool.name}, so ${listOf(unique(offered))} can be claimed and wiped ` +
      'as soon as this plan makes it a spare. If that is not meant, scale the waiting group down first.';
    return [warning('host-awaited', message)];
  });
}

/** Says what becomes of disks where a release can clean them, and adds those hosts to `mayWipe`. It must come last. */
export function guardDisks(scheduled: Scheduled): void {
  for (const move of scheduled.moves) {
    const { step, group, released } = move;
    const inventory = group.inventory ?? group.live?.inventory;
    const disks = inventory && INVENTORY_PLANNERS[inventory.name].disksOf?.(move, scheduled);
    if (!disks || !isNodeStep(step)) continue;
    const cleaned = released.filter((host) => !disks.uncleaned.includes(host));
    step.disks = { ...disks, claimsNone: step.mayWipe.length === 0 };
    step.mayWipe = unique([...step.mayWipe, ...cleaned]);
  }
}
