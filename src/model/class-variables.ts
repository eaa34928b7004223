import { clusterClassView, clusterView } from '../api/cluster-api.js';
import type { KubeObject } from '../kube/objects.js';
import { isObject, type Json, type JsonObject, objectAt, textAt } from '../support/json.js';

export function variableSchemas(clusterClass: KubeObject | undefined): Map<string, JsonObject> {
  const variables = clusterClass ? clusterClassView.read(clusterClass).variables : [];
  return new Map(variables.map(({ name = '', schema = {} }) => [name, schema]));
}

/** Fills in the schema's defaults, at every depth. */
export function defaulted(value: Json | undefined, schema: Json | undefined): Json | undefined {
  if (!isObject(schema)) return value;
  const given = value ?? schema.default;
  if (Array.isArray(given)) return given.map((item) => defaulted(item, schema.items) ?? item);
  if (!isObject(given)) return given;
  const properties = objectAt(schema, 'properties') ?? {};
  const members = Object.keys({ ...given, ...properties }).map((key) => [
    key,
    defaulted(given[key], properties[key] ?? schema.additionalProperties),
  ]);
  return Object.fromEntries(members.filter(([, member]) => member !== undefined));
}

/** A list of variables as a map, with the class's defaults. */
export function variableValues(variables: JsonObject[], clusterClass: KubeObject | undefined): JsonObject {
  const schemas = variableSchemas(clusterClass);
  const given = new Map(variables.map((variable) => [textAt(variable, 'name') ?? '', variable.value]));
  const names = new Set([...given.keys(), ...schemas.keys()]);
  const values = [...names].map((name) => [name, defaulted(given.get(name), schemas.get(name))]);
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

/** The defaulted variables that a Cluster lacks. The controller appends them as soon as the class is written. */
export function missingDefaults(cluster: KubeObject, clusterClass: KubeObject | undefined): string[] {
  const given = clusterView.read(cluster).variables.map(({ name }) => name);
  return Object.keys(variableValues([], clusterClass)).filter((name) => !given.includes(name));
}
