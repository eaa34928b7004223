import { groupLabel } from '../../model/group.js';
import type { Step } from '../../plan/step.js';
import { isRollout, type RolloutStep } from '../../plan/step-traits.js';
import { groupBy, unique } from '../../support/collections.js';
import { isWithin } from '../../support/fields.js';
import { count, listOf } from '../../support/words.js';

/** Says which rollouts an edit causes, as in `replaces gpu; may replace storage`. Without a path, any edit counts. */
export type Causes = (subject: string, path?: string) => string | undefined;

/** If all the steps belong to one cluster, `groupCount` is how many groups it has. */
export function causesIn(steps: Step[], groupCount?: number): Causes {
  const all = steps
    .filter(isRollout)
    .flatMap((rollout) => rollout.reasons.map((reason) => ({ ...reason, rollout })));
  const byObject = groupBy(all, ({ object }) => object);
  return (subject, path) => {
    const touches = (field?: string) =>
      path === undefined || (field !== undefined && (isWithin(field, path) || isWithin(path, field)));
    const causes = (byObject.get(subject) ?? []).filter(({ field }) => touches(field));
    const byVerb = [...groupBy(unique(causes.map(({ rollout }) => rollout)), verbOf)];
    return (
      byVerb.map(([verb, rollouts]) => `${verb} ${reachOf(rollouts, groupCount)}`).join('; ') || undefined
    );
  };
}

function reachOf(rollouts: RolloutStep[], groupCount?: number): string {
  const groups = unique(rollouts.map(groupLabel));
  if (groupCount !== undefined)
    return groups.length > 1 && groups.length === groupCount ? 'every node' : listOf(groups, 4);
  const clusters = unique(rollouts.map(({ cluster }) => cluster));
  return `${listOf(groups, 4)} in ${clusters.length > 2 ? count(clusters.length, 'cluster') : listOf(clusters)}`;
}

function verbOf({ strategy, certainty }: RolloutStep): string {
  if (strategy === 'InPlace') return certainty === 'certain' ? 'upgrades in place' : 'may upgrade in place';
  return certainty === 'certain' ? 'replaces' : 'may replace';
}
