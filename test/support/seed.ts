import { EKSA_NAMESPACE, EksaKind, Kind } from '../../src/kube/kinds.js';
import { EksaAnnotation } from '../../src/kube/names.js';
import { isType, type KubeObject } from '../../src/kube/objects.js';
import { releaseObjectName } from '../../src/simulator/controllers/eks-anywhere/releases.js';
import { patched } from '../../src/simulator/store/content.js';
import type { Generation } from '../../src/simulator/upstream.js';
import { isDefined, unique } from '../../src/support/collections.js';
import { type JsonObject, textAt } from '../../src/support/json.js';
import { parseVersion } from '../../src/support/version.js';

export interface SeedOptions {
  clusterApi: Generation;
  /** Kubernetes minors that the made-up releases ship. Unless given, from two below those in use to three above. */
  minors?: string[];
  /** EKS Anywhere releases to install besides those that the clusters name. */
  eksaVersions?: string[];
}

const EKSA_API = `${EksaKind.cluster.group}/v1alpha1`;
const USUAL_RELEASE = { v1beta1: 'v0.23.0', v1beta2: 'v0.26.1' };

/** The images that EKS Anywhere's controller insists on finding in an EKS Distro release. */
const imagesOf = (kubeVersion: string) => ({
  'kube-apiserver': kubeVersion,
  'kube-proxy': kubeVersion,
  pause: kubeVersion,
  etcd: 'v3.5.21',
  coredns: 'v1.12.4',
  'aws-iam-authenticator': 'v0.7.4',
});

/** What the Bundles schema insists on. */
const PROVIDER = 'components controller kubeProxy metadata version';
const REQUIRED_BUNDLES = {
  bootstrap: PROVIDER,
  clusterAPI: PROVIDER,
  controlPlane: PROVIDER,
  etcdadmBootstrap: PROVIDER,
  etcdadmController: PROVIDER,
  bottlerocketHostContainers: 'admin control kubeadmBootstrap',
  certManager: 'acmesolver cainjector controller manifest startupapicheck webhook',
  cilium: 'cilium operator',
  docker: 'clusterTemplate components kubeProxy manager metadata version',
  eksa: 'cliTools clusterController components diagnosticCollector',
  flux: 'helmController kustomizeController notificationController sourceController',
  kindnetd: 'manifest',
  packageController: 'packageController tokenRefresher',
  vSphere: 'clusterAPIController clusterTemplate components kubeProxy kubeVip manager metadata version',
};

function emptyBundles(): JsonObject {
  const membersOf = (names: string) =>
    Object.fromEntries(names.split(' ').map((name) => [name, name === 'version' ? '' : {}]));
  return Object.fromEntries(
    Object.entries(REQUIRED_BUNDLES).map(([name, members]) => [name, membersOf(members)]),
  );
}

/** Each later release ships a later patch of every minor. */
export function releaseObjects(eksaVersion: string, number: number, minors: string[]): KubeObject[] {
  const metadata = (name: string) => ({ name, namespace: EKSA_NAMESPACE });
  const distributions = minors.map((minor) => {
    const channel = minor.replace('.', '-');
    return {
      minor,
      channel,
      kubeVersion: `v${minor}.${number}`,
      name: `kubernetes-${channel}-eks-${number}`,
    };
  });
  const versionsBundles = distributions.map(({ minor, ...eksD }) => ({
    ...emptyBundles(),
    kubeVersion: minor,
    eksD,
  }));
  const bundlesRef = { apiVersion: EKSA_API, ...metadata(`bundles-${number}`) };
  const provenance = {
    bundleManifestUrl: 'https://releases.example/bundles.yaml',
    gitCommit: '',
    releaseDate: '',
  };
  return [
    {
      apiVersion: EKSA_API,
      kind: EksaKind.bundles.kind,
      metadata: metadata(bundlesRef.name),
      spec: { number, cliMinVersion: eksaVersion, cliMaxVersion: eksaVersion, versionsBundles },
    },
    {
      apiVersion: EKSA_API,
      kind: EksaKind.release.kind,
      metadata: metadata(releaseObjectName(eksaVersion)),
      spec: { ...provenance, version: eksaVersion, bundlesRef },
    },
    ...distributions.map(({ name, channel, kubeVersion }) => {
      const assets = Object.entries(imagesOf(kubeVersion)).map(([program, version]) => ({
        name: `${program}-image`,
        image: { uri: `registry.example/kubernetes/${program}:${version}-eks-${channel}-${number}` },
      }));
      return {
        apiVersion: `${EksaKind.eksdRelease.group}/v1alpha1`,
        kind: EksaKind.eksdRelease.kind,
        metadata: metadata(name),
        spec: { channel, number },
        status: { components: [{ name: 'kubernetes', assets }] },
      };
    }),
  ];
}

function minorsAround(clusters: KubeObject[]): string[] {
  const inUse = clusters.map((cluster) => parseVersion(textAt(cluster, 'spec.kubernetesVersion'))?.minor);
  const minors = inUse.filter(isDefined).flatMap((minor) => [-2, -1, 0, 1, 2, 3].map((step) => minor + step));
  return unique(minors.sort((a, b) => a - b)).map((minor) => `1.${minor}`);
}

/** What `eksctl anywhere create cluster` adds to a Cluster. */
function asCreated(cluster: KubeObject, usualRelease: string): KubeObject {
  const { name } = cluster.metadata;
  const eksaVersion = textAt(cluster, 'spec.eksaVersion') ?? usualRelease;
  const manager = textAt(cluster, 'spec.managementCluster.name') ?? name;
  const annotations = { [EksaAnnotation.componentsVersion]: eksaVersion, ...cluster.metadata.annotations };
  return patched(cluster, {
    metadata: manager === name ? { annotations } : {},
    spec: {
      ...(!textAt(cluster, 'spec.bundlesRef.name') && { eksaVersion }),
      managementCluster: { name: manager },
    },
  });
}

/**
 * All that has to be in an empty management cluster for the controllers to grow these specs into running
 * clusters: their namespaces, made-up EKS Anywhere releases, and the specs themselves, in that order.
 */
export function seedObjects(specs: readonly KubeObject[], options: SeedOptions): KubeObject[] {
  const isCluster = (object: KubeObject) => isType(object, EksaKind.cluster);
  const clusters = specs
    .filter(isCluster)
    .map((cluster) => asCreated(cluster, USUAL_RELEASE[options.clusterApi]));
  const named = clusters.map((cluster) => textAt(cluster, 'spec.eksaVersion')).filter(isDefined);
  const releases = unique([...named, ...(options.eksaVersions ?? [])]).flatMap((version, index) =>
    releaseObjects(version, index + 1, options.minors ?? minorsAround(clusters)),
  );
  const objects = [...releases, ...specs.filter((object) => !isCluster(object)), ...clusters];
  const namespaces = unique(objects.map(({ metadata }) => metadata.namespace).filter(isDefined))
    .filter(
      (name) =>
        name !== 'default' &&
        !specs.some((spec) => isType(spec, Kind.namespace) && spec.metadata.name === name),
    )
    .map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
  return [...namespaces, ...objects];
}
