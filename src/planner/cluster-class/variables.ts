import { type KubeObject, objectName, refTo } from '../../kube/objects.js';
import { variableSchemas, variableValues } from '../../model/class-variables.js';
import { entriesOf, topologySettings } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { unique } from '../../support/collections.js';
import { type JsonObject, objectsAt, sameJson, withValue } from '../../support/json.js';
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
  if (!live) return next;
  // A default that the webhook filled in is in no file, and must go once the class has no such variable.
  const [defaults, given] = [variableValues([], oldClass), namesOf(variablesOf(file))];
  const isLeftover = (name: string) =>
    newClass !== undefined &&
    name in defaults &&
    !given.includes(name) &&
    !variableSchemas(newClass).has(name);
  const before = variablesOf(live);
  const after = variablesOf(next).filter(({ name }) => !isLeftover(String(name)));
  if (sameJson(before, after)) return next;

  // The webhook would put back the defaults that it once filled in, so taking them out is no change.
  const values = variableValues(after, newClass);
  const variables = unique(namesOf([...before, ...after]))
    .filter((name) => values[name] !== undefined)
    .map((name) => {
      const current = before.find((variable) => variable.name === name);
      const isSame = current && sameJson(variableValues([current], newClass)[name], values[name]);
      return isSame ? current : { name, value: values[name] };
    });
  return withValue(next, VARIABLES, variables.length > 0 ? variables : undefined);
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

  // An external patch may bring variables of its own.
  if (objectsAt(clusterClass, 'spec.patches').some((patch) => patch.external)) return;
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
