// Mirrors `internal/topology/variables/` in Cluster API.
import type { KubeObject } from '../../../kube/objects.js';
import { schemaFaults } from '../../../model/schema-faults.js';
import { compareText } from '../../../support/collections.js';
import {
  isObject,
  type Json,
  type JsonObject,
  keysOfBoth,
  objectAt,
  objectsAt,
  valueAt,
  withValue,
} from '../../../support/json.js';
import { WORKER_LISTS } from '../../upstream.js';

const VARIABLES = 'spec.topology.variables';

/** By name, in the order of the class's status, which is sorted. */
function schemasOf(clusterClass: KubeObject): Map<string, Json | undefined> {
  const schemas = objectsAt(clusterClass, 'spec.variables').map(
    (variable) => [String(variable.name), valueAt(variable, 'schema.openAPIV3Schema')] as const,
  );
  return new Map(schemas.sort(([a], [b]) => compareText(a, b)));
}

function withDefaults(value: Json | undefined, schema: Json | undefined): Json | undefined {
  const given = value ?? valueAt(schema, 'default');
  if (Array.isArray(given)) return given.map((item) => withDefaults(item, valueAt(schema, 'items')) ?? item);
  if (!isObject(given)) return given;
  const properties = objectAt(schema, 'properties') ?? {};
  const members = keysOfBoth(given, properties).map((name) => [
    name,
    withDefaults(given[name], properties[name] ?? valueAt(schema, 'additionalProperties')),
  ]);
  return Object.fromEntries(members.filter(([, member]) => member !== undefined));
}

function overridePaths(cluster: KubeObject): string[] {
  const workers = WORKER_LISTS.flatMap((list) =>
    objectsAt(cluster, `spec.topology.workers.${list}`).map((_, index) => `workers.${list}.${index}`),
  );
  return ['controlPlane', ...workers].map((member) => `spec.topology.${member}.variables.overrides`);
}

/**
 * Fills defaults into the variables and overrides that a Cluster has, and appends the variables that it lacks. See
 * `cluster_variable_defaulting.go`.
 */
export function withDefaultVariables(cluster: KubeObject, clusterClass: KubeObject): KubeObject {
  const schemas = schemasOf(clusterClass);
  const filled = (variable: JsonObject) => ({
    ...variable,
    value: withDefaults(variable.value, schemas.get(String(variable.name))),
  });
  const given = objectsAt(cluster, VARIABLES).map(({ name }) => name);
  const appended = [...schemas.keys()]
    .filter((name) => !given.includes(name))
    .map((name) => filled({ name }))
    .filter(({ value }) => value !== undefined);

  let result = cluster;
  for (const path of [VARIABLES, ...overridePaths(cluster)]) {
    const list = [...objectsAt(cluster, path).map(filled), ...(path === VARIABLES ? appended : [])];
    if (list.length > 0) result = withValue(result, path, list);
  }
  return result;
}

/**
 * Why the webhook would refuse a Cluster. After an edit to its class, these stop it from reconciling. See
 * `cluster_variable_validation.go`.
 */
export function variableProblems(cluster: KubeObject, clusterClass: KubeObject): string[] {
  const namesAt = (path: string) => objectsAt(cluster, path).map(({ name }) => String(name));
  const missing = objectsAt(clusterClass, 'spec.variables')
    .filter(({ name, required }) => required && !namesAt(VARIABLES).includes(String(name)))
    .map(({ name }) => `required variable ${name} must be set`);
  const schemas = schemasOf(clusterClass);
  // An external patch may define variables of its own.
  const isOpen = objectsAt(clusterClass, 'spec.patches').some(({ external }) => external);
  const invalid = [VARIABLES, ...overridePaths(cluster)]
    .flatMap((path) => objectsAt(cluster, path))
    .flatMap(({ name, value }) => {
      if (!schemas.has(String(name))) return isOpen ? [] : [`variable ${name} is not defined`];
      const schema = schemas.get(String(name));
      const faults = isObject(schema) && value !== undefined ? schemaFaults(schema, value) : [];
      return faults.map(({ path, message }) => `variable ${[name, ...path].join('.')} ${message}`);
    });
  return [...missing, ...invalid];
}
