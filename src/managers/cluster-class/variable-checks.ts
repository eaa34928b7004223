import { clusterClassView } from '../../api/cluster-api.js';
import { type KubeObject, objectName } from '../../kube/objects.js';
import { variableSchemas, variableValues } from '../../model/class-variables.js';
import { schemaFaults } from '../../model/schema-faults.js';
import { entriesOf } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import type { Scope } from '../../planner/scope.js';
import { revealed } from '../../planner/secrets.js';
import { withBrackets } from '../../support/fields.js';
import { isObject, type Json, objectAt, objectsAt } from '../../support/json.js';
import type { ClassFault } from './patch-checks.js';
import type { State } from './rendering.js';
import type { TopologyPlan } from './rounds.js';
import { CONTROL_PLANE_SETTINGS, classView, VARIABLES, variablesOf } from './views.js';

/** The names of a class's variables, and their defaults. See upstream's `clusterclass_variable_validation.go`. */
export function* definitionFaults(clusterClass: KubeObject): Generator<ClassFault> {
  const names = new Set<string>();
  for (const [index, { name = '', schema }] of clusterClassView.read(clusterClass).variables.entries()) {
    const path = `spec.variables.${index}`;
    if (/^(builtin)?$|\./.test(name))
      yield [`${path}.name`, 'must be set, have no dot, and not be "builtin"'];
    else if (names.has(name)) yield [`${path}.name`, `repeats the name ${name}. Define each variable once`];
    names.add(name);
    yield* defaultFaults(schema, `${path}.schema.openAPIV3Schema`);
  }
}

function* defaultFaults(schema: Json | undefined, path: string): Generator<ClassFault> {
  if (!isObject(schema)) return;
  const faults = schema.default === undefined ? [] : schemaFaults(schema, schema.default);
  for (const fault of faults) yield [[path, 'default', ...fault.path].join('.'), fault.message];
  for (const key of ['items', 'additionalProperties']) yield* defaultFaults(schema[key], `${path}.${key}`);
  for (const [key, member] of Object.entries(objectAt(schema, 'properties') ?? {}))
    yield* defaultFaults(member, `${path}.properties.${key}`);
}

/** Every variable and override that a Cluster sets. `owner` says whose it is, and is the same wherever it stands. */
function settingsOf(cluster: KubeObject | undefined) {
  const lists = [
    { path: VARIABLES, owner: '' },
    { path: `${CONTROL_PLANE_SETTINGS}.variables.overrides`, owner: ' for the control plane' },
    ...entriesOf(cluster).map(({ path, name }) => ({
      path: `${path}.variables.overrides`,
      owner: ` for ${name}`,
    })),
  ];
  return lists.flatMap(({ path, owner }) =>
    objectsAt(cluster, path).map((variable, index) => ({
      variable,
      name: String(variable.name),
      owner,
      path: `${path}.${index}`,
    })),
  );
}

type Setting = ReturnType<typeof settingsOf>[number];

export function unknownVariables(cluster: KubeObject, clusterClass: KubeObject): Setting[] {
  // An external patch may bring variables of its own.
  if (classView.read(clusterClass).patches.some(({ external }) => external)) return [];
  const schemas = variableSchemas(clusterClass);
  return settingsOf(cluster).filter(({ name }) => !schemas.has(name));
}

interface VariableFault {
  code: string;
  message: string;
  setting?: Setting;
  /** Under the setting. */
  path?: string;
}

/** See upstream's `cluster_variable_validation.go`. The controller checks the same on every pass. */
function* variableFaults(scope: Scope, state: State): Generator<VariableFault> {
  if (!state.blueprint) return;
  const [cluster, clusterClass] = [revealed(scope, state.cluster), revealed(scope, state.blueprint.object)];
  const [clusterName, className] = [cluster.metadata.name, objectName(clusterClass)];
  const values = variableValues(variablesOf(cluster), clusterClass);
  for (const { name, written } of clusterClassView.read(clusterClass).variables) {
    if (written.required !== true || values[String(name)] !== undefined) continue;
    const message = `${className} requires the variable ${name}, which cluster ${clusterName} does not set. Set it, or give it a default.`;
    yield { code: 'variable-missing', message };
  }
  for (const setting of unknownVariables(cluster, clusterClass)) {
    const message = `Cluster ${clusterName} has the variable ${setting.name}${setting.owner}, which ${className} does not define. Take it out of the cluster, or define it.`;
    yield { code: 'variable-unknown', message, setting };
  }
  const schemas = variableSchemas(clusterClass);
  for (const setting of settingsOf(cluster)) {
    const { variable, name, owner } = setting;
    const value = variableValues([variable], clusterClass)[name];
    // A default that breaks its schema is the class's fault.
    const faults = variable.value === undefined ? [] : schemaFaults(schemas.get(name) ?? {}, value ?? null);
    for (const { path, message: problem } of faults) {
      const message = `In cluster ${clusterName}, the variable ${withBrackets([name, ...path].join('.'))}${owner} ${problem}. Correct the value, or its schema in ${className}.`;
      yield { code: 'variable-invalid', message, setting, path: ['value', ...path].join('.') };
    }
  }
}

/** The controller does not reconcile such a Cluster, and the webhook refuses any write that does not fix it. */
export const hasInvalidVariables = (scope: Scope, state: State) => !variableFaults(scope, state).next().done;

/** No webhook checks a class's users against its variables, so that is done for every cluster that an edit reaches. */
export function* checkVariables(
  { scope, wanted, edit }: TopologyPlan,
  at: (path: string) => FindingPlace,
): Generator<Finding> {
  const written = settingsOf(edit?.document.object);
  const firstLike = ({ name, owner }: Setting) =>
    written.find((each) => each.name === name && each.owner === owner);
  for (const { code, message, setting, path } of variableFaults(scope, wanted)) {
    const holder = setting && firstLike(setting)?.path;
    yield blocker(code, message, at(holder && path ? `${holder}.${path}` : (holder ?? VARIABLES)));
  }
  for (const setting of written.filter((each) => firstLike(each) !== each)) {
    const message = `The variable ${setting.name} is set twice${setting.owner}. Take one out.`;
    yield blocker('variable-invalid', message, at(setting.path));
  }
}
