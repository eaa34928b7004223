import { Kind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, objectName, refTo } from '../../kube/objects.js';
import { referenceAt } from '../../model/api-versions.js';
import { type Cluster, type ClusterId, clusterKey, groupsOf } from '../../model/cluster.js';
import type { Document } from '../../model/desired.js';
import { isOwnedByFlux } from '../../model/flux.js';
import { groupLabel } from '../../model/group.js';
import { blocker, type Finding, note } from '../../plan/finding.js';
import { groupBy, isDefined, sortedBy } from '../../support/collections.js';
import { objectAt, textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import {
  type ClusterChange,
  type ClusterContribution,
  type GroupChange,
  type Round,
  unchangedGroup,
} from '../change.js';
import type { PlanContext } from '../context.js';
import {
  checkClusterWide,
  checkGroup,
  checkImmutable,
  checkPaceable,
  checkPaused,
  clusterNotFound,
  ifCountable,
} from './checks.js';
import { distinctFindings, documentsOf, editOf, placeIn, type Scope, scopeOf } from './edits.js';
import { checkOneMerge, checkTemplatesCommitted } from './gitops.js';
import { type GroupPlan, planGroup } from './group.js';
import { type ClusterPlan, roundsOf, undescribedGroups } from './rounds.js';
import { checkDocuments } from './unclaimed.js';
import { checkVersions, type VersionPlan } from './versions.js';

/** The documents that describe one cluster. Any of them may be missing from the files. */
interface ClusterFiles extends ClusterId {
  live?: Cluster;
  cluster?: Document;
  infrastructure?: Document;
  controlPlane?: Document;
  workers: Document[];
}

type Outcome = { change?: ClusterChange; findings: Finding[] };

/** What the files do to one cluster's objects, before that is cut into rounds. */
type Draft = Pick<ClusterPlan, 'edits' | 'groups'> & { scope: Scope; files: ClusterFiles };

/** Plans the clusters whose control plane and worker groups the user writes directly. */
export function planClusterApi(context: PlanContext): ClusterContribution {
  const scope = scopeOf(context);
  const drafts = describedClusters(scope).map((files) => refusal(scope, files) ?? draftOf(scope, files));
  const allGroups = drafts.flatMap((draft) => ('groups' in draft ? draft.groups : []));
  const outcomes = drafts.map((draft) => ('groups' in draft ? planCluster(draft, allGroups) : draft));
  return ifCountable({
    steps: [],
    clusters: outcomes.flatMap(({ change }) => change ?? []),
    findings: distinctFindings([...outcomes.flatMap(({ findings }) => findings), ...checkDocuments(scope)]),
  });
}

function describedClusters(scope: Scope): ClusterFiles[] {
  const idOf = ({ metadata }: KubeObject, name = metadata.name) => ({
    namespace: metadata.namespace ?? 'default',
    name,
  });
  const ownerOf = ({ object }: Document) => idOf(object, textAt(object, 'spec.clusterName') ?? '');
  const workerDocuments = sortedBy(
    documentsOf(scope, Kind.machineDeployment, Kind.machinePool),
    ({ object }) => object.metadata.name,
  );
  const workers = groupBy(workerDocuments, (document) => clusterKey(ownerOf(document)));
  const ids = [
    ...scope.fleet.clusters.values(),
    ...documentsOf(scope, Kind.cluster).map(({ object }) => idOf(object)),
    ...workerDocuments.map(ownerOf),
  ];
  return sortedBy(new Map(ids.map((id) => [clusterKey(id), id])).values(), clusterKey)
    .map(({ namespace, name }): ClusterFiles => {
      const live = scope.fleet.clusters.get(clusterKey({ namespace, name }));
      const cluster = scope.documentFor({ ...Kind.cluster, namespace, name });
      const referred = (path: string) =>
        scope.documentFor(
          [cluster?.object, live?.object]
            .filter(isDefined)
            .map((object) => referenceAt(object, path))
            .find(isDefined),
        );
      return {
        namespace,
        name,
        live,
        cluster,
        infrastructure: referred('spec.infrastructureRef'),
        controlPlane: referred('spec.controlPlaneRef'),
        workers: workers.get(clusterKey({ namespace, name })) ?? [],
      };
    })
    .filter((files) => documentsIn(files).length > 0);
}

function documentsIn({ cluster, infrastructure, controlPlane, workers }: ClusterFiles): Document[] {
  return [cluster, infrastructure, controlPlane, ...workers].filter(isDefined);
}

/** Why this planner does not plan the cluster, if it does not. */
function refusal(scope: Scope, files: ClusterFiles): Outcome | undefined {
  const { live, cluster, name } = files;
  const documents = documentsIn(files);
  const place = placeIn(documents[0], 'metadata.name', name);
  const hasTopology =
    live?.manager === 'cluster-class' || objectAt(cluster?.object, 'spec.topology') !== undefined;
  if (hasTopology || live?.manager === 'eks-anywhere') {
    const [manager, source] = hasTopology
      ? ['its ClusterClass', 'topology or class']
      : ['EKS Anywhere', 'EKS Anywhere spec'];
    const generated = documents.filter((document) => !hasTopology || document !== cluster);
    const findings = generated.map((document) => {
      const message = `Cluster ${name} is run by ${manager}, so refit does not write ${objectName(refTo(document.object))}. Take it out of the files, and edit the cluster's ${source}.`;
      return blocker('object-generated', message, placeIn(document, '', name));
    });
    return { findings };
  }
  if (live) return undefined;
  if (!cluster || !scope.allowCreate) return { findings: [clusterNotFound(scope, files, place)] };
  const missing = [
    !files.controlPlane && 'spec.controlPlaneRef',
    !files.infrastructure && 'spec.infrastructureRef',
  ];
  const findings = missing
    .filter((path) => path !== false)
    .map((path) =>
      blocker(
        'cluster-incomplete',
        `To create ${name}, the files must hold the object that its ${path} names.`,
        placeIn(cluster, path, name),
      ),
    );
  return findings.length > 0 ? { findings } : undefined;
}

function draftOf(outer: Scope, files: ClusterFiles): Draft {
  const { live, name } = files;
  const liveGroups = live ? groupsOf(live) : [];
  const gitOps = [live, ...liveGroups].some((part) => isOwnedByFlux(part?.object));
  const scope = { ...outer, gitOps };
  const liveWorker = ({ object }: Document) =>
    live?.workers.find((worker) => keyOf(worker.object) === keyOf(object));
  const groups = [
    ...(files.controlPlane
      ? [planGroup(scope, name, 'control-plane', files.controlPlane, live?.controlPlane)]
      : []),
    ...files.workers.map((document) => planGroup(scope, name, 'worker', document, liveWorker(document))),
  ];
  const edits = [files.infrastructure, files.cluster]
    .filter(isDefined)
    .map((document) => editOf(scope, document));
  return { scope, files, edits, groups };
}

function planCluster({ scope, files, edits, groups }: Draft, allGroups: GroupPlan[]): Outcome {
  const { live, name, namespace } = files;
  const { gitOps = false } = scope;
  const plan = { live, edits, groups, allGroups };
  const rounds = roundsOf(scope, plan);
  const from = live?.controlPlane?.version;
  const to = groups.find(({ role }) => role === 'control-plane')?.after.version ?? from;
  const object = { ...Kind.cluster, namespace, name };
  return {
    change: { name, namespace, manager: 'cluster-api', object, gitOps, from, to, live, rounds, needs: [] },
    findings: checkCluster(scope, files, plan, rounds),
  };
}

function checkCluster(scope: Scope, files: ClusterFiles, plan: ClusterPlan, rounds: Round[]): Finding[] {
  const { name } = files;
  const { live, edits, groups } = plan;
  const place = placeIn(documentsIn(files)[0], '', name);
  const leftAlone = undescribedGroups(plan).map(unchangedGroup);
  const versions = [
    ...groups.map((group) => versionPlan(group, name)),
    ...leftAlone.map((group) => ({ ...group.target, live: group.live, builds: false, place })),
  ];
  const objects = [...edits, ...groups.map(({ edit }) => edit)].map(({ next }) => next);
  const templates = groups.flatMap((group) => group.templates);
  return [
    ...groups.flatMap((group) => [...group.findings, ...checkGroup(group, name)]),
    ...edits.flatMap((edit) => [...checkImmutable(edit, name), ...checkClusterWide(edit, name)]),
    ...checkVersions(versions),
    ...checkPaused(live, objects, rounds, place),
    ...checkPaceable(leftAlone, name),
    ...noteLeftAlone(leftAlone, name),
    ...(scope.gitOps ? checkOneMerge(rounds, place) : []),
    ...(scope.gitOps ? checkTemplatesCommitted(scope, templates, name) : []),
  ];
}

function noteLeftAlone(groups: GroupChange[], cluster: string): Finding[] {
  if (groups.length === 0) return [];
  const names = listOf(groups.map(({ target }) => groupLabel(target)));
  const message = `The files do not describe ${names} of ${cluster}, which refit leaves alone. To remove a worker group, scale it to 0 and then delete it with kubectl.`;
  return [note('group-left-alone', message, { cluster })];
}

function versionPlan({ role, live, after, edit, roll }: GroupPlan, cluster: string): VersionPlan {
  const path = role === 'worker' ? 'spec.template.spec.version' : 'spec.version';
  const written = valueAt(after.object, path);
  const builds = roll !== undefined || after.replicas > (live?.replicas ?? 0);
  return {
    role,
    group: after.name,
    live,
    after,
    // YAML reads an unquoted 1.34 as a number.
    version: after.version ?? (written === undefined ? undefined : JSON.stringify(written)),
    builds,
    place: placeIn(edit.document, path, cluster),
  };
}
