import { isBlocked, type Plan } from '../../plan/plan.js';
import { unique } from '../../support/collections.js';
import { mapTexts } from '../../support/fields.js';
import { listOf } from '../../support/words.js';
import { oneLine } from '../terminal.js';
import { type FindingView, findingViews } from './findings.js';
import { artifactsOf, forecastOf } from './forecast.js';
import { headlineOf } from './headline.js';
import { type Section, sectionsOf } from './sections.js';
import { plannedSpans } from './steps.js';
import { type Fact, factsOf, type Tone } from './summary.js';

/** What the digest covers. No view may draw on anything else. */
export type PlanData = Omit<Plan, 'context'>;

/** The content of a plan's view. Text, Markdown and HTML only lay it out, so they cannot disagree. */
export type PlanView = {
  /** Under GitOps, merging early starts the rollout with no brakes. */
  mergeWarning?: string;
  headline: string;
  facts: Fact[];
  sections: Section[];
  findings: FindingView[];
  forecast: Fact[];
  /** What apply fetches, or makes the cluster fetch. */
  artifacts: string[];
  /** Whether it can be applied. */
  verdict?: { tone: Tone; text: string };
  digest: string;
};

/** Every string in it is one line, free of control characters. */
export function viewOf(plan: PlanData): PlanView {
  const spans = plannedSpans(plan);
  const sections = sectionsOf(plan, spans);
  const view: PlanView = {
    mergeWarning: mergeWarningOf(plan),
    headline: headlineOf(plan),
    facts: factsOf(plan, sections),
    sections,
    findings: findingViews(plan.findings),
    forecast: forecastOf(plan, spans),
    artifacts: artifactsOf(plan),
    verdict: verdictOf(plan),
    digest: plan.digest,
  };
  return mapTexts(view, oneLine);
}

function mergeWarningOf({ clusters }: PlanData): string | undefined {
  const tools = unique(clusters.filter(({ gitOps }) => gitOps).map(({ gitOpsTool = 'Flux' }) => gitOpsTool));
  if (tools.length === 0) return undefined;
  return `Do not merge before refit apply has set its brakes and says that it is safe to. ${listOf(tools)} would apply the change at once, and nothing would pace it.`;
}

function verdictOf(plan: PlanData): PlanView['verdict'] {
  if (isBlocked(plan))
    return { tone: 'danger', text: 'Blocked: apply refuses this plan until its errors are fixed.' };
  if (plan.identity !== undefined || plan.steps.length === 0) return undefined;
  return {
    tone: 'caution',
    text: 'This plan is tied to no cluster, so it can be reviewed and rehearsed but cannot be applied.',
  };
}
