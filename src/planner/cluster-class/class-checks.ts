import semver from 'semver';
import { type KubeObject, objectName, refTo, splitApiVersion } from '../../kube/objects.js';
import { type ClusterApiVersion, clusterApiVersionOf, pathsOf } from '../../model/api-versions.js';
import { type Cluster, clusterKey } from '../../model/cluster.js';
import { type Slot, slotsOf } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { isDefined } from '../../support/collections.js';
import { listAt, textAt, textsAt, valueAt } from '../../support/json.js';
import { checkStrategy } from '../cluster-api/checks.js';
import { placeIn } from '../cluster-api/edits.js';
import type { ClassPlan } from './classes.js';
import { lacksHealthCheck, setsAutoscaledReplicas } from './cluster-checks.js';
import { entriesOf, spelled, workerClassesOf, workerClassIn } from './topology.js';

/** All that can be said against a class without asking a server. Paths are those of the user's document. */
export function checkClass({ edit, users }: ClassPlan): Finding[] {
  const { document, live, next } = edit;
  const inDocument = (slot: Slot, field: string) => {
    const path = [slotsOf(document.object).find(({ id }) => id === slot.id)?.path ?? slot.path, field]
      .filter(Boolean)
      .join('.');
    return { subject: spelled(path), place: placeIn(document, path) };
  };
  return [
    ...slotsOf(document.object).flatMap((slot) => checkSlot(document, slot)),
    ...checkWorkerClasses(document, clusterApiVersionOf(next)),
    ...checkKubernetesVersions(document),
    ...(live ? checkCompatible(live, next, inDocument) : []),
    ...(live ? users.flatMap((user) => checkAgainstUser(document, live, next, user)) : []),
  ];
}

function checkSlot(document: Document, { path, written, template }: Slot): Finding[] {
  const fault = (at: string, problem: string) =>
    blocker('class-invalid', `${spelled(at)} ${problem}.`, placeIn(document, at));
  if (!written) return [fault(path, 'is missing. Name a template there')];
  const [apiVersion = '', kind = '', name, namespace] = ['apiVersion', 'kind', 'name', 'namespace'].map(
    (key) => textAt(written, key),
  );
  const own = document.object.metadata.namespace;
  const rules = [
    [name === undefined, 'name', 'must not be empty'],
    [namespace !== undefined && namespace !== own, 'namespace', `must be the class's own namespace, ${own}`],
    [!/.Template$/.test(kind), 'kind', 'must be the kind of a template, such as DockerMachineTemplate'],
    [apiVersion === '' || apiVersion.split('/').length > 2, 'apiVersion', 'must have the form group/version'],
    [
      template?.kind.startsWith('Tinkerbell'),
      'kind',
      "is Tinkerbell's, whose provider cannot back a ClusterClass. Describe the cluster with plain Cluster API objects",
    ],
  ] as const;
  return rules.filter(([fails]) => fails).map(([, field, problem]) => fault(`${path}.${field}`, problem));
}

function checkWorkerClasses(document: Document, generation: ClusterApiVersion): Finding[] {
  const strategyPath = pathsOf(document.object).workerStrategy.replace(/^spec\./, '');
  return workerClassesOf(document.object).flatMap((entry) => {
    const first = workerClassIn(document.object, entry);
    const message = `${spelled(entry.path)}.class repeats the name ${entry.class}. Give each class in the list its own.`;
    return [
      ...(first?.path === entry.path
        ? []
        : [blocker('class-invalid', message, placeIn(document, `${entry.path}.class`))]),
      ...checkStrategy(valueAt(entry.content, strategyPath), generation, (path) =>
        placeIn(document, `${entry.path}.${strategyPath}.${path}`),
      ),
    ];
  });
}

