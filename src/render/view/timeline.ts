import { isClusterStep, type Step } from '../../plan/step.js';
import { isNodeStep } from '../../plan/step-traits.js';
import { groupBy, unique } from '../../support/collections.js';
import { count } from '../../support/words.js';
import { durationOf, groupTitle, isPossible, plannedSpans, type Spans } from './steps.js';
import type { PlanData } from './view.js';

/** In minutes of work. */
export type Bar = { start: number; end: number; isCritical: boolean; isPossible: boolean };
export type Lane = { label: string; planned: Bar[]; actual: Bar[] };

const MOST_LANES = 40;

/** One lane for each group. If that is too many, one for each cluster, or else for each wave. */
export function lanesOf(plan: PlanData, actual: Spans = new Map()): Lane[] {
  const planned = plannedSpans(plan);
  const critical = new Set(plan.forecast.criticalPath);
  const steps = plan.steps.filter(({ id }) => durationOf(id, planned));
  const barsOf = (members: Step[], spans: Spans) =>
    merged(
      members.flatMap((step) => {
        const span = spans.get(step.id);
        return span ? { ...span, isCritical: critical.has(step.id), isPossible: isPossible(step) } : [];
      }),
    );
  const [byGroup, byCluster, byWave] = namings(plan);
  const naming = [byGroup, byCluster].find((name) => unique(steps.map(name)).length <= MOST_LANES) ?? byWave;
  return [...groupBy(steps, naming)].map(([label, members]) => ({
    label,
    planned: barsOf(members, planned),
    actual: barsOf(members, actual),
  }));
}

function namings({ clusters }: PlanData) {
  const waves = groupBy(clusters, ({ wave }) => wave);
  const waveOf = new Map(clusters.map(({ name, wave }) => [name, wave]));
  const byGroup = (step: Step) => (isNodeStep(step) ? groupTitle(step, clusters) : step.id);
  const byCluster = (step: Step) => (isClusterStep(step) ? step.cluster : step.id);
  const byWave = (step: Step) => {
    const wave = isClusterStep(step) ? waveOf.get(step.cluster) : undefined;
    return wave === undefined ? step.id : `wave ${wave}, ${count(waves.get(wave)?.length ?? 0, 'cluster')}`;
  };
  return [byGroup, byCluster, byWave] as const;
}

/** Bars that overlap become one. */
function merged(bars: Bar[]): Bar[] {
  const result: Bar[] = [];
  for (const bar of bars.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (!last || bar.start >= last.end) result.push({ ...bar });
    else {
      last.end = Math.max(last.end, bar.end);
      last.isCritical ||= bar.isCritical;
      last.isPossible &&= bar.isPossible;
    }
  }
  return result;
}
