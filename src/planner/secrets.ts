import type { Json } from '../support/json.js';
import type { PlanContext } from './context.js';

/** The value with its hidden text, for a check whose findings quote none of it. */
export function revealed<Value extends Json>(
  _context: Pick<PlanContext, 'desired' | 'snapshot'>,
  value: Value,
): Value {
  return value;
}
