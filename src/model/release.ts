import semver from 'semver';
import { deploymentView } from '../api/kubernetes.js';
import { EKSA_NAMESPACE, EksaKind, Kind } from '../kube/kinds.js';
import { EksaAnnotation } from '../kube/names.js';
import { type KubeObject, type ObjectRef, objectName, refOf } from '../kube/objects.js';
import type { Finding } from '../plan/finding.js';
import { RefitError } from '../support/errors.js';
import { parseImage } from '../support/image.js';
import { annotationOf } from './marks.js';
import type { Objects } from './objects.js';
import { isReleaseVersion } from './provider.js';
import type { CrdVersions } from './provider-components.js';
import type { ProviderInputs, Release } from './provider-inputs.js';

export const CONTROLLER = refOf(Kind.deployment, EKSA_NAMESPACE, 'eksa-controller-manager');

/** By full Kubernetes version, the image that upgrades a node in place. */
export const UPGRADERS = refOf(Kind.configMap, EKSA_NAMESPACE, 'in-place-upgrade');

/** A file of a release. Its reference is a URL, or a path within the folder of downloads. */
export type PinnedFile = { reference: string; digest: string };

/** What a release of EKS Anywhere has for one minor of Kubernetes. */
export type Distribution = {
  minor: string;
  /** Of its EKS Distro Release. */
  name: string;
  /** Such as `v1.31.14-eks-1-31-47`. */
  version: string;
  /** The image that upgrades a node in place. */
  upgrader?: string;
  file: PinnedFile;
};

/** A release as it was fetched. It holds no secret. */
export interface FetchedRelease {
  bundles: KubeObject;
  bundlesFile: PinnedFile;
  /** The EKSARelease that leads from the version to the Bundles. */
  record: KubeObject;
  distributions: (Distribution & { object: KubeObject })[];
  /** The files with EKS Distro's CRD. */
  definitions: PinnedFile[];
  controller: Release;
  /** The installed controller's manifest, if it could be fetched. */
  shipped?: Release;
  /** Those of the controller's CRDs that the cluster has, and how their fields change. Absent without a cluster to ask. */
  crds?: (CrdVersions & { added: string[]; removed: string[] })[];
  providers: ProviderInputs;
}

/** All that the planner needs from outside the cluster to install a release. */
export interface ReleaseInputs {
  version: string;
  /** Absent if there are faults, or if the cluster rules this version out. */
  fetched?: FetchedRelease;
  faults: Finding[];
}

/** Takes the version with or without its `v`. */
export function parseReleaseVersion(text: string): string {
  const version = text.trim().replace(/^v?/i, 'v');
  if (isReleaseVersion(version)) return version;
  throw new RefitError('usage', `--release ${JSON.stringify(text)} is not a version of the form v0.25.3.`);
}

/** See `GenerateEKSAReleaseName` in release/api/v1alpha1/eksarelease.go. */
export function recordRef(version: string): ObjectRef {
  const suffix = version.replaceAll('+', '-plus-').replaceAll('.', '-');
  return refOf(EksaKind.release, EKSA_NAMESPACE, `eksa-${suffix}`);
}

export const distributionRef = (name: string) => refOf(EksaKind.eksdRelease, EKSA_NAMESPACE, name);

/** The entries that a release adds to `UPGRADERS`. */
export const upgradersOf = (distributions: readonly Distribution[]) =>
  distributions.flatMap(({ version, upgrader }) => (upgrader ? [[version, upgrader]] : []));

function controllerImages(deployment: KubeObject | undefined): string[] {
  return deployment ? deploymentView.read(deployment).containers.flatMap(({ image }) => image ?? []) : [];
}

/** The release that the controller's image is tagged with, as in `v0.25.3-eks-a-123`. */
export function runningRelease(objects: Objects): string | undefined {
  const [image = ''] = controllerImages(objects.get(CONTROLLER));
  const [, version] = /^(v[\d.]+)-eks-a-\d+$/.exec(parseImage(image)?.tag ?? '') ?? [];
  return semver.valid(version) ? version : undefined;
}

/** What a cluster has once a release is installed. */
export interface InstalledRelease {
  version: string;
  /** The management cluster. */
  manager: ObjectRef;
  images: string[];
  objects: ObjectRef[];
}

/** What is still to be done. The planner and the step's handler both go by this. */
export function lackingOf({ version, manager, images, objects }: InstalledRelease, live: Objects): string[] {
  const running = controllerImages(live.get(CONTROLLER));
  const isRecorded = annotationOf(live.get(manager), EksaAnnotation.componentsVersion) === version;
  return [
    ...(isRecorded ? [] : [`the management components are not recorded as ${version}`]),
    ...(images.every((image) => running.includes(image)) ? [] : ['the controller runs another image']),
    ...objects.filter((ref) => !live.get(ref)).map((ref) => `${objectName(ref)} is missing`),
  ];
}
