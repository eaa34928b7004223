import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, type ObjectRef, objectName, refTo, typeKey } from '../../kube/objects.js';
import { referenceAt } from '../../model/api-versions.js';
import { slotsOf } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import { blocker, type Finding, note } from '../../plan/finding.js';
import { groupBy, isDefined } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { documentsOf, placeIn, type Scope } from './edits.js';
import { referencePaths } from './group.js';

/** Other parts of the planner answer for every kind in these groups. */
const OTHERS = ['anywhere.eks.amazonaws.com', 'refit.dev', Kind.provider.group];
const ROOTS = [Kind.cluster, Kind.clusterClass, Kind.machineDeployment, Kind.machinePool];

function referencesOf(object: KubeObject): (ObjectRef | undefined)[] {
  if (isType(object, Kind.clusterClass)) return slotsOf(object).map(({ template }) => template);
  const paths = isType(object, Kind.cluster)
    ? ['spec.controlPlaneRef', 'spec.infrastructureRef']
    : [...referencePaths(object, 'control-plane'), ...referencePaths(object, 'worker')];
  return paths.map((path) => referenceAt(object, path));
}

/** The Cluster API documents that are planned: clusters, groups and classes, and all that those refer to. */
function claimedDocuments(scope: Scope): Set<Document> {
  const referred = (object: KubeObject) => referencesOf(object).map(scope.documentFor).filter(isDefined);
  const claimed = new Set([
    ...documentsOf(scope, ...ROOTS),
    ...scope.fleet.objects.ofType(Kind.cluster).flatMap(referred),
  ]);
  // A Set's iteration takes in what is added on the way.
  for (const { object } of claimed) for (const document of referred(object)) claimed.add(document);
  return claimed;
}

/** Says which documents no planner acts on, and which cannot be compared with the cluster. */
export function checkDocuments(scope: Scope): Finding[] {
  const claimed = claimedDocuments(scope);
  const byType = (documents: Iterable<Document>) => [
    ...groupBy(documents, ({ object }) => typeKey(refTo(object))),
  ];
  const unreadable = byType(claimed)
    .filter(([type]) => scope.snapshot.unreadable.includes(type))
    .map(([type, [first]]) =>
      blocker(
        'kind-unreadable',
        `${type} could not be read, so the files cannot be compared with it. Grant list access and plan again.`,
        placeIn(first),
      ),
    );
  const unclaimed = scope.desired.documents.filter(
    (document) => !claimed.has(document) && !OTHERS.includes(refTo(document.object).group),
  );
  const ignored = byType(unclaimed).map(([type, documents]) => {
    const names = listOf(documents.map(({ object }) => objectName(refTo(object))).sort());
    const why = /(Template|ControlPlane|Cluster)\.\w+\.cluster\.x-k8s\.io$/.test(type)
      ? 'no cluster, group or class in the files refers to that'
      : 'refit does not manage that kind. Apply it with kubectl';
    return note('document-ignored', `${names} will not be written: ${why}.`, placeIn(documents[0]));
  });
  return [...unreadable, ...ignored];
}
