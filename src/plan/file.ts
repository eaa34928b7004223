import { parseSaved, type SavedFormat, validateSaved } from '../inputs/saved.js';
import { readText, writeText } from '../inputs/text.js';
import { RefitError } from '../support/errors.js';
import { diffFields } from '../support/fields.js';
import { objectsAt, textAt } from '../support/json.js';
import { digestOf } from './digest.js';
import { PLAN_FORMAT_VERSION, type Plan, planSchema } from './plan.js';
import { anyStepSchema, type Step } from './step.js';

const FORMAT: SavedFormat<Plan> = { name: 'plan', version: PLAN_FORMAT_VERSION, schema: planSchema };
const STEP_KINDS = new Set<string>(anyStepSchema.options.map(({ shape }) => shape.kind.value));

export async function readPlan(file: string): Promise<Plan> {
  const json = parseSaved(FORMAT, await readText(file), file);
  const refusal = (code: 'plan-altered' | 'bad-input', message: string) =>
    new RefitError(code, message, { location: { file } });
  const fromLaterRefit = (what: string) =>
    refusal(
      'bad-input',
      `this plan has ${what}, which this refit does not know. Use the refit that wrote it.`,
    );

  // The schema drops the fields that it does not know, so the digest comes first: an added field is a change too.
  if (json.digest !== digestOf({ ...json, findings: objectsAt(json, 'findings') })) {
    throw refusal(
      'plan-altered',
      'this plan was changed after it was made: its content does not match its digest. Plan again.',
    );
  }
  const kinds = objectsAt(json, 'steps').flatMap((step) => textAt(step, 'kind') ?? []);
  const unknownKind = kinds.find((kind) => !STEP_KINDS.has(kind));
  if (unknownKind !== undefined) throw fromLaterRefit(`a step of kind ${unknownKind}`);

  const plan = validateSaved(FORMAT, json, file);
  // To show or apply the rest of such a plan would be to do less than was approved.
  const [dropped] = diffFields({ ...json, context: undefined }, { ...plan, context: undefined });
  if (dropped) throw fromLaterRefit(`the field ${dropped.path}`);

  const fault = faultInGraph(plan.steps);
  if (fault) throw refusal('bad-input', `this is not a valid plan: ${fault}.`);
  return plan;
}

/** Each step begins with what it is, for whoever reads the file. */
export function formatPlan(plan: Plan): string {
  const steps = plan.steps.map(({ id, kind, summary, ...rest }) => ({ id, kind, summary, ...rest }));
  return `${JSON.stringify({ ...plan, steps }, null, 2)}\n`;
}

export function writePlan(file: string, plan: Plan): Promise<void> {
  return writeText(file, formatPlan(plan));
}

/** Steps are listed after those that they need, which also rules out a cycle. */
function faultInGraph(steps: Step[]): string | undefined {
  const earlier = new Set<string>();
  for (const { id, needs } of steps) {
    if (earlier.has(id)) return `two steps are called ${id}`;
    const missing = needs.find((need) => !earlier.has(need));
    if (missing !== undefined) return `step ${id} needs ${missing}, which does not come before it`;
    earlier.add(id);
  }
  return undefined;
}
