import { clusterView, memberView } from '../../api/cluster-api.js';
import { Kind } from '../../kube/kinds.js';
import { isType, keyOf, objectName } from '../../kube/objects.js';
import { type Cluster, type ClusterId, clusterKey, groupsOf } from '../../model/cluster.js';
import type { Document } from '../../model/desired.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import { blocker } from '../../plan/finding.js';
import type { ClusterContribution } from '../../planner/change.js';
import type { PlanContext } from '../../planner/context.js';
import { editOf } from '../../planner/manifests/edits.js';
import { clusterNotFound, contributionOf, inCluster, type Outcome } from '../../planner/manifests/outcome.js';
import { templatesInUse } from '../../planner/manifests/templates.js';
import { documentsOf, placeIn, type Scope, scopeOf } from '../../planner/scope.js';
import { groupBy, isDefined, sortedBy, uniqueBy } from '../../support/collections.js';
import { checkCluster } from './checks.js';
import { planGroup } from './group.js';
import { clusterApi } from './manager.js';
import { type ClusterPlan, roundsOf } from './rounds.js';

/** The documents that describe one cluster. Any of them may be missing from the files. */
interface ClusterFiles extends ClusterId {
  live?: Cluster;
  cluster?: Document;
  infrastructure?: Document;
  controlPlane?: Document;
  workers: Document[];
}

/** Plans the clusters whose control plane and worker groups the user writes directly. */
export function planClusterApi(context: PlanContext): ClusterContribution {
  const scope = scopeOf(context);
  const refusals: Outcome[] = [];
  const plans = new Map<ClusterFiles, ClusterPlan>();
  for (const files of describedClusters(scope)) {
    const refused = refusal(scope, files);
    if (refused) refusals.push(refused);
    else plans.set(files, planEdits(scope, files));
  }
  const groups = [...plans.values()].flatMap((plan) => plan.groups.map(({ after }) => after.object));
  const inUse = templatesInUse(scope, groups);
  const outcomes = [...plans].map(([files, plan]) => planCluster(files, plan, inUse));
  return contributionOf(scope, [...refusals, ...outcomes], { steps: [], findings: [] });
}

/** The cluster that a Cluster's document describes, or that a worker group's belongs to. */
function clusterIdOf({ object }: Document): ClusterId {
  const { namespace = 'default', name } = object.metadata;
  return {
    namespace,
    name: isType(object, Kind.cluster) ? name : (memberView.read(object).clusterName ?? ''),
  };
}

function describedClusters(scope: Scope): ClusterFiles[] {
  const workers = sortedBy(
    documentsOf(scope, Kind.machineDeployment, Kind.machinePool),
    ({ object }) => object.metadata.name,
  );
  const workersByCluster = groupBy(workers, (document) => clusterKey(clusterIdOf(document)));
  // The files may hold nothing of a live cluster but its control plane, which does not name the cluster.
  const ids = [
    ...scope.fleet.clusters.values(),
    ...[...documentsOf(scope, Kind.cluster), ...workers].map(clusterIdOf),
  ];
  return sortedBy(uniqueBy(ids, clusterKey), clusterKey)
    .map((id) => filesOf(scope, id, workersByCluster.get(clusterKey(id))))
    .filter((files) => documentsIn(files).length > 0);
}

function filesOf(scope: Scope, { namespace, name }: ClusterId, workers: Document[] = []): ClusterFiles {
  const live = scope.fleet.clusters.get(clusterKey({ namespace, name }));
  const cluster = scope.documentFor({ ...Kind.cluster, namespace, name });
  const [written, stored] = [cluster, live].map((each) => each && clusterView.read(each.object));
  const infrastructure = scope.documentFor(written?.infrastructure ?? stored?.infrastructure);
  const controlPlane = scope.documentFor(written?.controlPlane ?? stored?.controlPlane);
  return { namespace, name, live, cluster, infrastructure, controlPlane, workers };
}

function documentsIn({ cluster, infrastructure, controlPlane, workers }: ClusterFiles): Document[] {
  return [cluster, infrastructure, controlPlane, ...workers].filter(isDefined);
}

/** Why this planner does not plan the cluster, if it does not. */
function refusal(scope: Scope, files: ClusterFiles): Outcome | undefined {
  const { live, cluster, name } = files;
  const documents = documentsIn(files);
  const generatedBy = (manager: string, source: string) => (document: Document) => {
    const message = `Cluster ${name} is run by ${manager}, so refit does not write ${objectName(document.object)}. Take it out of the files, and edit the cluster's ${source}.`;
    return blocker('object-generated', message, placeIn(document, '', name));
  };
  if (live?.manager.name === 'cluster-class' || (cluster && clusterView.read(cluster.object).topology)) {
    const generated = documents.filter((document) => document !== cluster);
    return { findings: generated.map(generatedBy('its ClusterClass', 'topology or class')) };
  }
  if (live?.source)
    return { findings: documents.map(generatedBy(live.manager.title, `${live.manager.title} spec`)) };
  if (live) return undefined;
  if (!cluster || !scope.allowCreate)
    return clusterNotFound(scope, files, placeIn(documents[0], 'metadata.name', name));
  const missing = (['controlPlane', 'infrastructure'] as const).filter((part) => !files[part]);
  const findings = missing.map((part) => {
    const path = clusterView.pathOf(cluster.object, part);
    const message = `To create ${name}, the files must hold the object that its ${path} names.`;
    return blocker('cluster-incomplete', message, placeIn(cluster, path, name));
  });
  return findings.length > 0 ? { findings } : undefined;
}

function planEdits(outer: Scope, files: ClusterFiles): ClusterPlan {
  const { live, name, controlPlane } = files;
  const gitOps = live && gitOpsToolOf(...[live, ...groupsOf(live)].map(({ object }) => object));
  const scope = { ...outer, gitOps };
  const groups = files.workers.map((document) => {
    const group = live?.workers.find(({ object }) => keyOf(object) === keyOf(document.object));
    return planGroup(scope, 'worker', document, group);
  });
  if (controlPlane) groups.unshift(planGroup(scope, 'control-plane', controlPlane, live?.controlPlane));
  const edits = [files.infrastructure, files.cluster]
    .filter(isDefined)
    .map((document) => editOf(scope, document));
  return { scope, name, live, edits, groups };
}

function planCluster(files: ClusterFiles, plan: ClusterPlan, inUse: ReadonlySet<string>): Outcome {
  const { live, name, namespace } = files;
  const gitOps = { gitOps: plan.scope.gitOps !== undefined, gitOpsTool: plan.scope.gitOps };
  const rounds = roundsOf(plan, inUse);
  const from = live?.controlPlane?.version;
  const to = plan.groups.find(({ role }) => role === 'control-plane')?.after.version ?? from;
  const object = { ...Kind.cluster, namespace, name };
  return {
    change: { name, namespace, manager: clusterApi, object, ...gitOps, from, to, live, rounds, needs: [] },
    kinds: {
      controlPlane: files.cluster && clusterView.read(files.cluster.object).controlPlane,
      bootstraps: new Map(plan.groups.map(({ after }) => [after.name, after.bootstrapTemplate])),
    },
    findings: inCluster(name, checkCluster(plan, rounds, placeIn(documentsIn(files)[0]))),
  };
}
