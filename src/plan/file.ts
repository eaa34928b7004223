import { parseSaved, type SavedFormat, validateSaved } from '../inputs/saved.js';
import { readText, writeText } from '../inputs/text.js';
import { badInput, RefitError } from '../support/errors.js';
import { diffFields } from '../support/fields.js';
import { objectsAt, textAt } from '../support/json.js';
import { digestOf } from './digest.js';
import { PLAN_FORMAT_VERSION, type Plan, planSchema } from './plan.js';
import { anyStepSchema, type Step } from './step.js';

const FORMAT: SavedFormat<Plan> = { name: 'plan', version: PLAN_FORMAT_VERSION, schema: planSchema };
const STEP_KINDS = new Set<string>(anyStepSchema.options.map(({ shape }) => shape.kind.value));

export async function readPlan(file: string): Promise<Plan> {
  const json = parseSaved(FORMAT, await readText(file), file);
  const fromLaterRefit = (what: string) =>
    badInput(`this plan has ${what}, which this refit does not know. Use the refit that wrote it.`, { file });

  // Check the digest first. The schema drops unknown fields, and an added field is a change too.
  if (json.digest !== digestOf({ ...json, findings: objectsAt(json, 'findings') })) {
    const message =
      'this plan was changed after it was made: its content does not match its digest. Plan again.';
    throw new RefitError('plan-altered', message, { location: { file } });
  }
  const kinds = objectsAt(json, 'steps').flatMap((step) => textAt(step, 'kind') ?? []);
  const unknownKind = kinds.find((kind) => !STEP_KINDS.has(kind));
  if (unknownKind !== undefined) throw fromLaterRefit(`a step of kind ${unknownKind}`);

  const plan = validateSaved(FORMAT, json, file);
  // Ignoring an unknown field could mean showing or applying less than was approved.
  const [dropped] = diffFields({ ...json, context: undefined }, { ...plan, context: undefined });
  if (dropped) throw fromLaterRefit(`the field ${dropped.path}`);

  const fault = faultInGraph(plan.steps);
  if (fault) throw badInput(`this is not a valid plan: ${fault}.`, { file });
  return plan;
}

/** Puts each step's id, kind and summary first, to make the file easier to read. */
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
