import { groupLabel } from '../../model/group.js';
import { hasNeverServed, isBraked } from '../../model/machine.js';
import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { ROLLOUT_STRATEGIES } from '../../plan/steps/nodes.js';
import { isDefined, sortedBy } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { GroupChange } from '../change.js';
import type { Pool } from '../hardware/pools.js';
import type { HostAllocator, PlannedMachine } from './allocator.js';
import type { ClusterWork, Move } from './work.js';

/** Where a step goes: `prefix` is `prod` or `prod/round-2`. */
export interface Slot {
  prefix: string;
  round: number;
  needs: string[];
}

export function groupStep(work: ClusterWork, { target }: GroupChange, slot: Slot, action: string) {
  const path = target.role === 'worker' ? `workers/${target.group}` : 'control-plane';
  return {
    ...blankStep(),
    id: `${slot.prefix}/${path}/${action}`,
    cluster: work.change.name,
    namespace: work.change.namespace,
    role: target.role,
    group: target.group,
    round: slot.round,
    needs: slot.needs,
  };
}

function namesOf(machines: PlannedMachine[]): string[] {
  return machines
    .map((planned) => planned.host ?? (planned.machine?.node ? planned.machine.name : undefined))
    .filter(isDefined)
    .sort();
}

/** It has a host that it has never put to use, and will not give it back by itself. */
function isStuck({ machine }: PlannedMachine): boolean {
  if (!machine?.host || !hasNeverServed(machine)) return false;
  return !machine.deleting || (isBraked(machine) && machine.node !== undefined);
}

/** Makes one group's node steps, round after round, and keeps track of the machines that they leave it with. */
export class GroupMoves {
  #machines: PlannedMachine[];

  constructor(
    private readonly work: ClusterWork,
    private readonly allocator: HostAllocator,
    private readonly retiring: ReadonlySet<string>,
    machines: PlannedMachine[],
  ) {
    this.#machines = machines;
  }

  /** A Machine that never became ready may hold the very spare that its repair needs. */
  discard(group: GroupChange, slot: Slot): string | undefined {
    const isRepaired = group.target.role === 'worker' && group.roll && !group.roll.pending;
    const stuck = this.#machines.filter(isStuck);
    if (!isRepaired || stuck.length === 0) return undefined;
    const hosts = namesOf(stuck);
    const step: StepOf<'nodes.discard'> = {
      ...groupStep(this.work, group, slot, 'discard'),
      kind: 'nodes.discard',
      summary: `Free ${count(hosts.length, 'host')} that never became ready in ${groupLabel(group.target)}`,
      reasons: [
        { message: `${listOf(hosts)} never became a ready Node, and the new rollout needs the spares` },
      ],
      hosts,
    };
    return this.#record({
      ...this.allocator.exchange(this.#machines, stuck),
      step,
      group,
      needed: 0,
      wipes: false,
    });
  }

  /** Scales first, so that no host is rebuilt only to be let go. Gives the last step, if there is one. */
  change(group: GroupChange, slot: Slot): string | undefined {
    if (group.roll && !group.roll.pending) {
      this.#machines = this.#machines.map((planned) => ({ ...planned, outdated: true }));
    }
    const scale = this.#scale(group, slot);
    return this.#roll(group, scale ? { ...slot, needs: [scale] } : slot) ?? scale;
  }

  /** Replaces the Machines on these hosts, and no others. */
  retire(hosts: readonly string[]): void {
    const named = new Set(hosts);
    this.#machines = this.#machines.map((planned) =>
      planned.host && named.has(planned.host) ? { ...planned, outdated: true } : planned,
    );
  }

  #scale(group: GroupChange, slot: Slot): string | undefined {
    const { from, to } = group.replicas;
    if (from === to) return undefined;
    const pool = this.allocator.poolFor(group);
    const claims = Math.max(0, to - from);
    const leaving = to === 0 ? this.#machines : this.#machines.slice(0, Math.max(0, from - to));
    const exchange = this.allocator.exchange(this.#machines, leaving, { pool, claims, ahead: claims });
    const step: StepOf<'nodes.scale'> = {
      ...groupStep(this.work, group, slot, 'scale'),
      kind: 'nodes.scale',
      summary: `${to > from ? 'Grow' : 'Shrink'} ${groupLabel(group.target)} from ${from} to ${to}`,
      reasons: [{ message: scaleReason(group) }],
      from,
      to,
      hosts: namesOf(leaving),
      mayWipe: [],
    };
    // Lifting the hold starts the group's rollout too, if it has one.
    const wipes = claims > 0 || (group.roll !== undefined && group.strategy.maxSurge > 0);
    return this.#record({ ...exchange, step, group, pool, needed: claims, wipes });
  }

  #roll(group: GroupChange, slot: Slot): string | undefined {
    const outdated = sortedBy(
      this.#machines.filter((planned) => planned.outdated),
      (planned) => planned.host ?? '',
    );
    if (!group.roll || outdated.length === 0) return undefined;
    const { type, maxSurge, maxUnavailable } = group.strategy;
    const hosts = namesOf(outdated);
    const retires = type === 'InPlace' ? [] : hosts.filter((host) => this.retiring.has(host));
    const verb = type === 'InPlace' ? 'Upgrade in place' : 'Replace';
    const step: StepOf<'nodes.rollout'> = {
      ...groupStep(this.work, group, slot, 'rollout'),
      kind: 'nodes.rollout',
      summary: `${verb} ${count(outdated.length, 'node')} of ${group.target.group ?? 'the control plane'}`,
      reasons: group.roll.reasons,
      strategy: ROLLOUT_STRATEGIES.find((known) => known === type) ?? 'RollingUpdate',
      maxSurge,
      maxUnavailable,
      certainty: group.roll.certainty,
      nodes: outdated.length,
      hosts,
      mayWipe: [],
      retires: retires.length > 0 ? retires : undefined,
    };
    const pool = this.allocator.poolFor(group);
    const move = type === 'InPlace' ? this.#upgradeInPlace() : this.#replace(outdated, group, pool);
    return this.#record({ ...move, step, group, pool });
  }

  #upgradeInPlace() {
    const after = this.#machines.map((planned) => ({ ...planned, outdated: false }));
    return { before: this.#machines, after, leaving: [], claims: 0, needed: 0, wipes: false };
  }

  #replace(outdated: PlannedMachine[], group: GroupChange, pool: Pool | undefined) {
    const { maxSurge } = group.strategy;
    const claims = Math.max(0, group.replicas.to - (this.#machines.length - outdated.length));
    const comesBack = ({ host, claimedFrom }: PlannedMachine) =>
      claimedFrom ? claimedFrom === pool : host !== undefined && pool?.hosts.has(host);
    // At worst, the hosts that the group cannot use again are the first to be let go.
    const kept = claims - outdated.filter(comesBack).length;
    const needed = Math.min(claims, kept + maxSurge);
    const ahead = claims - outdated.length + maxSurge;
    const exchange = this.allocator.exchange(this.#machines, outdated, { pool, claims, ahead });
    return { ...exchange, needed, borrowed: needed - kept, wipes: true };
  }

  #record(move: Omit<Move, 'work'>): string {
    this.#machines = move.after;
    this.work.moves.push({ ...move, work: this.work });
    return this.work.add(move.step);
  }
}

function scaleReason({ target, replicas }: GroupChange): string {
  if (target.edited === 'created') return 'the group is new';
  if (target.edited === 'removed') return 'the group is removed';
  return `its size changes from ${replicas.from} to ${replicas.to}`;
}
