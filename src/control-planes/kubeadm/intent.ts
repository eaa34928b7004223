import { controlPlaneView } from '../../api/cluster-api.js';
import { clusterApiVersionOf } from '../../api/versions.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { readInventory } from '../../model/provider.js';
import type { JsonObject } from '../../support/json.js';
import { parseVersion } from '../../support/version.js';
import { kubeadmView, readSettings } from './views.js';

export const SKIP_KUBE_PROXY = 'controlplane.cluster.x-k8s.io/skip-kube-proxy';

/** What a KubeadmControlPlane asks of the kubeadm state in its cluster. */
export interface Intent {
  /** The Kubernetes version as it is written, and its numbers. */
  version: string;
  minor: number;
  patch?: number;
  /** Its `clusterConfiguration`. */
  settings?: JsonObject;
  skipsProxy: boolean;
  /** The minor of the Cluster API release whose controller acts on it: 10 for v1.10. */
  release: number;
}

/** An error that the controller would hit on every reconcile. The message says what is wrong and how to fix it. */
export class ReconcileFailure {
  constructor(readonly message: string) {}
}

export function installedRelease(objects: Objects): number | undefined {
  const provider = readInventory(objects).find(
    ({ type, name }) => type === 'ControlPlaneProvider' && name === 'kubeadm',
  );
  return parseVersion(provider?.version)?.minor;
}

/**
 * Guesses the Cluster API release. The API version tells 1.10 from 1.11, which is the only difference that can block
 * a plan. Within one API version, this picks a release that supports the Kubernetes version.
 */
function likelyRelease(controlPlane: KubeObject, minor: number): number {
  if (clusterApiVersionOf(controlPlane) === 'v1beta1') return minor < 22 ? 8 : 10;
  return minor < 36 ? 11 : 13;
}

export function intentOf(
  controlPlane: KubeObject,
  known: { release?: number; version?: string } = {},
): Intent {
  const version = known.version ?? controlPlaneView.read(controlPlane).version ?? '';
  const { minor = 0, patch } = parseVersion(version) ?? {};
  return {
    version: version.startsWith('v') ? version : `v${version}`,
    minor,
    patch,
    settings: kubeadmView.read(controlPlane).settings,
    skipsProxy: SKIP_KUBE_PROXY in (controlPlane.metadata.annotations ?? {}),
    release: known.release ?? likelyRelease(controlPlane, minor),
  };
}

/** By minor, the patch with which kubeadm moved to the new registry. */
const FIRST_IN_NEW_REGISTRY: Record<number, number> = { 22: 17, 23: 15, 24: 9, 25: 0 };

/** The image repository that the controller sets, if any. See `internal/util/kubeadm/kubeadm.go`, v1.7.1. */
export function repositoryOf({ settings, release, minor, patch }: Intent): string | undefined {
  const explicit = readSettings(settings).imageRepository;
  const first = FIRST_IN_NEW_REGISTRY[minor];
  if (explicit || release > 10 || first === undefined || patch === undefined) return explicit;
  return patch >= first ? 'registry.k8s.io' : 'k8s.gcr.io';
}

/** The tag of Kubernetes' own images. A tag cannot hold a `+`. */
export const tagOf = ({ version }: Intent) => version.replace(/[^\w.-]/g, '_');
