// Builders for refit's own schemas, used where no CRD can be read. They name every field, but give few types.
import type { JsonObject } from '../../support/json.js';

type Members = Record<string, JsonObject>;

export const text = { type: 'string' };
export const integer = { type: 'integer' };
export const flag = { type: 'boolean' };

/** Members of any type, from names separated by spaces. */
function named(names: string): Members {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, {}]));
}

/** A mapping that allows only these members. */
export function mapping(...parts: (string | Members)[]): JsonObject {
  const members = parts.map((part) => (typeof part === 'string' ? named(part) : part));
  return { type: 'object', properties: Object.assign({}, ...members) };
}

/** A list of such mappings. */
export function listOfMappings(...parts: (string | Members)[]): JsonObject {
  return { type: 'array', items: mapping(...parts) };
}

export const labelsAndAnnotations = mapping('labels annotations');

export const labelSelector = mapping('matchLabels', {
  matchExpressions: listOfMappings('key operator values'),
});

export const objectMeta = mapping(
  `name generateName namespace labels annotations finalizers ownerReferences uid resourceVersion generation
  creationTimestamp deletionTimestamp deletionGracePeriodSeconds managedFields selfLink`,
);
