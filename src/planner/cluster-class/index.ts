import { Kind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, objectKey, refTo } from '../../kube/objects.js';
import { variableSchemas, variableValues } from '../../model/class-variables.js';
import { type Cluster, clusterKey } from '../../model/cluster.js';
import { classOf } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import { isOwnedByFlux } from '../../model/flux.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { isDefined, sortedBy, unique } from '../../support/collections.js';
import { objectAt, objectsAt, sameJson, textAt } from '../../support/json.js';
import type { ClusterChange, ClusterContribution } from '../change.js';
import { clusterNotFound, ifCountable } from '../cluster-api/checks.js';
import {
  distinctFindings,
  documentsOf,
  type Edit,
  editOf,
  placeIn,
  type Scope,
  scopeOf,
  withField,
} from '../cluster-api/edits.js';
import type { PlanContext } from '../context.js';
import { checkCluster } from './checks.js';
import { checkClass } from './class-checks.js';
import { checkFeatureGate, checkReach, classStep } from './class-step.js';
import { type ClassPlan, liveBlueprint, planClasses, stepIdOf } from './classes.js';
import { roundsOf, type TopologyPlan } from './rounds.js';

type Classes = ReadonlyMap<string, ClassPlan>;
type Outcome = { change?: ClusterChange; findings: Finding[] };

/** Plans ClusterClasses, and the clusters that are built from them. */
export function planClusterClass(context: PlanContext): ClusterContribution {
  const scope = scopeOf(context);
  const classes = planClasses(scope);
  const edited = [...classes.values()].filter(({ writes }) => writes.length > 0);
  const described = documentsOf(scope, Kind.cluster).map(({ object }) => object);
  const reached = edited.flatMap(({ users }) => users.map(({ object }) => object));
  const clusters = sortedBy(
    new Map([...reached, ...described].map((object) => [keyOf(object), object])).values(),
    keyOf,
  );
  const outcomes = clusters.map((object) => planCluster(scope, classes, object));
  const changes = outcomes.flatMap(({ change }) => change ?? []);
  const writes = edited.length > 0 || changes.some(({ rounds }) => rounds.length > 0);
  return ifCountable({
    steps: sortedBy(edited, stepIdOf).map(classStep),
    clusters: changes,
    findings: distinctFindings([
      ...(writes ? checkFeatureGate(scope) : []),
      ...[...classes.values()].flatMap((plan) => [...checkClass(plan), ...plan.findings]),
      ...edited.flatMap((plan) => checkReach(scope, plan)),
      ...outcomes.flatMap(({ findings }) => findings),
    ]),
  });
}

function planCluster(outer: Scope, classes: Classes, object: KubeObject): Outcome {
  const { name, namespace = 'default' } = object.metadata;
  const live = outer.fleet.clusters.get(clusterKey({ namespace, name }));
  const document = outer.documentFor(refTo(object));
  const hasTopology = objectAt(object, 'spec.topology') !== undefined;
  if (!hasTopology && live?.manager !== 'cluster-class') return { findings: [] };
  const place = placeIn(document, 'spec.topology', name);
  if (!live && !outer.allowCreate)
    return { findings: [clusterNotFound(outer, object.metadata, placeIn(document, 'metadata.name', name))] };
  if (live && (live.manager === 'cluster-class') !== hasTopology) {
    const message = `spec.topology cannot be ${hasTopology ? 'added to' : 'removed from'} a cluster that exists. Describe ${name} the way it was created.`;
    return { findings: [blocker('topology-fixed', message, place)] };
  }

  const scope = { ...outer, gitOps: isOwnedByFlux(live?.object) };
  const plan = topologyPlan(scope, classes, object, live, document);
  const rounds = roundsOf(scope, plan);
  const [was, is] = [live?.object, plan.next].map((cluster) => classPlanFor(classes, cluster));
  const needs = unique(
    [was, is]
      .filter(isDefined)
      .filter(({ writes }) => writes.length > 0)
      .map(stepIdOf),
  );
  const change: ClusterChange = {
    name,
    namespace,
    manager: 'cluster-class',
    object: { ...Kind.cluster, namespace, name },
    gitOps: scope.gitOps && rounds.some(({ writes }) => writes.length > 0),
    from: live?.controlPlane?.version,
    to: textAt(plan.next, 'spec.topology.version'),
    live,
    rounds,
    needs,
  };
  return { change, findings: checkCluster(scope, plan, rounds) };
}

function classPlanFor(classes: Classes, cluster: KubeObject | undefined): ClassPlan | undefined {
  const ref = cluster && classOf(cluster);
  return ref && classes.get(objectKey(ref));
}

function topologyPlan(
  scope: Scope,
  classes: Classes,
  object: KubeObject,
  live?: Cluster,
  document?: Document,
): TopologyPlan {
  const merged = document && editOf(scope, document);
  const wanted = merged?.next ?? object;
  const blueprintFor = (cluster: KubeObject) =>
    classPlanFor(classes, cluster)?.after ?? liveBlueprint(scope, classOf(cluster));
  const edited = live && blueprintFor(live.object);
  const isSameClass = live && sameJson(classOf(live.object), classOf(wanted));
  const blueprints = {
    live: live && liveBlueprint(scope, classOf(live.object)),
    edited,
    next: isSameClass ? edited : blueprintFor(wanted),
  };
  const nextClass = blueprints.next?.object;
  const next =
    merged && live
      ? withDefaults(withoutLeftovers(merged, blueprints.live?.object, nextClass), live.object, nextClass)
      : wanted;
  return {
    live,
    edit: merged && { ...merged, next },
    next,
    blueprints,
    classPlan: classPlanFor(classes, next),
  };
}

/** A default that the webhook filled in is in no file, and must go once the class has no such variable. */
function withoutLeftovers({ file, next }: Edit, was?: KubeObject, is?: KubeObject): KubeObject {
  if (!is) return next;
  const [given = [], stored = []] = [file, next].map((cluster) =>
    objectsAt(cluster, 'spec.topology.variables'),
  );
  const defaults = variableValues([], was);
  const kept = stored.filter(({ name }) => {
    const isFilledIn = String(name) in defaults && !given.some((variable) => variable.name === name);
    return !isFilledIn || variableSchemas(is).has(String(name));
  });
  return kept.length === stored.length ? next : withField(next, 'spec.topology.variables', kept);
}

/** The webhook would put back the defaults that it once filled in, so taking them out is no change. */
function withDefaults(next: KubeObject, live: KubeObject, clusterClass: KubeObject | undefined): KubeObject {
  const [before = [], after = []] = [live, next].map((cluster) =>
    objectsAt(cluster, 'spec.topology.variables'),
  );
  if (sameJson(before, after)) return next;
  const values = variableValues(after, clusterClass);
  const variables = unique([...before, ...after].map(({ name }) => String(name)))
    .filter((name) => values[name] !== undefined)
    .map((name) => {
      const current = before.find((variable) => variable.name === name);
      const isSame = current && sameJson(variableValues([current], clusterClass)[name], values[name]);
      return isSame ? current : { name, value: values[name] };
    });
  return withField(next, 'spec.topology.variables', variables.length > 0 ? variables : undefined);
}
