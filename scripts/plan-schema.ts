// Writes plans/plan.schema.json from the schema that refit itself validates plans with.
import { writeFileSync } from 'node:fs';
import { planJsonSchema } from '../src/plan/json-schema.js';

writeFileSync(
  new URL('../plans/plan.schema.json', import.meta.url),
  `${JSON.stringify(planJsonSchema(), null, 2)}\n`,
);
