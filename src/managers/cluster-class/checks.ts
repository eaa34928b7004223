import semver from 'semver';
import { clusterView } from '../../api/cluster-api.js';
import { instanceKind, type KubeObject, objectName } from '../../kube/objects.js';
import { missingDefaults } from '../../model/class-variables.js';
import { groupsOf } from '../../model/cluster.js';
import {
  classOf,
  hasVariablesCondition,
  slotIn,
  usesClass,
  workerSlotId,
} from '../../model/cluster-class.js';
import { groupLabel, hasObservedGeneration } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { entriesOf, isAutoscaled, sameEntryIn, topologySettings } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import {
  checkClusterWide,
  checkImmutable,
  checkUnwritten,
  warnNewMachinesOnly,
} from '../../planner/manifests/edit-checks.js';
import { checkRounds } from '../../planner/manifests/round-checks.js';
import { checkVersions } from '../../planner/manifests/versions.js';
import { keysOf, placeIn, type Scope } from '../../planner/scope.js';
import { objectsAt, textAt } from '../../support/json.js';
import { minorOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import { checkCompatible } from './class-checks.js';
import { isWritten } from './classes.js';
import { checkControlPlane } from './control-plane.js';
import { liveGroup } from './groups.js';
import { checkKeptInTopology } from './kept-fields.js';
import { checkGroupsFollow } from './live-checks.js';
import { checkMachineInputs, checkOutsideTemplates } from './machine-checks.js';
import { noteRecordRead } from './record.js';
import { changesBetween, generated } from './rendering.js';
import { changesByClassAlone, type TopologyPlan } from './rounds.js';
import { checkReconciled, checkRendering, stallsOnClassAlone } from './stalls.js';
import { checkTopology } from './topology-checks.js';
import { checkVariables } from './variable-checks.js';

/** The place of a field in the Cluster's document. A cluster that is not in the files has its class's place. */
type At = (path: string) => FindingPlace;

/** Everything that can be held against the plan of a cluster that is built from a class. */
export function* checkCluster(scope: Scope, plan: TopologyPlan, rounds: Round[]): Generator<Finding> {
  const { live, edit, next, blueprints, classPlans } = plan;
  const { name } = next.metadata;
  const at: At = (path) =>
    edit ? placeIn(edit.document, path, name) : placeIn(classPlans.next?.edit.document, '', name);
  const clusterClass = blueprints.next?.object;
  if (edit) {
    yield* checkTopology(edit, clusterClass);
    yield* checkImmutable(edit, name);
    yield* checkClusterWide(edit, name);
    yield* checkUnwritten(scope, edit, name);
    yield* noteRecordRead(edit);
  }
  const classPlace = at(clusterView.pathOf(edit?.document.object ?? next, 'className'));
  yield* checkClassesExist(scope, plan, classPlace);
  if (clusterClass)
    yield* checkVariables(scope, { cluster: next, clusterClass, document: edit?.document }, at);
  yield* checkRendering(scope, plan, classPlace);
  yield* checkOutsideTemplates(scope, plan);
  if (live) {
    yield* checkReconciled(live, plan, rounds);
    yield* checkGroupsFollow(scope, live, plan);
  }
  if (live && edit && blueprints.next) yield* checkKeptInTopology(edit, blueprints.next);
  yield* checkInfrastructure(plan, at(''));
  yield* checkNotBeingRemoved(plan, at('spec.topology.workers'));
  if (rounds.length === 0) return;

  if (clusterClass) yield* checkClassUsable(plan, clusterClass, classPlace);
  yield* checkWorkerClassChanges(plan, at('spec.topology.workers'));
  yield* checkVersion(plan, rounds, at('spec.topology.version'));
  for (const round of rounds) yield* checkDeferredRollouts(round, at('spec.topology.workers'));
  yield* checkDroppedReplicas(scope, plan, at);
  yield* checkControlPlane(
    live?.controlPlane?.object,
    { ...sidesOf(plan), isStalled: plan.backlog?.isStalled },
    at,
  );
  yield* checkMachineInputs(scope, plan, rounds, classPlace);
  if (!stallsOnClassAlone(scope, plan)) yield* checkClassWrittenFirst(plan, rounds, at(''));
  yield* checkDefaultsLeftBehind(plan, classPlace);
  yield* checkRounds(scope, { live, written: [next], rounds }, at(''));
}

/** A deletion cannot be taken back, so listing the group again would not keep its machines. */
function* checkNotBeingRemoved({ live, next }: TopologyPlan, place: FindingPlace): Generator<Finding> {
  for (const entry of entriesOf(next)) {
    if (!liveGroup(live, entry)?.object.metadata.deletionTimestamp) continue;
    const message = `Group ${entry.name} is being removed, and that cannot be undone. Apply a plan without it first, or give the new group another name.`;
    yield blocker('group-being-removed', message, place);
  }
}

function sidesOf({ live, next, blueprints }: TopologyPlan) {
  return {
    before: live && { cluster: live.object, blueprint: blueprints.live },
    after: { cluster: next, blueprint: blueprints.next },
  };
}

/** The class that it ends up with must exist, and on a rebase so must the one that it leaves. */
function* checkClassesExist(
  { snapshot }: Scope,
  plan: TopologyPlan,
  place: FindingPlace,
): Generator<Finding> {
  const { live, next, blueprints } = plan;
  const { name } = next.metadata;
  const [old, wanted] = [live && classOf(live.object), classOf(next)];
  if (!wanted) {
    yield blocker('topology-invalid', `The topology of ${name} must name a class.`, place);
    return;
  }
  const absent = blueprints.next ? [] : [wanted];
  if (old && !usesClass(next, old) && !blueprints.edited) absent.unshift(old);
  for (const ref of absent) {
    // Old spec files need not include a class that the cluster has had all along.
    if (snapshot.assumed) {
      const message = `${objectName(ref)} is in neither set of files, so ${name} was not checked against it.`;
      yield warning('class-not-seen', message, place);
    } else {
      const message = `${objectName(ref)} is neither in the files nor in namespace ${ref.namespace}. Add it to the files, or pass --class-from PROVIDER:VERSION.`;
      yield blocker('class-missing', message, place);
    }
  }
}

function* checkClassUsable(
  { blueprints, classPlans }: TopologyPlan,
  object: KubeObject,
  place: FindingPlace,
): Generator<Finding> {
  const className = objectName(object);
  if (blueprints.edited && blueprints.edited !== blueprints.next) {
    yield* checkCompatible(blueprints.edited.object, object, ({ id }) => ({
      subject: `Rebasing onto ${className}, the template for ${id}`,
      place,
    }));
  }
  // Until its controller has seen a class, a Cluster's variables are neither defaulted nor checked.
  const isReady = hasObservedGeneration({ object }) && !hasVariablesCondition(object, 'False');
  if (!isReady && !isWritten(classPlans.next)) {
    const message = `${className} is not ready, and its clusters are not reconciled until it is. Look at its conditions.`;
    yield warning('class-not-ready', message, place);
  }
}

/** The controller patches the cluster's infrastructure in place, which replaces no machine. */
function checkInfrastructure(plan: TopologyPlan, place: FindingPlace): Finding[] {
  const { before, after } = sidesOf(plan);
  const [old, next] = [before, after].map((side) => side && generated(side, 'infrastructureCluster'));
  const paths = changesBetween(old, next).map(({ path }) => path);
  const subject = `${plan.next.metadata.name}'s ${next && instanceKind(next.template)}`;
  return warnNewMachinesOnly(paths, subject, place);
}

/** The controller will not turn a template that it generated into one of another kind. */
function* checkWorkerClassChanges(
  { live, next, blueprints }: TopologyPlan,
  place: FindingPlace,
): Generator<Finding> {
  for (const entry of entriesOf(next)) {
    if (entry.list !== 'machineDeployments' || entry.class === sameEntryIn(live?.object, entry)?.class)
      continue;
    const current = liveGroup(live, entry)?.infrastructureTemplate?.kind;
    const wanted = slotIn(blueprints.next?.object, workerSlotId(entry.list, entry.class, 'infrastructure'))
      ?.template?.kind;
    if (!current || !wanted || current === wanted) continue;
    const message = `${entry.name} is built from a ${current}, and the worker class ${entry.class} has a ${wanted}. Add a group of another name instead.`;
    yield blocker('class-incompatible', message, place);
  }
}

function checkVersion(plan: TopologyPlan, rounds: Round[], place: FindingPlace): Iterable<Finding> {
  const refusal = versionRefusal(plan, place);
  if (refusal) return [refusal];
  const groups = rounds.at(-1)?.groups ?? [];
  return checkVersions(
    groups.map(({ target, live }) => ({ ...target, live, place })),
    rounds,
  );
}

/** A topology's MachineSets build only at the control plane's very version. `checkVersions` covers another minor. */
function* checkDeferredRollouts({ groups }: Round, place: FindingPlace): Generator<Finding> {
  const leader = groups.find(({ target }) => target.role === 'control-plane')?.target.version ?? '';
  for (const { target, live, roll } of groups) {
    const { version = leader } = target;
    if (!roll || version === leader || minorOf(version) !== minorOf(leader)) continue;
    const skipped = annotationOf(live?.object, 'machineset.cluster.x-k8s.io/skip-preflight-checks') ?? '';
    if (live?.strategy.type === 'Provider' || /\b(All|ControlPlaneVersionSkew)\b/.test(skipped)) continue;
    const message = `${groupLabel(target)} has machines to replace, and Cluster API builds none at ${version} while the control plane is at ${leader}. Stop deferring its upgrade, or finish its rollout first.`;
    yield blocker('version-cannot-join', message, place);
  }
}

const SKIP_VERSION_CHECK = 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check';

/** The Cluster's webhook takes no lower version, and no new one until every group has reached the last. */
function versionRefusal({ live, next }: TopologyPlan, place: FindingPlace): Finding | undefined {
  const [from = '', to = ''] = [live?.object, next].map((cluster) =>
    textAt(cluster, 'spec.topology.version'),
  );
  if (!live || from === to || !semver.valid(from) || !semver.valid(to)) return undefined;
  if (annotationOf(next, SKIP_VERSION_CHECK) !== undefined) return undefined;
  if (semver.lt(to, from)) {
    const message = `A topology's version cannot go back, from ${from} to ${to}. Ask for ${from} or later.`;
    return blocker('version-downgrade', message, place);
  }
  const behind = groupsOf(live)
    .filter((group) => [group, ...group.machines].some(({ version = from }) => version !== from))
    .map(({ role, name }) => groupLabel({ role, group: name }));
  if (behind.length === 0) return undefined;
  const message = `The version cannot change until ${listOf(behind)} ${behind.length === 1 ? 'has' : 'have'} reached ${from}. Finish that upgrade first.`;
  return blocker('version-change-pending', message, place);
}

/** Once the topology stops giving a size, the group's webhook sets it to 1, unless it has an autoscaler's bounds. */
function* checkDroppedReplicas(
  { gitOps }: Scope,
  { live, edit, next, blueprints }: TopologyPlan,
  at: At,
): Generator<Finding> {
  if (!live || !edit) return;
  for (const entry of [undefined, ...entriesOf(next)]) {
    const before = topologySettings(live.object, entry && (sameEntryIn(live.object, entry) ?? entry));
    const isDropped = before.replicas !== undefined && topologySettings(next, entry).replicas === undefined;
    const replicas = liveGroup(live, entry)?.replicas ?? 1;
    if (!isDropped || replicas === 1 || (entry && isAutoscaled(entry, blueprints.next?.object))) continue;
    const path = `${entry ? (sameEntryIn(edit.document.object, entry) ?? entry).path : 'spec.topology.controlPlane'}.replicas`;
    const isEmpty = edit.document.sourceText(keysOf(path)) !== undefined;
    const orAutoscale = entry ? ', or give the group both autoscaler annotations' : '';
    const message = `With ${isEmpty ? 'replicas left empty' : 'no replicas'}, Cluster API takes ${entry?.name ?? 'the control plane'} from ${replicas} machines to 1. Write the size that you want${orAutoscale}.`;
    // A merge takes effect whether or not refit agrees, so a size that was taken out is planned and paced.
    yield gitOps && !isEmpty
      ? warning('replicas-reset', message, at(path))
      : blocker('replicas-dropped', message, at(path));
  }
}

/** A default that the old class gains is in the Cluster before its rebase, whose write could not take it out. */
function* checkDefaultsLeftBehind(
  { live, next, blueprints }: TopologyPlan,
  place: FindingPlace,
): Generator<Finding> {
  if (!live || blueprints.edited === blueprints.live) return;
  const given = objectsAt(next, 'spec.topology.variables').map(({ name }) => name);
  const kept = [...given, ...missingDefaults(next, blueprints.next?.object)];
  const strays = missingDefaults(live.object, blueprints.edited?.object).filter(
    (name) => !kept.includes(name),
  );
  if (strays.length === 0) return;
  const message = `The class that ${live.name} leaves is written first, and would give it a value for ${listOf(strays)} that its new class does not. Apply the rebase before that edit.`;
  yield blocker('class-written-first', message, place);
}

/**
 * The controller renders an edited class before the Cluster's own edit lands. A template that it has once
 * rotated keeps its new name, so a rebase, a variable or a deferral comes too late to spare the group.
 */
function* checkClassWrittenFirst(
  plan: TopologyPlan,
  rounds: Round[],
  place: FindingPlace,
): Generator<Finding> {
  if (!plan.edit || !isWritten(plan.classPlans.live)) return;
  const planned = rounds.flatMap(({ groups }) => groups);
  // A rollout for another reason is not enough: apply halts on a new template that the plan does not expect.
  const isPlanned = (group: string | undefined, templateKind: string) =>
    planned.some(
      ({ target, templates }) =>
        target.group === group &&
        (target.edited === 'removed' || templates.some((each) => each.templateKind === templateKind)),
    );
  for (const { target, roll, templates } of changesByClassAlone(plan)) {
    if (!roll || templates.every(({ templateKind }) => isPlanned(target.group, templateKind))) continue;
    const verb = roll.certainty === 'certain' ? 'would' : 'may';
    const message = `The class is written first, so its edit ${verb} replace the machines of ${groupLabel(target)} before the edit to ${plan.next.metadata.name} can spare them. Apply the two edits one at a time, or add the edited class under a new name.`;
    yield blocker('class-written-first', message, place);
  }
}
