import { objectKey } from '../../kube/objects.js';
import { groupLabel } from '../../model/group.js';
import type { Policy } from '../../plan/policy.js';
import type { Precondition } from '../../plan/precondition.js';
import type { Step } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { isDefined, uniqueBy } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import { type GroupChange, type Round, type TemplateChange, unchangedRound } from '../change.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { HostAllocator } from './allocator.js';
import { GroupMoves, groupStep, type Slot } from './group-moves.js';
import { turnsOf } from './pace.js';
import type { ClusterWork } from './work.js';

export interface Surroundings {
  allocator: HostAllocator;
  hardware: HardwarePlan;
  policy: Policy;
}

/** Turns a cluster's rounds into steps. Each stage needs the whole of the stage before. */
export class RoundWriter {
  readonly #groups = new Map<string | undefined, GroupMoves>();
  #slot: Slot;

  constructor(
    private readonly work: ClusterWork,
    private readonly around: Surroundings,
    needs: string[],
  ) {
    this.#slot = { prefix: work.name, round: 0, needs };
  }

  write(): void {
    const retirement = this.#retirement();
    if (retirement) this.#round(retirement);
    for (const round of this.work.change.rounds) this.#round(round);
  }

  /** For hosts that no scale-down or rollout takes away. It comes first, while the specs are as they are today. */
  #retirement(): Round | undefined {
    if (!this.work.change.live) return undefined;
    const unchanged = unchangedRound(this.work.change.live, 'Retire hosts');
    const strandedIn = ({ live }: GroupChange) => (live ? this.around.hardware.strandedIn(live) : []);
    if (!unchanged.groups.some((group) => strandedIn(group).length > 0)) return undefined;
    const groups = unchanged.groups.map((group): GroupChange => {
      const hosts = strandedIn(group);
      if (hosts.length === 0) return group;
      this.#movesOf(group).retire(hosts);
      const reasons = [{ message: `the inventory no longer lists ${listOf(hosts)}` }];
      const strategy = group.roll ? group.strategy : { type: 'OnDelete', maxSurge: 0, maxUnavailable: 1 };
      return { ...group, strategy, roll: { certainty: 'certain', reasons, pending: true } };
    });
    return { ...unchanged, groups };
  }

  #round(round: Round): void {
    const number = this.#slot.round + 1;
    const prefix = number === 1 ? this.work.name : `${this.work.name}/round-${number}`;
    this.#slot = { ...this.#slot, prefix, round: number };
    const controlPlane = round.groups.filter(({ target }) => target.role === 'control-plane');
    const workers = round.groups.filter(({ target }) => target.role === 'worker');

    this.#stage(workers.map((group) => this.#movesOf(group).discard(group, this.#slot)));
    const first = this.work.steps.length;
    const preconditions = this.#awaiting(round.preconditions, first > 0);
    this.#templates(round.groups, (template) => template.create !== undefined);
    const { allocator, hardware } = this.around;
    const gate = hardware.counted && round.gate ? round.gate(allocator.spares()) : [];
    this.work.rounds.push({ groups: round.groups.map((group) => group.target), gate });
    const spec = this.#spec(round, preconditions);
    this.#groupsSideBySide(controlPlane);
    const { followUp } = round;
    if (followUp) this.#stage([this.work.add({ ...followUp, ...this.#common(followUp.id) })]);
    if (round.oneGroupAtATime) for (const group of workers) this.#groupsSideBySide([group]);
    else this.#groupsSideBySide(this.#byPriority(workers));
    this.#removeTemplates(round);

    // With no spec to write, the round's first step carries its preconditions, and meets its controller's gate.
    const step = spec ?? this.work.steps[first];
    if (!step) return;
    if (!spec) step.preconditions.push(...preconditions);
    for (const { selector, needed } of gate) {
      this.work.gates.push({ work: this.work, step, pool: allocator.poolOf(selector), needed });
    }
  }

  /** The steps that come next will need these. */
  #stage(ids: (string | undefined)[]): void {
    const needs = ids.filter(isDefined);
    if (needs.length > 0) this.#slot = { ...this.#slot, needs };
  }

  #common(action: string) {
    const { prefix, round, needs } = this.#slot;
    const { name: cluster, namespace } = this.work.change;
    return { id: `${prefix}/${action}`, cluster, namespace, round, needs };
  }

  /** What earlier steps bring about cannot be checked ahead of them. */
  #awaiting(preconditions: Precondition[], followsOwnSteps: boolean): Precondition[] {
    return preconditions.map((precondition) => {
      const awaits = [
        ...(precondition.awaits ?? []),
        ...(followsOwnSteps ? this.#slot.needs : []),
        ...(precondition.check === 'bmcs' ? this.around.hardware.bmcRepairs : []),
      ];
      return awaits.length > 0 ? { ...precondition, awaits } : precondition;
    });
  }

  #spec(round: Round, preconditions: Precondition[]): Step | undefined {
    if (round.writes.length === 0) return undefined;
    const step = {
      ...blankStep(),
      ...this.#common('spec'),
      kind: 'spec.update' as const,
      summary: `${round.title}: write ${count(round.writes.length, 'object')}`,
      preconditions,
      writes: round.writes,
    };
    this.#stage([this.work.add(step)]);
    return step;
  }

  #templates(groups: GroupChange[], isWanted: (template: TemplateChange) => boolean): void {
    const add = (group: GroupChange, template: TemplateChange) => {
      const { templateKind, from, to, certainty, reasons, create } = template;
      const verb = create ? 'Create' : 'Expect';
      return this.work.add({
        ...groupStep(this.work, group, this.#slot, templateKind),
        kind: 'template.regenerate',
        summary: `${verb} a new ${templateKind} for ${groupLabel(group.target)}${to ? `: ${to}` : ''}`,
        templateKind,
        from,
        to,
        certainty,
        reasons,
        writes: create ? [create] : [],
      });
    };
    this.#stage(groups.flatMap((group) => group.templates.filter(isWanted).map((each) => add(group, each))));
  }

  /** A group that shrinks goes before those that could use the hosts that it frees. */
  #groupsSideBySide(groups: GroupChange[]): void {
    this.#templates(groups, (template) => !template.create && !isOnlyRemoved(template));
    const isShrinking = ({ replicas }: GroupChange) => replicas.to < replicas.from;
    const { allocator } = this.around;
    const shrinks = groups.filter(isShrinking).flatMap((group) => {
      const id = this.#movesOf(group).change(group, this.#slot);
      return id ? [{ id, pool: allocator.poolFor(group) }] : [];
    });
    const others = groups
      .filter((group) => !isShrinking(group))
      .map((group) => {
        const donors = shrinks.filter(({ pool }) => pool && pool === allocator.poolFor(group));
        const needs = donors.length > 0 ? donors.map(({ id }) => id) : this.#slot.needs;
        return this.#movesOf(group).change(group, { ...this.#slot, needs });
      });
    this.#stage([...shrinks.map(({ id }) => id), ...others]);
  }

  #removeTemplates({ groups }: Round): void {
    const removals = groups.flatMap((group) => group.templates.flatMap(({ remove }) => remove ?? []));
    // Groups can share a template.
    const writes = uniqueBy(removals, (write) => objectKey(write.object));
    if (writes.length === 0) return;
    const summary = `Delete ${count(writes.length, 'superseded template')}`;
    const common = this.#common('remove-templates');
    this.#stage([this.work.add({ ...blankStep(), ...common, kind: 'template.remove', summary, writes })]);
  }

  /** The policy's order, then the longest first: a long group that starts late decides the duration alone. */
  #byPriority(groups: GroupChange[]): GroupChange[] {
    const { groupOrder } = this.around.policy;
    const rank = ({ target }: GroupChange) => {
      const index = groupOrder.indexOf(target.group ?? '');
      return index < 0 ? groupOrder.length : index;
    };
    const length = ({ roll, replicas, strategy }: GroupChange) => (roll ? turnsOf(replicas.to, strategy) : 0);
    return groups.toSorted((a, b) => rank(a) - rank(b) || length(b) - length(a));
  }

  #movesOf({ target, live }: GroupChange): GroupMoves {
    const { allocator, hardware } = this.around;
    const moves =
      this.#groups.get(target.group) ??
      new GroupMoves(this.work, allocator, hardware.retiring, allocator.machinesOf(live));
    this.#groups.set(target.group, moves);
    return moves;
  }
}

function isOnlyRemoved({ remove, to }: TemplateChange): boolean {
  return remove !== undefined && to === undefined;
}
