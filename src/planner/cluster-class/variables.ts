import { type KubeObject, objectName, refTo } from '../../kube/objects.js';
import { variableSchemas, variableValues } from '../../model/class-variables.js';
import { classOf } from '../../model/cluster-class.js';
import { redactedPaths } from '../../model/secrets.js';
import { entriesOf, topologySettings } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { unique } from '../../support/collections.js';
import { type Json, type JsonObject, objectsAt, sameJson, withValue } from '../../support/json.js';
import type { Edit } from '../cluster-api/edits.js';

const VARIABLES = 'spec.topology.variables';

const variablesOf = (cluster: KubeObject | undefined) => objectsAt(cluster, VARIABLES);
const namesOf = (variables: JsonObject[]) => variables.map(({ name }) => String(name));

/** The edited Cluster with its variables as the webhook will store them, given its old class and its new one. */
export function withStoredVariables(
  { live, file, next }: Edit,
  oldClass?: KubeObject,
  newClass?: KubeObject,
): KubeObject {
  // A default that the webhook filled in is in no file, and must go once the class has no such variable.
  const [defaults, given] = [variableValues([], oldClass), namesOf(variablesOf(file))];
  const isLeftover = (name: string) =>
    newClass !== undefined &&
    name in defaults &&
    !given.includes(name) &&
    !variableSchemas(newClass).has(name);
  const before = variablesOf(live);
  const after = variablesOf(next).filter(({ name }) => !isLeftover(String(name)));
  const rebases = !sameJson(classOf(live ?? next), classOf(next));
  if (sameJson(before, after) && (!rebases || after.length === 0)) return next;

  // The webhook appends every default that the list lacks, and apply expects to find the list that it wrote.
  const values = variableValues(after, newClass);
  const variables = unique([...namesOf([...before, ...after]), ...Object.keys(values)])
    .filter((name) => values[name] !== undefined)
    .map((name) => {
      const [current, wanted] = [before, after].map((list) => list.find((each) => each.name === name));
      return storedVariable(name, { current, wanted }, newClass);
    });
  return withValue(next, VARIABLES, variables.length > 0 ? variables : undefined);
}

/** The defaults of a class that a Cluster lacks. The controller appends them as soon as the class is written. */
export function missingDefaults(cluster: KubeObject, clusterClass: KubeObject | undefined): string[] {
  const given = namesOf(variablesOf(cluster));
  return Object.keys(variableValues([], clusterClass)).filter((name) => !given.includes(name));
}

/** A Cluster as it must be written once its class has gone from `oldClass` to `newClass`, whatever the write is for. */
export function fittedToClass(cluster: KubeObject, oldClass?: KubeObject, newClass?: KubeObject): KubeObject {
  if (!newClass) return cluster;
  const [old, next] = [variableSchemas(oldClass), variableSchemas(newClass)];
  const mayComeFromOutside = hasExternalPatch(newClass);
  const isDropped = ({ name }: JsonObject) =>
    old.has(String(name)) && !next.has(String(name)) && !mayComeFromOutside;

  // The webhook refuses a variable that the class no longer defines. v1beta2 refuses an empty list or section.
  let fitted = cluster;
  for (const path of ['spec.topology.controlPlane', ...entriesOf(cluster).map((entry) => entry.path)]) {
    const given = objectsAt(cluster, `${path}.variables.overrides`);
    const overrides = given.filter((variable) => !isDropped(variable));
    if (overrides.length < given.length)
      fitted = withValue(fitted, `${path}.variables`, overrides.length > 0 ? { overrides } : undefined);
  }
  const variables = [
    ...variablesOf(cluster).filter((variable) => !isDropped(variable)),
    ...missingDefaults(cluster, newClass).map((name) => storedVariable(name, {}, newClass)),
  ];
  return withValue(fitted, VARIABLES, variables.length > 0 ? variables : undefined);
}

/** An external patch may bring variables of its own. */
function hasExternalPatch(clusterClass: KubeObject): boolean {
  return objectsAt(clusterClass, 'spec.patches').some((patch) => patch.external);
}

/** Taking out a value that the webhook would put back is no change. */
function storedVariable(
  name: string,
  { current, wanted }: { current?: JsonObject; wanted?: JsonObject },
  clusterClass: KubeObject | undefined,
): JsonObject {
  const defaulted = (variable?: JsonObject) => variableValues(variable ? [variable] : [], clusterClass)[name];
  const secretsIn = (value: Json | undefined) => redactedPaths(value ?? null).length;
  const takesSecretDefault = (variable?: JsonObject) =>
    secretsIn(defaulted(variable)) > secretsIn(variable?.value);
  // A secret default can be neither compared nor copied. The webhook fills it in where the value is left out.
  if (takesSecretDefault(wanted)) return wanted ?? { name };
  const value = defaulted(wanted);
  const isSame = current && !takesSecretDefault(current) && sameJson(defaulted(current), value);
  return isSame ? current : { ...wanted, name, value };
}

/** No webhook checks a class's users against its variables, and a cluster that does not fit stops being reconciled. */
export function* checkVariables(
  { next, edit }: { next: KubeObject; edit?: Edit },
  clusterClass: KubeObject,
  at: (path: string) => FindingPlace,
): Generator<Finding> {
  const [cluster, className] = [next.metadata.name, objectName(refTo(clusterClass))];
  const values = variableValues(variablesOf(next), clusterClass);
  for (const { name, required } of objectsAt(clusterClass, 'spec.variables')) {
    if (required !== true || values[String(name)] !== undefined) continue;
    const message = `${className} requires the variable ${name}, which cluster ${cluster} does not set. Set it, or give it a default.`;
    yield blocker('variable-missing', message, at(VARIABLES));
  }

  if (hasExternalPatch(clusterClass)) return;
  const schemas = variableSchemas(clusterClass);
  const overrides = [undefined, ...entriesOf(next)].flatMap((entry) =>
    objectsAt(topologySettings(next, entry), 'variables.overrides'),
  );
  for (const name of unique(namesOf([...variablesOf(next), ...overrides]))) {
    if (schemas.has(name)) continue;
    const index = namesOf(variablesOf(edit?.document.object)).indexOf(name);
    const message = `Cluster ${cluster} has the variable ${name}, which ${className} does not define. Take it out of the cluster, or define it.`;
    yield blocker('variable-unknown', message, at(index < 0 ? VARIABLES : `${VARIABLES}.${index}`));
  }
}
