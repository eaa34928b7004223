import { clusterApiSpecs, type KnownSpec } from '../../api/specs/cluster-api.js';
import { type ResourceType, typeKey } from '../../kube/objects.js';
import type { Snapshot } from '../../model/snapshot.js';
import { UPSTREAMS } from '../../model/upstreams.js';
import type { JsonObject } from '../../support/json.js';
import { memoized } from '../../support/memoized.js';

const specsIn = memoized((version): KnownSpec[] => [
  ...(version === 'v1beta1' || version === 'v1beta2' ? clusterApiSpecs(version) : []),
  ...UPSTREAMS.flatMap((upstream) => upstream.knownSpecs?.(version) ?? []),
]);

/** The schema that the cluster's CRD gives a kind's spec, in that version. */
export function liveSpec(schemas: Snapshot['schemas'], type: ResourceType): JsonObject | undefined {
  return schemas?.[typeKey(type)]?.[type.version ?? ''];
}

/** The fields that refit itself knows a kind's spec to have, for where no CRD says. */
export function knownSpec(type: ResourceType): JsonObject | undefined {
  return specsIn(type.version ?? '').find(([each]) => typeKey(each) === typeKey(type))?.[1];
}

export function knownVersions(type: ResourceType): string[] {
  return ['v1alpha1', 'v1beta1', 'v1beta2'].filter((version) => knownSpec({ ...type, version }));
}
