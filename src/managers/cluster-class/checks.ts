import semver from 'semver';
import { clusterView, skipsPreflight } from '../../api/cluster-api.js';
import { instanceKind, objectName } from '../../kube/objects.js';
import { missingDefaults } from '../../model/class-variables.js';
import { groupsOf } from '../../model/cluster.js';
import {
  classOf,
  hasVariablesCondition,
  slotIn,
  usesClass,
  workerSlotId,
} from '../../model/cluster-class.js';
import { keysOf } from '../../model/desired.js';
import { groupLabel, hasObservedGeneration } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { entriesOf, isAutoscaled, sameEntryIn, topologySettings } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import { checkEdit, warnNewMachinesOnly } from '../../planner/manifests/edit-checks.js';
import { checkRounds } from '../../planner/manifests/rounds.js';
import { checkVersions } from '../../planner/manifests/versions.js';
import { placeIn } from '../../planner/scope.js';
import { minorOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import { chainOf } from './chain.js';
import { chainRefusal, checkChain, warnOfUpgradePlanner } from './chain-checks.js';
import { checkCompatible } from './class-checks.js';
import { isWritten } from './classes.js';
import { checkControlPlane } from './control-plane.js';
import { liveGroup } from './groups.js';
import { checkKeptInTopology } from './kept-fields.js';
import { checkGroupsFollow, checkReconciled } from './live-checks.js';
import { checkMachineInputs, checkOutsideTemplates } from './machine-checks.js';
import { namedObjectsOf } from './named-objects.js';
import { changesBetween, generated } from './rendering.js';
import { changesByClassAlone, type TopologyPlan } from './rounds.js';
import { checkRendering, stallsOnClassAlone } from './stalls.js';
import { noteRecordRead } from './stored.js';
import { checkTopology } from './topology-checks.js';
import { checkVariables } from './variable-checks.js';
import { CONTROL_PLANE_SETTINGS, variablesOf, versionOf } from './views.js';

/** The place of a field in the Cluster's document. A cluster that is not in the files gets its class's place. */
function placeOf({ edit, classPlans }: TopologyPlan, path = ''): FindingPlace {
  return edit ? placeIn(edit.document, path) : placeIn(classPlans.wanted?.edit.document);
}

/** All the checks of a cluster that is built from a class. */
export function* checkCluster(plan: TopologyPlan, rounds: Round[]): Generator<Finding> {
  const { scope, live, edit, wanted } = plan;
  const at = (path = '') => placeOf(plan, path);
  const classPlace = at(clusterView.pathOf(edit?.document.object ?? wanted.cluster, 'className'));
  const workersPlace = at('spec.topology.workers');
  if (edit) {
    yield* checkTopology(edit, wanted.blueprint?.object);
    yield* checkEdit(edit);
    yield* noteRecordRead(edit);
  }
  yield* checkClassesExist(plan, classPlace);
  if (wanted.blueprint) yield* checkVariables(plan, at);
  yield* checkRendering(plan, classPlace);
  yield* checkOutsideTemplates(plan);
  if (live) {
    yield* checkReconciled(live, plan, rounds);
    yield* checkGroupsFollow(live, plan);
  }
  if (live && edit && wanted.blueprint) yield* checkKeptInTopology(edit, wanted.blueprint);
  yield* checkInfrastructure(plan, at());
  yield* checkNotBeingRemoved(plan, workersPlace);
  if (rounds.length === 0) return;

  yield* checkClassUsable(plan, classPlace);
  yield* checkWorkerClassChanges(plan, workersPlace);
  yield* checkVersion(plan, rounds, at('spec.topology.version'));
  for (const round of rounds) yield* checkDeferredRollouts(round, workersPlace);
  yield* checkDroppedReplicas(plan);
  yield* checkControlPlane(plan, at);
  yield* namedObjectsOf(plan).findings;
  yield* checkMachineInputs(plan, rounds, classPlace);
  if (!stallsOnClassAlone(plan)) yield* checkClassWrittenFirst(plan, rounds);
  yield* checkDefaultsLeftBehind(plan, classPlace);
  // A chain that a merge would start has its own finding.
  const isMergedChain = scope.gitOps && rounds.some(({ chained }) => chained);
  if (!isMergedChain) yield* checkRounds(scope, { live, written: [wanted.cluster] }, rounds, at());
}

/** A deletion cannot be taken back, so listing the group again would not keep its machines. */
function* checkNotBeingRemoved({ live, wanted }: TopologyPlan, place: FindingPlace): Generator<Finding> {
  for (const entry of entriesOf(wanted.cluster)) {
    if (!liveGroup(live, entry)?.object.metadata.deletionTimestamp) continue;
    const message = `Group ${entry.name} is being removed, and that cannot be undone. Apply a plan without it first, or give the new group another name.`;
    yield blocker('group-being-removed', message, place);
  }
}

/** The class that it ends up with must exist, and on a rebase so must the one that it leaves. */
function* checkClassesExist(plan: TopologyPlan, place: FindingPlace): Generator<Finding> {
  const { scope, name, live, wanted, editedClass } = plan;
  const [old, next] = [live && classOf(live.object), classOf(wanted.cluster)];
  if (!next) return yield blocker('topology-invalid', `The topology of ${name} must name a class.`, place);
  const absent = wanted.blueprint ? [] : [next];
  if (old && !usesClass(wanted.cluster, old) && !editedClass) absent.unshift(old);
  for (const ref of absent) {
    // Old spec files need not include a class that the cluster has had all along.
    if (scope.snapshot.assumed) {
      const message = `${objectName(ref)} is in neither set of files, so ${name} was not checked against it.`;
      yield warning('class-not-seen', message, place);
    } else {
      const message = `${objectName(ref)} is neither in the files nor in namespace ${ref.namespace}. Add it to the files, or pass --class-from PROVIDER:VERSION.`;
      yield blocker('class-missing', message, place);
    }
  }
}

function* checkClassUsable(plan: TopologyPlan, place: FindingPlace): Generator<Finding> {
  const { wanted, editedClass, classPlans } = plan;
  if (!wanted.blueprint) return;
  const { object } = wanted.blueprint;
  const className = objectName(object);
  if (editedClass && editedClass !== wanted.blueprint) {
    yield* checkCompatible(editedClass.object, object, ({ id }) => ({
      subject: `Rebasing onto ${className}, the template for ${id}`,
      place,
    }));
  }
  // Until its controller has seen a class, a Cluster's variables are neither defaulted nor checked.
  const isReady = hasObservedGeneration({ object }) && !hasVariablesCondition(object, 'False');
  if (!isReady && !isWritten(classPlans.wanted)) {
    const message = `${className} is not ready, and its clusters are not reconciled until it is. Look at its conditions.`;
    yield warning('class-not-ready', message, place);
  }
}

/** The controller patches the cluster's infrastructure in place, which replaces no machine. */
function checkInfrastructure({ name, today, wanted }: TopologyPlan, place: FindingPlace): Finding[] {
  const [old, next] = [today, wanted].map((side) => side && generated(side, 'infrastructureCluster'));
  const paths = changesBetween(old, next).map(({ path }) => path);
  return warnNewMachinesOnly(paths, `${name}'s ${next && instanceKind(next.template)}`, place);
}

/** The controller will not turn a template that it generated into one of another kind. */
function* checkWorkerClassChanges({ live, wanted }: TopologyPlan, place: FindingPlace): Generator<Finding> {
  for (const entry of entriesOf(wanted.cluster)) {
    if (entry.list !== 'machineDeployments' || entry.class === sameEntryIn(live?.object, entry)?.class)
      continue;
    const current = liveGroup(live, entry)?.infrastructureTemplate?.kind;
    const slot = slotIn(wanted.blueprint?.object, workerSlotId(entry.list, entry.class, 'infrastructure'));
    const next = slot?.template?.kind;
    if (!current || !next || current === next) continue;
    const message = `${entry.name} is built from a ${current}, and the worker class ${entry.class} has a ${next}. Add a group of another name instead.`;
    yield blocker('class-incompatible', message, place);
  }
}

function checkVersion(plan: TopologyPlan, rounds: Round[], place: FindingPlace): Iterable<Finding> {
  const chain = chainOf(plan);
  const firstWritten = chain[0]?.goal ?? versionOf(plan.wanted.cluster) ?? '';
  const refusal = chainRefusal(plan, chain, place) ?? versionRefusal(plan, firstWritten, place);
  if (refusal) return [refusal];
  if (chain.length > 0) return checkChain(plan, chain, rounds, place);
  const versions = rounds.at(-1)?.groups.map(({ target, live }) => ({ ...target, live, place }));
  return [...checkVersions(versions ?? [], rounds), ...warnOfUpgradePlanner(plan, place)];
}

/** A topology's MachineSets build only at the control plane's exact version. `checkVersions` covers another minor. */
function* checkDeferredRollouts({ groups }: Round, place: FindingPlace): Generator<Finding> {
  const required = groups.find(({ target }) => target.role === 'control-plane')?.target.version ?? '';
  for (const { target, live, roll } of groups) {
    const { version = required } = target;
    if (!roll || version === required || minorOf(version) !== minorOf(required)) continue;
    if (live?.strategy.type === 'Provider' || skipsPreflight(live?.object, 'ControlPlaneVersionSkew'))
      continue;
    const message = `${groupLabel(target)} has machines to replace, and Cluster API builds none at ${version} while the control plane is at ${required}. Stop deferring its upgrade, or finish its rollout first.`;
    yield blocker('version-cannot-join', message, place);
  }
}

const SKIP_VERSION_CHECK = 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check';

/** The Cluster's webhook refuses a lower version, and any new one until every group has reached the current one. */
function versionRefusal(
  { live, wanted }: TopologyPlan,
  to: string,
  place: FindingPlace,
): Finding | undefined {
  const from = versionOf(live?.object) ?? '';
  if (!live || from === to || !semver.valid(from) || !semver.valid(to)) return undefined;
  if (annotationOf(wanted.cluster, SKIP_VERSION_CHECK) !== undefined) return undefined;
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
function* checkDroppedReplicas({ live, edit, wanted }: TopologyPlan): Generator<Finding> {
  if (!live || !edit) return;
  const { cluster: next } = wanted;
  for (const entry of [undefined, ...entriesOf(next)]) {
    const before = topologySettings(live.object, entry && (sameEntryIn(live.object, entry) ?? entry));
    const isDropped = before.replicas !== undefined && topologySettings(next, entry).replicas === undefined;
    const replicas = liveGroup(live, entry)?.replicas ?? 1;
    if (!isDropped || replicas === 1 || (entry && isAutoscaled(entry, wanted.blueprint?.object))) continue;
    const path = `${entry ? (sameEntryIn(edit.document.object, entry) ?? entry).path : CONTROL_PLANE_SETTINGS}.replicas`;
    const isEmpty = edit.document.sourceText(keysOf(path)) !== undefined;
    const orAutoscale = entry ? ', or give the group both autoscaler annotations' : '';
    const message = `With ${isEmpty ? 'replicas left empty' : 'no replicas'}, Cluster API takes ${entry?.name ?? 'the control plane'} from ${replicas} machines to 1. Write the size that you want${orAutoscale}.`;
    // A merge takes effect whether or not refit agrees, so a size that was taken out is planned and paced.
    const place = placeIn(edit.document, path);
    yield edit.gitOps && !isEmpty
      ? warning('replicas-reset', message, place)
      : blocker('replicas-dropped', message, place);
  }
}

/** A default that the old class gains is added to the Cluster before its rebase, and the rebase would not remove it. */
function* checkDefaultsLeftBehind(plan: TopologyPlan, place: FindingPlace): Generator<Finding> {
  const { live, today, wanted, editedClass } = plan;
  if (!live || editedClass === today?.blueprint) return;
  const given = variablesOf(wanted.cluster).map(({ name }) => name);
  const kept = [...given, ...missingDefaults(wanted.cluster, wanted.blueprint?.object)];
  const leftOver = missingDefaults(live.object, editedClass?.object).filter((name) => !kept.includes(name));
  if (leftOver.length === 0) return;
  const message = `The class that ${live.name} leaves is written first, and would give it a value for ${listOf(leftOver)} that its new class does not. Apply the rebase before that edit.`;
  yield blocker('class-written-first', message, place);
}

/**
 * The controller renders an edited class before the Cluster's own edit lands. A template that it has once
 * rotated keeps its new name, so a rebase, a variable or a deferral comes too late to prevent the rollout.
 */
function* checkClassWrittenFirst(plan: TopologyPlan, rounds: Round[]): Generator<Finding> {
  if (!plan.edit || !isWritten(plan.classPlans.today)) return;
  // Only the first hop of a chained upgrade could take over what the class has begun.
  const planned = (rounds[0]?.chained ? rounds.slice(0, 1) : rounds).flatMap(({ groups }) => groups);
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
    const message = `The class is written first, so its edit ${verb} replace the machines of ${groupLabel(target)} before the edit to ${plan.name} can prevent that. Apply the two edits one at a time, or add the edited class under a new name.`;
    yield blocker('class-written-first', message, placeOf(plan));
  }
}
