import { groupLabel } from '../../model/group.js';
import type { Step, StepOf } from '../../plan/step.js';
import { groupBy, unique } from '../../support/collections.js';
import { isWithin } from '../../support/fields.js';
import { count, listOf } from '../../support/words.js';

type Rollout = StepOf<'nodes.rollout'>;

/** Which edits set off which rollouts, going by the rollouts' own reasons. */
export class Causes {
  readonly #byObject: Map<string | undefined, { field?: string; rollout: Rollout }[]>;

  /** `groups` is how many the cluster has, when all the steps are one cluster's. */
  constructor(
    steps: Step[],
    private readonly groups?: number,
  ) {
    const causes = steps
      .filter((step) => step.kind === 'nodes.rollout')
      .flatMap((rollout) => rollout.reasons.map((reason) => ({ ...reason, rollout })));
    this.#byObject = groupBy(causes, ({ object }) => object);
  }

  /** Such as `replaces gpu; may replace storage`. Without a path, what any edit of the object does. */
  of(subject: string, path?: string): string | undefined {
    const touches = (field?: string) =>
      path === undefined || (field !== undefined && (isWithin(field, path) || isWithin(path, field)));
    const causes = (this.#byObject.get(subject) ?? []).filter(({ field }) => touches(field));
    const byVerb = groupBy(unique(causes.map(({ rollout }) => rollout)), verbOf);
    return [...byVerb].map(([verb, rollouts]) => `${verb} ${this.#reach(rollouts)}`).join('; ') || undefined;
  }

  #reach(rollouts: Rollout[]): string {
    const groups = unique(rollouts.map(groupLabel));
    if (this.groups !== undefined)
      return groups.length > 1 && groups.length === this.groups ? 'every node' : listOf(groups, 4);
    const clusters = unique(rollouts.map(({ cluster }) => cluster));
    return `${listOf(groups, 4)} in ${clusters.length > 2 ? count(clusters.length, 'cluster') : listOf(clusters)}`;
  }
}

function verbOf({ strategy, certainty }: Rollout): string {
  if (strategy === 'InPlace') return certainty === 'certain' ? 'upgrades in place' : 'may upgrade in place';
  return certainty === 'certain' ? 'replaces' : 'may replace';
}
