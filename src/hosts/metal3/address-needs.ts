import { Metal3Kind } from '../../kube/kinds.js';
import {
  type KubeObject,
  type ObjectRef,
  objectKey,
  objectName,
  refOf,
  refTo,
  typeKey,
} from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import { type Machine, templateOf } from '../../model/machine.js';
import { blocker, type Finding, note } from '../../plan/finding.js';
import type { Foreseen } from '../../planner/hardware/foreseen.js';
import { endsBefore, listMoves, type Move, type Scheduled } from '../../planner/schedule/work.js';
import { documentFor, placeIn } from '../../planner/scope.js';
import { groupBy, sum } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { count, listOf } from '../../support/words.js';
import { freeAddresses, namesPoolByAnnotation, poolsNamedIn, usageOf } from './address-pools.js';
import { dataTemplateOf } from './inventory.js';
import { poolView } from './views.js';

/** What one step does to an address pool: the most that it holds at once beyond its start, and what it keeps. */
interface Use {
  pool: ObjectRef;
  move: Move;
  peak: number;
  kept: number;
}

function dataTemplateIn(template: KubeObject | undefined, foreseen: Foreseen) {
  return foreseen.object(template && dataTemplateOf(template));
}

function poolsOf(template: KubeObject | undefined, foreseen: Foreseen): ObjectRef[] {
  const data = dataTemplateIn(template, foreseen);
  return data ? poolsNamedIn(data) : [];
}

function poolsHeldBy(machine: Machine, foreseen: Foreseen): ObjectRef[] {
  const ref = refOf(Metal3Kind.machineTemplate, machine.object.metadata.namespace, templateOf(machine) ?? '');
  return poolsOf(foreseen.object(ref), foreseen);
}

function usesBy(move: Move, foreseen: Foreseen): Use[] {
  const wanted = poolsOf(foreseen.templateOf(move.group), foreseen);
  const freed = move.leaving.flatMap(({ machine }) => (machine ? poolsHeldBy(machine, foreseen) : wanted));
  const freedOf = groupBy(freed, objectKey);
  return [...groupBy([...wanted, ...freed], objectKey)].flatMap(([key, [pool]]) => {
    const taken = wanted.some((each) => objectKey(each) === key) ? move.claims : 0;
    const kept = taken - (freedOf.get(key)?.length ?? 0);
    const peak = Math.max(0, Math.min(taken, kept + (move.rollout?.maxSurge ?? 0)));
    return pool ? { pool, move, peak, kept } : [];
  });
}

/** Apply does not make rollouts take turns for addresses, so those that can run side by side all count. */
function mostNeeded(uses: Use[]): number {
  const during = ({ move }: Use) =>
    uses.map((other) => {
      if (endsBefore(other.move, move)) return other.kept;
      return endsBefore(move, other.move) ? 0 : other.peak;
    });
  return Math.max(...uses.map((use) => sum(during(use))));
}

/** With the provider's `--enable-bmh-name-based-preallocation`, each host has an address of its own. */
function hasFixedAddresses(pool: KubeObject, { step }: Move): boolean {
  const { setAside = {} } = poolView.read(pool);
  const hosts = 'mayWipe' in step ? step.mayWipe : [];
  return hosts.length > 0 && hosts.every((id) => `${id.split('/').at(-1)}-${pool.metadata.name}` in setAside);
}

/** A pool in a file has no status to say what is taken, so the Machines that draw on it are counted. */
function unrecordedIn(pool: KubeObject, { fleet, hardware }: Scheduled): number {
  if (pool.metadata.uid !== undefined || poolView.readField(pool, 'taken')) return 0;
  const machines = [...fleet.clusters.values()].flatMap(groupsOf).flatMap((group) => group.machines);
  const held = machines.flatMap((machine) => poolsHeldBy(machine, hardware.foreseen));
  return held.filter((each) => objectKey(each) === objectKey(refTo(pool))).length;
}

/** Mirrors `ValidateUpdate` in `internal/webhooks/v1alpha1/ippool_webhook.go` of `ip-address-manager`. */
export function checkPoolEdits(scheduled: Scheduled): Finding[] {
  return scheduled.fleet.objects.ofType(Metal3Kind.addressPool).flatMap((live) => {
    const pool = scheduled.hardware.foreseen.object(refTo(live));
    if (!pool || sameJson(pool.spec, live.spec)) return [];
    const [{ size, outside }, held] = [usageOf(pool), unrecordedIn(pool, scheduled)];
    if (outside.length === 0 && held <= size) return [];
    const lost = outside.length > 0 ? listOf(outside) : `${held - size} of the ${held}`;
    const message = `${objectName(live)} would leave out addresses that are in use or set aside, which Metal3 refuses: ${lost}. Keep them in its ranges until an earlier plan has freed them.`;
    const place = placeIn(documentFor(scheduled, refTo(live)), 'spec.pools');
    return [blocker('addresses-in-use', message, place)];
  });
}

/**
 * A machine that finds its pool empty has claimed a host already, and its claim for an address is never retried. Blocks
 * a plan that could come to that, and has apply count again before the plan begins.
 */
export function guardAddresses(moves: Move[], scheduled: Scheduled): Finding[] {
  const { foreseen } = scheduled.hardware;
  const byPool = groupBy(
    moves.flatMap((move) => usesBy(move, foreseen)),
    ({ pool }) => objectKey(pool),
  );
  const uncounted = moves.filter((move) => {
    const data = move.claims > 0 && dataTemplateIn(foreseen.templateOf(move.group), foreseen);
    return data && namesPoolByAnnotation(data);
  });
  const findings = [...byPool.values()].flatMap((all) => {
    const ref = all[0]?.pool;
    const pool = ref && typeKey(ref) === typeKey(Metal3Kind.addressPool) ? foreseen.object(ref) : undefined;
    const uses = all.filter(({ move }) => !pool || !hasFixedAddresses(pool, move));
    const takers = uses.filter(({ peak }) => peak > 0).map(({ move }) => move);
    const [first] = takers;
    if (!pool) uncounted.push(...takers);
    if (!ref || !pool || !first) return [];

    const needed = mostNeeded(uses);
    const free = Math.max(0, freeAddresses(pool) - unrecordedIn(pool, scheduled));
    const live = scheduled.fleet.objects.get(ref);
    // What the plan itself adds to the pool is not there yet when apply counts.
    const neededNow = live ? needed - (freeAddresses(pool) - freeAddresses(live)) : 0;
    if (neededNow > 0) first.step.preconditions.push({ check: 'addresses', object: ref, needed: neededNow });
    if (needed <= free) return [];
    const message =
      `Too few addresses in ${objectName(ref)}: needed ${needed}, free ${free}. Each new machine of ${listMoves(takers)} takes one before an old machine gives its own back. ` +
      `Add ${count(needed - free, 'address', 'addresses')} to the pool, or lower maxSurge.`;
    return [blocker('addresses-short', message, { object: objectName(ref) })];
  });
  if (uncounted.length === 0) return findings;
  const message = `Addresses were not counted for ${listMoves(uncounted)}: refit has not seen an IPPool that the data template draws on. Make sure that it has one for each new machine.`;
  return [...findings, note('addresses-not-counted', message)];
}
