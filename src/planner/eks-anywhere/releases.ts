import semver from 'semver';
import { EKSA_NAMESPACE, Kind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { isDefined, unique } from '../../support/collections.js';
import { type JsonObject, objectAt, objectsAt, sameJson, textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { ClusterSpec } from './schema.js';
import { isSelfManaged, nameOf, nodeGroupsOf, placeOf, type Specs } from './specs.js';

const INSTALL_COMMAND = '`eksctl anywhere upgrade management-components`';

function bundlesOf({ eksaVersion, bundlesRef }: ClusterSpec, objects: Objects): KubeObject | undefined {
  const releaseName = `eksa-${eksaVersion?.replaceAll('+', '-plus-').replaceAll('.', '-')}`;
  const release = objects.get({ ...Kind.eksaRelease, namespace: EKSA_NAMESPACE, name: releaseName });
  const ref = bundlesRef ?? objectAt(release, 'spec.bundlesRef');
  const [name, namespace = EKSA_NAMESPACE] = [textAt(ref, 'name'), textAt(ref, 'namespace')];
  return name === undefined ? undefined : objects.get({ ...Kind.bundles, namespace, name });
}

function entryFor(bundles: KubeObject | undefined, minor: string): JsonObject | undefined {
  return objectsAt(bundles, 'spec.versionsBundles').find((entry) => entry.kubeVersion === minor);
}

/** The version that the controller gives to machines of that minor, such as `v1.31.14-eks-1-31-47`. */
export function fullVersion(spec: ClusterSpec, minor: string, objects: Objects): string | undefined {
  const distribution = objectAt(entryFor(bundlesOf(spec, objects), minor), 'eksD');
  const [name, kubeVersion, channel] = ['name', 'kubeVersion', 'channel'].map((key) =>
    textAt(distribution, key),
  );
  if (!name) return undefined;
  const apiServer = objectsAt(
    objects.get({ ...Kind.eksdRelease, namespace: EKSA_NAMESPACE, name }),
    'status.components',
  )
    .flatMap((component) => objectsAt(component, 'assets'))
    .find((asset) => asset.name === 'kube-apiserver-image');
  const tag = textAt(apiServer, 'image.uri')?.split(':').at(-1);
  return tag ?? (kubeVersion && channel && `${kubeVersion}-eks-${channel}-${name.split('-').at(-1)}`);
}

/** Two spellings of one release, such as a `bundlesRef` giving way to its `eksaVersion`, are no change. */
export function releaseChanges(before: ClusterSpec, after: ClusterSpec, objects: Objects): boolean {
  if (before.eksaVersion === after.eksaVersion && sameJson(before.bundlesRef, after.bundlesRef)) return false;
  const bundles = bundlesOf(before, objects);
  return bundles === undefined || bundles !== bundlesOf(after, objects);
}

/** The Cluster that runs the controller for this one, which may be itself. */
function managerOf(specs: Specs, objects: Objects): KubeObject | undefined {
  const { spec, object } = specs.cluster;
  const namesakes = objects
    .ofType(Kind.eksaCluster)
    .filter(({ metadata }) => metadata.name === spec.managementCluster?.name);
  return namesakes.find(({ metadata }) => metadata.namespace === object.metadata.namespace) ?? namesakes[0];
}

/** The release of the running controller and webhooks. It can be ahead of every cluster's own. */
export function controllerVersion(current: Specs, objects: Objects): string | undefined {
  const manager = managerOf(current, objects);
  const candidates = [
    annotationOf(manager, Annotation.eksaComponentsVersion),
    textAt(manager, 'spec.eksaVersion'),
    current.cluster.spec.eksaVersion,
  ];
  return candidates.find((version) => semver.valid(version));
}

export function isNewer(version: string | undefined, than: string | undefined): boolean {
  const [a, b] = [semver.parse(version), semver.parse(than)];
  return a !== null && b !== null && a.compare(b) > 0;
}

/** Whether the release is installed, and has every minor that these rounds pass through. */
export function* checkRelease(specs: Specs, objects: Objects): Generator<Finding> {
  const { cluster } = specs;
  const { eksaVersion, bundlesRef } = cluster.spec;
  const release = eksaVersion ?? bundlesRef?.name;
  if (release === undefined || objects.ofType(Kind.bundles).length === 0) {
    const message =
      'No EKS Anywhere release could be read, so versions are compared by minor. It was not checked that the ' +
      'release is installed and supports them. A plan against the live cluster checks both.';
    yield note('release-unchecked', message, { object: nameOf(cluster) });
    return;
  }
  const bundles = bundlesOf(cluster.spec, objects);
  if (!bundles) {
    const message = `EKS Anywhere ${release} is not installed on the management cluster. Run ${INSTALL_COMMAND} with that release's CLI, then plan again.`;
    yield blocker('release-not-installed', message, placeOf(cluster, 'spec', 'eksaVersion'));
    return;
  }
  const offered = objectsAt(bundles, 'spec.versionsBundles').map((entry) => textAt(entry, 'kubeVersion'));
  for (const minor of unique(nodeGroupsOf(specs).map((group) => group.minor))) {
    if (offered.includes(minor)) continue;
    const message =
      `EKS Anywhere ${release} has no Kubernetes ${minor}; it has ${listOf(offered.filter(isDefined))}. ` +
      `Install a release that has it with ${INSTALL_COMMAND}, and set eksaVersion to that release.`;
    yield blocker('version-not-installed', message, placeOf(cluster, 'spec', 'kubernetesVersion'));
  }
}

/** The controller compares a managed cluster with its manager only after the write has been accepted. */
export function* checkAgainstManager(specs: Specs, objects: Objects, assumed: boolean): Generator<Finding> {
  if (isSelfManaged(specs)) return;
  const { cluster, datacenter } = specs;
  const name = cluster.spec.managementCluster?.name;
  const manager = managerOf(specs, objects);
  if (!manager) {
    const place = placeOf(cluster, 'spec', 'managementCluster');
    yield assumed
      ? note(
          'manager-unchecked',
          `The manager ${name} is not among the current files, so its release and tinkerbellIP were not compared.`,
          place,
        )
      : warning(
          'manager-not-found',
          `The manager ${name} was not found, and without it the controller applies nothing. Check that this is its cluster.`,
          place,
        );
    return;
  }
  const ceiling = textAt(manager, 'spec.eksaVersion');
  if (isNewer(cluster.spec.eksaVersion, ceiling)) {
    const message = `eksaVersion ${cluster.spec.eksaVersion} is ahead of the manager ${name}, which is at ${ceiling}. Upgrade the manager first, in a plan of its own.`;
    yield blocker('version-skew', message, placeOf(cluster, 'spec', 'eksaVersion'));
  }
  const { namespace } = manager.metadata;
  const shared = objects.get({
    ...Kind.datacenterConfig,
    namespace,
    name: textAt(manager, 'spec.datacenterRef.name') ?? '',
  });
  const address = textAt(shared, 'spec.tinkerbellIP');
  if (address && address !== datacenter.spec.tinkerbellIP) {
    const message = `tinkerbellIP must be ${address}, the same as that of the manager ${name}.`;
    yield blocker('spec-invalid', message, placeOf(datacenter, 'spec', 'tinkerbellIP'));
  }
}
