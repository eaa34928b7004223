import { controlPlaneView } from '../../api/cluster-api.js';
import { clusterApiVersionOf } from '../../api/versions.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { readInventory } from '../../model/provider.js';
import { type JsonObject, objectAt, textAt } from '../../support/json.js';
import { parseVersion } from '../../support/version.js';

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

/** The controller would fail here, and again on every pass. Says what is wrong and what would mend it. */
export class Wedge {
  constructor(readonly message: string) {}
}

export function installedRelease(objects: Objects): number | undefined {
  const provider = readInventory(objects).find(
    ({ type, name }) => type === 'ControlPlaneProvider' && name === 'kubeadm',
  );
  return parseVersion(provider?.version)?.minor;
}

/**
 * The API generation tells 1.10 from 1.11, and everything that can block a plan turns on that line.
 * Within a generation this is a release that serves the Kubernetes version.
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
    settings: objectAt(controlPlane, 'spec.kubeadmConfigSpec.clusterConfiguration'),
    skipsProxy: SKIP_KUBE_PROXY in (controlPlane.metadata.annotations ?? {}),
    release: known.release ?? likelyRelease(controlPlane, minor),
  };
}

/** By minor, the patch with which kubeadm moved to the new registry. */
const FIRST_IN_NEW_REGISTRY: Record<number, number> = { 22: 17, 23: 15, 24: 9, 25: 0 };

/** Nothing when images stay in the repository that they are in. */
export function repositoryOf({ settings, release, minor, patch }: Intent): string | undefined {
  const explicit = textAt(settings, 'imageRepository');
  const first = FIRST_IN_NEW_REGISTRY[minor];
  if (explicit || release > 10 || first === undefined || patch === undefined) return explicit;
  return patch >= first ? 'registry.k8s.io' : 'k8s.gcr.io';
}
