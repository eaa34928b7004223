import { groupViewOf } from '../../control-planes/registry.js';
import { refTo } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { Precondition } from '../../plan/precondition.js';
import { clusterOf, type Step } from '../../plan/step.js';
import { isNodeStep, type NodeStep } from '../../plan/step-traits.js';
import { groupBy, sum, unique } from '../../support/collections.js';
import { applyMergePatch, nested } from '../../support/json.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { Pool } from '../hardware/pools.js';
import type { Supply } from './supply.js';
import { type ClusterWork, endsBefore, type Move } from './work.js';

type NodeMove = Move & { step: NodeStep };

/** Gives a cluster's steps the hosts that they may wipe, and the preconditions that hold them to that. */
export function guardSteps(work: ClusterWork, supply: Supply, hardware: HardwarePlan): void {
  const moves = work.moves.filter((move): move is NodeMove => isNodeStep(move.step));
  for (const move of moves) {
    const { step, pool, needed } = move;
    if (!pool) continue;
    const free = Math.max(0, pool.spares.length - supply.takenBefore(move, pool));
    step.pool = { selector: pool.selector, needed: Math.max(0, needed), free };
    if (move.wipes) step.mayWipe = supply.reachOf(move, pool);
    step.preconditions.push(
      ...members(move, supply),
      ...(move.wipes ? [spares([move], pool, supply, hardware)] : []),
      ...bmcs(move, hardware),
    );
  }
  for (const spec of work.steps.filter((step) => step.kind === 'spec.update')) {
    const started = moves.filter(({ step, pool }) => pool && step.round === spec.round);
    spec.preconditions = [
      ...spec.preconditions,
      ...startingPoints(spec, work),
      ...[...groupBy(started, ({ step }) => step.group).values()].flatMap(([first]) =>
        first ? members(first, supply) : [],
      ),
      ...sparesForRound(spec, started, supply, hardware),
    ];
  }
}

/** A class edit that comes first changes the groups by itself, and so does an earlier round. */
function startingPoints(spec: Step, { change }: ClusterWork): Precondition[] {
  const isFirstChange = spec.round === 1 && change.needs.length === 0;
  return isFirstChange && change.live ? groupsOf(change.live).map(startingPoint) : [];
}

/** Predictions count on from the version and the template names that a group has today. */
function startingPoint({
  role,
  object,
  version,
  infrastructureTemplate,
  bootstrapTemplate,
}: Group): Precondition {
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

/** Once a group has claimed hosts, nobody can say which of those in its reach it is on. */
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
  return [
    {
      check: 'members',
      cluster: clusterOf(step),
      role: step.role,
      group: step.group,
      within: unique([...today, ...forWaiting]),
      mayWipeOf: soFar.filter(({ wipes }) => wipes).map((each) => each.step.id),
    },
  ];
}

/** A spec is not written unless its controller will accept it, and the rollouts that it starts can finish. */
function sparesForRound(spec: Step, moves: Move[], supply: Supply, hardware: HardwarePlan): Precondition[] {
  const claimers = moves.filter((move) => move.wipes);
  return [...groupBy(claimers, (move) => move.pool)].flatMap(([pool, ofPool]) => {
    if (!pool) return [];
    const gates = ofPool[0]?.work.gates.filter((gate) => gate.step === spec && gate.pool === pool) ?? [];
    const condition = spares(ofPool, pool, supply, hardware);
    const needed = Math.max(condition.needed, ...gates.map((gate) => gate.needed));
    const totals = [...ofPool, ...gates].map((each) => each.needed + supply.takenByPlanBefore(each, pool));
    const total = Math.max(...totals);
    return { ...condition, needed, neededAtStart: total > needed ? total : undefined };
  });
}

/** For steps of one round on one pool. */
function spares(moves: Move[], pool: Pool, supply: Supply, hardware: HardwarePlan) {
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
function bmcs({ leaving }: Move, { bmcRepairs }: HardwarePlan): Precondition[] {
  const hosts = leaving.flatMap(({ host }) => host ?? []).sort();
  if (hosts.length === 0) return [];
  return [{ check: 'bmcs', hosts, awaits: bmcRepairs.length > 0 ? bmcRepairs : undefined }];
}
