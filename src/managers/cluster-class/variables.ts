import type { KubeObject } from '../../kube/objects.js';
import { missingDefaults, variableSchemas, variableValues } from '../../model/class-variables.js';
import { classOf } from '../../model/cluster-class.js';
import type { Edit } from '../../planner/manifests/edits.js';
import { lastAppliedTo } from '../../planner/manifests/field-record.js';
import type { Scope } from '../../planner/scope.js';
import { placeholdersIn } from '../../secrets/placeholders.js';
import { unique } from '../../support/collections.js';
import { type JsonObject, objectsAt, sameJson, withValue } from '../../support/json.js';
import { unknownVariables, VARIABLES } from './variable-checks.js';

const variablesOf = (cluster: KubeObject | undefined) => objectsAt(cluster, VARIABLES);
const namesOf = (variables: JsonObject[]) => variables.map(({ name }) => String(name));

/** The edited Cluster with its variables as the webhook will store them, given its old class and its new one. */
export function withStoredVariables(
  { gitOps }: Scope,
  { live, file, next }: Edit,
  oldClass?: KubeObject,
  newClass?: KubeObject,
): KubeObject {
  // A default that the webhook filled in is in no file, and must go once the class has no such variable.
  const [defaults, given] = [variableValues([], oldClass), namesOf(variablesOf(file))];
  // A parked run may have written the class already.
  const dropped = live && oldClass ? unknownVariables(live, oldClass).map(({ name }) => name) : [];
  const isLeftover = (name: string) =>
    newClass !== undefined &&
    (name in defaults || dropped.includes(name)) &&
    !given.includes(name) &&
    !variableSchemas(newClass).has(name);
  const before = variablesOf(live);
  // Argo CD's client-side apply replaces the whole list, so the webhook fills in today's defaults.
  const isReplaced =
    gitOps === 'Argo CD' && live && lastAppliedTo(live) && given.length > 0 && !sameJson(live, next);
  const after = variablesOf(next).filter(({ name }) =>
    isReplaced ? given.includes(String(name)) : !isLeftover(String(name)),
  );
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
  const value = defaulted(wanted);
  if (current && sameJson(defaulted(current), value)) return current;
  // Apply takes a Cluster's new hidden text from its own file. The webhook fills in a default where it is left out.
  const takesHiddenDefault = placeholdersIn(value).size > placeholdersIn(wanted?.value).size;
  return takesHiddenDefault ? (wanted ?? { name }) : { ...wanted, name, value };
}
