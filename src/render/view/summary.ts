import { clusterKey } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import { isBlocked } from '../../plan/plan.js';
import {
  clusterOf,
  hostsAtRisk,
  isClusterStep,
  isNodeStep,
  type NodeStep,
  type Step,
  type StepOf,
} from '../../plan/step.js';
import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import { minorOf } from '../../support/version.js';
import { count, listOf } from '../../support/words.js';
import { hostsInUse } from './hosts.js';
import { blanking, foldNames } from './names.js';
import { type Section, versionsOf } from './sections.js';
import { drainedBy, formatMinutes, isPossible, messagesOf, roundMinutes } from './steps.js';
import type { PlanData } from './view.js';

export type Tone = 'danger' | 'caution' | 'calm' | 'plain';

/** One of the questions that a reviewer has, answered. The first line is the answer and the rest bear it out. */
export type Fact = { label: string; tone: Tone; lines: string[] };

type Rollout = StepOf<'nodes.rollout'>;

const MOST_LINES = 4;
const MOST_RANGES = 12;

export function headlineOf(plan: PlanData): string {
  if (plan.steps.length === 0) {
    return isBlocked(plan) ? 'This plan is blocked.' : 'No changes. Everything already matches the files.';
  }
  const outcomes = nodeOutcomes(plan);
  const work =
    outcomes.length > 0 ? listOf(outcomes) : `${count(plan.steps.length, 'step')}, and no node is replaced`;
  const { minutes } = plan.forecast;
  const sentence = `${work}${outcomes.length > 0 && minutes > 0 ? ` in about ${formatMinutes(minutes)}` : ''}.`;
  const names = unique(plan.clusters.map(({ name }) => name));
  if (names.length === 0) return sentence;
  const subject = plan.clusters.length > 3 ? count(plan.clusters.length, 'cluster') : listOf(names);
  const upgrades = plan.clusters.map(versionsOf).filter(isDefined);
  const share = upgrades.length < plan.clusters.length ? ` in ${upgrades.length} of them` : '';
  return `${subject}: ${upgrades.length > 0 ? `Kubernetes ${listOf(unique(upgrades), 3)}${share}. ` : ''}${sentence}`;
}

/** `12 nodes will be replaced`, `2 added`. A node that rolls in several rounds counts once. */
function nodeOutcomes({ steps }: PlanData): string[] {
  const rollouts = steps.filter((step) => step.kind === 'nodes.rollout');
  const byGroup = groupBy(rollouts, (step) => `${clusterKey(clusterOf(step))}/${step.group ?? ''}`);
  const fates = [...byGroup.values()].map((rounds) => ({
    fate: fateOf(rounds),
    nodes: Math.max(...rounds.map(({ nodes }) => nodes)),
  }));
  const growth = steps.flatMap((step) => (step.kind === 'nodes.scale' ? step.to - step.from : []));
  const amounts = [
    ...[...groupBy(fates, ({ fate }) => fate)].map(([fate, all]) => ({
      fate,
      nodes: sum(all.map(({ nodes }) => nodes)),
    })),
    { fate: 'will be added', nodes: sum(growth.filter((by) => by > 0)) },
    { fate: 'will be removed', nodes: -sum(growth.filter((by) => by < 0)) },
  ];
  return amounts
    .filter(({ nodes }) => nodes > 0)
    .sort((a, b) => Number(a.fate.startsWith('may')) - Number(b.fate.startsWith('may')))
    .map(({ fate, nodes }, index) =>
      index === 0 ? `${count(nodes, 'node')} ${fate}` : `${nodes} ${fate.replace('will be ', '')}`,
    );
}

function fateOf(rounds: Rollout[]): string {
  const certain = rounds.filter((step) => !isPossible(step));
  const counted = certain.length > 0 ? certain : rounds;
  const replacing = counted.filter(({ strategy }) => strategy !== 'InPlace').length;
  const times = replacing < 2 ? '' : replacing === 2 ? ' twice' : ` ${replacing} times`;
  return `${certain.length > 0 ? 'will' : 'may'} be ${replacing > 0 ? `replaced${times}` : 'upgraded in place'}`;
}

export function factsOf(plan: PlanData, sections: Section[]): Fact[] {
  const facts =
    plan.steps.length > 0 ? [wipes(plan), why(plan), otherWork(plan), time(plan), noUndo(plan)] : [];
  const all = isBlocked(plan)
    ? [blocked(plan), ...facts, oddOnes(sections)]
    : [...facts, oddOnes(sections), warned(plan)];
  return all.filter(isDefined);
}

function wipes(plan: PlanData): Fact {
  const { steps } = plan;
  const inUse = hostsInUse(plan);
  const wiped = new Set(steps.flatMap(hostsAtRisk));
  const drained = new Set(steps.flatMap(drainedBy));
  const lists: [hosts: string[], singular: string, plural: string][] = [
    [[...wiped].filter((host) => inUse.has(host)), 'in use', 'in use'],
    [[...wiped].filter((host) => !inUse.has(host)), 'spare', 'spares'],
    [[...drained].filter((host) => !wiped.has(host)), 'other is drained', 'others are drained'],
  ];
  const lines = lists
    .filter(([hosts]) => hosts.length > 0)
    .map(([hosts, ...words]) => `${count(hosts.length, ...words)}: ${foldNames(hosts, MOST_RANGES)}`);
  if (wiped.size > 0) {
    return { label: 'Wipes', tone: 'danger', lines: [`Up to ${count(wiped.size, 'host')}`, ...lines] };
  }
  const drains = drained.size > 0 ? [`${drained.size} drained: ${foldNames(drained, MOST_RANGES)}`] : [];
  // Without an inventory there are no hosts to name, which is not to say that no disk is touched.
  return steps.some(buildsMachines)
    ? {
        label: 'Wipes',
        tone: 'danger',
        lines: ['New machines are built, on hosts that this plan cannot name', ...drains],
      }
    : { label: 'Wipes', tone: 'calm', lines: ['No host', ...drains] };
}

