import semver from 'semver';
import { type ClusterApiVersion, clusterApiVersionOf, pathsOf } from '../../api/versions.js';
import { INVENTORIES } from '../../hosts/registry.js';
import { type KubeObject, objectName, splitApiVersion } from '../../kube/objects.js';
import { type Cluster, clusterKey } from '../../model/cluster.js';
import { CONTROL_PLANE_MACHINES, type Slot, slotIn, slotsOf } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import { entriesOf, workerClassesOf, workerClassIn } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { changesOf, editOf } from '../../planner/manifests/edits.js';
import { checkStrategy } from '../../planner/manifests/size-checks.js';
import type { ResolvedTemplate } from '../../planner/manifests/templates.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { revealed } from '../../planner/secrets.js';
import { withBrackets } from '../../support/fields.js';
import { listAt, textAt, textsAt, valueAt } from '../../support/json.js';
import type { ClassPlan } from './classes.js';
import { checkKeptInClass, checkKeptInTemplate } from './kept-fields.js';
import { patchFaults } from './patch-checks.js';
import { lacksHealthCheck, setsAutoscaledReplicas } from './topology-checks.js';
import { definitionFaults } from './variable-checks.js';

/** All that can be said against a class without asking a server. Paths are those of the user's document. */
export function* checkClass(scope: Scope, { edit, templates, users }: ClassPlan): Generator<Finding> {
  const { document, live, next } = edit;
  for (const slot of slotsOf(document.object)) yield* checkSlot(document, slot);
  yield* checkWorkerClasses(document, clusterApiVersionOf(next));
  yield* checkKubernetesVersions(document);
  const faults = [...patchFaults(document.object), ...definitionFaults(revealed(scope, document.object))];
  for (const [path, problem] of faults) yield invalid(document, path, problem);
  for (const template of templates.values()) {
    yield* template.findings;
    yield* checkFetched(scope, template);
    yield* checkKeptInTemplate(scope, template);
  }
  if (!live) return;
  yield* checkKeptInClass(edit);
  yield* checkCompatible(live, next, (slot, field) => {
    const { path: holder } = slotIn(document.object, slot.id) ?? slot;
    const path = field ? `${holder}.${field}` : holder;
    return { subject: withBrackets(path), place: placeIn(document, path) };
  });
  for (const user of users) yield* checkAgainstUser(document, live, next, user);
}

function invalid(document: Document, path: string, problem: string): Finding {
  return blocker('class-invalid', `${withBrackets(path)} ${problem}.`, placeIn(document, path));
}

function* checkSlot(document: Document, { path, written }: Slot): Generator<Finding> {
  if (!written) {
    yield invalid(document, path, 'is missing. Name a template there');
    return;
  }
  const fault = (field: string, problem: string) => invalid(document, `${path}.${field}`, problem);
  const text = (field: string) => textAt(written, field) ?? '';
  const own = document.object.metadata.namespace;
  if (text('name') === '') yield fault('name', 'must not be empty');
  if (!['', own].includes(text('namespace')))
    yield fault('namespace', `must be the class's own namespace, ${own}`);
  if (!/.Template$/.test(text('kind')))
    yield fault('kind', 'must be the kind of a template, such as DockerMachineTemplate');
  if (text('apiVersion') === '' || text('apiVersion').split('/').length > 2) {
    yield fault('apiVersion', 'must have the form group/version');
  }
  const refusing = INVENTORIES.find(
    ({ title, refusesClasses }) => refusesClasses && text('kind').startsWith(title),
  );
  if (refusing) {
    const problem = `is ${refusing.title}'s, whose provider cannot back a ClusterClass`;
    yield fault('kind', `${problem}. Describe the cluster with plain Cluster API objects`);
  }
}

function* checkWorkerClasses(document: Document, generation: ClusterApiVersion): Generator<Finding> {
  const { strategy } = pathsOf(document.object).entry;
  for (const entry of workerClassesOf(document.object)) {
    if (workerClassIn(document.object, entry)?.path !== entry.path) {
      const problem = `repeats the name ${entry.class}. Give each class in the list its own`;
      yield invalid(document, `${entry.path}.class`, problem);
    }
    const placeOf = (path: string) => placeIn(document, `${entry.path}.${strategy}.${path}`);
    yield* checkStrategy(valueAt(entry.content, strategy), generation, placeOf);
  }
}

