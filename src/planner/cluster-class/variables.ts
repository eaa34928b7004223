import { type KubeObject, objectName, refTo } from '../../kube/objects.js';
import { missingDefaults, variableSchemas, variableValues } from '../../model/class-variables.js';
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
  // A parked run may have written the class already.
  const dropped = live && oldClass ? unknownVariables(live, oldClass) : [];
  const isLeftover = (name: string) =>
    newClass !== undefined &&
    (name in defaults || dropped.includes(name)) &&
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

export function withMissingDefaults(cluster: KubeObject, clusterClass: KubeObject | undefined): KubeObject {
  const added = missingDefaults(cluster, clusterClass).map((name) => storedVariable(name, {}, clusterClass));
  return added.length > 0 ? withValue(cluster, VARIABLES, [...variablesOf(cluster), ...added]) : cluster;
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

function unsetVariables(cluster: KubeObject, clusterClass: KubeObject): string[] {
  const values = variableValues(variablesOf(cluster), clusterClass);
  const required = objectsAt(clusterClass, 'spec.variables').filter(({ required }) => required === true);
  return namesOf(required).filter((name) => values[name] === undefined);
}

function unknownVariables(cluster: KubeObject, clusterClass: KubeObject): string[] {
  // An external patch may bring variables of its own.
  if (objectsAt(clusterClass, 'spec.patches').some((patch) => patch.external)) return [];
  const schemas = variableSchemas(clusterClass);
  const overrides = [undefined, ...entriesOf(cluster)].flatMap((entry) =>
    objectsAt(topologySettings(cluster, entry), 'variables.overrides'),
  );
  return unique(namesOf([...variablesOf(cluster), ...overrides])).filter((name) => !schemas.has(name));
}

/** Such a Cluster is not reconciled, and its webhook takes no write that leaves it so. */
export function misfitsClass(cluster: KubeObject, clusterClass: KubeObject | undefined): boolean {
  if (!clusterClass) return false;
  return [...unsetVariables(cluster, clusterClass), ...unknownVariables(cluster, clusterClass)].length > 0;
}

/** No webhook checks a class's users against its variables, and a cluster that does not fit stops being reconciled. */
export function* checkVariables(
  { next, edit }: { next: KubeObject; edit?: Edit },
  clusterClass: KubeObject,
  at: (path: string) => FindingPlace,
): Generator<Finding> {
  const [cluster, className] = [next.metadata.name, objectName(refTo(clusterClass))];
  for (const name of unsetVariables(next, clusterClass)) {
    const message = `${className} requires the variable ${name}, which cluster ${cluster} does not set. Set it, or give it a default.`;
    yield blocker('variable-missing', message, at(VARIABLES));
  }
  for (const name of unknownVariables(next, clusterClass)) {
    const index = namesOf(variablesOf(edit?.document.object)).indexOf(name);
    const message = `Cluster ${cluster} has the variable ${name}, which ${className} does not define. Take it out of the cluster, or define it.`;
    yield blocker('variable-unknown', message, at(index < 0 ? VARIABLES : `${VARIABLES}.${index}`));
  }
}
