import semver from 'semver';
import { EKSA_NAMESPACE, EksaKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { type KubeObject, refOf, refTo } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import { annotationOf } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { PlanContext } from '../../planner/context.js';
import { isCalled } from '../../planner/schedule/waves.js';
import { documentFor } from '../../planner/scope.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { bundleFor, bundlesOf, configRef } from './objects.js';
import type { ClusterSpec } from './schema.js';
import {
  describeGroup,
  isSelfManaged,
  machinesOf,
  nameOf,
  nodeGroupsOf,
  placeOf,
  type Specs,
  type Subject,
} from './specs.js';
import { minorsBetween } from './versions.js';
import { bundlesView, datacenterView, eksaClusterView, readIf } from './views.js';

/** The first release that has each of these. */
export const SINCE = {
  licenseToken: 'v0.22.0',
  inPlaceOnRedHat: 'v0.23.5',
  auditPolicyContent: 'v0.24.0',
  skipAdmissionForSystemResources: 'v0.24.0',
  iamChange: 'v0.24.0',
  managingCiliumAgain: 'v0.24.0',
  skipContactCheck: 'v0.24.1',
  hardwareAffinity: 'v0.25.0',
  selectorChange: 'v0.25.0',
  newMetadataPort: 'v0.25.0',
};

/** False for a release that is not known. A pre-release counts as the release that it leads to. */
export function predates(release: string | undefined, feature: keyof typeof SINCE): boolean {
  return isNewer(`${SINCE[feature]}-0`, release);
}

export function isNewer(version: string | undefined, than: string | undefined): boolean {
  const [a, b] = [semver.parse(version), semver.parse(than)];
  return a !== null && b !== null && a.compare(b) > 0;
}

/** Naming the same release in another way, as by `eksaVersion` in place of `bundlesRef`, is not a change. */
export function releaseChanges(before: ClusterSpec, after: ClusterSpec, objects: Objects): boolean {
  if (before.eksaVersion === after.eksaVersion && sameJson(before.bundlesRef, after.bundlesRef)) return false;
  const bundles = bundlesOf(before, objects);
  return bundles === undefined || bundles !== bundlesOf(after, objects);
}

/** The Cluster that runs the controller for this one, which may be itself. */
function managementClusterOf({ cluster }: Specs, objects: Objects): KubeObject | undefined {
  const name = cluster.spec.managementCluster?.name ?? '';
  return (
    objects.get(refOf(EksaKind.cluster, cluster.object.metadata.namespace, name)) ??
    objects.ofType(EksaKind.cluster).find(({ metadata }) => metadata.name === name)
  );
}

/** The release of the controller that reconciles these specs. */
export function controllerVersion(specs: Specs, objects: Objects): string | undefined {
  const manager = managementClusterOf(specs, objects);
  const candidates = [
    annotationOf(manager, EksaAnnotation.componentsVersion),
    readIf(eksaClusterView, manager).release,
    specs.cluster.spec.eksaVersion,
  ];
  return candidates.find((version) => semver.valid(version));
}

/** Whether the release that one round asks for is installed, and has that round's minors. */
export function checkRelease({ context }: Subject, specs: Specs): Finding[] {
  const { objects } = context.fleet;
  const { cluster } = specs;
  const release = cluster.spec.eksaVersion ?? cluster.spec.bundlesRef?.name;
  // Spec files hold no Bundles, so those that the plan itself installs say nothing of what else is there.
  const own = context.release && bundlesOf({ eksaVersion: context.release.to }, objects);
  const isKnown = objects
    .ofType(EksaKind.bundles)
    .some((each) => each !== own || each === bundlesOf(cluster.spec, objects));
  if (release === undefined || !isKnown) {
    const message =
      'No EKS Anywhere release could be read, so versions are compared by minor. It was not checked that the ' +
      'release is installed and supports them. A plan against the live cluster checks both.';
    return [note('release-unchecked', message, { object: nameOf(cluster) })];
  }
  const bundles = bundlesOf(cluster.spec, objects);
  if (!bundles) {
    const message = `EKS Anywhere ${release} is not installed on the management cluster. Add --release ${cluster.spec.eksaVersion ?? 'VERSION'} to install it first.`;
    return [blocker('release-not-installed', message, placeOf(cluster, 'spec', 'eksaVersion'))];
  }
  const offered = bundlesView.read(bundles).versions.flatMap(({ minor }) => minor ?? []);
  const lacking = unique(nodeGroupsOf(specs).map(({ minor }) => minor)).filter(
    (minor) => !offered.includes(minor),
  );
  return lacking.map((minor) => {
    const message =
      `EKS Anywhere ${release} has no Kubernetes ${minor}; it has ${listOf(offered)}. ` +
      `Install a release that has it with --release, and set eksaVersion to that release.`;
    return blocker('version-not-installed', message, placeOf(cluster, 'spec', 'kubernetesVersion'));
  });
}

/** What the running release lacks. Its API server would drop an unknown field silently. */
export function* checkReleaseFeatures({ desired, controller }: Subject): Generator<Finding> {
  const { cluster } = desired;
  const needs = (feature: keyof typeof SINCE) =>
    `needs EKS Anywhere ${SINCE[feature]} or later, and ${controller} is running.`;

  for (const field of ['auditPolicyContent', 'skipAdmissionForSystemResources'] as const) {
    if (!cluster.spec.controlPlaneConfiguration[field] || !predates(controller, field)) continue;
    const place = placeOf(cluster, 'spec', 'controlPlaneConfiguration', field);
    yield blocker('spec-invalid', `${field} ${needs(field)}`, place);
  }
  for (const machine of machinesOf(desired)) {
    if (!machine.spec.hardwareAffinity || !predates(controller, 'hardwareAffinity')) continue;
    const message = `${nameOf(machine)}: hardwareAffinity ${needs('hardwareAffinity')}`;
    yield blocker('spec-invalid', message, placeOf(machine, 'spec', 'hardwareAffinity'));
  }
  for (const group of nodeGroupsOf(desired)) {
    const isInPlaceOnRedHat = group.strategy.type === 'InPlace' && group.machine.spec.osFamily === 'redhat';
    if (!isInPlaceOnRedHat || !predates(controller, 'inPlaceOnRedHat')) continue;
    const message = `In ${describeGroup(group)}: InPlace on Red Hat ${needs('inPlaceOnRedHat')}`;
    yield blocker('spec-invalid', message, placeOf(cluster, ...group.path, 'upgradeRolloutStrategy'));
  }
}

/**
 * Past the end of a version's standard support, the controller applies nothing without a licence. A plan has no
 * clock, so it blocks only when the cluster holds an object that was made after that day. See
 * pkg/validations/extendedversion.go.
 */
export function checkLicense({ context, live, desired }: Subject, stages: { specs: Specs }[]): Finding[] {
  for (const { specs } of stages) {
    const { spec } = specs.cluster;
    if (spec.licenseToken || !spec.eksaVersion || predates(spec.eksaVersion, 'licenseToken')) continue;
    const bundles = bundlesOf(spec, context.fleet.objects);
    const lastDay = bundleFor(bundles, spec.kubernetesVersion)?.endOfSupport;
    if (lastDay === undefined) continue;

    const machines = groupsOf(live).flatMap((group) => group.machines.map(({ object }) => object));
    const hasEnded = [bundles, ...machines].some((object) => dayOfCreation(object) > lastDay);
    const message =
      `Standard support for Kubernetes ${spec.kubernetesVersion} ${hasEnded ? 'ended' : 'ends'} on ${lastDay}. After that ` +
      'day the controller applies nothing at that version without a licenseToken. Add one in a plan of its own, ' +
      'or first upgrade to a supported version and change no size.';
    const report = hasEnded ? blocker : note;
    // Versions only rise, so the first round is the first to lose its support.
    return [report('license-missing', message, placeOf(desired.cluster, 'spec', 'kubernetesVersion'))];
  }
  return [];
}

function dayOfCreation(object: KubeObject | undefined): string {
  return object?.metadata.creationTimestamp?.split('T')[0] ?? '';
}

/** The controller compares a managed cluster with its manager only after the write has been accepted. */
export function* checkAgainstManager({ context, desired }: Subject): Generator<Finding> {
  if (isSelfManaged(desired)) return;
  const { objects } = context.fleet;
  const { cluster, datacenter } = desired;
  const manager = managementClusterOf(desired, objects);
  if (!manager) return yield missingManager(desired, context.snapshot.assumed);
  const { name } = manager.metadata;
  const { release: stored, datacenterRef } = eksaClusterView.read(manager);
  const raised = readIf(eksaClusterView, documentFor(context, refTo(manager))?.object).release;
  const ceiling =
    isNewer(raised, stored) && goesFirst(context, name, cluster.object.metadata.name) ? raised : stored;
  if (isNewer(cluster.spec.eksaVersion, ceiling)) {
    const message = `eksaVersion ${cluster.spec.eksaVersion} is ahead of the manager ${name}, which is at ${ceiling}. Raise the manager's too, and have no wave of the policy put it later.`;
    yield blocker('version-skew', message, placeOf(cluster, 'spec', 'eksaVersion'));
  }
  const managerDatacenter = objects.get(configRef(manager, datacenterRef, EksaKind.datacenterConfig));
  const { address } = readIf(datacenterView, managerDatacenter);
  if (address && address !== datacenter.spec.tinkerbellIP) {
    const message = `tinkerbellIP must be ${address}, the same as that of the manager ${name}.`;
    yield blocker('spec-invalid', message, placeOf(datacenter, 'spec', 'tinkerbellIP'));
  }
}

/** A manager that changes its release goes before every wave, unless the policy has put it in one. */
function goesFirst({ policy }: PlanContext, manager: string, managed: string): boolean {
  const [own, other] = [manager, managed].map((name) =>
    policy.waves.findIndex((wave) =>
      wave.some((entry) => isCalled({ namespace: EKSA_NAMESPACE, name }, entry)),
    ),
  );
  return own === -1 || other === -1 || Number(own) < Number(other);
}

/** Only upstream's documentation asks for this, in clustermgmt/cluster-upgrades/version-skew.md. */
export function* checkManagedClusters({ context, current, desired }: Subject): Generator<Finding> {
  const { cluster } = desired;
  const release = cluster.spec.eksaVersion;
  if (!isSelfManaged(desired) || !isNewer(release, current.cluster.spec.eksaVersion)) return;
  const behind = context.fleet.objects
    .ofType(EksaKind.cluster)
    .filter((other) => other !== current.cluster.object)
    .map((other) => {
      const { object, release } = eksaClusterView.read(other);
      return {
        object,
        release: readIf(eksaClusterView, documentFor(context, refTo(other))?.object).release ?? release,
      };
    })
    .filter((other) => minorsBetween(other.release, release) > 1)
    .map((other) => `${other.object.metadata.name} (${other.release})`);
  if (behind.length === 0) return;
  const message = `eksaVersion ${release} is more than one minor above ${listOf(behind)}, which EKS Anywhere does not support. Raise theirs first.`;
  yield warning('version-skew', message, placeOf(cluster, 'spec', 'eksaVersion'));
}

function missingManager({ cluster }: Specs, isFromFiles: boolean): Finding {
  const name = cluster.spec.managementCluster?.name;
  const place = placeOf(cluster, 'spec', 'managementCluster');
  if (isFromFiles) {
    const message = `The manager ${name} is not among the current files, so its release and tinkerbellIP were not compared.`;
    return note('manager-unchecked', message, place);
  }
  const message = `The manager ${name} was not found, and without it the controller applies nothing. Check that this is its cluster.`;
  return warning('manager-not-found', message, place);
}
