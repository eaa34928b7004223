import * as z from 'zod';
import { hostSelectorSchema } from '../model/selector.js';
import { objectRefSchema } from '../model/snapshot.js';
import { planSchema } from './plan.js';
import { preconditionSchema } from './precondition.js';
import { artifactSchema, effectSchema, reasonSchema } from './steps/base.js';
import { objectWriteSchema } from './write.js';

// These recur from step to step. A schema with an id is written once and referred to.
z.globalRegistry
  .add(preconditionSchema, { id: 'precondition' })
  .add(objectWriteSchema, { id: 'write' })
  .add(objectRefSchema, { id: 'objectRef' })
  .add(reasonSchema, { id: 'reason' })
  .add(effectSchema, { id: 'effect' })
  .add(artifactSchema, { id: 'artifact' })
  .add(hostSelectorSchema, { id: 'hostSelector' });

export function planJsonSchema() {
  return z.toJSONSchema(planSchema.meta({ title: 'refit plan' }), { io: 'input', unrepresentable: 'any' });
}
