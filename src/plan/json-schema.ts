import { z } from 'zod';
import { planSchema } from './plan.js';
import { preconditionSchema } from './precondition.js';
import { objectRefSchema, objectWriteSchema } from './write.js';

// Every kind of step has these. A schema with an id is written once and referred to.
z.globalRegistry
  .add(preconditionSchema, { id: 'precondition' })
  .add(objectWriteSchema, { id: 'write' })
  .add(objectRefSchema, { id: 'objectRef' });

export function planJsonSchema() {
  return z.toJSONSchema(planSchema.meta({ title: 'refit plan' }), { io: 'input', unrepresentable: 'any' });
}
