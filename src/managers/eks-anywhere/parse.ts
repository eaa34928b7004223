import * as z from 'zod';
import { blocker, type Finding } from '../../plan/finding.js';
import { withBrackets } from '../../support/fields.js';
import { isObject, type Json, textAt } from '../../support/json.js';
import { nameOf, placeOf, type Source } from './specs.js';

// A newer EKS Anywhere has fields that refit's schemas lack, and parsing strips them.

type Maybe = Json | undefined;

/** A parsed spec with the fields of `source` that the schema lacks. Where both have one, the spec's stays. */
export function withUnknownFields<Spec extends Json>(
  schema: z.ZodType<Spec>,
  spec: Spec,
  source: Maybe,
): Spec {
  // Only fields are added, so it is still a Spec.
  return restore(schema, spec, source) as Spec;
}

function restore(schema: z.core.$ZodType, parsed: Maybe, source: Maybe): Maybe {
  if (typeof source !== 'object') return parsed;
  // A section that has been removed takes its unknown fields with it.
  if (parsed === undefined && z.safeParse(schema, source, { jitless: true }).data !== undefined)
    return parsed;
  const inner = unwrapped(schema);
  if (inner instanceof z.ZodArray && Array.isArray(parsed) && Array.isArray(source)) {
    return parsed.map(
      (item, index) => restore(inner.element, item, counterpart(item, index, source)) ?? item,
    );
  }
  if (!(inner instanceof z.ZodObject) || !isObject(source)) return parsed;
  const own = isObject(parsed) ? parsed : {};
  const changes = Object.entries(source).flatMap(([key, value]) => {
    const member = Object.hasOwn(inner.shape, key)
      ? restore(inner.shape[key], own[key], value)
      : (own[key] ?? value);
    return member === own[key] ? [] : [[key, member]];
  });
  return changes.length > 0 ? { ...own, ...Object.fromEntries(changes) } : parsed;
}

function unwrapped(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodOptional) return unwrapped(schema.unwrap());
  return schema instanceof z.ZodPipe ? unwrapped(schema.in) : schema;
}

/** The item of the same name. Actions may share a name, and taints have none, so the position is tried first. */
function counterpart(item: Json, index: number, others: Json[]): Maybe {
  const hasSameName = (other: Maybe) => textAt(other, 'name') === textAt(item, 'name');
  return hasSameName(others[index]) ? others[index] : others.find(hasSameName);
}

const EXPECTED: Record<string, string> = {
  string: 'text (put it in quotes)',
  int: 'a whole number',
  number: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** Reads an object's spec, or says what is wrong with it. */
export function readSpec<Spec>(
  schema: z.ZodType<Spec>,
  source: Source,
): { spec?: Spec; findings: Finding[] } {
  const { spec = {} } = source.object;
  // Compiling a schema takes longer than the few parses that it would speed up.
  const { data, error } = schema.safeParse(spec, { reportInput: true, jitless: true });
  const findings = (error?.issues ?? []).map((issue) => invalidField(source, issue));
  return { spec: data, findings };
}

function invalidField(source: Source, issue: z.core.$ZodIssue): Finding {
  const path = ['spec', ...issue.path.filter((key) => typeof key !== 'symbol')];
  const subject = source.document ? nameOf(source) : `The current ${nameOf(source)}`;
  const message = `${subject}: ${withBrackets(path.join('.'))} ${complaint(issue)}.`;
  return blocker('spec-invalid', message, placeOf(source, ...path));
}

function complaint(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined || issue.input === '') return 'is required';
  if (issue.code === 'invalid_type') return `must be ${EXPECTED[issue.expected] ?? issue.expected}`;
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  return 'has a value that this field cannot hold';
}
