import { type OutputUnit, type Schema, validate } from '@cfworker/json-schema';
import { closest } from 'fastest-levenshtein';
import { REDACTED } from '../secrets/placeholders.js';
import { isObject, type Json, type JsonObject, objectAt, TYPE_NAMES, textsAt } from '../support/json.js';
import { perObject } from '../support/memoized.js';
import { listOf } from '../support/words.js';
import type { DocumentPath } from './desired.js';

/** A value that breaks its schema. The message follows the field's name in a sentence, and never quotes the value. */
export interface SchemaFault {
  path: DocumentPath;
  message: string;
}

/**
 * Checks a value against an OpenAPI v3 schema as CRDs and ClusterClass variables use it. CEL rules are left to the
 * server, and so is the content of hidden text.
 */
export function schemaFaults(schema: JsonObject, value: Json): SchemaFault[] {
  return [...unknownFields(schema, value), ...invalidValues(schema, value)];
}

/** The members that a server would drop or refuse. */
export function unknownFields(schema: JsonObject, value: Json): SchemaFault[] {
  return [...walk(schema, value)].flatMap(({ schema, value, path }) => {
    if (!isObject(value) || !isClosed(schema)) return [];
    const names = Object.keys(objectAt(schema, 'properties') ?? {});
    return Object.keys(value)
      .filter((key) => value[key] !== undefined && !names.includes(key))
      .map((key) => ({
        path: [...path, key],
        message: `is not a known field. The nearest valid name is ${nearest(key, names)}`,
      }));
  });
}

/** A field that was renamed often keeps its old name as a part, as `diskFormat` does. */
function nearest(key: string, names: string[]): string {
  const longer = names.filter((name) => key.length > 3 && name.toLowerCase().endsWith(key.toLowerCase()));
  return closest(key, longer.length > 0 ? longer : names);
}

/** Whether the schema declares that field. One that allows anything there does not. */
export function declares(schema: JsonObject, path: DocumentPath): boolean {
  return (
    path.reduce<JsonObject | undefined>((node, key) => node && memberOf(node, key), schema) !== undefined
  );
}

export function invalidValues(schema: JsonObject, value: Json): SchemaFault[] {
  // The validator throws on an undefined member.
  const instance: Json = JSON.parse(JSON.stringify(value));
  const { errors } = validate(instance, asJsonSchema(schema) as Schema, '4', {}, false);
  const faults = errors.flatMap((error) => faultOf(error, schema, instance));
  return [...faults, ...repeatedKeys(schema, instance)];
}

function isClosed(schema: JsonObject): boolean {
  const hasNames = Object.keys(objectAt(schema, 'properties') ?? {}).length > 0;
  return hasNames && !schema.additionalProperties && !schema['x-kubernetes-preserve-unknown-fields'];
}

function memberOf(schema: JsonObject, key: string | number): JsonObject | undefined {
  if (typeof key === 'number') return objectAt(schema, 'items');
  const properties = objectAt(schema, 'properties') ?? {};
  const member = Object.hasOwn(properties, key) ? properties[key] : schema.additionalProperties;
  return isObject(member) ? member : undefined;
}

type Visit = { schema: JsonObject; value: Json | undefined; path: DocumentPath };

function* walk(schema: JsonObject, value: Json | undefined, path: DocumentPath = []): Generator<Visit> {
  if (typeof value !== 'object' || value === null) return;
  yield { schema, value, path };
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const inner = memberOf(schema, key);
    if (inner) yield* walk(inner, member, [...path, key]);
  }
}

/** See `ValidateListSetsAndMaps` in apiextensions-apiserver's `schema/listtype/validation.go`. */
function repeatedKeys(root: JsonObject, instance: Json): SchemaFault[] {
  return [...walk(root, instance)].flatMap(({ schema, value, path }) => {
    const type = schema['x-kubernetes-list-type'];
    if (!Array.isArray(value) || (type !== 'map' && type !== 'set')) return [];
    const keys = textsAt(schema, 'x-kubernetes-list-map-keys');
    const seen = new Set<string>();
    return value.flatMap((item, index) => {
      const identity = JSON.stringify(type === 'map' && isObject(item) ? keys.map((key) => item[key]) : item);
      const isRepeat = seen.has(identity) && !identity.includes(REDACTED);
      seen.add(identity);
      const message = type === 'map' ? `has the same ${listOf(keys)} as an earlier item` : 'is repeated';
      return isRepeat ? [{ path: [...path, index], message }] : [];
    });
  });
}

