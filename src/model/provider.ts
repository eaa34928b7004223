import semver from 'semver';
import { text, view } from '../api/view.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject, ObjectRef } from '../kube/objects.js';
import { compareText, isDefined } from '../support/collections.js';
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

/** How clusterctl marks what it installs. refit does the same, so that either tool can follow the other. */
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

export const providerView = view({
  name: text('providerName'),
  type: text('type'),
  version: text('version'),
});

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
  const { name, version = '', ...fields } = providerView.read(object);
  const type = providerTypeOf(fields.type);
  const { namespace = 'default' } = object.metadata;
  return name && type ? { name, type, namespace, version, object } : undefined;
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

/** Whether this is a semantic version as written in a tag. Such text is safe in a path and in a URL. */
export function isReleaseVersion(text: string): boolean {
  return /^v?\d[\w.+-]*$/.test(text) && semver.valid(text) !== null;
}
