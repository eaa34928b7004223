import { type KubeObject, refTo } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import type { Precondition } from '../../plan/precondition.js';
import { isDefined, unique } from '../../support/collections.js';
import type { Scope } from '../scope.js';

/** A round is stale once somebody pauses its cluster, or changes an object that it rests on and does not write. */
export function preconditionsOf(
  { fleet }: Scope,
  cluster: Cluster | undefined,
  restsOn: (KubeObject | undefined)[],
): Precondition[] {
  const live = restsOn.map((object) => object && fleet.objects.get(refTo(object))).filter(isDefined);
  const unchanged = unique(live).map(
    (object): Precondition => ({ check: 'content', object: refTo(object), expected: { spec: object.spec } }),
  );
  if (!cluster) return unchanged;
  return [
    { check: 'not-paused', cluster: { namespace: cluster.namespace, name: cluster.name } },
    ...unchanged,
  ];
}
