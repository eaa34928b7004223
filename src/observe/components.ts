import type { KubeObject } from '../kube/objects.js';
import { Mark } from '../model/marks.js';
import { Clusterctl } from '../model/provider.js';
import { HelmAnnotation } from '../model/stack.js';
import { type JsonObject, objectAt, objectsAt, valueAt } from '../support/json.js';

/** Those that tell who installed a component, and how far its upgrade has come. */
const KEPT_ANNOTATIONS: string[] = [
  ...Object.values(HelmAnnotation),
  Clusterctl.certManagerVersion,
  Mark.upgrading,
  Mark.release,
];

/** A part of the stack or of a provider, with this content in place of its own. */
export function withOnly({ apiVersion, kind, metadata }: KubeObject, content: JsonObject): KubeObject {
  const { name, namespace, uid, labels, generation } = metadata;
  const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => KEPT_ANNOTATIONS.includes(key));
  const annotations = kept.length > 0 ? Object.fromEntries(kept) : undefined;
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, labels, annotations, generation },
    ...content,
  };
}

/** Tinkerbell's CRDs belong to helm and carry clusterctl's label, so one form has to serve both planners. */
export function withoutSchemas(crd: KubeObject): KubeObject {
  const { group, names, scope } = objectAt(crd, 'spec') ?? {};
  const versions = objectsAt(crd, 'spec.versions').map(({ name, served, storage, subresources }) => ({
    name,
    served,
    storage,
    subresources,
  }));
  return withOnly(crd, {
    spec: { group, names, scope, versions },
    status: { storedVersions: valueAt(crd, 'status.storedVersions') },
  });
}
