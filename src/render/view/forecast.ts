import { measuredIn, minutesPerHostIn } from '../../plan/policy.js';
import { isNodeStep, isRollout } from '../../plan/step-traits.js';
import { groupBy, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import { foldNames } from './names.js';
import { durationOf, formatMinutes, groupTitle, type Spans } from './steps.js';
import type { Fact } from './summary.js';
import type { PlanData } from './view.js';

const LONGEST_PATH = 6;

/** What decides the duration, and what would shorten it. */
export function forecastOf(plan: PlanData, spans: Spans): Fact[] {
  const { minutes, advice } = plan.forecast;
  if (minutes === 0) return [];
  const facts: Fact[] = [
    { label: 'Assumes', tone: 'plain', lines: assumptionsOf(plan) },
    { label: 'Waves', tone: 'plain', lines: wavesOf(plan) },
    { label: 'Critical path', tone: 'plain', lines: criticalPathOf(plan, spans) },
    { label: 'To go faster', tone: 'plain', lines: advice.map(({ message }) => message) },
  ];
  return facts.filter(({ lines }) => lines.length > 0);
}

function assumptionsOf({ policy, steps, clusters }: PlanData): string[] {
  if (!steps.some(isNodeStep)) return [];
  const cap =
    policy.maxHostsDown === undefined ? '' : `, at most ${count(policy.maxHostsDown, 'host')} down at once`;
  const rack = policy.rackLabel === undefined ? '' : `, one ${policy.rackLabel} down at a time`;
  const usual = `${formatMinutes(policy.minutesPerHost)} a host`;
  const byTime = groupBy(steps.filter(isNodeStep), (step) => {
    const source = measuredIn(policy, step) ? ', as earlier runs measured,' : '';
    return `${formatMinutes(minutesPerHostIn(policy, step))} a host${source}`;
  });
  const isUsed = byTime.delete(usual);
  const exceptions = [...byTime].map(
    ([time, alike]) => `${time} in ${listOf(unique(alike.map((step) => groupTitle(step, clusters))), 4)}`,
  );
  const [first, ...others] = isUsed ? [usual, ...exceptions] : exceptions;
  return [`${first}${cap}${rack}`, ...others];
}

function wavesOf({ clusters }: PlanData): string[] {
  const waves = [...groupBy(clusters, ({ wave }) => wave)].sort(([a], [b]) => a - b);
  if (waves.length < 2) return [];
  return waves.map(
    ([wave, members]) =>
      `${wave}: ${foldNames(
        members.map(({ name }) => name),
        8,
      )}`,
  );
}

function criticalPathOf({ steps, forecast, clusters }: PlanData, spans: Spans): string[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const legs = forecast.criticalPath.flatMap((id) => {
    const [step, duration] = [byId.get(id), durationOf(id, spans)];
    if (!step || !duration) return [];
    if (!isNodeStep(step)) return `${id} (${duration})`;
    return `${isRollout(step) ? '' : 'scaling '}${groupTitle(step, clusters)} (${duration})`;
  });
  const more = count(legs.length - LONGEST_PATH + 1, 'more step');
  const shown = legs.length > LONGEST_PATH ? [...legs.slice(0, LONGEST_PATH - 1), more] : legs;
  return legs.length > 1 ? [shown.join(' → ')] : [];
}

export function artifactsOf({ steps }: PlanData): string[] {
  const artifacts = steps.flatMap((step) => step.artifacts ?? []);
  return unique(
    artifacts.map(({ type, reference, digest }) => `${type} ${reference}${digest ? ` ${digest}` : ''}`),
  ).sort();
}
