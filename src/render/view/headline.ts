import { clusterKey } from '../../model/cluster.js';
import { isBlocked } from '../../plan/plan.js';
import { clusterOf } from '../../plan/step.js';
import { growthOf, isRollout, type RolloutStep, traitsOf } from '../../plan/step-traits.js';
import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import { versionsOf } from './sections.js';
import { formatMinutes, isPossible } from './steps.js';
import type { PlanData } from './view.js';

const MOST_CLUSTERS_NAMED = 3;

/** `prod: Kubernetes 1.33 → 1.34. 12 nodes will be replaced in about 2h 00m.` */
export function headlineOf(plan: PlanData): string {
  if (plan.steps.length === 0) return withoutSteps(plan);
  const sentences = [releaseOf(plan), upgradesOf(plan), workOf(plan)].filter(isDefined).join(' ');
  return plan.clusters.length > 0 ? `${namesOf(plan.clusters)}: ${sentences}` : sentences;
}

/** A difference that is not planned, or that could not be compared, always has a warning. */
function withoutSteps(plan: PlanData): string {
  if (isBlocked(plan)) return 'This plan is blocked.';
  const warnings = plan.findings.filter(({ severity }) => severity === 'warning').length;
  if (warnings === 0) return 'No changes. Everything already matches the files.';
  return `Nothing to apply, but not everything is known to match the files: see ${count(warnings, 'warning')}.`;
}

function namesOf(clusters: PlanData['clusters']): string {
  if (clusters.length > MOST_CLUSTERS_NAMED) return count(clusters.length, 'cluster');
  return listOf(unique(clusters.map(({ name }) => name)));
}

function releaseOf({ steps }: PlanData): string | undefined {
  const [release] = steps.flatMap((step) => traitsOf(step).release ?? []);
  return release && release.from !== release.to ? `Release ${release.from} → ${release.to}.` : undefined;
}

function upgradesOf({ clusters }: PlanData): string | undefined {
  const upgraded = clusters.filter(versionsOf);
  if (upgraded.length === 0) return undefined;
  const versions = listOf(unique(upgraded.map(versionsOf).filter(isDefined)), 3);
  return `Kubernetes ${versions}${upgraded.length < clusters.length ? ` in ${namesOf(upgraded)}` : ''}.`;
}

/** New controllers may find machines outdated, which no plan can foresee. */
export function mayStartRollout({ findings }: PlanData): boolean {
  return findings.some(({ code, severity }) => code === 'controllers-change' && severity === 'warning');
}

function workOf(plan: PlanData): string {
  const outcomes = nodeOutcomes(plan);
  const rest = mayStartRollout(plan)
    ? 'apply halts if the new controllers begin to replace nodes'
    : 'no node is replaced';
  if (outcomes.length === 0) return `${count(plan.steps.length, 'step')}, and ${rest}.`;
  const { minutes } = plan.forecast;
  return `${listOf(outcomes)}${minutes > 0 ? ` in about ${formatMinutes(minutes)}` : ''}.`;
}

/** `12 nodes will be replaced`, `2 added`. A node that rolls in several rounds counts once. */
function nodeOutcomes({ steps }: PlanData): string[] {
  const rollouts = steps.filter(isRollout);
  const byGroup = groupBy(rollouts, (step) => `${clusterKey(clusterOf(step))}/${step.group ?? ''}`);
  const rolled = [...groupBy(byGroup.values(), fateOf)].map(([fate, groups]) => ({
    fate,
    nodes: sum(groups.map((rounds) => Math.max(...rounds.map(({ nodes }) => nodes)))),
  }));
  const growth = steps.map(growthOf);
  const scaled = [
    { fate: 'will be added', nodes: sum(growth.filter((by) => by > 0)) },
    { fate: 'will be removed', nodes: -sum(growth.filter((by) => by < 0)) },
  ];
  return [...rolled, ...scaled]
    .filter(({ nodes }) => nodes > 0)
    .sort((a, b) => Number(a.fate.startsWith('may')) - Number(b.fate.startsWith('may')))
    .map(({ fate, nodes }, index) =>
      index === 0 ? `${count(nodes, 'node')} ${fate}` : `${nodes} ${fate.replace('will be ', '')}`,
    );
}

/** What happens to one group's nodes over all its rounds. A possible reimage takes precedence over an in-place upgrade. */
function fateOf(rounds: RolloutStep[]): string {
  const replacing = rounds.filter(({ strategy }) => strategy !== 'InPlace');
  if (replacing.length === 0) return `${rounds.every(isPossible) ? 'may' : 'will'} be upgraded in place`;
  const certain = replacing.filter((step) => !isPossible(step));
  const fate = replacing.some((step) => traitsOf(step).mayBeInPlace)
    ? 'replaced or updated in place'
    : 'replaced';
  return certain.length > 0
    ? `will be ${fate}${timesOf(certain.length)}`
    : `may be ${fate}${timesOf(replacing.length)}`;
}

function timesOf(times: number): string {
  if (times === 1) return '';
  return times === 2 ? ' twice' : ` ${times} times`;
}
