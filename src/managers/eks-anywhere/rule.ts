import type { DocumentPath } from '../../model/desired.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { type Config, placeOf } from './specs.js';

export const GO_DURATION = /^(0|(\d+(\.\d+)?(h|m|s|ms|us|ns))+)$/;

/** Whether it is broken; the field to blame, under the object's spec or its group; and what to say. */
export type Rule = [broken: unknown, field: string, message: string];

export function brokenRules(config: Config, path: DocumentPath, subject: string, rules: Rule[]): Finding[] {
  return rules
    .filter(([broken]) => broken)
    .map(([, field, message]) =>
      blocker('spec-invalid', `${subject}: ${message}.`, placeOf(config, ...path, ...field.split('.'))),
    );
}
