import * as z from 'zod';
import { blocker, type Finding } from '../../plan/finding.js';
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
  const message = `${subject}: ${z.core.toDotPath(path)} ${complaint(issue)}.`;
  return blocker('spec-invalid', message, placeOf(source, ...path));
}

function complaint(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined || issue.input === '') return 'is required';
  if (issue.code === 'invalid_type') return `must be ${EXPECTED[issue.expected] ?? issue.expected}`;
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  return 'has a value that this field cannot hold';
}
