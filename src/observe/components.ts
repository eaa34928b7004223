import { crdView } from '../api/kubernetes.js';
import type { KubeObject } from '../kube/objects.js';
import { Mark } from '../model/marks.js';
import { Clusterctl } from '../model/provider.js';
import { HelmAnnotation } from '../model/stack.js';
import { type JsonObject, objectAt, valueAt } from '../support/json.js';

/** The annotations that say who installed a component, and how far its upgrade has come. */
const KEPT_ANNOTATIONS: string[] = [
  ...Object.values(HelmAnnotation),
  Clusterctl.certManagerVersion,
  Mark.upgrading,
  Mark.release,
];

/** Trims a part of the stack or of a provider down to its identity and this content. */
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

/** Keeps what the stack's planner and the providers' planner need. Tinkerbell's CRDs are read by both. */
export function withoutSchemas(crd: KubeObject): KubeObject {
  const { group, names, scope } = objectAt(crd, 'spec') ?? {};
  const versions = crdView
    .readField(crd, 'versions')
    .map(({ written: { name, served, storage, subresources } }) => ({ name, served, storage, subresources }));
  return withOnly(crd, {
    spec: { group, names, scope, versions },
    status: { storedVersions: valueAt(crd, 'status.storedVersions') },
  });
}
