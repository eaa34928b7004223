import { controlPlaneView } from '../api/cluster-api.js';
import { Annotation } from '../kube/names.js';
import type { KubeObject } from '../kube/objects.js';
import { controlPlaneStrategy } from '../model/strategy.js';
import { numberAt, objectsAt } from '../support/json.js';

/** How a control plane is read until its profile says otherwise: by Cluster API's contract. */
export const CONTRACT = {
  view: controlPlaneView,
  strategyOf: controlPlaneStrategy,
};

/** For a status without `observedGeneration`. Newer conditions each have one. Older ones leave only a pause to go by. */
export function hasObservedByConditions(object: KubeObject): boolean {
  const { generation = 0, annotations = {} } = object.metadata;
  const seen = objectsAt(object, 'status.conditions').flatMap(
    (each) => numberAt(each, 'observedGeneration') ?? [],
  );
  return !(Annotation.paused in annotations) && (seen.length === 0 || Math.max(...seen) >= generation);
}