function buildsMachines(step: Step): boolean {
  if (step.kind === 'nodes.scale') return step.to > step.from;
  return step.kind === 'nodes.rollout' && step.strategy !== 'InPlace';
}

/** The reasons that move the most hosts first. */
function why({ steps }: PlanData): Fact | undefined {
  const moving = steps.filter(isNodeStep);
  const reasons = moving.flatMap((step) => {
    const blank = blanking([step.cluster]);
    const messages = step.kind === 'nodes.scale' ? [step.summary] : messagesOf(step);
    return messages.map((message) => ({ message, step, key: blank(message) }));
  });
  const lines = [...groupBy(reasons, ({ key }) => key).values()]
    .map((alike) => ({ message: alike[0]?.message, moved: alike.map(({ step }) => step) }))
    .sort((a, b) => b.moved.flatMap(drainedBy).length - a.moved.flatMap(drainedBy).length)
    .map(({ message, moved }) => {
      const reach = reachOf(moved, moving);
      return reach ? `${message} (${reach})` : `${message}`;
    });
  return lines.length > 0
    ? { label: 'Why', tone: 'plain', lines: abridged(lines, 'more reason') }
    : undefined;
}

/** Where a reason holds, unless that is everywhere or goes without saying. */
function reachOf(moved: NodeStep[], all: NodeStep[]): string | undefined {
  if (moved.length === all.length) return undefined;
  if (all.every(({ cluster }) => cluster === all[0]?.cluster)) {
    return listOf(unique(moved.filter(({ kind }) => kind === 'nodes.rollout').map(groupLabel)), 4);
  }
  const clusters = unique(moved.map(({ cluster }) => cluster));
  return clusters.length > 3 ? count(clusters.length, 'cluster') : listOf(clusters);
}

/** Beside a rollout, what is done outside the clusters. Without one, all that is done. */
function otherWork({ steps }: PlanData): Fact | undefined {
  const movesNodes = steps.some(isNodeStep);
  const lines = unique(
    steps.filter((step) => !(movesNodes && isClusterStep(step))).map(({ summary }) => summary),
  );
  const label = movesNodes ? 'Also' : 'Does';
  return lines.length > 0 ? { label, tone: 'plain', lines: abridged(lines, 'more step') } : undefined;
}

function time({ forecast, policy, clusters }: PlanData): Fact {
  const { minutes, windows } = forecast;
  if (minutes === 0) return { label: 'Time', tone: 'plain', lines: ['Under a minute'] };
  const waves = unique(clusters.map(({ wave }) => wave)).length;
  const parts = [
    `About ${formatMinutes(minutes)}`,
    `in ${count(windows, 'window')} of ${roundMinutes(policy.windowMinutes)}`,
    ...(waves > 1 ? [`in ${waves} waves`] : []),
  ];
  return { label: 'Time', tone: windows > 1 ? 'caution' : 'plain', lines: [parts.join(', ')] };
}

function noUndo({ steps, clusters }: PlanData): Fact | undefined {
  const losses = unique(
    steps.flatMap(({ summary, irreversible }) => (irreversible ? `${summary}. ${irreversible}` : [])),
  );
  if (steps.some((step) => buildsMachines(step) || hostsAtRisk(step).length > 0))
    losses.push('What is on the disk of a wiped host is lost.');
  if (clusters.some(({ from, to }) => from && to && minorOf(from) !== minorOf(to))) {
    losses.push('A control plane cannot go back to an older minor.');
  }
  return losses.length > 0 ? { label: 'No undo', tone: 'caution', lines: losses } : undefined;
}

function oddOnes(sections: Section[]): Fact | undefined {
  const odd = sections.flatMap(({ oddity, clusters }) => (oddity ? clusters : []));
  const line = `${count(odd.length, 'cluster differs', 'clusters differ')} from the rest: ${foldNames(odd, MOST_RANGES)}`;
  return odd.length > 0 ? { label: 'Odd ones', tone: 'caution', lines: [line] } : undefined;
}

function blocked({ findings }: PlanData): Fact {
  const errors = findings.filter(({ severity }) => severity === 'error');
  const codes = listOf(unique(errors.map(({ code }) => code)), 4);
  return { label: 'Blocked', tone: 'danger', lines: [`By ${count(errors.length, 'error')}: ${codes}`] };
}

function warned({ findings }: PlanData): Fact | undefined {
  const codes = unique(findings.filter(({ severity }) => severity === 'warning').map(({ code }) => code));
  return codes.length > 0 ? { label: 'Warnings', tone: 'caution', lines: [listOf(codes, 4)] } : undefined;
}

function abridged(lines: string[], noun: string): string[] {
  if (lines.length <= MOST_LINES + 1) return lines;
  return [...lines.slice(0, MOST_LINES), `and ${count(lines.length - MOST_LINES, noun)}`];
}
