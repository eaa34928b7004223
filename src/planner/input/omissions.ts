// Findings for what the user may expect to be part of the plan, but is not.

import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, keyOf, objectName, refTo } from '../../kube/objects.js';
import { SOURCE_APIS } from '../../managers/registry.js';
import { type Cluster, describedBy, groupsOf } from '../../model/cluster.js';
import { type Desired, type Document, faultInRepeat } from '../../model/desired.js';
import { type GitOpsTool, gitOpsOwnerOf, isKeptFromPruning } from '../../model/gitops.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { Step } from '../../plan/step.js';
import { isRollout } from '../../plan/step-traits.js';
import { isDefined, uniqueBy } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import { policyDocuments } from '../schedule/policy.js';
import { documentFor } from '../scope.js';
import { partsOf } from './documents.js';

/** What the files hold that was skipped when they were read. */
export function checkUnread({ repeatedKeys = [], unlisted = [] }: Desired): Finding[] {
  const notBuilt =
    'This file has cluster objects, and the kustomization above it does not use it, so it is not part of the plan. ' +
    'List it there, or give it or its own kustomization with -f.';
  return [
    ...repeatedKeys.map((each) => blocker('key-repeated', faultInRepeat(each), { location: each.later })),
    ...unlisted.map((file) => warning('file-unlisted', notBuilt, { location: { file } })),
  ];
}

const KEPT_APART = SOURCE_APIS.flatMap(({ keptApart }) => keptApart);

/** refit leaves alone what the files lack, but a GitOps tool that prunes deletes it. Groups have their own check. */
export function checkPruned(context: PlanContext, documents: Iterable<Document>): Finding[] {
  const { objects, clusters } = context.fleet;
  const clusterOfGroup = new Map(
    [...clusters.values()].flatMap((cluster) =>
      groupsOf(cluster).map(({ object }) => [keyOf(object), cluster.object]),
    ),
  );
  const neededBy = (object: KubeObject) =>
    [clusterOfGroup.get(keyOf(object)), ...partsOf(object, objects).map((ref) => objects.get(ref))]
      .filter(isDefined)
      .filter(
        (needed) => !clusterOfGroup.has(keyOf(needed)) && !KEPT_APART.some((kind) => isType(needed, kind)),
      );

  const findings = [...documents].flatMap(({ object }) => {
    const live = objects.get(refTo(object));
    const owner = live && gitOpsOwnerOf(live);
    if (!owner) return [];
    return neededBy(object)
      .filter((needed) => !documentFor(context, refTo(needed)))
      .filter((needed) => sameJson(gitOpsOwnerOf(needed), owner) && !isKeptFromPruning(needed))
      .map((needed) => dropped(needed, owner.tool));
  });
  return uniqueBy(findings, ({ message }) => message);
}

function dropped(needed: KubeObject, tool: GitOpsTool): Finding {
  const object = objectName(needed);
  const isCluster = isType(needed, Kind.cluster);
  const loss = isCluster ? 'the whole cluster' : 'it while it is in use';
  const message = `The files do not describe ${object}, which ${tool} applies along with them. If it prunes, the merge deletes ${loss}. Give refit all of the cluster's files.`;
  return (isCluster ? blocker : warning)('gitops-object-dropped', message, { object });
}

/** Between old files and new, a cluster that is gone may have been deleted, or only not given. */
export function checkClustersLeftOut(context: PlanContext, steps: readonly Step[]): Finding[] {
  const { desired, fleet, snapshot } = context;
  // A policy alone can roll nodes only with --replace, and then it does not stand for the new files.
  const specs = desired.documents.length - (steps.some(isRollout) ? policyDocuments(desired).length : 0);
  if (!snapshot.assumed || specs === 0) return [];
  const absent = [...fleet.clusters.values()].filter(
    (cluster) => !documentFor(context, refTo(describedBy(cluster))),
  );
  if (absent.length === 0) return [];
  const isUnderGitOps = (cluster: Cluster) =>
    gitOpsOwnerOf(describedBy(cluster)) ?? cluster.source?.namesGitOps;
  const names = listOf(absent.map((cluster) => objectName(describedBy(cluster))));
  const message = `Only the old files have ${names}. refit never deletes a cluster, but a GitOps tool that prunes does.`;
  return [(absent.some(isUnderGitOps) ? warning : note)('cluster-left-alone', message)];
}
