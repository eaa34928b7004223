import { readText, writeText } from '../inputs/files.js';
import { parseSaved, type SavedFormat, validateSaved } from '../inputs/saved.js';
import { RefitError } from '../support/errors.js';
import { type JsonObject, objectsAt } from '../support/json.js';
import { listOf } from '../support/words.js';
import { digestOfJson } from './digest.js';
import { PLAN_FORMAT_VERSION, type Plan, planSchema } from './plan.js';
import type { Step } from './step.js';

const FORMAT: SavedFormat<Plan> = { name: 'plan', version: PLAN_FORMAT_VERSION, schema: planSchema };

export async function readPlan(file: string): Promise<Plan> {
  const json = parseSaved(FORMAT, await readText(file), file);
  if (json.digest !== digestAsRead(json)) {
    const message =
      'this plan was changed after it was made: its content does not match its digest. Plan again.';
    throw new RefitError('plan-altered', message, { location: { file } });
  }
  const plan = validateSaved(FORMAT, json, file);
  const fault = faultInGraph(plan.steps);
  if (fault) throw new RefitError('bad-input', `this is not a valid plan: ${fault}.`, { location: { file } });
  return plan;
}

export function formatPlan(plan: Plan): string {
  return `${JSON.stringify(plan, null, 2)}\n`;
}

export function writePlan(file: string, plan: Plan): Promise<void> {
  return writeText(file, formatPlan(plan));
}

/** Taken before the schema drops the fields that it does not know, so that an added one counts as a change. */
function digestAsRead(json: JsonObject): string {
  const findings = objectsAt(json, 'findings').map((finding) => ({ ...finding, location: undefined }));
  return digestOfJson({ ...json, findings, digest: undefined, context: undefined });
}

function faultInGraph(steps: Step[]): string | undefined {
  const ids = new Set<string>();
  for (const { id } of steps) {
    if (ids.has(id)) return `two steps are called ${id}`;
    ids.add(id);
  }
  for (const { id, needs } of steps) {
    const unknown = needs.find((need) => !ids.has(need));
    if (unknown !== undefined) return `step ${id} needs ${unknown}, which is not in it`;
  }
  let stuck = steps;
  for (let before = Infinity; stuck.length < before; ) {
    before = stuck.length;
    stuck = stuck.filter(({ id, needs }) => needs.some((need) => ids.has(need)) || !ids.delete(id));
  }
  return stuck.length > 0 ? `a cycle of needs holds up ${listOf([...ids])}` : undefined;
}
