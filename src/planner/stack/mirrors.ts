import { EksaKind } from '../../kube/kinds.js';
import { isType, type ObjectRef } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import type { PlannedCluster } from '../../plan/cluster.js';
import type { Plan } from '../../plan/plan.js';
import { clusterOf, isClusterStep, type Step } from '../../plan/step.js';
import type { Artifact } from '../../plan/steps/base.js';
import type { PlanContext } from '../context.js';
import { documentFor } from '../scope.js';
import { findManagement, isInMirror, mirrored, readMirror, siteView } from './site.js';

/**
 * Says where a cluster with a registry mirror really fetches each image, and how to reach the mirrors that the steps
 * use. A step outside the clusters runs in the management cluster.
 */
export function withMirrors(
  context: PlanContext,
  steps: readonly Step[],
  clusters: readonly PlannedCluster[],
): Pick<Plan, 'steps' | 'mirrors'> {
  const mirrorIn = (ref: ObjectRef) => {
    const cluster = documentFor(context, ref)?.object ?? context.fleet.objects.get(ref);
    return cluster && isType(cluster, EksaKind.cluster) ? readMirror(siteView.read(cluster)) : undefined;
  };
  const byCluster = new Map(clusters.map((cluster) => [clusterKey(cluster), mirrorIn(cluster.object)]));
  const ofManagement = findManagement(context)?.desired.mirror;
  const mirrors: Plan['mirrors'] = {};
  const located = steps.map((step) => {
    const mirror = isClusterStep(step) ? byCluster.get(clusterKey(clusterOf(step))) : ofManagement;
    if (!mirror || !step.artifacts) return step;
    const artifacts = step.artifacts.map((artifact): Artifact => {
      const { type, reference } = artifact;
      const there = type === 'image' ? mirrored(reference, mirror) : reference;
      if (isInMirror(there.replace('oci://', ''), mirror)) mirrors[mirror.address] = mirror.access;
      return there === reference ? artifact : { ...artifact, mirror: there };
    });
    return { ...step, artifacts };
  });
  return { steps: located, mirrors: Object.keys(mirrors).length > 0 ? mirrors : undefined };
}
