import { clusterView } from '../../api/cluster-api.js';
import { Kind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, type ObjectRef, objectKey, refTo } from '../../kube/objects.js';
import { type Cluster, clusterKey } from '../../model/cluster.js';
import { classOf, slotIn, workerSlotId } from '../../model/cluster-class.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import { Objects } from '../../model/objects.js';
import { entriesOf } from '../../model/topology.js';
import { blocker } from '../../plan/finding.js';
import type { ClusterChange, ClusterContribution } from '../../planner/change.js';
import type { PlanContext } from '../../planner/context.js';
import type { PlannedKinds } from '../../planner/known-kinds.js';
import { editOf, writeOf } from '../../planner/manifests/edits.js';
import { clusterNotFound, contributionOf, inCluster, type Outcome } from '../../planner/manifests/outcome.js';
import { documentsOf, placeIn, type Scope, scopeOf } from '../../planner/scope.js';
import { sortedBy, unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { checkCluster } from './checks.js';
import { checkClass, checkFeatureGate, checkReach } from './class-checks.js';
import { type ClassPlan, classStep, isWritten, liveBlueprint, planClasses, stepIdOf } from './classes.js';
import { clusterClass } from './manager.js';
import { roundsOf, type TopologyPlan } from './rounds.js';
import { isStalled } from './stalls.js';
import { withProviderDefaults, withRecordIfRead, withStoredVariables } from './stored.js';
import { versionOf } from './views.js';

type Classes = ReadonlyMap<string, ClassPlan>;

/** Plans ClusterClasses, and the clusters that are built from them. */
export function planClusterClass(context: PlanContext): ClusterContribution {
  const scope = scopeOf(context);
  const classes = planClasses(scope);
  const written = [...classes.values()].filter(isWritten);
  const reached = written.flatMap(({ users }) => users);
  // A cluster's document takes the place of its live object.
  const clusters = new Objects([...reached, ...documentsOf(scope, Kind.cluster)].map(({ object }) => object));
  const outcomes = sortedBy(clusters.all, keyOf).map((object) => planCluster(scope, classes, object));
  const hasWork = written.length > 0 || outcomes.some(({ change }) => change?.rounds.length);
  const findings = [
    ...(hasWork ? checkFeatureGate(scope) : []),
    ...[...classes.values()].flatMap((plan) => [...checkClass(scope, plan)]),
    ...written.flatMap((plan) => checkReach(scope, plan)),
  ];
  return contributionOf(scope, outcomes, { steps: written.map(classStep), findings });
}

function planCluster(outer: Scope, classes: Classes, object: KubeObject): Outcome {
  const { name, namespace = 'default' } = object.metadata;
  const live = outer.fleet.clusters.get(clusterKey({ namespace, name }));
  const at = (path: string) => placeIn(outer.documentFor(refTo(object)), path, name);
  const hasTopology = clusterView.read(object).topology !== undefined;
  if (live && (live.manager === clusterClass) !== hasTopology) {
    const message = `spec.topology cannot be ${hasTopology ? 'added to' : 'removed from'} a cluster that exists. Describe ${name} the way it was created.`;
    return { findings: [blocker('topology-fixed', message, at('spec.topology'))] };
  }
  if (!hasTopology) return { findings: [] };
  if (!live && !outer.allowCreate) return clusterNotFound(outer, { namespace, name }, at('metadata.name'));

  const gitOpsTool = gitOpsToolOf(live?.object);
  const plan = topologyPlan({ ...outer, gitOps: gitOpsTool }, classes, object, live);
  const rounds = roundsOf(plan);
  const gitOps = gitOpsTool !== undefined && rounds.some(({ writes }) => writes.length > 0);
  const change: ClusterChange = {
    name,
    namespace,
    manager: clusterClass,
    object: { ...Kind.cluster, namespace, name },
    gitOps,
    gitOpsTool: gitOps ? gitOpsTool : undefined,
    from: live?.controlPlane?.version,
    to: versionOf(plan.wanted.cluster),
    live,
    rounds,
    needs: unique(Object.values(plan.classPlans).filter(isWritten).map(stepIdOf)),
  };
  return { change, kinds: kindsOf(plan), findings: inCluster(name, checkCluster(plan, rounds)) };
}

function kindsOf({ wanted }: TopologyPlan): PlannedKinds {
  const inSlot = (id: string) => slotIn(wanted.blueprint?.object, id)?.template;
  const bootstraps = entriesOf(wanted.cluster).map(
    (entry) => [entry.name, inSlot(workerSlotId(entry.list, entry.class, 'bootstrap'))] as const,
  );
  return { controlPlane: inSlot('controlPlane'), bootstraps: new Map(bootstraps) };
}

function topologyPlan(scope: Scope, classes: Classes, object: KubeObject, live?: Cluster): TopologyPlan {
  const document = scope.documentFor(refTo(object));
  const merged = document && editOf(scope, document);
  const [oldClass, newClass] = [live && classOf(live.object), classOf(merged?.next ?? object)];
  const planOf = (ref: ObjectRef | undefined) => ref && classes.get(objectKey(ref));
  const classPlans = { today: planOf(oldClass), wanted: planOf(newClass) };

  const liveClass = liveBlueprint(scope, oldClass);
  const asStored = (plan: ClassPlan | undefined) => plan && withProviderDefaults(plan.after, liveClass);
  const editedClass = isWritten(classPlans.today) ? asStored(classPlans.today) : liveClass;
  const blueprint = sameJson(oldClass, newClass)
    ? editedClass
    : (asStored(classPlans.wanted) ?? liveBlueprint(scope, newClass));

  const next = merged && withStoredVariables(merged, liveClass?.object, blueprint?.object);
  const edit = merged && next && withRecordIfRead({ ...merged, next }, blueprint);
  const isEdited = edit !== undefined && writeOf(edit) !== undefined;
  const today = live && { cluster: live.object, blueprint: liveClass };
  // Renderings are cached by object, so an unchanged Cluster stays the same object.
  const wanted = { cluster: isEdited ? edit.next : (live?.object ?? object), blueprint };
  const writes = isEdited || isWritten(classPlans.today);
  const backlog = today && writes ? { isStalled: isStalled(scope, today, wanted) } : undefined;
  return { scope, name: object.metadata.name, live, today, edit, wanted, editedClass, classPlans, backlog };
}