function* checkKubernetesVersions(document: Document): Generator<Finding> {
  const versions = listAt(document.object, 'spec.kubernetesVersions').map((text) =>
    semver.parse(String(text)),
  );
  for (const [index, version] of versions.entries()) {
    const fault = (problem: string) => invalid(document, `spec.kubernetesVersions.${index}`, problem);
    const previous = versions[index - 1];
    if (!version) yield fault('must be a full version, such as v1.34.2');
    if (!version || !previous) continue;
    if (semver.compareBuild(version, previous) <= 0)
      yield fault(`must be higher than ${previous.raw} before it`);
    else if (version.minor > previous.minor + 1) {
      yield fault(`skips ${previous.major}.${previous.minor + 1}. List a version of every minor`);
    }
  }
}

/** A class from a repository must never come to rest on a template of unknown content. */
function checkFetched(scope: Scope, { wanted }: ResolvedTemplate): Finding[] {
  const document = scope.documentFor(wanted);
  if (!document?.fetched || changesOf(editOf(scope, document)).length === 0) return [];
  const message = `${objectName(wanted)} comes with the missing class, but exists in ${wanted.namespace} with other content. Delete it, or put the class and its templates in your files.`;
  return [blocker('class-object-exists', message, placeIn(document))];
}

/** What a fixed slot's reference keeps for life. */
const FIXED_PARTS = [
  { field: 'apiVersion', part: 'API group', read: (text = '') => splitApiVersion(text).group },
  { field: 'kind', part: 'kind', read: (text = '') => text },
];

/** What one class may not change from another, on an edit and on a rebase. Worker classes are paired by name. */
export function* checkCompatible(
  old: KubeObject,
  next: KubeObject,
  describe: (slot: Slot, field?: string) => { subject: string; place: FindingPlace },
): Generator<Finding> {
  for (const slot of slotsOf(next)) {
    const before = slotIn(old, slot.id)?.written;
    if (!slot.fixed || !before || !slot.written) continue;
    for (const { field, part, read } of FIXED_PARTS) {
      const [from, to] = [read(textAt(before, field)), read(textAt(slot.written, field))];
      if (from === to) continue;
      const { subject, place } = describe(slot, field);
      const message = `${subject} changes ${part} from ${from} to ${to}, which running clusters cannot follow. Keep it, or add a worker class of another name.`;
      yield blocker('class-incompatible', message, place);
    }
  }
  const [machines, kept] = [old, next].flatMap((each) => slotIn(each, CONTROL_PLANE_MACHINES) ?? []);
  if (!machines || kept) return;
  const report = clusterApiVersionOf(old) === 'v1beta1' ? warning : blocker;
  const message =
    "The control plane's machineInfrastructure is added or removed, which Cluster API refuses from 1.13 on. Leave it as it was.";
  yield report('class-incompatible', message, describe(machines).place);
}

/** The class is written before any Cluster, so it must suit its users as they are today. */
function* checkAgainstUser(
  document: Document,
  live: KubeObject,
  next: KubeObject,
  user: Cluster,
): Generator<Finding> {
  const cluster = `cluster ${clusterKey(user)}`;
  const fault = (path: string, message: string) =>
    blocker('class-in-use', message, placeIn(document, path, user.name));
  for (const entry of [undefined, ...entriesOf(user.object)]) {
    const group = `${entry?.name ?? 'the control plane'} of ${cluster}`;
    if (entry && !workerClassIn(next, entry)) {
      const message = `The worker class ${entry.class} is removed, and ${group} uses it. Apply a plan that removes that group first.`;
      if (workerClassIn(live, entry)) yield fault(`spec.workers.${entry.list}`, message);
      continue;
    }
    const path = entry
      ? (workerClassIn(document.object, entry)?.path ?? 'spec.workers')
      : 'spec.controlPlane';
    if (lacksHealthCheck(user.object, next, entry)) {
      const message = `The health check of ${withBrackets(path)} is removed, and ${group} enables it without defining its own. Change that cluster first.`;
      yield fault(path, message);
    }
    if (entry && setsAutoscaledReplicas(entry, next)) {
      const annotations = `${path}.${pathsOf(document.object).workerClass.annotations}`;
      const message = `${withBrackets(annotations)} hands the group to the autoscaler, and ${group} sets replicas. Take those out first.`;
      yield fault(annotations, message);
    }
  }
  const allowed = textsAt(next, 'spec.kubernetesVersions');
  const version = textAt(user.object, 'spec.topology.version') ?? '';
  if (allowed.length > 0 && !allowed.includes(version)) {
    const message = `spec.kubernetesVersions of ${objectName(next)} must list ${version}, which ${cluster} runs.`;
    yield fault('spec.kubernetesVersions', message);
  }
}
