import { EksaKind } from '../../kube/kinds.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import type { PlanContext } from '../../planner/context.js';
import { documentsOf } from '../../planner/scope.js';
import { unique } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import { textAt } from '../../support/json.js';
import { count, listOf } from '../../support/words.js';

const managerOf = (cluster: KubeObject) =>
  textAt(cluster, 'spec.managementCluster.name') ?? cluster.metadata.name;

/** Each management cluster has hardware of its own, and one plan would pool the spares of all. */
export function requireOneManagementCluster(context: PlanContext): void {
  const { fleet, snapshot } = context;
  const documents = documentsOf(context, EksaKind.cluster);
  // Clusters that were found on one API server do share its hardware.
  if (!snapshot.assumed && documents.every(({ object }) => fleet.objects.get(refTo(object)))) return;
  const assumed = snapshot.assumed ? fleet.objects.ofType(EksaKind.cluster) : [];
  const managers = unique([...documents.map(({ object }) => object), ...assumed].map(managerOf));
  if (managers.length < 2) return;
  const message =
    `the files describe ${count(managers.length, 'management cluster')}: ${listOf(managers)}. ` +
    'Make a plan for each, from its own files. A workload cluster names its manager in spec.managementCluster.name.';
  const second = documents.find(({ object }) => managerOf(object) !== managers[0]);
  throw new RefitError('bad-input', message, { location: second?.locate(['spec', 'managementCluster']) });
}