/** The formats that the validator and an API server judge alike. */
const SHARED_FORMATS: Json[] = ['ipv4', 'ipv6'];

const asJsonSchema = perObject((schema: JsonObject): JsonObject => {
  const inner = (member: Json | undefined) => (isObject(member) ? asJsonSchema(member) : undefined);
  const properties = objectAt(schema, 'properties') ?? {};
  const { type, pattern, format = null } = schema;
  const types = schema['x-kubernetes-int-or-string'] ? ['integer', 'string'] : type ? [type] : undefined;
  return {
    ...schema,
    type: types && schema.nullable ? [...types, 'null'] : types,
    properties: Object.fromEntries(
      Object.entries(properties).map(([key, member]) => [key, inner(member) ?? {}]),
    ),
    items: inner(schema.items),
    additionalProperties: inner(schema.additionalProperties),
    // A server fills in defaults before it validates.
    required: textsAt(schema, 'required').filter((key) => memberOf(schema, key)?.default === undefined),
    pattern: typeof pattern === 'string' && isPortable(pattern) ? pattern : undefined,
    format: SHARED_FORMATS.includes(format) ? format : undefined,
    anyOf: undefined,
    allOf: undefined,
    oneOf: undefined,
    not: undefined,
  };
});

/** Patterns are written for Go, and JavaScript refuses those that use syntax of Go's own. */
function isPortable(pattern: string): boolean {
  try {
    return new RegExp(pattern, 'u').unicode;
  } catch {
    return false;
  }
}

const TYPE_WORDS: Record<string, string> = {
  ...TYPE_NAMES,
  string: 'text (put it in quotes)',
  integer: 'a whole number',
};

/** By the keyword that failed. The validator's own messages quote the value. */
const COMPLAINTS: Record<string, (schema: JsonObject) => string> = {
  type: ({ type }) => `must be ${TYPE_WORDS[String(type)] ?? 'a whole number or text'}`,
  enum: (schema) => `must be one of ${[schema.enum].flat().join(', ')}`,
  minimum: (schema) => `must be ${schema.exclusiveMinimum ? 'more than' : 'at least'} ${schema.minimum}`,
  maximum: (schema) => `must be ${schema.exclusiveMaximum ? 'less than' : 'at most'} ${schema.maximum}`,
  multipleOf: ({ multipleOf }) => `must be a multiple of ${multipleOf}`,
  minLength: ({ minLength }) => `must have a length of at least ${minLength}`,
  maxLength: ({ maxLength }) => `must have a length of at most ${maxLength}`,
  minItems: ({ minItems }) => `must list at least ${minItems}`,
  maxItems: ({ maxItems }) => `must list at most ${maxItems}`,
  minProperties: ({ minProperties }) => `must set at least ${minProperties} of its fields`,
  maxProperties: ({ maxProperties }) => `must set at most ${maxProperties} of its fields`,
  uniqueItems: () => 'must not repeat an item',
  pattern: ({ pattern }) => `must match ${pattern}`,
  format: ({ format }) => `must be an ${format} address`,
};

function faultOf(error: OutputUnit, root: JsonObject, instance: Json): SchemaFault[] {
  const { path, schema, value } = follow(error.instanceLocation, root, instance);
  if (error.keyword === 'required') {
    const [, name = ''] = /"(.*)"/.exec(error.error) ?? [];
    return [{ path: [...path, name], message: 'is required' }];
  }
  const isHidden = typeof value === 'string' && value.includes(REDACTED);
  const complaint = isHidden && error.keyword !== 'type' ? undefined : COMPLAINTS[error.keyword];
  return complaint ? [{ path, message: complaint(schema) }] : [];
}

/** Resolves a JSON pointer in a URI fragment, in both the schema and the value. */
function follow(pointer: string, root: JsonObject, instance: Json): Visit {
  const keys = pointer.split('/').slice(1);
  return keys.reduce<Visit>(
    ({ schema, value, path }, escaped) => {
      const name = decodeURI(escaped).replaceAll('~1', '/').replaceAll('~0', '~');
      const key = Array.isArray(value) ? Number(name) : name;
      const member = Array.isArray(value) ? value[Number(name)] : isObject(value) ? value[name] : undefined;
      return { schema: memberOf(schema, key) ?? {}, value: member, path: [...path, key] };
    },
    { schema: root, value: instance, path: [] },
  );
}
