import { groupLabel } from '../../model/group.js';
import { isBlocked } from '../../plan/plan.js';
import { isClusterStep, type Step } from '../../plan/step.js';
import { drainedBy, hostsAtRisk, isNodeStep, isRollout, type NodeStep } from '../../plan/step-traits.js';
import { disksIn } from '../../plan/steps/nodes.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { minorOf } from '../../support/version.js';
import { count, listOf } from '../../support/words.js';
import { mayStartRollout } from './headline.js';
import { hostsInUse } from './hosts.js';
import { blanking, foldNames } from './names.js';
import type { Section } from './sections.js';
import { canWipe, formatMinutes, messagesOf, roundMinutes, wipesUnnamed } from './steps.js';
import type { PlanData } from './view.js';

export type Tone = 'danger' | 'caution' | 'calm' | 'plain';

/** A labelled item of the summary. Its first line is the answer, and the rest give details. */
export type Fact = { label: string; tone: Tone; lines: string[] };

const MOST_LINES = 4;
const MOST_RANGES = 12;

export function factsOf(plan: PlanData, sections: Section[]): Fact[] {
  const facts =
    plan.steps.length > 0
      ? [wipes(plan), removals(plan), why(plan), otherWork(plan), time(plan), noUndo(plan)]
      : [];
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
  const isPartial = steps.some(wipesUnnamed);
  const line = (hosts: string[], singular: string, plural = singular) =>
    hosts.length > 0
      ? `${count(hosts.length, singular, plural)}: ${foldNames(hosts, MOST_RANGES)}`
      : undefined;
  const fact = (tone: Tone, ...lines: (string | undefined)[]) => ({
    label: 'Wipes',
    tone,
    lines: lines.filter(isDefined),
  });

  if (wiped.size === 0) {
    const drains = line([...drained], 'drained');
    if (!isPartial && mayStartRollout(plan))
      return fact('caution', 'Only spares, and only if the new controllers begin a rollout', drains);
    return isPartial
      ? fact('danger', 'New machines are built, on hosts that this plan cannot name', drains)
      : fact('calm', 'No host', drains);
  }
  const running = [...wiped].filter((host) => inUse.has(host));
  const spares = [...wiped].filter((host) => !inUse.has(host));
  const others = [...drained].filter((host) => !wiped.has(host));
  return fact(
    'danger',
    `Up to ${count(wiped.size, 'host')}${isPartial ? ', and others that this plan cannot name' : ''}`,
    line(running, 'in use'),
    line(spares, 'spare', 'spares'),
    line(others, 'other is drained', 'others are drained'),
  );
}

/** Shown because a group can easily be dropped from a file by mistake, and all its nodes go with it. */
function removals({ clusters }: PlanData): Fact | undefined {
  const lines = clusters.flatMap(({ name, rounds }) => {
    const removed = rounds.flatMap(({ groups }) => groups).filter(({ edited }) => edited === 'removed');
    return unique(removed.map(groupLabel)).map(
      (group) => `Group ${group} of ${name}, which the files no longer list`,
    );
  });
  return lines.length > 0 ? { label: 'Removes', tone: 'danger', lines } : undefined;
}

/** The reasons that move the most hosts first. */
function why({ steps }: PlanData): Fact | undefined {
  const moving = steps.filter(isNodeStep);
  const reasons = moving.flatMap((step) => {
    const blank = blanking([step.cluster]);
    const messages = isRollout(step) ? messagesOf(step) : [step.summary];
    return messages.map((message) => ({ message, step, key: blank(message) }));
  });
  const lines = [...groupBy(reasons, ({ key }) => key).values()]
    .map((alike) => ({ message: alike[0]?.message ?? '', moved: alike.map(({ step }) => step) }))
    .sort((a, b) => b.moved.flatMap(drainedBy).length - a.moved.flatMap(drainedBy).length)
    .map(({ message, moved }) => {
      const reach = reachOf(moved, moving);
      return reach ? `${message} (${reach})` : message;
    });
  return lines.length > 0
    ? { label: 'Why', tone: 'plain', lines: abridged(lines, 'more reason') }
    : undefined;
}

/** The groups or clusters that a reason applies to, unless it applies to all. */
function reachOf(moved: NodeStep[], all: NodeStep[]): string | undefined {
  if (moved.length === all.length) return undefined;
  if (all.every(({ cluster }) => cluster === all[0]?.cluster)) {
    return listOf(unique(moved.filter(isRollout).map(groupLabel)), 4);
  }
  const clusters = unique(moved.map(({ cluster }) => cluster));
  return clusters.length > 3 ? count(clusters.length, 'cluster') : listOf(clusters);
}

/** If nodes move, lists the steps outside the clusters. Otherwise it lists every step. */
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
  losses.push(...unique(steps.filter(canWipe).map(lossIn)));
  if (clusters.some(({ from, to }) => from && to && minorOf(from) !== minorOf(to))) {
    losses.push('A control plane cannot go back to an older minor.');
  }
  return losses.length > 0 ? { label: 'No undo', tone: 'caution', lines: losses } : undefined;
}

function lossIn(step: Step): string {
  const disks = disksIn(step);
  if (!disks) return 'What is on the disk of a wiped host is lost.';
  const group = isNodeStep(step) ? ` of ${groupLabel(step)}` : '';
  return disks.cleans
    ? 'Cleaning erases every disk of a wiped host, and does so as soon as a host is released.'
    : `The root disk of each new node${group} is written. Cleaning is off, so its other disks are left as they are.`;
}

function oddOnes(sections: Section[]): Fact | undefined {
  const odd = sections.flatMap(({ oddity, clusters }) => (oddity ? clusters : []));
  if (odd.length === 0) return undefined;
  const line = `${count(odd.length, 'cluster differs', 'clusters differ')} from the rest: ${foldNames(odd, MOST_RANGES)}`;
  return { label: 'Odd ones', tone: 'caution', lines: [line] };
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
