// Mirrors `pkg/cluster/fetch.go` in EKS Anywhere.
import { EKSA_NAMESPACE, EksaKind } from '../../../kube/kinds.js';
import { EksaAnnotation } from '../../../kube/names.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { objectsAt, textAt } from '../../../support/json.js';
import { minorOf } from '../../../support/version.js';
import { Index, type Reader } from '../../engine/cache.js';
import { ReconcileError } from '../../engine/pass.js';
import { versionOf, versionRank } from '../../upstream.js';
import { Failure, liveControlPlane, liveDeployments } from './spec.js';

/** The EKS Anywhere release that a cluster asks for. */
export interface Release {
  name: string;
  /** The full Kubernetes version that it ships for a minor. */
  versionOf(minor: string): string;
}

export function releaseObjectName(eksaVersion: string): string {
  return `eksa-${eksaVersion.replaceAll('+', '-plus-').replaceAll('.', '-')}`;
}

/** The running controller's version is noted on the management cluster. Without that note it is taken to be recent. */
export function isControllerBefore(version: string, reader: Reader): boolean {
  return reader.find(Index.all(EksaKind.cluster)).some((cluster) => {
    const running = annotationOf(cluster, EksaAnnotation.componentsVersion);
    return running !== undefined && versionRank(running) < versionRank(version);
  });
}

function eksaVersionOf(cluster: KubeObject, reader: Reader): string | undefined {
  const name = textAt(cluster, 'spec.managementCluster.name') ?? '';
  const [manager] = reader.find(Index.eksaClusterOf({ namespace: EKSA_NAMESPACE, name }));
  return textAt(cluster, 'spec.eksaVersion') ?? textAt(manager, 'spec.eksaVersion');
}

/** See `BundlesForCluster`. */
function bundlesOf(cluster: KubeObject, eksaVersion: string | undefined, reader: Reader) {
  const release = refOf(EksaKind.release, EKSA_NAMESPACE, releaseObjectName(eksaVersion ?? ''));
  const holder = textAt(cluster, 'spec.bundlesRef.name') ? cluster : reader.get(release);
  if (!holder && !eksaVersion) return undefined;
  const name = textAt(holder, 'spec.bundlesRef.name') ?? '';
  const bundles = reader.get(refOf(EksaKind.bundles, textAt(holder, 'spec.bundlesRef.namespace'), name));
  if (bundles || reader.find(Index.all(EksaKind.bundles)).length === 0) return bundles;
  throw new Failure(
    holder ? 'BundleNotFoundForCluster' : 'EksaVersionInvalid',
    'its release is not installed',
  );
}

function shippedVersion(bundles: KubeObject, minor: string, reader: Reader): string {
  const entry = objectsAt(bundles, 'spec.versionsBundles').find(({ kubeVersion }) => kubeVersion === minor);
  if (!entry)
    throw new ReconcileError(`kubernetes version ${minor} is not supported by ${bundles.metadata.name}`);
  const name = textAt(entry, 'eksD.name') ?? '';
  const distribution = reader.get({ ...EksaKind.eksdRelease, namespace: EKSA_NAMESPACE, name });
  const apiServer = objectsAt(distribution, 'status.components')
    .flatMap((component) => objectsAt(component, 'assets'))
    .find((asset) => asset.name === 'kube-apiserver-image');
  const fromBundles = `${textAt(entry, 'eksD.kubeVersion')}-eks-${textAt(entry, 'eksD.channel')}-${name.split('-').at(-1)}`;
  return textAt(apiServer, 'image.uri')?.split(':').at(-1) ?? fromBundles;
}

/** With no Bundles to go by, a minor that is in use keeps its version, and another gets a made-up one. */
function assumedVersion(cluster: KubeObject, minor: string, reader: Reader): string {
  const inUse = [liveControlPlane(cluster, reader), ...liveDeployments(cluster, reader)].map(versionOf);
  return (
    inUse.find((version) => version && minorOf(version) === minor) ??
    `v${minor}.0-eks-${minor.replace('.', '-')}-1`
  );
}

export function releaseOf(cluster: KubeObject, reader: Reader): Release {
  const eksaVersion = eksaVersionOf(cluster, reader);
  const bundles = bundlesOf(cluster, eksaVersion, reader);
  return {
    name: bundles?.metadata.name ?? eksaVersion ?? 'assumed',
    versionOf: (minor) =>
      bundles ? shippedVersion(bundles, minor, reader) : assumedVersion(cluster, minor, reader),
  };
}
