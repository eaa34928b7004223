import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import type { KubeObject } from '../../kube/objects.js';
import type { Document, DocumentPath } from '../../model/desired.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isObject, type Json, type JsonObject, objectAt } from '../../support/json.js';
import { nameOf, placeOf } from './specs.js';

/** Fields that EKS Anywhere reads as text even unquoted, so that `1.30` is not the number 1.3. */
const READ_AS_TYPED = new Set(['kubernetesVersion', 'port']);

const EXPECTED: Record<string, string> = {
  string: 'text (put it in quotes)',
  int: 'a whole number',
  number: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

const outlines = new Map<z.ZodType, JsonObject>();

/** The schema's fields as JSON Schema, which is also how a CRD lists them. */
export function outlineOf(schema: z.ZodType): JsonObject {
  const outline: JsonObject =
    outlines.get(schema) ??
    JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' })));
  outlines.set(schema, outline);
  return outline;
}

function spell(path: DocumentPath): string {
  return path
    .map((key, at) => (typeof key === 'number' ? `[${key}]` : `${at > 0 ? '.' : ''}${key}`))
    .join('');
}

/** Reads an object's spec, or says what is wrong with it. Only a document's unknown fields are worth a warning. */
export function readSpec<Spec>(
  schema: z.ZodType<Spec>,
  source: { object: KubeObject; document?: Document },
): { spec?: Spec; findings: Finding[] } {
  const { object, document } = source;
  const findings: Finding[] = [];

  const reportUnknown = (path: DocumentPath, known: string[]) => {
    const hint = known.length > 0 ? ` The nearest valid name is ${closest(String(path.at(-1)), known)}.` : '';
    const message = `${nameOf(source)} has no field ${spell(path)}, so it is not written.${hint}`;
    findings.push(warning('unknown-field', message, placeOf(source, ...path)));
  };

  const tidy = (value: Json, outline: JsonObject | undefined, path: DocumentPath): Json => {
    if (typeof value === 'number' && outline?.type === 'string' && READ_AS_TYPED.has(String(path.at(-1)))) {
      return document?.sourceText(path) ?? String(value);
    }
    if (Array.isArray(value)) {
      return value.map((item, index) => tidy(item, objectAt(outline, 'items'), [...path, index]));
    }
    const fields = objectAt(outline, 'properties');
    if (!isObject(value) || !fields) return value;
    const tidied: JsonObject = {};
    for (const [key, member] of Object.entries(value)) {
      const field = Object.hasOwn(fields, key) ? fields[key] : undefined;
      if (!isObject(field) && document) reportUnknown([...path, key], Object.keys(fields));
      if (isObject(field) && member !== null && member !== undefined) {
        tidied[key] = tidy(member, field, [...path, key]);
      }
    }
    return tidied;
  };

  const parsed = schema.safeParse(tidy(object.spec ?? {}, outlineOf(schema), ['spec']), {
    reportInput: true,
  });
  for (const issue of parsed.error?.issues ?? []) {
    const path = ['spec', ...issue.path.filter((key) => typeof key !== 'symbol')];
    const subject = document ? nameOf(source) : `The current ${nameOf(source)}`;
    findings.push(
      blocker('spec-invalid', `${subject}: ${spell(path)} ${complaint(issue)}.`, placeOf(source, ...path)),
    );
  }
  return { spec: parsed.data, findings };
}

function complaint(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined || issue.input === '') return 'is required';
  if (issue.code === 'invalid_type') return `must be ${EXPECTED[issue.expected] ?? issue.expected}`;
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  return 'has a value that this field cannot hold';
}
