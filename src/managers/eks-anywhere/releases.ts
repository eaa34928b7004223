import semver from 'semver';
import { EksaKind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding, note } from '../../plan/finding.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { bundleFor, bundlesOf } from './objects.js';
import type { ClusterSpec } from './schema.js';
import {
  describeGroup,
  machinesOf,
  nameOf,
  nodeGroupsOf,
  placeOf,
  type Specs,
  type Subject,
} from './specs.js';
import { bundlesView } from './views.js';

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
