import type { KubeReader, ListOptions } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import { Clusterctl } from '../model/provider.js';
import { EKSA_CRD, OPERATOR_KINDS } from '../model/provider-components.js';
import { concealedSpec } from '../model/provider-settings.js';
import { CONTROLLER } from '../model/release.js';
import { isDefined } from '../support/collections.js';
import { textAt } from '../support/json.js';
import { withOnly, withoutSchemas } from './components.js';
import { Unreadable } from './lister.js';

const INSTALLED = { labelSelector: Clusterctl.label };

const LISTS: [ResourceType, ListOptions][] = [
  [Kind.provider, {}],
  [Kind.deployment, INSTALLED],
  [Kind.crd, INSTALLED],
  [Kind.namespace, INSTALLED],
  [Kind.crd, { fieldSelector: `metadata.name=${EKSA_CRD}`, metadataOnly: true }],
  [Kind.deployment, { namespace: CONTROLLER.namespace, fieldSelector: `metadata.name=${CONTROLLER.name}` }],
  ...OPERATOR_KINDS.map((kind): [ResourceType, ListOptions] => [kind, {}]),
];

/** Trims a provider's part for a snapshot, dropping schemas and any argument or variable that could be a secret. */
export function trimProviderObject(object: KubeObject): KubeObject {
  const { providerName, type, version, status } = object;
  if (isType(object, Kind.provider)) return withOnly(object, { providerName, type, version });
  const isInstalled = object.metadata.labels?.[Clusterctl.label] !== undefined;
  // One from an old spec file stays whole, to be compared with the new file's.
  if (isType(object, Kind.deployment) && (isInstalled || object.metadata.uid))
    return withOnly(object, { spec: concealedSpec(object), status });
  if (isType(object, Kind.crd) && (isInstalled || object.metadata.name === EKSA_CRD))
    return withoutSchemas(object);
  if (isType(object, Kind.namespace) && isInstalled) return withOnly(object, {});
  if (!OPERATOR_KINDS.some((kind) => isType(object, kind))) return object;
  return withOnly(object, { spec: { version: textAt(object, 'spec.version') } });
}

/** CRDs come with their schemas, several megabytes in all, so this is read only where providers matter. */
export async function observeProviders(api: KubeReader) {
  const unreadable = new Unreadable();
  const lists = LISTS.map(([kind, options]) =>
    unreadable.unlessForbidden(typeKey(kind), api.list(kind, options)),
  );
  const objects = (await Promise.all(lists)).filter(isDefined).flat().map(trimProviderObject);
  return { objects, unreadable: [...unreadable].sort() };
}
