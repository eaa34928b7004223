// Holds refit's answer to an edit to what the real controllers did with it.

import { inputsFrom } from '../../../src/inputs/inputs.js';
import type { KubeReader } from '../../../src/kube/api.js';
import { observeCluster } from '../../../src/observe/cluster.js';
import type { Plan } from '../../../src/plan/plan.js';
import { makePlan } from '../../../src/planner/planner.js';
import { RefitError } from '../../../src/support/errors.js';
import { sameJson } from '../../../src/support/json.js';
import { type Files, inputFiles } from '../files.js';
import { CONTROL_PLANE } from '../stage.js';

export interface Verdict {
  /** What a schema or a webhook said. */
  refused?: string;
  /** The write was taken, and a controller could not carry it out. */
  stalled?: string;
  /** The groups whose Machines the controllers set out to replace. */
  rolled: string[];
  /** Of the groups whose size changed. */
  sizes: Record<string, number>;
}

export interface Answer {
  errors: { code: string; message: string }[];
  certain: string[];
  possible: string[];
  sizes: Record<string, number>;
  /** It warns that it keeps a stored value in place of the file's. */
  keeps?: boolean;
  /** What `verify` found, if the plan had no objection. */
  problems?: string[];
}

/** Errors for edits that the controllers begin and that would do harm or never end. docs/findings.md gives the reasons. */
const SAFETY_BLOCKS = new Set([
  ...[
    'spares-short',
    'host-matches-two-selectors',
    'reference-missing',
    'template-missing',
    'node-label-refused',
  ],
  ...['version-skew', 'version-cannot-join', 'version-downgrade', 'version-skips-minor', 'version-invalid'],
  ...[
    'replicas-dropped',
    'count-missing',
    'gitops-several-rounds',
    'gitops-class-edited',
    'workflow-invalid',
    'kind-unsupported',
    'field-kept',
    'image-version',
    'cluster-paused',
  ],
]);

export async function answerTo(files: Files, api: KubeReader): Promise<{ answer: Answer; plan?: Plan }> {
  try {
    const inputs = inputsFrom(inputFiles(files));
    const plan = makePlan(inputs.desired, await observeCluster(api, inputs));
    const groupsOf = (kind: string) =>
      plan.steps.filter((step) => step.kind === kind).map((step) => [step.group ?? CONTROL_PLANE, step]);
    const rolling = (certainty: string) =>
      groupsOf('nodes.rollout').flatMap(([group, step]) => (step.certainty === certainty ? [group] : []));
    const errors = plan.findings.filter(({ severity }) => severity === 'error');
    const answer = {
      errors: errors.map(({ code, message }) => ({ code, message })),
      keeps: plan.findings.some(({ code }) => code === 'field-kept'),
      certain: rolling('certain'),
      possible: rolling('possible'),
      sizes: Object.fromEntries(groupsOf('nodes.scale').map(([group, { to }]) => [group, to])),
    };
    return { plan, answer };
  } catch (error) {
    const code = error instanceof RefitError ? error.code : 'crash';
    return { answer: { errors: [{ code, message: error.message }], certain: [], possible: [], sizes: {} } };
  }
}

/** The errors about the edit itself. `gitops-class-edited` is only about who writes it, so the rest must still be right. */
export const objectionsOf = ({ errors }: Answer) =>
  errors.filter(({ code }) => code !== 'gitops-class-edited');

const isStopped = (answer: Answer) => objectionsOf(answer).length > 0 || answer.problems?.length > 0;

/** The kind of disagreement, if there is one. */
export function disagreementOf(
  answer: Answer,
  { refused, stalled, rolled, sizes }: Verdict,
): string | undefined {
  const { errors, certain, possible, problems = [] } = answer;
  const objections = objectionsOf(answer);
  if (errors.some(({ code }) => code === 'crash')) return 'crash';
  if (refused) return isStopped(answer) || answer.keeps ? undefined : 'missed refusal';
  if (stalled) return isStopped(answer) ? undefined : 'missed stall';
  if (errors.some(({ code }) => !SAFETY_BLOCKS.has(code)) || problems.length > 0) return 'false block';
  if (objections.length > 0) return undefined;
  if (!rolled.every((group) => certain.includes(group) || possible.includes(group))) return 'missed rollout';
  if (!sameJson(sizes, answer.sizes)) return 'wrong size';
  return certain.every((group) => rolled.includes(group)) ? undefined : 'false certain';
}

/** How many edits ended in each way. */
export function tally(trials: { answer: Answer; verdict: Verdict }[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { answer, verdict } of trials) {
    const disagreement = disagreementOf(answer, verdict);
    const works = !verdict.refused && !verdict.stalled;
    const facts = {
      edits: true,
      refused: verdict.refused,
      stalled: verdict.stalled,
      rolled: verdict.rolled.length,
      resized: Object.keys(verdict.sizes).length,
      'refused by verify alone': verdict.refused && answer.problems?.length,
      'refused, and refit keeps the stored value': verdict.refused && answer.keeps && !isStopped(answer),
      'safety block': works && !disagreement && answer.errors.length,
      'only possible': !isStopped(answer) && answer.possible.length,
      ...(disagreement && { [disagreement]: true }),
    };
    for (const [fact, holds] of Object.entries(facts)) counts[fact] = (counts[fact] ?? 0) + (holds ? 1 : 0);
  }
  return counts;
}
