import { Kind } from '../../kube/kinds.js';
import { type KubeObject, objectName, refTo, typeKey } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { referencesOf } from '../../model/references.js';
import { blocker, type Finding, note } from '../../plan/finding.js';
import { groupBy, isDefined } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { documentsOf, placeIn, type Scope } from './scope.js';

/** Other parts of the planner answer for every kind in these groups. */
const OTHERS = ['anywhere.eks.amazonaws.com', 'refit.dev', Kind.provider.group];
const ROOTS = [Kind.cluster, Kind.clusterClass, Kind.machineDeployment, Kind.machinePool];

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

const byType = (documents: Iterable<Document>) => groupBy(documents, ({ object }) => typeKey(refTo(object)));

/** The kinds that refit writes when something refers to them. */
const REFERRED_TYPE = /(Template|ControlPlane|Cluster)\.\w+\.cluster\.x-k8s\.io$/;

/** Says which documents cannot be compared with the cluster, and which no planner acts on. */
export function* checkDocuments(scope: Scope): Generator<Finding> {
  const claimed = claimedDocuments(scope);
  for (const [type, [first]] of byType(claimed)) {
    if (!scope.snapshot.unreadable.includes(type)) continue;
    const message = `${type} could not be read, so the files cannot be compared with it. Grant list access and plan again.`;
    yield blocker('kind-unreadable', message, placeIn(first));
  }
  const unclaimed = scope.desired.documents.filter(
    (document) => !claimed.has(document) && !OTHERS.includes(refTo(document.object).group),
  );
  for (const [type, documents] of byType(unclaimed)) {
    const names = listOf(documents.map(({ object }) => objectName(refTo(object))).sort());
    const why = REFERRED_TYPE.test(type)
      ? 'no cluster, group or class in the files refers to that'
      : 'refit does not manage that kind. Apply it with kubectl';
    yield note('document-ignored', `${names} will not be written: ${why}.`, placeIn(documents[0]));
  }
}
