// Builders for the schemas that refit carries itself. They hold names, and only the types that a plan depends on.
import type { JsonObject } from '../../support/json.js';

type Members = Record<string, JsonObject>;

export const text = { type: 'string' };
export const integer = { type: 'integer' };
export const flag = { type: 'boolean' };

/** Members that may hold anything, with spaces between their names. */
export function named(names: string): Members {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, {}]));
}

/** A mapping with just these members. */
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
