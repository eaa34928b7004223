import { refTo } from '../../kube/objects.js';
import { pathsOf } from '../../model/api-versions.js';
import { groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { Precondition } from '../../plan/precondition.js';
import { isNodeStep } from '../../plan/step.js';
import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import { applyMergePatch, nested } from '../../support/json.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { Pool } from '../hardware/pools.js';
import type { Supply } from './supply.js';
import type { ClusterWork, Move } from './work.js';

/** Gives a cluster's steps the hosts that they may wipe, and the preconditions that hold them to that. */
export function guardSteps(work: ClusterWork, supply: Supply, hardware: HardwarePlan): void {
  const membership = new Map<Move, Precondition>();
  for (const moves of groupBy(work.moves, (move) => move.step.group).values()) {
    // Once a group has claimed hosts, nobody can say which of those in its reach it is on.
    let within = moves[0]?.group.live?.machines.flatMap((machine) => machine.host ?? []) ?? [];
    for (const move of moves) {
      const { step, pool, needed } = move;
      if (!isNodeStep(step) || !pool) continue;
      const free = Math.max(0, pool.spares.length - supply.takenBefore(move, pool));
      step.pool = { selector: pool.selector, needed: Math.max(0, needed), free };
      if (move.wipes) step.mayWipe = supply.reachOf(move, pool);
      const isWaiting = move.before.some((seat) => seat.claimedFrom && seat.machine);
      within = unique([...within, ...(isWaiting ? supply.reachOf(move, pool) : step.mayWipe)]);
      if (move.group.live) membership.set(move, members(move, within));
      step.preconditions.push(
        ...[
          membership.get(move),
          move.wipes ? spares([move], pool, supply, hardware) : undefined,
          bmcs(move, hardware),
        ].filter(isDefined),
      );
    }
  }

  // A spec is not written unless the rollouts that it starts can finish.
  for (const spec of work.steps.filter((step) => step.kind === 'spec.update')) {
    const moves = work.moves.filter(({ step }) => step.round === spec.round);
    const firstOfEachGroup = [...groupBy(moves, (move) => move.step.group).values()].flatMap((ofGroup) =>
      ofGroup.flatMap((move) => membership.get(move) ?? []).slice(0, 1),
    );
    const claimers = groupBy(
      moves.filter((move) => move.wipes),
      (move) => move.pool,
    );
    // A class edit that comes first changes the groups by itself.
    const isFirstWord = spec.round === 1 && work.change.needs.length === 0;
    spec.preconditions = [
      ...spec.preconditions,
      ...(isFirstWord && work.change.live ? groupsOf(work.change.live).map(startingPoint) : []),
      ...firstOfEachGroup,
      ...[...claimers].flatMap(([pool, ofPool]) => (pool ? [spares(ofPool, pool, supply, hardware)] : [])),
    ];
  }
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
          nested(pathsOf(object).controlPlaneTemplate, named(infrastructureTemplate) ?? {}),
        );
  return { check: 'content', object: refTo(object), expected };
}

function members({ work, step }: Move, within: string[]): Precondition {
  const { name, namespace } = work.change;
  return { check: 'members', cluster: { namespace, name }, role: step.role, group: step.group, within };
}

/** For steps of one round on one pool. */
function spares(moves: Move[], pool: Pool, supply: Supply, hardware: HardwarePlan): Precondition {
  const changes = supply.changesTo(pool);
  const kept = sum(changes.filter(({ move }) => moves.includes(move)).map(({ taken }) => taken));
  const comesFirst = (other: Move) =>
    moves.some(({ work, step }) =>
      other.work === work ? work.precedes(other.step, step) : other.work.wave < work.wave,
    );
  const freed = changes
    .filter(({ move, taken }) => taken < 0 && comesFirst(move))
    .map(({ move }) => [move.step.id, move.step.hosts] as const);
  const changedBy = [...hardware.sparesChangedBy(pool), ...freed];
  const [widest = []] = moves
    .map(({ step }) => (isNodeStep(step) ? step.mayWipe : []))
    .sort((a, b) => b.length - a.length);
  return {
    check: 'spares',
    selector: pool.selector,
    needed: Math.max(0, kept, ...moves.map((move) => move.needed)),
    within: widest,
    changedBy: changedBy.length > 0 ? Object.fromEntries(changedBy) : undefined,
  };
}

/** A host is not released until its BMC has powered it off. */
function bmcs({ leaving }: Move, { bmcRepairs }: HardwarePlan): Precondition | undefined {
  const hosts = leaving.flatMap(({ host }) => host ?? []).sort();
  if (hosts.length === 0) return undefined;
  return { check: 'bmcs', hosts, awaits: bmcRepairs.length > 0 ? bmcRepairs : undefined };
}
