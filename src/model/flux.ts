import type { KubeObject } from '../kube/objects.js';

const FLUX_LABELS = ['kustomize.toolkit.fluxcd.io/name', 'helm.toolkit.fluxcd.io/name'];

export function isOwnedByFlux(object: KubeObject | undefined): boolean {
  return FLUX_LABELS.some((label) => object?.metadata.labels?.[label] !== undefined);
}
