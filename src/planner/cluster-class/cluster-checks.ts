import semver from 'semver';
import { hasCondition, type KubeObject, objectName, refTo } from '../../kube/objects.js';
import { clusterApiVersionOf, pathsOf } from '../../model/api-versions.js';
import { variableSchemas, variableValues } from '../../model/class-variables.js';
import { groupsOf } from '../../model/cluster.js';
import { slotsOf } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import { groupLabel } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { type Json, numberAt, objectAt, objectsAt, textAt, textsAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { checkReplicas, checkStrategy } from '../cluster-api/checks.js';
import { placeIn } from '../cluster-api/edits.js';
import type { TopologyPlan } from './rounds.js';
import {
  type Entry,
  entriesOf,
  hasAutoscalerBounds,
  spelled,
  twinIn,
  workerClassesOf,
  workerClassIn,
} from './topology.js';

const NAME_RULES = {
  v1beta1: [/^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i, 'letters, digits, "-", "_" and "."'],
  v1beta2: [/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/, 'lower-case letters, digits, "-" and "."'],
} as const;

/** It switches a health check on that neither it nor the class defines. No entry means the control plane. */
export function lacksHealthCheck(
  cluster: KubeObject,
  entry: Entry | undefined,
  clusterClass: KubeObject,
): boolean {
  const checkIn = (holder: Json | undefined) =>
    objectAt(holder, 'healthCheck') ?? objectAt(holder, 'machineHealthCheck') ?? {};
  const { enable, enabled, ...own } = checkIn(
    entry?.content ?? valueAt(cluster, 'spec.topology.controlPlane'),
  );
  const ofClass = checkIn(
    entry ? workerClassIn(clusterClass, entry)?.content : valueAt(clusterClass, 'spec.controlPlane'),
  );
  return (enable ?? enabled) === true && Object.keys({ ...own, ...ofClass }).length === 0;
}

export function setsAutoscaledReplicas(entry: Entry, clusterClass: KubeObject | undefined): boolean {
  const holders = [entry.content, workerClassIn(clusterClass, entry)?.content];
  return (
    entry.list === 'machineDeployments' &&
    entry.content.replicas !== undefined &&
    holders.some(hasAutoscalerBounds)
  );
}

/** A Cluster's document against the class that it will have. Paths are those of the document. */
export function checkTopology(
  document: Document,
  next: KubeObject,
  clusterClass: KubeObject | undefined,
): Finding[] {
  const cluster = document.object;
  const at = (path: string) => placeIn(document, path, cluster.metadata.name);
  const fault = (path: string, problem: string) =>
    blocker('topology-invalid', `${spelled(path)} ${problem}.`, at(path));
  const [pattern, alphabet] = NAME_RULES[clusterApiVersionOf(next)];
  const strategyPath = pathsOf(cluster).workerStrategy.replace(/^spec\./, '');
  const healthCheck = clusterApiVersionOf(cluster) === 'v1beta1' ? 'machineHealthCheck' : 'healthCheck';
  const undefinedCheck = 'is enabled, but neither it nor the class defines one';
  const entries = entriesOf(cluster).flatMap((entry) => {
    const offered = workerClassesOf(clusterClass)
      .filter(({ list }) => list === entry.list)
      .map((each) => each.class);
    const rules = [
      [entry.name === '', 'name', 'must not be empty'],
      [
        entry.name !== '' && !pattern.test(entry.name),
        'name',
        `must be at most 63 ${alphabet}, with a letter or digit at each end`,
      ],
      [
        entry.name !== '' && twinIn(cluster, entry)?.path !== entry.path,
        'name',
        `repeats the name ${entry.name}`,
      ],
      [
        clusterClass && !offered.includes(entry.class),
        'class',
        `must be one of the class's ${entry.list}: ${listOf(offered) || 'it has none'}`,
      ],
      [clusterClass && lacksHealthCheck(cluster, entry, clusterClass), healthCheck, undefinedCheck],
      [
        setsAutoscaledReplicas(entry, clusterClass),
        'replicas',
        'must not be set on a group that belongs to the autoscaler',
      ],
    ] as const;
    return [
      ...rules
        .filter(([fails]) => fails)
        .map(([, field, problem]) => fault(`${entry.path}.${field}`, problem)),
      ...checkReplicas(entry.content.replicas, at(`${entry.path}.replicas`)),
      ...checkStrategy(valueAt(entry.content, strategyPath), clusterApiVersionOf(next), (path) =>
        at(`${entry.path}.${strategyPath}.${path}`),
      ),
    ];
  });
  const allowed = textsAt(clusterClass, 'spec.kubernetesVersions');
  const version = textAt(next, 'spec.topology.version');
  const rules = [
    [version === undefined, 'version', 'must be a full Kubernetes version, such as v1.34.2'],
    [
      version && allowed.length > 0 && !allowed.includes(version),
      'version',
      `must be one that the class lists: ${listOf(allowed)}. Extend that list first`,
    ],
    [
      clusterClass && lacksHealthCheck(cluster, undefined, clusterClass),
      `controlPlane.${healthCheck}`,
      undefinedCheck,
    ],
  ] as const;
  const replicas = 'spec.topology.controlPlane.replicas';
  return [
    ...entries,
    ...rules.filter(([fails]) => fails).map(([, field, problem]) => fault(`spec.topology.${field}`, problem)),
    ...checkReplicas(valueAt(cluster, replicas), at(replicas)),
  ];
}

/** No webhook checks a class's users against its variables, and a cluster that lacks one stops being reconciled. */
export function checkVariables(
  { next, edit }: TopologyPlan,
  clusterClass: KubeObject,
  fallback: FindingPlace,
): Finding[] {
  const variables = objectsAt(next, 'spec.topology.variables');
  const values = variableValues(variables, clusterClass);
  const [name, className] = [next.metadata.name, objectName(refTo(clusterClass))];
  const at = (path: string) => (edit ? placeIn(edit.document, path, name) : fallback);
  const missing = objectsAt(clusterClass, 'spec.variables')
    .filter((variable) => variable.required === true && values[String(variable.name)] === undefined)
    .map((variable) => {
      const message = `${className} requires the variable ${variable.name}, which cluster ${name} does not set. Set it, or give it a default.`;
      return blocker('variable-missing', message, at('spec.topology.variables'));
    });
  // An external patch may bring variables of its own.
  if (objectsAt(clusterClass, 'spec.patches').some((patch) => patch.external)) return missing;
  const written = objectsAt(edit?.document.object, 'spec.topology.variables').map(
    (variable) => variable.name,
  );
  const unknown = variables
    .filter((variable) => !variableSchemas(clusterClass).has(String(variable.name)))
    .map((variable) => {
      const index = written.indexOf(variable.name);
      const message = `Cluster ${name} has the variable ${variable.name}, which ${className} does not define. Take it out of the cluster, or define it.`;
      return blocker(
        'variable-unknown',
        message,
        at(`spec.topology.variables${index < 0 ? '' : `.${index}`}`),
      );
    });
  return [...missing, ...unknown];
}

/** The Cluster's webhook takes no lower version, and no new one until every group has reached the last. */
export function checkVersionChange({ live, next }: TopologyPlan, place: FindingPlace): Finding[] {
  const [from, to] = [live?.object, next].map((cluster) => textAt(cluster, 'spec.topology.version'));
  if (!live || !from || !to || from === to || !semver.valid(from) || !semver.valid(to)) return [];
  if (annotationOf(next, 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check') !== undefined)
    return [];
  if (semver.lt(to, from)) {
    return [
      blocker(
        'version-downgrade',
        `A topology's version cannot go back, from ${from} to ${to}. Ask for ${from} or later.`,
        place,
      ),
    ];
  }
  const behind = groupsOf(live)
    .filter((group) =>
      [group, ...group.machines].some(({ version }) => version !== undefined && version !== from),
    )
    .map(({ role, name }) => groupLabel({ role, group: name }));
  const message = `The version cannot change until ${listOf(behind)} ${behind.length === 1 ? 'has' : 'have'} reached ${from}. Finish that upgrade first.`;
  return behind.length > 0 ? [blocker('version-change-pending', message, place)] : [];
}

/** The controller will not turn an object that it generated into one of another kind, whatever the old class says. */
export function checkGeneratedKinds(
  { live }: TopologyPlan,
  clusterClass: KubeObject,
  next: KubeObject,
  place: FindingPlace,
): Finding[] {
  const kindIn = (id: string) => slotsOf(clusterClass).find((slot) => slot.id === id)?.template?.kind;
  return entriesOf(next).flatMap((entry) => {
    const current = live?.workers.find(({ name }) => name === entry.name)?.infrastructureTemplate?.kind;
    const wanted = kindIn(`${entry.list}[${entry.class}].infrastructure`);
    if (entry.list !== 'machineDeployments' || entry.class === twinIn(live?.object, entry)?.class) return [];
    const message = `${entry.name} is built from a ${current}, and the worker class ${entry.class} has a ${wanted}. Add a group of another name instead.`;
    return current && wanted && current !== wanted ? blocker('class-incompatible', message, place) : [];
  });
}

/** Until its controller has seen a class, a Cluster's variables are neither defaulted nor checked. */
export function checkClassReady(clusterClass: KubeObject, place: FindingPlace): Finding[] {
  const { generation } = clusterClass.metadata;
  const isSeen =
    generation === undefined || numberAt(clusterClass, 'status.observedGeneration') === generation;
  const hasFailed = ['VariablesReady', 'VariablesReconciled'].some((type) =>
    hasCondition(clusterClass, type, 'False'),
  );
  const message = `${objectName(refTo(clusterClass))} is not ready, and its clusters are not reconciled until it is. Look at its conditions.`;
  return isSeen && !hasFailed ? [] : [warning('class-not-ready', message, place)];
}
