import semver from 'semver';
import { deploymentView } from '../../api/kubernetes.js';
import { type ClusterApiVersion, clusterApiVersionOf, pathsOf } from '../../api/versions.js';
import { INVENTORIES } from '../../hosts/registry.js';
import { Kind } from '../../kube/kinds.js';
import { type KubeObject, objectName, splitApiVersion } from '../../kube/objects.js';
import { type Cluster, clusterKey } from '../../model/cluster.js';
import { CONTROL_PLANE_MACHINES, type Slot, slotIn, slotsOf } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import { entriesOf, workerClassesOf, workerClassIn } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import { checkStrategy } from '../../planner/manifests/edit-checks.js';
import { changesOf, editOf } from '../../planner/manifests/edits.js';
import type { ResolvedTemplate } from '../../planner/manifests/templates.js';
import { listedWaveOf } from '../../planner/schedule/waves.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { revealed } from '../../planner/secrets.js';
import { unique } from '../../support/collections.js';
import { withBrackets } from '../../support/fields.js';
import { listAt, textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { ClassPlan } from './classes.js';
import { checkKeptInClass, checkKeptInTemplate } from './kept-fields.js';
import { patchFaults } from './patch-checks.js';
import { lacksHealthCheck, setsAutoscaledReplicas } from './topology-checks.js';
import { definitionFaults } from './variable-checks.js';
import { classView, versionOf } from './views.js';

/** All the checks of a class that need no server. Paths are those of the user's document. */
export function* checkClass(scope: Scope, { edit, templates, users }: ClassPlan): Generator<Finding> {
  const { document, live, next } = edit;
  for (const slot of slotsOf(document.object)) yield* checkSlot(document, slot);
  yield* checkWorkerClasses(document, clusterApiVersionOf(next));
  yield* checkKubernetesVersions(document);
  const inClear = revealed(scope, document.object);
  const faults = [...patchFaults(inClear), ...definitionFaults(inClear)];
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

/** A class that is fetched from a repository must not use an existing template with other content. */
function checkFetched(scope: Scope, { wanted }: ResolvedTemplate): Finding[] {
  const document = scope.documentFor(wanted);
  if (!document?.fetched || changesOf(editOf(scope, document)).length === 0) return [];
  const message = `${objectName(wanted)} comes with the missing class, but exists in ${wanted.namespace} with other content. Delete it, or put the class and its templates in your files.`;
  return [blocker('class-object-exists', message, placeIn(document))];
}

/** The immutable parts of a fixed slot's reference. See upstream's `internal/topology/check/compatibility.go`. */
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
  const allowed = classView.read(next).kubernetesVersions;
  const version = versionOf(user.object) ?? '';
  if (allowed.length > 0 && !allowed.includes(version)) {
    const message = `spec.kubernetesVersions of ${objectName(next)} must list ${version}, which ${cluster} runs.`;
    yield fault('spec.kubernetesVersions', message);
  }
}

/** An edit to a class reaches all of its clusters in the same moment. */
export function checkReach(scope: Scope, { edit, users }: ClassPlan): Finding[] {
  const subject = objectName(edit.next);
  const place = placeIn(edit.document);
  const instead = 'add the edited class under a new name, and rebase the clusters onto it';
  const tool = gitOpsToolOf(edit.live);
  if (tool) {
    const message = `${tool} would undo refit's edit to ${subject}. Instead ${instead}.`;
    return [blocker('gitops-class-edited', message, place)];
  }
  if (users.length === 0) return [];
  const reach = `The edit to ${subject} reaches ${listOf(users.map(clusterKey), users.length)}`;
  const waves = unique(users.map((user) => listedWaveOf(user, scope)));
  if (waves.length > 1) {
    const message = `${reach} at once, and they are in different waves. Instead ${instead}.`;
    return [blocker('class-spans-waves', message, place)];
  }
  if (users.length === 1) return [note('class-reach', `${reach}.`, place)];
  const message = `${reach} at once. Each is held until its turn, and a held control plane cannot heal. To go one by one, ${instead}.`;
  return [warning('class-reach', message, place)];
}

/** Known only when the snapshot holds the core provider's Deployment. */
export function checkFeatureGate({ fleet }: Scope): Finding[] {
  const isOff = fleet.objects
    .ofType(Kind.deployment)
    .filter(({ metadata }) => metadata.labels?.['cluster.x-k8s.io/provider'] === 'cluster-api')
    .flatMap((deployment) => deploymentView.read(deployment).containers)
    .some(({ args }) => args.some((argument) => /\bClusterTopology=false\b/.test(argument)));
  const message =
    "Cluster API's feature gate ClusterTopology is off, so it accepts no ClusterClass and no topology. Set CLUSTER_TOPOLOGY=true and upgrade the providers.";
  return isOff ? [blocker('topology-disabled', message)] : [];
}
