import semver from 'semver';
import { crdView } from '../api/kubernetes.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject, ResourceType } from '../kube/objects.js';
import { annotationOf, Mark } from './marks.js';
import type { Objects } from './objects.js';
import { CERT_MANAGER, Clusterctl, PROVIDER_TYPES, type ProviderId, providerLabel } from './provider.js';

/** The kinds by which cluster-api-operator is told what to install. */
export const OPERATOR_KINDS: ResourceType[] = PROVIDER_TYPES.map((kind) => ({
  group: 'operator.cluster.x-k8s.io',
  kind,
}));

export const EKSA_CRD = 'clusters.anywhere.eks.amazonaws.com';

export interface CrdVersions {
  name: string;
  versions: string[];
  served: string[];
  storage: string;
  /** The versions in which etcd may hold objects. A CRD in a file has none. */
  stored: string[];
}

export function crdVersionsOf(crd: KubeObject): CrdVersions {
  const { versions, storedVersions } = crdView.read(crd);
  const names = (some: typeof versions) => some.map(({ name = '' }) => name);
  return {
    name: crd.metadata.name,
    versions: names(versions),
    served: names(versions.filter(({ isServed }) => isServed)),
    storage: names(versions.filter(({ isStorage }) => isStorage))[0] ?? '',
    stored: storedVersions,
  };
}

export function providerDeployments(objects: Objects, provider: ProviderId & { namespace: string }) {
  return objects
    .ofType(Kind.deployment)
    .filter(
      ({ metadata }) =>
        metadata.namespace === provider.namespace &&
        metadata.labels?.[Clusterctl.providerLabel] === providerLabel(provider),
    );
}

export interface CertManager {
  /** The lowest among its parts. */
  version: string;
  deployments: KubeObject[];
  crds: KubeObject[];
  /** An upgrade by refit was begun and not finished. */
  interrupted: boolean;
}

/** The version that clusterctl assumes for a part with no version annotation. */
const OLDEST_CERT_MANAGER = 'v0.11.0';

/** Returns undefined unless clusterctl installed it. */
export function readCertManager(objects: Objects): CertManager | undefined {
  const parts = (kind: ResourceType) =>
    objects.ofType(kind).filter(({ metadata }) => metadata.labels?.[Clusterctl.coreLabel] === CERT_MANAGER);
  const [deployments, crds] = [parts(Kind.deployment), parts(Kind.crd)];
  // A CRD that a later release dropped keeps its old version forever, so CRDs count only as a last resort.
  const current = [...parts(Kind.namespace), ...deployments];
  const [version] = (current.length > 0 ? current : crds)
    .map((part) => annotationOf(part, Clusterctl.certManagerVersion))
    .map((text) => (text && semver.valid(text) ? text : OLDEST_CERT_MANAGER))
    .sort(semver.compare);
  const namespace = objects.get({ ...Kind.namespace, name: CERT_MANAGER });
  const interrupted = annotationOf(namespace, Mark.upgrading) !== undefined;
  return version ? { version, deployments, crds, interrupted } : undefined;
}
