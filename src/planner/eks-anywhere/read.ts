import { closest } from 'fastest-levenshtein';
import * as z from 'zod';
import type { DocumentPath } from '../../model/desired.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isObject, type Json } from '../../support/json.js';
import { nameOf, placeOf, type Source } from './specs.js';

const EXPECTED: Record<string, string> = {
  string: 'text (put it in quotes)',
  int: 'a whole number',
  number: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** Reads an object's spec, or says what is wrong with it. Only a document's unknown fields are worth a warning. */
export function readSpec<Spec>(
  schema: z.ZodType<Spec>,
  source: Source,
): { spec?: Spec; findings: Finding[] } {
  const { spec = {} } = source.object;
  // Compiling a schema takes longer than the few parses that it would speed up.
  const { data, error } = schema.safeParse(spec, { reportInput: true, jitless: true });
  const unknown = source.document ? unknownFields(schema, spec, ['spec']) : [];
  const findings = [
    ...unknown.map((field) => unknownField(source, field)),
    ...(error?.issues ?? []).map((issue) => invalidField(source, issue)),
  ];
  return { spec: data, findings };
}

interface UnknownField {
  path: DocumentPath;
  siblings: string[];
}

function unknownFields(schema: z.core.$ZodType, value: Json | undefined, path: DocumentPath): UnknownField[] {
  if (typeof value !== 'object') return [];
  if (schema instanceof z.ZodOptional) return unknownFields(schema.unwrap(), value, path);
  if (schema instanceof z.ZodPipe) return unknownFields(schema.in, value, path);
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    return value.flatMap((item, index) => unknownFields(schema.element, item, [...path, index]));
  }
  if (!(schema instanceof z.ZodObject) || !isObject(value)) return [];
  const { shape } = schema;
  return Object.keys(value).flatMap((key) =>
    Object.hasOwn(shape, key)
      ? unknownFields(shape[key], value[key], [...path, key])
      : { path: [...path, key], siblings: Object.keys(shape) },
  );
}

function unknownField(source: Source, { path, siblings }: UnknownField): Finding {
  const hint =
    siblings.length > 0 ? ` The nearest valid name is ${closest(String(path.at(-1)), siblings)}.` : '';
  const message = `${nameOf(source)} has no field ${z.core.toDotPath(path)}, so it is not written.${hint}`;
  return warning('unknown-field', message, placeOf(source, ...path));
}

function invalidField(source: Source, issue: z.core.$ZodIssue): Finding {
  const path = ['spec', ...issue.path.filter((key) => typeof key !== 'symbol')];
  const subject = source.document ? nameOf(source) : `The current ${nameOf(source)}`;
  const message = `${subject}: ${z.core.toDotPath(path)} ${complaint(issue)}.`;
  return blocker('spec-invalid', message, placeOf(source, ...path));
}

function complaint(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined || issue.input === '') return 'is required';
  if (issue.code === 'invalid_type') return `must be ${EXPECTED[issue.expected] ?? issue.expected}`;
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  return 'has a value that this field cannot hold';
}
