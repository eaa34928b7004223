import semver from 'semver';
import { Kind } from '../kube/kinds.js';
import type { KubeObject, ObjectRef } from '../kube/objects.js';
import { compareText, isDefined } from '../support/collections.js';
import { textAt } from '../support/json.js';
import type { Objects } from './objects.js';

/** In the order in which providers are upgraded. */
export const PROVIDER_TYPES = [
  'CoreProvider',
  'BootstrapProvider',
  'ControlPlaneProvider',
  'InfrastructureProvider',
  'IPAMProvider',
  'RuntimeExtensionProvider',
  'AddonProvider',
] as const;

export type ProviderType = (typeof PROVIDER_TYPES)[number];

/** clusterctl's word for each type: its flag, and the start of a provider's label. */
export const TYPE_WORDS = {
  CoreProvider: 'core',
  BootstrapProvider: 'bootstrap',
  ControlPlaneProvider: 'control-plane',
  InfrastructureProvider: 'infrastructure',
  IPAMProvider: 'ipam',
  RuntimeExtensionProvider: 'runtime-extension',
  AddonProvider: 'addon',
} as const satisfies Record<ProviderType, string>;

/** How clusterctl marks what it installs. refit keeps to it, so that either tool can follow the other. */
export const Clusterctl = {
  label: 'clusterctl.cluster.x-k8s.io',
  providerLabel: 'cluster.x-k8s.io/provider',
  coreLabel: 'clusterctl.cluster.x-k8s.io/core',
  certManagerVersion: 'cert-manager.clusterctl.cluster.x-k8s.io/version',
} as const;

/** Its namespace, its label, and its name among image overrides. */
export const CERT_MANAGER = 'cert-manager';

/** A name is not enough: `kubeadm` exists twice. */
export type ProviderId = { name: string; type: ProviderType };

export interface InstalledProvider extends ProviderId {
  namespace: string;
  version: string;
  /** Its entry in the inventory. */
  object: KubeObject;
}

export function providerTypeOf(text: string | undefined): ProviderType | undefined {
  return PROVIDER_TYPES.find((type) => type === text);
}

/** `cluster-api`, `bootstrap-kubeadm`. */
export function providerLabel({ name, type }: ProviderId): string {
  return type === 'CoreProvider' ? name : `${TYPE_WORDS[type]}-${name}`;
}

export function inventoryRef(provider: ProviderId & { namespace: string }): ObjectRef {
  return { ...Kind.provider, namespace: provider.namespace, name: providerLabel(provider) };
}

function readProvider(object: KubeObject): InstalledProvider | undefined {
  const name = textAt(object, 'providerName');
  const type = providerTypeOf(textAt(object, 'type'));
  const namespace = object.metadata.namespace ?? 'default';
  return name && type
    ? { name, type, namespace, version: textAt(object, 'version') ?? '', object }
    : undefined;
}

/** In upgrade order, and by name within a type. */
export function readInventory(objects: Objects): InstalledProvider[] {
  const rank = ({ type }: ProviderId) => PROVIDER_TYPES.indexOf(type);
  return objects
    .ofType(Kind.provider)
    .map(readProvider)
    .filter(isDefined)
    .sort(
      (a, b) => rank(a) - rank(b) || compareText(a.name, b.name) || compareText(a.namespace, b.namespace),
    );
}

/** A semantic version exactly as a tag would spell it. Such text is safe in a path and in a URL. */
export function isReleaseVersion(text: string): boolean {
  return /^v?\d[\w.+-]*$/.test(text) && semver.valid(text) !== null;
}
