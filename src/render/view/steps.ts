import { groupLabel } from '../../model/group.js';
import type { Forecast } from '../../plan/forecast.js';
import type { Plan } from '../../plan/plan.js';
import type { Step } from '../../plan/step.js';
import {
  buildsHosts,
  drainedBy,
  hostsAtRisk,
  isDrainingStep,
  isNodeStep,
  isRollout,
  type NodeStep,
  onlyChecks,
} from '../../plan/step-traits.js';
import { disksIn } from '../../plan/steps/nodes.js';
import { isDefined, unique } from '../../support/collections.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { sameJson } from '../../support/json.js';
import { count } from '../../support/words.js';
import { foldNames } from './names.js';

type StepSign = '+' | '-' | '~' | '±' | '·';

export type StepView = {
  id: string;
  /** `±` replaces nodes, and `·` writes nothing: refit only checks that a controller has done it. */
  sign: StepSign;
  summary: string;
  isPossible: boolean;
  duration?: string;
  /** Such as `surge 2`. */
  pace?: string;
  spares?: string;
  isShort: boolean;
  drains?: string;
  mayWipe?: string;
  reasons: string[];
  irreversible?: string;
  recovery?: string;
};

export type Spans = Map<string, Forecast['timeline'][number]>;

export function plannedSpans({ forecast }: Pick<Plan, 'forecast'>): Spans {
  return new Map(forecast.timeline.map((span) => [span.step, span]));
}

/** Nothing for a step that takes no time. */
export function durationOf(id: string, spans: Spans): string | undefined {
  const span = spans.get(id);
  return span && span.end > span.start ? formatMinutes(span.end - span.start) : undefined;
}

export function formatMinutes(minutes: number): string {
  return formatDuration(minutes * MINUTE);
}

/** `4h` instead of `4h 00m`, for a duration that the user chose. */
export function roundMinutes(minutes: number): string {
  return formatMinutes(minutes).replace(' 00m', '');
}

/** `gpu`, or `prod gpu` in a plan of several clusters. */
export function groupTitle(step: NodeStep, clusters: Plan['clusters']): string {
  return clusters.length > 1 ? `${step.cluster} ${groupLabel(step)}` : groupLabel(step);
}

/** Steps that lead up to a rollout share its reasons, so those are shown only on the rollout. */
export function stepViews(steps: Step[], spans: Spans): StepView[] {
  const given = new Set(steps.filter(isNodeStep).flatMap(messagesOf));
  const reasons = steps.map((step) =>
    messagesOf(step).filter((message) => isNodeStep(step) || !given.has(message)),
  );
  return steps.map((step, index) => {
    const pool = isNodeStep(step) ? step.pool : undefined;
    return {
      id: step.id,
      sign: signOf(step),
      summary: step.summary,
      isPossible: isPossible(step),
      duration: durationOf(step.id, spans),
      pace: paceOf(step),
      spares: pool && pool.needed > 0 ? `needs ${count(pool.needed, 'spare')}, has ${pool.free}` : undefined,
      isShort: pool !== undefined && pool.free < pool.needed,
      drains: foldNames(drainedBy(step)) || undefined,
      mayWipe: foldNames(hostsAtRisk(step)) || undefined,
      reasons: unlessRepeated(reasons, index),
      irreversible: step.irreversible,
      recovery: step.recovery,
    };
  });
}

function unlessRepeated(reasons: string[][], index: number): string[] {
  const own = reasons[index] ?? [];
  const previous = reasons.slice(0, index).findLast((each) => each.length > 0);
  return sameJson(own, previous) ? ['as above'] : own;
}

export function messagesOf(step: Step): string[] {
  return unique(step.reasons.map(({ message }) => message));
}

export function isPossible(step: Step): boolean {
  return 'certainty' in step && step.certainty === 'possible';
}

/** It builds or cleans machines where hosts are not counted, so it may wipe some that it cannot name. */
export function wipesUnnamed(step: Step): boolean {
  return (buildsHosts(step) || disksIn(step)?.cleans === true) && hostsAtRisk(step).length === 0;
}

export function canWipe(step: Step): boolean {
  return hostsAtRisk(step).length > 0 || wipesUnnamed(step);
}

function signOf(step: Step): StepSign {
  if (isRollout(step)) return buildsHosts(step) ? '±' : '~';
  if (isDrainingStep(step)) return buildsHosts(step) ? '+' : '-';
  if (onlyChecks(step)) return '·';
  const changes = [...step.writes, ...step.effects];
  if (changes.length === 0) return '~';
  if (changes.every(({ after }) => after === null)) return '-';
  const writes = step.writes.length > 0 ? step.writes : changes;
  return writes.every(({ before }) => before === null) ? '+' : '~';
}

const PACES = {
  OnDelete: 'one at a time',
  InPlace: 'no reimage',
  Provider: 'paced by its provider',
  Stepwise: 'one at a time',
  Unbraked: 'no brakes',
};

function paceOf(step: Step): string | undefined {
  if (!isRollout(step)) return undefined;
  if (step.strategy !== 'RollingUpdate') return PACES[step.strategy];
  const down = step.maxUnavailable > 0 ? `${step.maxUnavailable} down` : undefined;
  return [`surge ${step.maxSurge}`, down].filter(isDefined).join(', ');
}
