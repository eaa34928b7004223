import { readdirSync } from 'node:fs';
import { plan } from '../src/engine/plan.js';
import { formatPlan } from '../src/plan/file.js';
import { planJsonSchema } from '../src/plan/json-schema.js';

export const EXAMPLES = readdirSync('examples').filter((name) => !['ci', 'hooks', 'sites'].includes(name));

/** What a plan observed is most of its size, and is in the example's `current` folder anyway. */
export async function savedPlanOf(example: string): Promise<string> {
  const folder = `examples/${example}`;
  const made = await plan({ files: [`${folder}/desired`], current: [`${folder}/current`], variables: {} });
  return formatPlan({ ...made, context: { sources: made.context.sources } });
}

export function savedSchema(): string {
  return `${JSON.stringify(planJsonSchema(), null, 2)}\n`;
}