function checkKubernetesVersions(document: Document): Finding[] {
  const versions = listAt(document.object, 'spec.kubernetesVersions').map((text) =>
    semver.parse(String(text)),
  );
  return versions.flatMap((version, index) => {
    const path = `spec.kubernetesVersions.${index}`;
    const fault = (problem: string) =>
      blocker('class-invalid', `${spelled(path)} ${problem}.`, placeIn(document, path));
    const previous = versions[index - 1];
    if (!version) return fault('must be a full version, such as v1.34.2');
    if (previous && semver.compareBuild(version, previous) <= 0)
      return fault(`must be higher than ${previous.raw} before it`);
    return previous && version.minor > previous.minor + 1
      ? fault(`skips ${previous.major}.${previous.minor + 1}. List a version of every minor`)
      : [];
  });
}

/** What one class may not change from another, on an edit and on a rebase. Worker classes are paired by name. */
export function checkCompatible(
  old: KubeObject,
  next: KubeObject,
  describe: (slot: Slot, field: string) => { subject: string; place: FindingPlace },
): Finding[] {
  const [before, after] = [slotsOf(old), slotsOf(next)];
  const changes = after.flatMap((slot) => {
    const [was, is] = [before.find(({ id }) => id === slot.id)?.written, slot.written];
    if (!slot.fixed || !was || !is) return [];
    const fixed = { apiVersion: (text = '') => splitApiVersion(text).group, kind: (text = '') => text };
    return Object.entries(fixed).flatMap(([field, read]) => {
      const [from, to] = [read(textAt(was, field)), read(textAt(is, field))];
      const { subject, place } = describe(slot, field);
      const message = `${subject} changes ${field === 'kind' ? 'kind' : 'API group'} from ${from} to ${to}, which running clusters cannot follow. Keep it, or add a worker class of another name.`;
      return from === to ? [] : blocker('class-incompatible', message, place);
    });
  });
  const machines = [before, after]
    .map((slots) => slots.find(({ id }) => id === 'controlPlane.machineInfrastructure'))
    .filter(isDefined);
  const [only] = machines;
  if (!only || machines.length === 2) return changes;
  const report = clusterApiVersionOf(old) === 'v1beta1' ? warning : blocker;
  const message =
    "The control plane's machineInfrastructure is added or removed, which Cluster API refuses from 1.13 on. Leave it as it was.";
  return [...changes, report('class-incompatible', message, describe(only, '').place)];
}

/** The class is written before any Cluster, so it must suit its users as they are today. */
function checkAgainstUser(document: Document, live: KubeObject, next: KubeObject, user: Cluster): Finding[] {
  const cluster = `cluster ${clusterKey(user)}`;
  const fault = (path: string, message: string) =>
    blocker('class-in-use', message, placeIn(document, path, user.name));
  const isOld = clusterApiVersionOf(document.object) === 'v1beta1';
  const entries = [undefined, ...entriesOf(user.object)].flatMap((entry) => {
    const group = entry ? `${entry.name} of ${cluster}` : `the control plane of ${cluster}`;
    if (entry && !workerClassIn(next, entry)) {
      const message = `The worker class ${entry.class} is removed, and ${group} uses it. Apply a plan that removes that group first.`;
      return workerClassIn(live, entry) ? fault(`spec.workers.${entry.list}`, message) : [];
    }
    const path = entry
      ? (workerClassIn(document.object, entry)?.path ?? 'spec.workers')
      : 'spec.controlPlane';
    if (lacksHealthCheck(user.object, entry, next)) {
      return fault(
        path,
        `The health check of ${spelled(path)} is removed, and ${group} enables it without defining its own. Change that cluster first.`,
      );
    }
    const annotations = `${path}.${isOld ? 'template.' : ''}metadata.annotations`;
    const message = `${spelled(annotations)} hands the group to the autoscaler, and ${group} sets replicas. Take those out first.`;
    return entry && setsAutoscaledReplicas(entry, next) ? fault(annotations, message) : [];
  });
  const [allowed, version = ''] = [
    textsAt(next, 'spec.kubernetesVersions'),
    textAt(user.object, 'spec.topology.version'),
  ];
  const message = `spec.kubernetesVersions of ${objectName(refTo(next))} must list ${version}, which ${cluster} runs.`;
  return allowed.length === 0 || allowed.includes(version)
    ? entries
    : [...entries, fault('spec.kubernetesVersions', message)];
}
